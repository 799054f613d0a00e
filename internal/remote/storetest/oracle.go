package storetest

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/table"
)

var metrics = []oracle.Metric{table.L2: oracle.L2, table.Cosine: oracle.Cosine, table.InnerProduct: oracle.Dot}

// A Corpus holds the vectors that a test has stored, by id.
type Corpus map[string][]float32

// Add records documents, and returns them.
func (c Corpus) Add(documents ...Document) []Document {
	for _, document := range documents {
		c[document.ID] = document.Vector
	}
	return documents
}

func (c Corpus) getVectors(ids []string) (vectors [][]float32) {
	for _, id := range ids {
		vectors = append(vectors, c[id])
	}
	return vectors
}

// findNearest returns the ids of the k documents nearest to query under squared L2.
func (c Corpus) findNearest(query []float32, k int) []string {
	ids := slices.Sorted(maps.Keys(c))
	indexes, _ := oracle.Nearest(oracle.L2, c.getVectors(ids), query, k)
	return oracle.Gather(ids, indexes)
}

// Scale is the distance scale of [GenerateUnrelated] under squared L2.
const Scale = 2 * Dim

// ExpectBalanced checks by brute force that each id has the lowest score in the corpus, given
// the shown ids and those before it. The first result must be the nearest document. Each earlier
// result adds a tolerance, since distances between results are quantized or estimated.
func (c Corpus) ExpectBalanced(t *testing.T, query []float32, shown, ids []string, fromSketches bool) {
	t.Helper()
	tolerance := 0.001
	if fromSketches {
		tolerance = 0.003
	}
	all := slices.Sorted(maps.Keys(c))
	vectors := c.getVectors(all)
	s := oracle.Selection{Scale: Scale, NearDuplicate: 0.08 * Scale, K: 1}
	s.Distance = func(a, b int64) float64 { return oracle.L2(vectors[a], vectors[b]) }
	s.IDs, s.Distances = oracle.Nearest(oracle.L2, vectors, query, len(vectors))
	score := s.Balanced(1, false)
	for rank, id := range slices.Concat(shown, ids) {
		number := int64(slices.Index(all, id))
		if rank >= len(shown) {
			isDuplicate := slices.ContainsFunc(s.Shown, func(earlier int64) bool { return s.Distance(number, earlier) < 0.001*Scale })
			regret := (score(slices.Index(s.IDs, number), s.Shown) - score(s.Select(0.001*Scale, score)[0], s.Shown)) / Scale
			expect.True(t, !isDuplicate && regret <= 1e-5+tolerance*float64(rank), "%s of %v is a duplicate, or its score is %v above the best", id, ids, regret)
		}
		s.Shown = append(s.Shown, number)
	}
}

// expectFullResult searches, and checks that there are K results and that Report.Gap is a true bound.
func expectFullResult[F any](t *testing.T, store Store[F], c Corpus, metric table.Metric, q Query, o remote.Options[F]) ([]remote.Hit[F], filter.Report) {
	t.Helper()
	hits, report, err := store.Find(q, o)
	expect.NoError(t, err)
	expect.True(t, len(hits) == o.K && !report.Dry, "got %v, %+v, expected %d results", GetIDs(hits), report, o.K)

	pairMetric := oracle.Metric(oracle.L2)
	if metric == table.Cosine {
		pairMetric = oracle.Cosine
	}
	// The bound does not cover a pair of shown ids.
	minDistance := oracle.MinPairwiseDistance(pairMetric, c.getVectors(GetIDs(hits)))
	for _, id := range o.Shown {
		minDistance = min(minDistance, oracle.MinPairwiseDistance(pairMetric, c.getVectors(append(GetIDs(hits), id))))
	}
	expect.True(t, !oracle.Below(minDistance, float64(report.Gap)), "got %+v, but the minimum pairwise distance is %v", report, minDistance)
	return hits, report
}

// expectDistinct is expectFullResult for a rule that excludes near-duplicates, by default
// Distinct(1). It also checks that no results are near-duplicates, and that Report.Gap is positive.
func expectDistinct[F any](t *testing.T, store Store[F], c Corpus, metric table.Metric, q Query, o remote.Options[F]) []remote.Hit[F] {
	t.Helper()
	if o.Rule == (filter.Rule{}) && o.Prefer == nil {
		o.Rule = filter.Distinct(1)
	}
	hits, report := expectFullResult(t, store, c, metric, q, o)
	vectors := c.getVectors(slices.Concat(GetIDs(hits), o.Shown))
	expect.True(t, oracle.MinPairwiseDistance(oracle.Cosine, vectors) > 0.05, "%v holds near-duplicates", GetIDs(hits))
	expect.True(t, report.Gap > 0, "got %+v, expected a positive Gap", report)
	return hits
}

func expectDistances[F any](t *testing.T, hits []remote.Hit[F], c Corpus, metric table.Metric, query []float32) {
	t.Helper()
	for _, hit := range hits {
		expected := metrics[metric](query, c[hit.ID])
		expect.True(t, math.Abs(float64(hit.Distance)-expected) < 1e-4*(1+math.Abs(expected)), "%s is at %v, expected %v", hit.ID, hit.Distance, expected)
	}
}
