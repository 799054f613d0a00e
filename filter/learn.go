package filter

import (
	"context"

	"github.com/lotusfilter/lotusfilter/internal/build"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/learn"
	"github.com/lotusfilter/lotusfilter/table"
)

const (
	// DefaultLambda is the paper's weight of diversity against relevance.
	DefaultLambda = learn.DefaultLambda
	// MaxTrainingPool is the largest candidate count to learn for; the work is quadratic in it.
	MaxTrainingPool = learn.MaxPool
)

// Training holds the parameters that ε is learned for: Metric, K, Pool (the candidate
// count), Lambda and Queries. The zero value is the paper's setting: K = 100 of 500
// candidates, λ = 0.3.
type Training = learn.Training

// Lambda returns a value for [Training.Lambda].
func Lambda(lambda float64) *float64 { return &lambda }

// Learned is the result of [Learn]: Epsilon, its mean Cost, the PlainCost of plain
// search, the near-duplicate threshold Floor, and the Curve of cost against ε.
type Learned = learn.Learned

// A Point has an Epsilon, its mean Cost, and Dry, the fraction of queries whose
// candidates were exhausted.
type Point = learn.Point

// Learn finds the ε with the lowest mean [Cost], which is the paper's cutoff. It
// needs no index and no table. The cost is not relevance: on questions with known
// answers this ε excludes many of them, so evaluate it with package eval.
//
// A query whose candidates are exhausted is scored as if the nearest excluded ones
// completed its result, which penalizes such an ε.
func Learn(ctx context.Context, vectors [][]float32, training Training) (Learned, error) {
	return build.Learn(ctx, vectors, training)
}

// LearnTable builds a table with the ε that [Learn] finds, or with a smaller one
// if that would make it too big. The training takes its metric, workers and
// progress from config, whose own ε is ignored. The learned ε applies to [Cutoff],
// and does not change the table's default rule.
func LearnTable(ctx context.Context, vectors [][]float32, config table.Config, training Training) (*table.Table, error) {
	training.Workers = config.Workers
	view, _, err := build.New(ctx, vectors, config, build.Options{Training: &training})
	if err != nil {
		return nil, err
	}
	return (*table.Table)(cutoff.New(view)), nil
}
