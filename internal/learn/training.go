package learn

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lotusfilter/lotusfilter/internal/diversify"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

const (
	// DefaultLambda is the paper's weight of diversity against relevance.
	DefaultLambda = 0.3
	// MaxPool is the largest candidate count to learn for; the work is quadratic in it.
	MaxPool = 10_000

	defaultK, candidatesPerResult, minDefaultCandidates = 100, 5, 100
)

// Training holds the parameters that ε is learned for. The zero value is the paper's
// setting: K = 100 of 500 candidates, λ = 0.3.
type Training struct {
	Metric space.Metric
	// K is the result count; 0 means 100.
	K int
	// Pool is the candidate count; 0 means 5·K, and at least 100.
	Pool int
	// Lambda is the weight of diversity; nil means [DefaultLambda].
	Lambda *float64
	// Queries are typical queries. Without them, up to 1,000 of the vectors are used.
	Queries [][]float32

	// Workers is the number of goroutines; 0 means all cores.
	Workers int
	// Progress, if set, receives the completed fraction.
	Progress func(stage string, fraction float64)
}

// Resolve validates t for vectors of dim dimensions, and returns it with its defaults filled in.
func Resolve(ctx context.Context, t Training, dim int) (Training, error) {
	t.K = cmp.Or(t.K, defaultK)
	t.Pool = cmp.Or(t.Pool, min(max(candidatesPerResult*min(t.K, MaxPool), minDefaultCandidates), MaxPool))
	lambda := DefaultLambda
	t.Lambda = cmp.Or(t.Lambda, &lambda)
	if t.K < 1 || t.K > t.Pool || t.Pool > MaxPool {
		return t, fmt.Errorf("k is %d and the pool %d, expected 1 ≤ k ≤ pool ≤ %d", t.K, t.Pool, MaxPool)
	}
	if err := cmp.Or(space.CheckMetric(t.Metric), diversify.NewRule(diversify.Adaptive, *t.Lambda).Validate()); err != nil || len(t.Queries) == 0 {
		return t, err
	}
	if _, err := space.Scales(ctx, t.Queries, dim, t.Metric == space.Cosine, t.Workers); err != nil {
		return t, fmt.Errorf("queries: %w", err)
	}
	return t, nil
}
