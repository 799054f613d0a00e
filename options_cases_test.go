package lotusfilter_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

func TestPreferenceDoesNotSpreadAlongAChain(t *testing.T) {
	vectors := [][]float32{{0, 0}, {6, 0}, {12, 0}, {18, 0}, {24, 0}, {30, 0}, {0, 40}, {50, 40}}
	prefer := func(id int64, _ string) float64 { return float64(id%6) * float64(1-id/6) }
	eachInterface(t, vectors, lotusfilter.Config{}, func(t *testing.T, search searchFunc) {
		got := search.ids(t, vectors[0], lotusfilter.Query{K: 1, Prefer: prefer})
		expect.True(t, got[0] <= 1, "got %v, expected the first or the second", got)
	})
}

func TestAMinimumDistanceBeyondTheRowsOfDenseTopics(t *testing.T) {
	skipIfShort(t)
	const minDistance = 15
	rng, origin := oracle.Rand(1), make([]float32, 32)
	vectors := oracle.Gaussian(rng, origin, 1, 3000)
	var listed []int64
	for _, center := range oracle.Gaussian(rng, origin, 1.4, 10) {
		listed = append(listed, int64(len(vectors)))
		vectors = append(vectors, oracle.Gaussian(rng, center, 0.45, 200)...)
	}
	expect.True(t, oracle.MinPairwiseDistance(oracle.L2, oracle.Gather(vectors, listed)) > 40, "the topics are too close")
	eachInterface(t, vectors, noLearning, func(t *testing.T, search searchFunc) {
		q := lotusfilter.Query{K: 10, Rule: filter.MinDistance(minDistance), Only: lotusfilter.NewIDSet(listed...)}
		expect.Equal(t, slices.Sorted(slices.Values(search.ids(t, origin, q))), listed)

		q.Only = nil
		got := search.ids(t, vectors[listed[0]], q)
		expect.True(t, len(got) == 10 && oracle.MinPairwiseDistance(oracle.L2, oracle.Gather(vectors, got)) >= minDistance, "got %v", got)
	})
}

func TestAGroupLargerThanAnyCandidateCount(t *testing.T) {
	skipIfShort(t)
	rng, largeCount := oracle.Rand(2), chooseSize(3000, 66_000)
	vectors := slices.Concat(oracle.Gaussian(rng, make([]float32, 8), 1, largeCount), oracle.Gaussian(rng, slices.Repeat([]float32{9}, 8), 1, 600))
	getGroup := func(id int64) int64 { return min(id/int64(largeCount), 1) * (1 + id%12) }
	eachInterface(t, vectors, noLearning, func(t *testing.T, search searchFunc) {
		q := lotusfilter.Query{K: 10, Rule: filter.Adaptive(0), PerGroup: 2, Group: func(id int64, _ string) string { return fmt.Sprint(getGroup(id)) }}
		s := oracle.Selection{K: q.K, Group: q.Group, PerGroup: q.PerGroup, Distance: func(_, _ int64) float64 { return 1 }}
		s.IDs, s.Distances = oracle.Nearest(oracle.L2, vectors, vectors[0], len(vectors))
		expect.Equal(t, search.ids(t, vectors[0], q), oracle.Gather(s.IDs, s.Select(0, oracle.ByIndex)))

		q.Rule = filter.Rule{}
		got := search.ids(t, vectors[0], q)
		expect.True(t, len(got) == 10 && getGroup(got[1]) == 0 && getGroup(got[2]) > 0, "got %v", got)
	})
}

func TestACutoffWithoutEpsilonKeepsOneOfIdenticalVectors(t *testing.T) {
	eachInterface(t, [][]float32{{1}, {1}, {1}}, noLearning, func(t *testing.T, search searchFunc) {
		expect.Equal(t, search.ids(t, []float32{0}, lotusfilter.Query{K: 3, Rule: filter.Cutoff()}), []int64{0})
	})
}

func TestAnEmptyOrMissingSetAllowsNothing(t *testing.T) {
	config := lotusfilter.Config{Names: []string{"acme/1", "acme/2", "initech/1"}}
	vectors := [][]float32{{0}, {3}, {6}}
	tenantSets, noNames := map[string]*lotusfilter.Set{}, build(t, vectors, config).Names("globex/")
	eachInterface(t, vectors, config, func(t *testing.T, search searchFunc) {
		for _, set := range []*lotusfilter.Set{
			lotusfilter.NewNameSet(noNames...), lotusfilter.NewIDSet(), lotusfilter.NewIDSet(-1, 7), tenantSets["globex"], {},
		} {
			expect.Equal(t, search.ids(t, vectors[0], lotusfilter.Query{K: 3, Only: set, Fill: true, PassUnknown: true}), nil)
		}
	})
}

func TestASetFollowsChangesAndServesSeveralIndexes(t *testing.T) {
	names := []string{"a", "c"}
	q := lotusfilter.Query{K: 9, Only: lotusfilter.NewNameSet(names...)}
	names[0] = "b" // the set has its own copy
	first := build(t, [][]float32{{1}, {2}}, lotusfilter.Config{Names: []string{"a", "b"}})
	second := build(t, [][]float32{{1}, {2}}, lotusfilter.Config{Names: []string{"b", "c"}})
	expect.Equal(t, searchFunc(first.Search).names(t, []float32{0}, q), []string{"a"})
	expect.Equal(t, searchFunc(second.Search).names(t, []float32{0}, q), []string{"c"})

	// The id of a passes to another name.
	expect.NoError(t, first.Replace(ctx, lotusfilter.Items{IDs: []int64{0, 5}, Names: []string{"secret", "c"}, Vectors: [][]float32{{1}, {7}}}))
	expect.Equal(t, searchFunc(first.Search).names(t, []float32{0}, q), []string{"c"})
}

// Allow is asked about each id that the search considers, so it counts the work.
func TestASmallSetCostsNothingForTheOtherIDsOfItsRows(t *testing.T) {
	skipIfShort(t)
	for _, spread := range []float64{0, 0.001} {
		c := newClusteredCorpus(scaleSize(50_000, 25), 1, scaleSize(50_000, 25), spread)
		var listed []int64
		for id := len(c.vectors) - 1; id >= 0; id -= len(c.vectors) / 100 {
			listed = append(listed, int64(id))
		}
		eachInterface(t, c.vectors, noLearning, func(t *testing.T, search searchFunc) {
			query, callCount := c.vectors[c.others], 0
			got := search.ids(t, query, lotusfilter.Query{K: 10, Only: lotusfilter.NewIDSet(listed...), Allow: func(int64) bool { callCount++; return true }})
			expect.Equal(t, got, search.ids(t, query, lotusfilter.Query{K: 10, Allow: allowIDs(listed...)}))
			expect.True(t, callCount < 10*len(listed), "Allow was called %d times for %d ids", callCount, len(listed))
		})
	}
}
