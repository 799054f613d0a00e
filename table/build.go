package table

import (
	"context"

	"github.com/lotusfilter/lotusfilter/internal/build"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
)

// A Method selects how a build finds close pairs.
type Method = build.Method

// The methods.
const (
	// Auto is Exact while that takes well under a minute on two cores (up to
	// about 260,000 × 384), or when the data make Approximate no faster.
	Auto = build.Auto
	// Exact compares all pairs, in quadratic time.
	Exact = build.Exact
	// Approximate compares neighbouring clusters, until a sample shows the
	// required recall.
	Approximate = build.Approximate
)

// Config holds the parameters of a build: Metric, Epsilon, Neighbors, IDs, Names, Dim,
// Method, Recall, MaxBytes, Workers and Progress. The zero value is usable.
type Config = build.Config

// Neighbors returns a value for the Neighbors of a [Config].
func Neighbors(m int) *int { return &m }

// Build makes the table of the vectors. It reads them in place, so they may
// lie in a mapped file, and does not retain them.
func Build(ctx context.Context, vectors [][]float32, config Config) (*Table, error) {
	view, _, err := build.New(ctx, vectors, config, build.Options{})
	if err != nil {
		return nil, err
	}
	return (*Table)(cutoff.New(view)), nil
}
