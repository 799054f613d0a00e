package filter

import (
	"errors"
	"fmt"
	"math"

	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
	"github.com/lotusfilter/lotusfilter/table"
)

// A Score is the paper's cost of a result, with its two terms.
type Score struct {
	// F is (1−λ)·Distance − λ·Gap. Lower is better.
	F float64
	// Distance is the mean distance from the query to the results. For the inner
	// product it is −2 times the mean inner product, which puts it on Gap's scale.
	Distance float64
	// Gap is the minimum pairwise distance of the results, and 0 for a single one.
	Gap float64
}

// Cost scores the results of a query from their vectors.
func Cost(metric table.Metric, query []float32, results [][]float32, lambda float64) (Score, error) {
	if err := Adaptive(lambda).Validate(); err != nil {
		return Score{}, err
	}
	if len(results) == 0 {
		return Score{}, errors.New("no results to score")
	}
	queryScale, err := space.Scale(query, len(query), metric == table.Cosine)
	if err != nil {
		return Score{}, fmt.Errorf("query: %w", err)
	}
	var s Score
	minDistance, scales := float32(math.Inf(1)), make([]float32, len(results))
	for i, v := range results {
		scales[i], err = space.Scale(v, len(query), metric == table.Cosine)
		if err != nil {
			return Score{}, fmt.Errorf("result %d: %w", i, err)
		}
		if metric == table.InnerProduct {
			s.Distance += float64(space.AsDistance(metric, simd.Dot(query, v)))
		} else {
			s.Distance += float64(simd.ScaledSquaredL2(query, v, queryScale, scales[i]))
		}
		for j, other := range results[:i] {
			minDistance = min(minDistance, simd.ScaledSquaredL2(v, other, scales[i], scales[j]))
		}
	}
	s.Distance /= float64(len(results))
	if len(results) > 1 {
		s.Gap = float64(minDistance)
	}
	s.F = (1-lambda)*s.Distance - lambda*s.Gap
	return s, nil
}
