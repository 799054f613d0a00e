package filter_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/cutofftest"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

var ctx = context.Background()

func build(vectors [][]float32, c table.Config) *table.Table {
	return expect.Must(table.Build(ctx, vectors, c))
}

func newTableB() *table.Table { return build(oracle.SetB(), table.Config{Epsilon: 1}) }

// selectIDs returns the ids that Select keeps.
func selectIDs(t expect.T, tab *table.Table, ids []int64, distances []float32, o filter.Options) ([]int64, filter.Report) {
	t.Helper()
	keep, report, err := filter.Select(nil, tab, ids, distances, o)
	expect.NoError(t, err)
	return oracle.Gather(ids, keep), report
}

func allowIDs(ids ...int64) func(int64) bool {
	return func(id int64) bool { return slices.Contains(ids, id) }
}

func TestSetB(t *testing.T) {
	all := []int64{0, 1, 2, 3, 4, 5}
	padded := []int64{-1, 0, 1, -1, 2, 3, 4, 5, -1, -1}
	for name, c := range map[string]struct {
		ids []int64
		filter.Options
		expected []int64
	}{
		"padding":              {padded, filter.Options{K: 8}, []int64{0, 2, 4, 5}},
		"padding, filled":      {padded, filter.Options{K: 8, Fill: true}, all},
		"nothing but padding":  {[]int64{-1, -1}, filter.Options{K: 1, Fill: true}, nil},
		"no candidates":        {nil, filter.Options{K: 3, Rule: filter.Adaptive(0.3)}, nil},
		"repeats":              {[]int64{0, 0, 2, 2, 4}, filter.Options{K: 4}, []int64{0, 2, 4}},
		"repeats, filled":      {[]int64{0, 0, 2, 2, 4}, filter.Options{K: 4, Fill: true}, []int64{0, 2, 4}},
		"fill keeps the best":  {all, filter.Options{K: 5, Fill: true}, []int64{0, 1, 2, 4, 5}},
		"first page":           {all, filter.Options{K: 2}, []int64{0, 2}},
		"second page":          {all, filter.Options{K: 2, Shown: []int64{0, 2}}, []int64{4, 5}},
		"third page":           {all, filter.Options{K: 2, Shown: []int64{0, 2, 4, 5, 77}}, nil},
		"allow-list":           {all, filter.Options{K: 3, Allow: allowIDs(1, 3, 5)}, []int64{1, 3, 5}},
		"allow-list of one":    {all, filter.Options{K: 1, Allow: allowIDs(5)}, []int64{5}},
		"zero distance":        {all, filter.Options{K: 3, Rule: filter.MinDistance(0)}, []int64{0, 1, 2}},
		"smaller distance":     {all, filter.Options{K: 3, Rule: filter.MinDistance(0.2)}, []int64{0, 1, 2}},
		"zero λ":               {all, filter.Options{K: 3, Rule: filter.Adaptive(0)}, []int64{0, 1, 2}},
		"huge K":               {all, filter.Options{K: math.MaxInt}, []int64{0, 2, 4, 5}},
		"huge K, filled":       {all, filter.Options{K: math.MaxInt, Fill: true}, all},
		"unknown ids, allowed": {[]int64{0, 77, 1, 77, 2}, filter.Options{K: 4, PassUnknown: true}, []int64{0, 77, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			got, report := selectIDs(t, newTableB(), c.ids, nil, c.Options)
			expect.Equal(t, got, c.expected)
			expect.Equal(t, report.Unknown == 1, c.PassUnknown)
		})
	}
}

func TestOtherCases(t *testing.T) {
	ids := []int64{900, 7, 1 << 40, 12, 55, 3}
	got, _ := selectIDs(t, build(oracle.SetB(), table.Config{Epsilon: 1, IDs: ids}), ids, nil, filter.Options{K: 6})
	expect.Equal(t, got, []int64{900, 1 << 40, 55, 3})

	got, _ = selectIDs(t, build(oracle.SetB(), table.Config{}), []int64{0, 1, 2, 3}, nil, filter.Options{K: 3, Rule: filter.Cutoff()})
	expect.Equal(t, got, []int64{0, 1, 2}) // ε = 0 excludes no near-duplicate
	got, _ = selectIDs(t, build([][]float32{{1}, {1}, {1}, {2}}, table.Config{}), []int64{0, 1, 2}, nil, filter.Options{K: 3, Rule: filter.Cutoff()})
	expect.Equal(t, got, []int64{0})

	// Vector 2 is close to the first result, not to the last.
	square := build([][]float32{{1, 0}, {0, 1.1}, {1.2, 0}, {-2, 0}}, table.Config{Epsilon: 0.25})
	got, _ = selectIDs(t, square, []int64{0, 1, 2, 3}, nil, filter.Options{K: 3})
	expect.Equal(t, got, []int64{0, 1, 3})

	deleted := newTableB()
	expect.NoError(t, deleted.Delete(0))
	got, _ = selectIDs(t, deleted, []int64{1, 2, 3, 4, 5}, nil, filter.Options{K: 4})
	expect.Equal(t, got, []int64{1, 2, 4, 5})

	got, _ = selectIDs(t, newTableB(), []int64{0, 1, 2}, []float32{1, 2.25, 16}, filter.Options{K: math.MaxInt, Rule: filter.Adaptive(0.3)})
	expect.Equal(t, got, []int64{0, 1, 2})
}

func TestManyDuplicates(t *testing.T) {
	rng := oracle.Rand(1)
	vectors := oracle.Gaussian(rng, make([]float32, 16), 1, 2000)
	vectors = slices.Concat(vectors, slices.Repeat(vectors[:1], 600), oracle.Gaussian(rng, vectors[0], 0.01, 600))
	tab := build(vectors, table.Config{Epsilon: 0.5})
	for _, pool := range []int{1300, 1205} { // the second has only four others
		ids, distances := oracle.Nearest(oracle.L2, vectors, vectors[0], pool)
		got, report := selectIDs(t, tab, ids, distances, filter.Options{K: 10, Rule: filter.Adaptive(0.3)})
		others := slices.DeleteFunc(slices.Clone(got), func(id int64) bool { return id == 0 || id >= 2000 })
		expect.Equal(t, []int{len(got), len(others)}, []int{10, min(9, pool-1201)})
		expect.Equal(t, report.Dry, pool == 1205)
	}
}

func TestErrors(t *testing.T) {
	ids, adaptive := []int64{0, 1, 2}, filter.Adaptive(0.3)
	for phrase, c := range map[string]struct {
		ids       []int64
		distances []float32
		filter.Options
	}{
		"id 77 is not in the table: the table is stale": {[]int64{0, 77, 1, 2}, nil, filter.Options{K: 4}},
		"id -5 is not in the table":                     {[]int64{-5}, []float32{1}, filter.Options{K: 4, Rule: adaptive}},
		"k is 0":                                        {ids, nil, filter.Options{}},
		"minimum distance is -1":                        {ids, nil, filter.Options{K: 1, Rule: filter.MinDistance(-1)}},
		"strength is -1":                                {ids, nil, filter.Options{K: 1, Rule: filter.Distinct(-1)}},
		"id 2 is NaN":                                   {ids, []float32{1, 2, float32(math.NaN())}, filter.Options{K: 1, Rule: filter.Distinct(1)}},
		"each group is 0":                               {ids, nil, filter.Options{K: 1, Group: func(int64, string) string { return "" }}},
		"Group is nil":                                  {ids, nil, filter.Options{K: 1, PerGroup: 2}},
		"maximum distance needs":                        {ids, nil, filter.Options{K: 1, MaxDistance: filter.Within(1)}},
		"λ is NaN":                                      {ids, nil, filter.Options{K: 1, Rule: filter.Adaptive(math.NaN())}},
		"needs the candidates' distances":               {ids, nil, filter.Options{K: 1, Rule: adaptive}},
		"2 distances for 3":                             {ids, []float32{1, 2}, filter.Options{K: 1}},
		"id 1 is +Inf":                                  {ids, []float32{1, float32(math.Inf(1)), 3}, filter.Options{K: 2, Rule: adaptive}},
		"not similarities":                              {ids, []float32{0.9, 0.8, 0.1}, filter.Options{K: 2, Rule: adaptive}},
		"more than the limit":                           {make([]int64, filter.MaxPool+1), nil, filter.Options{K: 1}},
	} {
		keep, _, err := filter.Select([]int{9}, newTableB(), c.ids, c.distances, c.Options)
		expect.ErrorContains(t, err, phrase)
		expect.Equal(t, keep, []int{9})
	}
	_, _, err := filter.Select(nil, nil, ids, nil, filter.Options{K: 1})
	expect.ErrorContains(t, err, "nil")
}

func TestSelectNames(t *testing.T) {
	tab := build(oracle.SetB(), table.Config{Epsilon: 1, Names: []string{"a", "b", "c", "d", "e", "f"}})
	names := []string{"a", "b", "x", "y", "x", "d"}
	_, _, err := filter.SelectNames(nil, tab, names, nil, filter.Options{K: 9})
	expect.Is(t, err, table.ErrUnknownID)
	expect.ErrorContains(t, err, `"x"`)
	keep, report, err := filter.SelectNames(nil, tab, names, nil, filter.Options{K: 9, PassUnknown: true})
	expect.NoError(t, err)
	expect.Equal(t, oracle.Gather(names, keep), []string{"a", "x", "y", "d"})
	expect.Equal(t, report.Unknown, 2)
}

func TestSelectBatch(t *testing.T) {
	ids := slices.Repeat([][]int64{{0, 1, 2}, {3, 2, 1, 0}, {}}, 50)
	keeps, reports, err := filter.SelectBatch(ctx, newTableB(), ids, nil, filter.Options{K: 2})
	expect.NoError(t, err)
	expect.Equal(t, keeps, slices.Repeat([][]int{{0, 2}, {0, 2}, {}}, 50))
	expect.Equal(t, reports[148:], []filter.Report{{Gap: 1, Hidden: 1}, {Gap: 1, Dry: true}})
	_, _, err = filter.SelectBatch(ctx, newTableB(), append(ids, []int64{77}), nil, filter.Options{K: 2})
	expect.ErrorContains(t, err, "query 150", "id 77")
}

func TestNoAllocations(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(2), 500, 8)
	tab, keep := build(vectors, table.Config{Epsilon: 2}), make([]int, 0, 90)
	ids, distances := oracle.Nearest(oracle.L2, vectors, vectors[0], 100)
	for _, o := range []filter.Options{{K: 10}, {K: 50, Fill: true}, {K: 10, Rule: filter.Adaptive(0.3)}, {K: 10, Rule: filter.Adaptive(0)}, {K: 10, Rule: filter.Balanced(1)}, {K: 90, Rule: filter.Balanced(3)}, {K: 10, Rule: filter.Distinct(1)}, {K: 50, Rule: filter.Distinct(5)}} {
		count := countAllocations(func() { _, _, _ = filter.Select(keep, tab, ids, distances, o) })
		expect.True(t, count == 0, "%+v: %v allocations", o, count)
	}
}

// countAllocations returns the minimum of many runs, since a pool may drop its memory, and
// under -race often does.
func countAllocations(run func()) float64 {
	count := math.Inf(1)
	for i := 0; i < 20 && count > 0; i++ {
		count = min(count, testing.AllocsPerRun(1, run))
	}
	return count
}

func TestAnOrderThatDoesNotFollowTheDistances(t *testing.T) {
	vectors := [][]float32{{1, 0}, {1, 0.01}, {0.8, 0.6}, {0.6, 0.8}, {0, 1}, {-1, 0}}
	tab, reranked := build(vectors, table.Config{Metric: table.Cosine}), []int64{4, 1, 0, 2, 3}
	var distances []float32
	for _, id := range reranked {
		distances = append(distances, float32(oracle.Cosine(vectors[0], vectors[id])))
	}
	for _, given := range [][]float32{nil, distances, {0.9, 0.9, 0.8, 0.8, 0.7}} {
		got, _ := selectIDs(t, tab, reranked, given, filter.Options{K: 3})
		expect.Equal(t, got, []int64{4, 1, 2})
	}
	for _, o := range []filter.Options{{K: 3}, {K: 3, Rule: filter.Cutoff(), MaxDistance: filter.Within(0.3)}} {
		_, _, err := filter.Select(nil, tab, reranked[:4], []float32{1, 0.9, 0.5, 0.1}, o)
		expect.ErrorContains(t, err, "not similarities")
	}
	got, _ := selectIDs(t, tab, reranked, distances, filter.Options{K: 3, Rule: filter.Adaptive(0.3)})
	expect.True(t, len(got) == 3 && got[0] == 4 && !slices.Contains(got, 0), "got %v", got)

	withEpsilon := build(vectors, table.Config{Metric: table.Cosine, Epsilon: 0.01})
	expect.Equal(t, cutofftest.View(withEpsilon).NearDuplicateGroups(), [][]int64{{0, 1}})
}

func TestAnUnknownIDProvesNoDistance(t *testing.T) {
	tab := build([][]float32{{0}, {3}, {6}}, table.Config{Epsilon: 1})
	for _, far := range []float32{20, 1e6} {
		got, report := selectIDs(t, tab, []int64{0, 1, 99}, []float32{1, 16, far}, filter.Options{K: 2, Rule: filter.Adaptive(0.3), PassUnknown: true})
		expect.True(t, slices.Equal(got, []int64{0, 1}) && report.Gap <= 9, "got %v, %+v", got, report)
	}
}

func TestTheDefaultRuleFollowsTheTable(t *testing.T) {
	ids := []int64{0, 1, 2, 3, 4, 5}
	learned := expect.Must(filter.LearnTable(ctx, oracle.SetB(), table.Config{}, filter.Training{}))
	for tab, expected := range map[*table.Table][2][]int64{
		build(oracle.SetB(), table.Config{}): {{0, 1, 2}, {0, 2, 4}},
		learned:                              {{0, 1, 2}, {0, 2, 4}},
		build(oracle.SetB(), table.Config{Epsilon: 20}): {{0, 4}, {0, 4}},
	} {
		plain, _ := selectIDs(t, tab, ids, nil, filter.Options{K: 3})
		preferring, _ := selectIDs(t, tab, ids, nil, filter.Options{K: 3, Prefer: func(int64, string) float64 { return 0 }})
		expect.Equal(t, [2][]int64{plain, preferring}, expected)
	}
}

func TestMinDistanceServesUpToTheCoverage(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(6), make([]float32, 8), 0.1, 500)
	tab := build(vectors, table.Config{Epsilon: 0.022})
	ids, _ := oracle.Nearest(oracle.L2, vectors, vectors[0], 200)
	got, report := selectIDs(t, tab, ids, nil, filter.Options{K: 5, Rule: filter.MinDistance(0.05)})
	expect.True(t, len(got) == 5 && report.Gap >= 0.05 && oracle.MinPairwiseDistance(oracle.L2, oracle.Gather(vectors, got)) >= 0.05, "%v, %+v", got, report)

	_, _, err := filter.Select(nil, tab, ids, nil, filter.Options{K: 5, Rule: filter.MinDistance(1.1 * tab.Info().Reach)})
	expect.ErrorContains(t, err, "(reach) is only")
}
