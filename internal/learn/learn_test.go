package learn_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/build"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/learn"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

var ctx = context.Background()

func pointerTo(lambda float64) *float64 { return &lambda }

func TestLearnAgreesWithBruteForce(t *testing.T) {
	const k, candidateCount, lambda = 6, 30, 0.4
	rng := oracle.Rand(1)
	vectors, queries := oracle.Gaussian(rng, make([]float32, 16), 1, 500), oracle.Gaussian(rng, make([]float32, 16), 1, 60)
	var candidateLists [][][]float32
	for _, query := range queries {
		ids, _ := oracle.Nearest(oracle.L2, vectors, query, candidateCount)
		candidateLists = append(candidateLists, oracle.Gather(vectors, ids))
	}
	meanCost := func(epsilon float32) (mean float64) {
		for i, candidates := range candidateLists {
			selected := oracle.Greedy(candidateCount, k, func(a, b int) bool { return oracle.L2(candidates[a], candidates[b]) < float64(epsilon) })
			for index := 0; len(selected) < k; index++ {
				if !slices.Contains(selected, index) {
					selected = append(selected, index)
				}
			}
			mean += oracle.Cost(queries[i], oracle.Gather(candidates, selected), lambda) / float64(len(candidateLists))
		}
		return mean
	}

	training := learn.Training{K: k, Pool: candidateCount, Lambda: pointerTo(lambda), Queries: queries}
	learned := expect.Must(build.Learn(ctx, vectors, training))
	tolerance := (learned.PlainCost - learned.Cost) / 10
	expect.True(t, tolerance > 0 && math.Abs(learned.PlainCost-meanCost(0)) < tolerance, "%v for plain search, expected %v", learned.PlainCost, meanCost(0))
	expect.True(t, math.Abs(learned.Cost-meanCost(learned.Epsilon)) < tolerance, "cost %v, expected %v", learned.Cost, meanCost(learned.Epsilon))
	for epsilon := float32(0); epsilon < 30; epsilon += 0.5 {
		expect.True(t, meanCost(epsilon) > learned.Cost-tolerance, "ε = %v beats the learned %v", epsilon, learned.Epsilon)
	}
	training.Workers = 5
	expect.Equal(t, expect.Must(build.Learn(ctx, vectors, training)), learned)
}

func TestLearnWithNothingToRemove(t *testing.T) {
	for _, vectors := range [][][]float32{{{1}}, {{1}, {1}}, {{1}, {100}}, {{1}, {100}, {200}, {300}}} {
		for _, metric := range []space.Metric{space.L2, space.Cosine, space.InnerProduct} {
			l := expect.Must(build.Learn(ctx, vectors, learn.Training{Metric: metric}))
			expect.True(t, l.Epsilon >= 0 && !math.IsNaN(l.Cost-l.Cost), "%v: learned %+v", vectors, l)
			_, _, err := build.New(ctx, vectors, build.Config{Metric: metric, Epsilon: l.Epsilon}, build.Options{})
			expect.NoError(t, err)
		}
	}
}

func TestEpsilonGrowsWithLambdaFromTheThreshold(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(2), 400, 8)
	for _, metric := range []space.Metric{space.L2, space.Cosine, space.InnerProduct} {
		learnWith := func(lambda float64) learn.Learned {
			return expect.Must(build.Learn(ctx, vectors, learn.Training{Metric: metric, K: 5, Pool: 30, Lambda: &lambda}))
		}
		zero, low, high := learnWith(0), learnWith(0.001), learnWith(0.8)
		expect.True(t, zero.Epsilon == 0 && low.Floor > 0 && low.Epsilon >= low.Floor && high.Epsilon > low.Epsilon,
			"%v: ε is %v, %v and %v; the near-duplicate threshold %v", metric, zero.Epsilon, low.Epsilon, high.Epsilon, low.Floor)
	}
}

func TestASampledQueryIsNotItsOwnCandidate(t *testing.T) {
	learned := expect.Must(build.Learn(ctx, [][]float32{{0}, {0}, {2}}, learn.Training{K: 1, Lambda: pointerTo(0)}))
	expect.Equal(t, learned.Cost, 4)
}

func TestLearnErrors(t *testing.T) {
	for message, training := range map[string]learn.Training{
		"k is 9 and the pool 3": {K: 9, Pool: 3},
		"pool ≤ 10000":          {K: math.MaxInt},
		"λ is 2":                {Lambda: pointerTo(2)},
		"queries: row 0: the vector has 2 dimensions": {Queries: [][]float32{{1, 2}}},
		"row 0: the vector is zero":                   {Metric: space.Cosine},
	} {
		_, err := build.Learn(ctx, oracle.SetB(), training)
		expect.ErrorContains(t, err, message)
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	_, err := build.Learn(cancelled, oracle.SetB(), learn.Training{})
	expect.Is(t, err, context.Canceled)
}

// In two dimensions the near-duplicate threshold costs more than it gains, so plain
// search has the lowest f, and an ε that excludes everything would score the same.
func TestLearnSkipsAnEpsilonThatExhaustsCandidates(t *testing.T) {
	learned := expect.Must(build.Learn(ctx, oracle.Gaussian(oracle.Rand(4), []float32{0, 0}, 1, 3000), learn.Training{}))
	expect.True(t, learned.Cost > learned.PlainCost && learned.Epsilon < 2*learned.Floor, "ε is %v, the near-duplicate threshold %v", learned.Epsilon, learned.Floor)
}
