package filter_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// However small its first pool, a search gives what the rule gives on the whole corpus.
func TestAShorterResultIsAPrefixAndPagesContinueIt(t *testing.T) {
	expect.Property(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		vectors := newVersions(seed, 32, 24, 12)
		tab := build(vectors, table.Config{Neighbors: table.Neighbors(200)})
		ids, distances := oracle.Nearest(oracle.L2, vectors, oracle.Gaussian(oracle.Rand(seed), vectors[0], 0.5, 1)[0], len(vectors))
		orderOnly := rapid.Bool().Draw(t, "order only")
		search := func(o filter.Options) []int64 {
			keep, _, err := filter.Search(ctx, func(_ context.Context, n int) (filter.Candidates, error) {
				n = min(n, len(ids))
				c := filter.Candidates{IDs: ids[:n], Distances: distances[:n], Table: tab, Complete: n == len(ids)}
				if orderOnly {
					c.Distances = nil
				}
				return c, nil
			}, o)
			expect.NoError(t, err)
			return oracle.Gather(ids, keep)
		}
		all, k := search(filter.Options{K: 20, Pool: len(ids)}), rapid.IntRange(1, 19).Draw(t, "k")
		expect.Equal(t, search(filter.Options{K: k, Pool: k}), all[:k])
		expect.Equal(t, search(filter.Options{K: 20 - k, Pool: 3, Shown: all[:k]}), all[k:])
	})
}

// The table alone has only codes for the members of a duplicate cluster, so it may select a
// member whose score is within their error of the best.
func TestBalancedOnBothSidesOfTheClusterSize(t *testing.T) {
	const dim, otherCount = 32, 600
	for _, size := range []int{200, 255, 256, 1200} {
		rng := oracle.Rand(uint64(size))
		vectors := oracle.Gaussian(rng, make([]float32, dim), 1, otherCount+1)
		center := vectors[otherCount]
		vectors = append(vectors[:otherCount], oracle.Gaussian(rng, center, 0.1, size)...)
		vectors = append(vectors, vectors[otherCount:]...) // every member has a duplicate
		tab := build(vectors, table.Config{})
		expect.True(t, size == 256 || (tab.Info().Crowds > 0) == (size > 256), "size %d: %+v", size, tab.Info())

		for _, query := range oracle.Gaussian(rng, center, 0.3, 5) {
			ids, distances := oracle.Nearest(oracle.L2, vectors, query, 2*size+50)
			o := filter.Options{K: 10}
			got, report := selectIDs(t, tab, ids, distances, o)
			s := newSelection(tab, vectors, ids, distances, o)
			checkGuarantees(t, s, vectors, got, report)
			expect.True(t, slices.Min(got[:5]) >= otherCount && slices.Max(got[5:]) < otherCount, "size %d: got %v, expected five members first", size, got)
			expect.True(t, oracle.MinPairwiseDistance(oracle.L2, oracle.Gather(vectors, got)) > 0 && report.Gap > 0 && !report.Dry, "size %d: got %v, %+v", size, got, report)

			score := s.Balanced(1, false)
			for i, id := range got {
				s.K, s.Shown = 1, got[:i]
				regret := score(slices.Index(ids, id), got[:i]) - score(s.Select(0.001*s.Scale, score)[0], got[:i])
				expect.True(t, math.Abs(regret) < 0.0005*s.Scale, "size %d: the score of result %d is %v above the best", size, i, regret)
			}
			keep := make([]int, 0, o.K)
			expect.Equal(t, countAllocations(func() { _, _, _ = filter.Select(keep, tab, ids, distances, o) }), 0)
		}
	}
}

// Added one at a time, the first 256 of a group keep rows of their own inside the cluster.
func TestBalancedKeepsNearDuplicatesOfAClusterThatAreNotItsMembers(t *testing.T) {
	rng := oracle.Rand(7)
	vectors := oracle.Gaussian(rng, make([]float32, 32), 1, 1500)
	tab := build(vectors, table.Config{})
	group := oracle.Gaussian(rng, slices.Repeat([]float32{1}, 32), 0.1, 400)
	vectors = append(vectors, group...)
	for batch := range slices.Chunk(group, 50) {
		expect.Must(tab.Apply(ctx, table.Update{Items: table.Items{Vectors: batch}, Stored: func(id int64) []float32 { return vectors[id] }}))
	}
	expect.True(t, tab.Info().Crowds > 0, "the group is no cluster: %+v", tab.Info())
	ids := []int64{1500, 1899, 1501, 1898, 7}
	got, report := selectIDs(t, tab, ids, nil, filter.Options{K: 4, Rule: filter.Balanced(0)})
	expect.Equal(t, got, ids[:4])
	checkGuarantees(t, &oracle.Selection{IDs: ids}, vectors, got, report)
}

func TestSelectVectorsAllocatesNothingForThousandsOfNearDuplicates(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(8), make([]float32, 384), 0.1, 4000)
	var keep []int
	allocations := countAllocations(func() {
		keep, _, _ = filter.SelectVectors(keep[:0], table.Scale{Unit: 768}, nil, vectors, nil, filter.Options{K: 40})
	})
	expect.True(t, len(keep) == 40 && keep[0] == 0 && allocations == 0, "got %v with %v allocations", keep, allocations)
}

func TestAPanicInACallbackLeavesLaterQueriesIntact(t *testing.T) {
	tab, ids := build([][]float32{{0}, {0}, {5}, {5}, {9}}, table.Config{}), []int64{0, 1, 2, 3, 4}
	func() {
		defer func() { expect.Equal(t, recover(), any("failure")) }()
		_, _, _ = filter.Select(nil, tab, ids, nil, filter.Options{K: 2, Prefer: func(int64, string) float64 { panic("failure") }})
	}()
	got, _ := selectIDs(t, tab, ids, nil, filter.Options{K: 3, Prefer: func(id int64, _ string) float64 { return float64(id) }})
	expect.Equal(t, got, []int64{1, 3, 4})
}

// A dozen records, 0.05 of the distance scale apart, are far nearer to the query than anything else.
func TestAQuestionGetsAllItsRecordsAndAnItemGetsFive(t *testing.T) {
	const dim, otherCount = 256, 400
	rng := oracle.Rand(3)
	vectors := oracle.Gaussian(rng, make([]float32, dim), 1, otherCount+1)
	center := vectors[otherCount]
	vectors = append(vectors[:otherCount], oracle.Gaussian(rng, center, math.Sqrt(0.05), 12)...)
	tab := build(vectors, table.Config{})
	for deviation, expectedCount := range map[float64]int{0.1: 5, 0.9: 10} {
		ids, distances := oracle.Nearest(oracle.L2, vectors, oracle.Gaussian(rng, center, deviation, 1)[0], 60)
		got, _ := selectIDs(t, tab, ids, distances, filter.Options{K: 10})
		expect.Equal(t, len(slices.DeleteFunc(got, func(id int64) bool { return id < otherCount })), expectedCount)
	}
}

func TestBalancedAgreesWithBruteForceOnInnerProducts(t *testing.T) {
	const dim = 64
	rng := oracle.Rand(4)
	var vectors [][]float32
	for i, center := range oracle.Gaussian(rng, make([]float32, dim), 1, 60) {
		vectors = append(vectors, oracle.Gaussian(rng, center, 0.1*float64(1+i%4), 8)...)
	}
	tab := build(vectors, table.Config{Metric: table.InnerProduct})
	distance := func(a, b []float32) float64 { return -2 * oracle.Dot(a, b) }
	for _, query := range oracle.Gaussian(rng, make([]float32, dim), 1, 20) {
		ids, distances := oracle.Nearest(distance, vectors, query, 100)
		var products []float32
		for _, d := range distances {
			products = append(products, -d/2)
		}
		o := filter.Options{K: 10}
		got, _ := selectIDs(t, tab, ids, products, o)
		s := newSelection(tab, vectors, ids, distances, o)
		s.InnerProduct = true
		expect.Equal(t, got, oracle.Gather(ids, s.Select(0.001*s.Scale, s.Balanced(1, false))))
	}
}
