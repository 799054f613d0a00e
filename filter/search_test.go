package filter_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// newDenseLine has 150 near-duplicates of 0, then 1 to 99.
func newDenseLine() (vectors [][]float32) {
	for i := range 249 {
		vectors = append(vectors, []float32{max(float32(i)/1e5, float32(i-149))})
	}
	return vectors
}

func TestAShortReplyIsNotTheLast(t *testing.T) {
	vectors := newDenseLine()
	tab := build(vectors, table.Config{})
	var requested []int
	complete := false
	fetch := func(_ context.Context, n int) (filter.Candidates, error) {
		requested = append(requested, n)
		ids, distances := oracle.Nearest(oracle.L2, vectors, []float32{-1}, n-1) // as if a row were dead
		return filter.Candidates{IDs: ids, Distances: distances, Table: tab, Complete: complete}, nil
	}
	hidden := 0
	keep, report, err := filter.Search(ctx, fetch, filter.Options{K: 3, Rule: filter.Distinct(0), Hide: func(int, int) { hidden++ }})
	expect.NoError(t, err)
	expect.Equal(t, requested, []int{19, 76, 304})
	expect.True(t, keep[0] == 0 && keep[1] >= 150 && report.Rounds == 2 && !report.Dry, "%v, %+v", keep, report)
	expect.True(t, hidden >= 149 && hidden < 249, "%d were hidden", hidden)

	// It stops at its limit, where the store knows of no more, and past MaxDistance.
	for _, c := range []struct {
		filter.Options
		complete bool
		expected []int
	}{
		{filter.Options{K: 3, Pool: 5, MaxPool: 30}, false, []int{5, 20, 30}},
		{filter.Options{K: 3}, true, []int{19}},
		{filter.Options{K: 3, MaxDistance: filter.Within(1.001)}, false, []int{19, 76}},
	} {
		requested, complete = nil, c.complete
		_, _, err = filter.Search(ctx, fetch, c.Options)
		expect.NoError(t, err)
		expect.Equal(t, requested, c.expected)
	}
}

func TestSearchErrors(t *testing.T) {
	for phrase, reply := range map[string]filter.Candidates{
		"neither a table nor vectors":              {IDs: []int64{1}},
		"not as many of each":                      {IDs: []int64{1}, Names: []string{"a", "b"}},
		"the distance scale is 0":                  {Vectors: [][]float32{{1}}},
		"1 vectors for 2":                          {IDs: []int64{1, 2}, Vectors: [][]float32{{1}}, Scale: table.Scale{Unit: 1}},
		"candidate 1: the vector has 2 dimensions": {Vectors: [][]float32{{1}, {1, 2}}, Scale: table.Scale{Unit: 1}},
		"candidate 0: the vector contains NaN":     {Vectors: [][]float32{{float32(math.NaN())}}, Scale: table.Scale{Unit: 1}},
		"more than the limit":                      {Vectors: make([][]float32, filter.MaxVectors+1), Scale: table.Scale{Unit: 1}},
	} {
		_, _, err := filter.Search(ctx, func(context.Context, int) (filter.Candidates, error) { return reply, nil }, filter.Options{K: 1})
		expect.ErrorContains(t, err, phrase)
	}
	failure := errors.New("the store is down")
	fail := func(context.Context, int) (filter.Candidates, error) { return filter.Candidates{}, failure }
	_, _, err := filter.Search(ctx, fail, filter.Options{K: 1})
	expect.Is(t, err, failure)
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	_, _, err = filter.Search(cancelled, fail, filter.Options{K: 1})
	expect.Is(t, err, context.Canceled)
}

func TestVectorsGiveWhatATableGives(t *testing.T) {
	for metric, distance := range map[table.Metric]oracle.Metric{table.L2: oracle.L2, table.Cosine: oracle.Cosine} {
		vectors := newVersions(1, 200, 24, 4)
		tab := build(vectors, table.Config{Metric: metric, Neighbors: table.Neighbors(200)})
		scale := expect.Must(table.MeasureScale(ctx, vectors, metric))
		expect.Equal(t, scale.Unit, tab.Info().Unit)
		queries, same := oracle.Gaussian(oracle.Rand(2), make([]float32, 24), 1, 40), 0
		for i, query := range queries {
			ids, distances := oracle.Nearest(distance, vectors, query, 20+i)
			near := oracle.Gather(vectors, ids)
			selectWith := func(r filter.Rule) []int {
				keep, report, err := filter.SelectVectors(nil, scale, ids, near, distances, filter.Options{K: 5, Rule: r, Shown: ids[:1]})
				expect.NoError(t, err)
				minDistance := oracle.MinPairwiseDistance(distance, oracle.Gather(near, append([]int{0}, keep...)))
				expect.True(t, !oracle.Below(minDistance, float64(report.Gap)), "Report.Gap is %v: %+v", minDistance, report)
				return keep
			}
			expect.Equal(t, len(selectWith(filter.Adaptive(0.3))), 5)
			tooClose := func(a, b int) bool { return distance(near[a], near[b]) < float64(scale.Unit/2) }
			expect.Equal(t, selectWith(filter.MinDistance(scale.Unit/2)), oracle.Greedy(len(near), 6, tooClose)[1:])
			expected, _ := selectIDs(t, tab, ids, distances, filter.Options{K: 5, Shown: ids[:1]})
			got := oracle.Gather(ids, selectWith(filter.Rule{}))
			if slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(expected))) {
				same++
			}
		}
		// The two round distances to buckets of their own, which decides close scores.
		expect.True(t, same >= len(queries)*9/10, "%v: only %d of %d results agree", metric, same, len(queries))
	}
}
