package filter_test

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/cutofftest"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// provenGreedy is the paper's rule on what a table proves, pair by pair. It is
// the one definition that the cutoff pass and every lane must agree with.
func provenGreedy(tab *table.Table, ids, shown []int64, k int, minDistance float32) []int64 {
	view := cutofftest.View(tab)
	tooClose := func(x, y int64) bool {
		a, b := view.Row(x), view.Row(y)
		bound := max(view.Coverage(a), view.Coverage(b))
		for _, pair := range [][2]uint32{{a, b}, {b, a}} {
			if rows, buckets := view.Neighbors(pair[0]); slices.Contains(rows, pair[1]) {
				bound = buckets[slices.Index(rows, pair[1])]
			}
		}
		return x == y || a == b && minDistance > 0 || view.Distance(bound) < minDistance
	}
	ids = slices.DeleteFunc(slices.Clone(ids), func(id int64) bool {
		return slices.ContainsFunc(shown, func(old int64) bool { return tooClose(old, id) })
	})
	return oracle.Gather(ids, oracle.Greedy(len(ids), k, func(i, j int) bool { return tooClose(ids[i], ids[j]) }))
}

func TestRulesKeepTheirMinimumDistance(t *testing.T) {
	expect.Property(t, func(t *rapid.T) {
		rng, dim := oracle.Rand(rapid.Uint64().Draw(t, "seed")), rapid.IntRange(1, 12).Draw(t, "dim")
		vectors := oracle.Clustered(rng, 1+rng.IntN(250), dim)
		epsilon := float32(dim) * rapid.SampledFrom([]float32{0, 0.02, 0.1, 0.4}).Draw(t, "ε")
		tab := build(vectors, table.Config{Epsilon: epsilon, Neighbors: table.Neighbors(rapid.SampledFrom([]int{0, 2, 8, 32}).Draw(t, "m"))})
		for range 10 {
			query := oracle.Gaussian(rng, vectors[rng.IntN(len(vectors))], 0.2, 1)[0]
			ids, distances := oracle.Nearest(oracle.L2, vectors, query, 1+rng.IntN(120))
			o := filter.Options{K: 1 + rng.IntN(25), Fill: rng.IntN(2) == 0}
			o.Rule = []filter.Rule{filter.Cutoff(), filter.MinDistance(epsilon * rng.Float32()), filter.Adaptive(rng.Float64()), filter.Adaptive(0.3)}[rng.IntN(4)]
			if rng.IntN(3) == 0 {
				o.Shown, _ = selectIDs(t, tab, ids, distances, o)
			}
			got, report := selectIDs(t, tab, ids, distances, o)

			for i, id := range got {
				for _, other := range slices.Concat(o.Shown, got[:i]) {
					d := oracle.L2(vectors[id], vectors[other])
					expect.True(t, id != other && !oracle.Below(d, float64(report.Gap)), "%d and %d are %v apart: %+v, %+v", id, other, d, o, report)
				}
			}
			expect.True(t, len(o.Shown) > 0 || got[0] == ids[0], "the top hit is gone")
			adaptive := o.Rule.NeedsDistances()
			if adaptive || o.Fill {
				expect.Equal(t, len(got), min(o.K, len(ids)-len(o.Shown)))
			}
			if !report.Dry || !adaptive && !o.Fill {
				expect.Equal(t, got, provenGreedy(tab, ids, o.Shown, o.K, report.Gap))
			}
			expect.True(t, !adaptive || report.Dry || report.Gap >= tab.Info().Floor, "below the near-duplicate threshold: %+v", report)
			if o.Rule == filter.Cutoff() && !o.Fill && len(o.Shown) == 0 {
				expect.Equal(t, got, oracle.Gather(ids, oracle.Greedy(len(ids), o.K, func(i, j int) bool {
					return oracle.L2(vectors[ids[i]], vectors[ids[j]]) < max(float64(epsilon), math.SmallestNonzeroFloat64)
				})))
			}
		}
	})
}

func TestAdaptiveFindsTheBestThreshold(t *testing.T) {
	const k, lambda = 8, 0.4
	rng := oracle.Rand(3)
	vectors := oracle.Clustered(rng, 600, 10)
	tab := build(vectors, table.Config{Neighbors: table.Neighbors(200)})
	var ours, best, plain float64
	for _, query := range oracle.Clustered(oracle.Rand(3), 630, 10)[600:] {
		ids, distances := oracle.Nearest(oracle.L2, vectors, query, 40)
		got, _ := selectIDs(t, tab, ids, distances, filter.Options{K: k, Rule: filter.Adaptive(lambda)})
		ours += oracle.Cost(query, oracle.Gather(vectors, got), lambda)
		plain += oracle.Cost(query, oracle.Gather(vectors, ids[:k]), lambda)
		minCost := math.Inf(1)
		for minDistance := float64(tab.Info().Floor); minDistance < 30; minDistance *= 1.02 {
			selected := oracle.Greedy(len(ids), k, func(i, j int) bool { return oracle.L2(vectors[ids[i]], vectors[ids[j]]) < minDistance })
			if len(selected) == k {
				minCost = min(minCost, oracle.Cost(query, oracle.Gather(vectors, oracle.Gather(ids, selected)), lambda))
			}
		}
		best += minCost
	}
	expect.True(t, plain-ours > 0.93*(plain-best), "f: plain %v, adaptive %v, best threshold %v", plain, ours, best)
}

func TestInnerProductsServeAsDistances(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(4), 300, 6)
	l2, ip := build(vectors, table.Config{}), build(vectors, table.Config{Metric: table.InnerProduct})
	ids, distances := oracle.Nearest(oracle.L2, vectors, vectors[0], 50)
	var innerProducts []float32
	for _, d := range distances {
		innerProducts = append(innerProducts, -d/2) // what they would be, but for a constant, at equal norms
	}
	o := filter.Options{K: 6, Rule: filter.Adaptive(0.5)}
	expected, _ := selectIDs(t, l2, ids, distances, o)
	got, _ := selectIDs(t, ip, ids, innerProducts, o)
	expect.Equal(t, got, expected)
}

func TestTruncatedRowsKeepTheGuarantee(t *testing.T) {
	if testing.Short() {
		t.Skip("needs thousands of vectors")
	}
	rng := oracle.Rand(5)
	vectors := oracle.Gaussian(rng, make([]float32, 4), 1, 600)
	vectors = append(vectors, oracle.Gaussian(rng, make([]float32, 4), 0.15, table.MaxRowLength+300)...)
	tab := build(vectors, table.Config{Epsilon: 0.6})
	for _, query := range vectors[:30] {
		ids, distances := oracle.Nearest(oracle.L2, vectors, query, len(vectors))
		for _, r := range []filter.Rule{filter.Cutoff(), filter.Adaptive(0.5)} {
			got, report := selectIDs(t, tab, ids, distances, filter.Options{K: 20, Rule: r})
			expect.Equal(t, got, provenGreedy(tab, ids, nil, 20, report.Gap))
			expect.True(t, !oracle.Below(oracle.MinPairwiseDistance(oracle.L2, oracle.Gather(vectors, got)), float64(report.Gap)), "Report.Gap is broken")
		}
	}
}
