package eval_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// makeCircleVersions returns ten topics on the circle of radius 1, ever farther from (1, 0).
// Ids 3t to 3t+2 are the versions of topic t.
func makeCircleVersions() (vectors [][]float32) {
	for topic := range 10 {
		for version := range 3 {
			sin, cos := math.Sincos(0.1 + 0.3*float64(topic) + 0.002*float64(version))
			vectors = append(vectors, []float32{float32(cos), float32(sin)})
		}
	}
	return vectors
}

func buildTable(t *testing.T, items table.Items, c table.Config) *table.Table {
	c.IDs, c.Names = items.IDs, items.Names
	return expect.Must(table.Build(t.Context(), items.Vectors, c))
}

// newFixedSearch answers plain search with ids 0, 1, 3 and 6, and any other rule with others.
func newFixedSearch(others ...int64) eval.Search {
	return func(_ context.Context, _ int, rule filter.Rule) ([]int64, error) {
		if rule == filter.Adaptive(0) {
			return []int64{0, 1, 3, 6}, nil
		}
		return others, nil
	}
}

var oneSetting = []eval.Setting{{Name: "other", Rule: filter.Distinct(1)}}

// makeVersions is like makeCircleVersions, with all topics equally far apart.
func makeVersions() (vectors [][]float32) {
	for topic := range 10 {
		for version := range 3 {
			v := make([]float32, 11)
			v[topic], v[10] = 1, 0.01*float32(version)
			vectors = append(vectors, v)
		}
	}
	return vectors
}

func TestCountsOfKeptAndRemovedHits(t *testing.T) {
	vectors := makeVersions()
	vectors = append(vectors, vectors[1]) // Id 30 is an exact duplicate of id 1.
	tbl := buildTable(t, table.Items{Vectors: vectors}, table.Config{})
	c := eval.Config{K: 4, Queries: make([][]float32, 2), Settings: oneSetting}
	for _, expected := range []struct {
		ids                                  []int64
		nearDuplicates, displaced, discarded float64
		pairs                                []eval.DiscardedPair
	}{
		{[]int64{0, 3, 6, 9}, 0, 0, 1, []eval.DiscardedPair{{Discarded: "1", Kept: "0"}}},
		{[]int64{2, 4, 9, 12}, 0, 1, 3, []eval.DiscardedPair{{Discarded: "0", Kept: "2"}}},
		{[]int64{0, 30, 3, 6}, 1, 0, 0, nil},
		{[]int64{9, 10, 11}, 2, 4, 0, nil},
	} {
		report := expect.Must(eval.Compare(t.Context(), tbl, newFixedSearch(expected.ids...), c))
		plain, other := report.Outcomes[0], report.Outcomes[1]
		expect.Equal(t, listCounts(plain), []float64{4, 1, 0, 0})
		expect.Equal(t, listCounts(other), []float64{float64(len(expected.ids)), expected.nearDuplicates, expected.displaced, expected.discarded})
		expect.Equal(t, other.DiscardedPairs, expected.pairs)
		expect.True(t, other.Scores == nil && report.Recommendation == nil, "scores without labels: %+v", report)
	}
}

func listCounts(o eval.Outcome) []float64 {
	return []float64{o.Hits, o.NearCopies, o.Displaced, o.Discarded}
}

// The table has one row for a cluster, and only bounds on its members' distances.
func TestCountsInsideADuplicateClusterMatchBruteForce(t *testing.T) {
	const clusterSize, k = 600, 8
	rng := oracle.Rand(2)
	vectors := oracle.Gaussian(rng, make([]float32, 16), 1, 1500)
	vectors = append(oracle.Gaussian(rng, vectors[0], 0.12, clusterSize), vectors...)
	vectors = append(vectors, vectors[:4]...)
	for metric, distance := range map[table.Metric]oracle.Metric{table.L2: oracle.L2, table.Cosine: oracle.Cosine} {
		tbl := buildTable(t, table.Items{Vectors: vectors}, table.Config{Metric: metric})
		expect.Equal(t, tbl.Info().Crowds, 1)
		minDistance := func(id int64, others []int64) float64 {
			lowest := math.Inf(1)
			for _, other := range others {
				if slices.Equal(vectors[id], vectors[other]) {
					return 0
				}
				lowest = min(lowest, distance(vectors[id], vectors[other]))
			}
			return lowest
		}
		// The ids are members, their exact duplicates, and vectors outside the cluster.
		last := int64(len(vectors) - 1)
		candidates := []int64{0, 1, 2, 3, 4, 5, last, last - 1, last - 2, 700, 701, 702, 703}
		drawIDs := func() []int64 { return oracle.Gather(candidates, rng.Perm(len(candidates))[:1+rng.IntN(k)]) }
		threshold := float64(tbl.Info().Floor)
		for range 50 {
			plainIDs, ids := drawIDs(), drawIDs()
			expected := eval.Outcome{Hits: float64(len(ids))}
			for i, id := range ids {
				if minDistance(id, ids[:i]) < threshold {
					expected.NearCopies++
				}
			}
			for _, id := range plainIDs {
				if d := minDistance(id, ids); d >= threshold {
					expected.Displaced++
				} else if d > 0 {
					expected.Discarded++
				}
			}
			search := func(_ context.Context, _ int, rule filter.Rule) ([]int64, error) {
				if rule == filter.Adaptive(0) {
					return plainIDs, nil
				}
				return ids, nil
			}
			c := eval.Config{K: k, Queries: vectors[:1], Settings: oneSetting, Vector: func(id int64) []float32 { return vectors[id] }}
			expect.Equal(t, listCounts(expect.Must(eval.Compare(t.Context(), tbl, search, c)).Outcomes[1]), listCounts(expected))
		}
	}
}

func TestTheRecommendationIsScoredOnOtherQueries(t *testing.T) {
	tbl := buildTable(t, table.Items{Vectors: makeVersions()}, table.Config{})
	// Only the other setting finds 9, and only plain search finds 1.
	labels := eval.Labels{}
	for query, document := range []string{"9", "1", "9", "0", "99"} {
		labels[strconv.Itoa(query)] = []eval.Label{{Document: document, Grade: 1}}
	}
	c := eval.Config{K: 4, Queries: make([][]float32, 6), Labels: labels, Settings: oneSetting}
	report := expect.Must(eval.Compare(t.Context(), tbl, newFixedSearch(0, 3, 6, 9), c))
	r := report.Recommendation
	expect.Equal(t, []int{report.Queries, report.Labelled, report.Missing, r.Queries}, []int{6, 5, 1, 2})
	expect.Equal(t, r.Name, "other")
	expect.Equal(t, []float64{r.Scores.NeedsMet, r.Plain.NeedsMet, r.StandardError}, []float64{0.5, 1, 0.5})
	expect.Equal(t, report.Outcomes[1].Scores.NeedsMet, 0.6)
}

func TestATieGoesToTheSettingThatDiscardsLess(t *testing.T) {
	tbl := buildTable(t, table.Items{Vectors: makeVersions()}, table.Config{})
	results := map[filter.Rule][]int64{
		filter.Adaptive(0): {0, 1, 2, 3},
		filter.Distinct(1): {0, 3, 6, 9},
		filter.Balanced(1): {0, 3, 1, 6},
	}
	search := func(_ context.Context, _ int, rule filter.Rule) ([]int64, error) { return results[rule], nil }
	settings := []eval.Setting{{Name: "distinct", Rule: filter.Distinct(1)}, {Name: "balanced", Rule: filter.Balanced(1)}}
	for document, expected := range map[string]string{"0": eval.PlainSearch, "6": "balanced", "9": "distinct"} {
		answer := []eval.Label{{Document: document, Grade: 1}}
		labels := eval.Labels{"0": answer, "1": answer, "2": answer, "3": answer}
		c := eval.Config{K: 4, Queries: make([][]float32, 4), Labels: labels, Settings: settings}
		expect.Equal(t, expect.Must(eval.Compare(t.Context(), tbl, search, c)).Recommendation.Name, expected)
	}
}

func TestExactSearchInEveryMetric(t *testing.T) {
	items := table.Items{Vectors: makeCircleVersions()}
	labels := eval.Labels{}
	for i := range items.Vectors {
		items.Names = append(items.Names, "page "+strconv.Itoa(i))
		if i < 9 {
			labels["q"] = append(labels["q"], eval.Label{Document: items.Names[i], Need: strconv.Itoa(i / 3), Grade: 1})
		}
	}
	c := eval.Config{K: 3, Queries: [][]float32{{1, 0}}, QueryIDs: []string{"q"}, Labels: labels}
	c.Settings = []eval.Setting{{Name: "cutoff", Rule: filter.Cutoff()}, {Name: "adaptive", Rule: filter.Adaptive(0.1)}}
	for _, metric := range []table.Metric{table.L2, table.Cosine, table.InnerProduct} {
		tbl := buildTable(t, items, table.Config{Metric: metric, Epsilon: 0.01})
		outcomes := expect.Must(eval.CompareExact(t.Context(), tbl, items, c)).Outcomes
		expect.Equal(t, []float64{outcomes[0].Scores.NeedsMet, outcomes[0].Scores.NDCG, outcomes[0].NearCopies}, []float64{1. / 3, 1, 2})
		expect.Equal(t, *outcomes[1].Scores, eval.Scores{NeedsMet: 1, NDCG: 1, AlphaNDCG: 1})
		expect.Equal(t, outcomes[2].NearCopies, 0)
	}
}

func TestExactSearchContinuesPastADuplicateCluster(t *testing.T) {
	rng, center := oracle.Rand(1), make([]float32, 8)
	items := table.Items{Vectors: append(oracle.Gaussian(rng, center, 0.001, 1500), oracle.Gaussian(rng, center, 1, 3000)...)}
	items.Vectors = append(items.Vectors, items.Vectors[:50]...)
	c := eval.Config{K: 5, Queries: [][]float32{center}, Settings: oneSetting}
	outcomes := expect.Must(eval.CompareExact(t.Context(), buildTable(t, items, table.Config{}), items, c)).Outcomes
	expect.Equal(t, listCounts(outcomes[0]), []float64{5, 4, 0, 0})
	expect.Equal(t, listCounts(outcomes[1]), []float64{5, 0, 0, 4})
}

func TestBadComparisons(t *testing.T) {
	items := table.Items{Vectors: makeCircleVersions()}
	tbl := buildTable(t, items, table.Config{})
	two := [][]float32{{1, 0}, {0, 1}}
	label := func(query, document string) eval.Labels {
		return eval.Labels{query: {{Document: document, Grade: 1}}}
	}
	for cause, c := range map[string]eval.Config{
		"k is 0":                    {Queries: two},
		"no queries":                {K: 1},
		"has 3 dimensions":          {K: 1, Queries: [][]float32{{1, 2, 3}}},
		"numbered 0 to 1":           {K: 1, Queries: two, Labels: label("2", "0")},
		"1 query ids for 2 queries": {K: 1, Queries: two, Labels: label("a", "0"), QueryIDs: []string{"a"}},
		"the same id":               {K: 1, Queries: two, Labels: label("a", "0"), QueryIDs: []string{"a", "a"}},
		`queries such as "c"`:       {K: 1, Queries: two, Labels: label("c", "0"), QueryIDs: []string{"a", "b"}},
		`such as "007"`:             {K: 1, Queries: two, Labels: label("0", "007")},
	} {
		_, err := eval.CompareExact(t.Context(), tbl, items, c)
		expect.ErrorContains(t, err, cause)
	}

	c := eval.Config{K: 1, Queries: two}
	_, err := eval.CompareExact(t.Context(), tbl, table.Items{Vectors: two}, c)
	expect.ErrorContains(t, err, "the table holds 30")

	errSearch := errors.New("errSearch")
	_, err = eval.Compare(t.Context(), tbl, func(context.Context, int, filter.Rule) ([]int64, error) { return nil, errSearch }, c)
	expect.Is(t, err, errSearch)
}
