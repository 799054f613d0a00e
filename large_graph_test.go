//go:build cgo && !nofaiss

package lotusfilter_test

import (
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// In six dimensions a query's nearest are so alike that the default looks far for alternatives.
func TestAlternativesFromVisitedRowsHaveExactDistances(t *testing.T) {
	skipIfShort(t)
	vectors := oracle.Gaussian(oracle.Rand(1), make([]float32, 6), 1, 20_050)
	ix := build(t, vectors[50:], lotusfilter.Config{Epsilon: lotusfilter.Epsilon(0)})
	widenedCount, sameCount := 0, 0
	for _, query := range vectors[:50] {
		q := lotusfilter.Query{K: 10, Rule: filter.Balanced(5), EfSearch: 32, Hidden: true}
		hits, report, err := ix.Search(ctx, query, q)
		expect.NoError(t, err)
		widenedCount += min(report.Rounds, 1)
		q.EfSearch = len(vectors)
		exact := searchFunc(ix.Search).ids(t, query, q)
		for _, hit := range hits {
			for _, hit := range append(hit.Hidden, hit) {
				expect.True(t, sameDistance(float64(hit.Distance), oracle.L2(query, vectors[50+hit.ID])), "%+v has a wrong distance", hit)
			}
			if slices.Contains(exact, hit.ID) {
				sameCount++
			}
		}
	}
	expect.True(t, widenedCount >= 5 && sameCount >= 475, "%d queries were widened, and %d of 500 hits are exact", widenedCount, sameCount)
}

func TestASmallAddToALargeIndexAsksTheGraph(t *testing.T) {
	skipIfShort(t)
	vectors := oracle.Gaussian(oracle.Rand(2), make([]float32, 16), 1, 34_000)
	for _, method := range []table.Method{table.Auto, table.Exact} {
		ix := build(t, vectors, lotusfilter.Config{Method: method, Epsilon: lotusfilter.Epsilon(0)})
		for id, vector := range vectors[:20] {
			expect.NoError(t, ix.Add(ctx, lotusfilter.Items{Vectors: oracle.Gaussian(oracle.Rand(uint64(id)), vector, 0.05, 1)}))
			hits, report, err := ix.Search(ctx, vector, lotusfilter.Query{K: 2, Rule: filter.Distinct(0), Hidden: true})
			expect.NoError(t, err)
			expect.True(t, !report.Approximate && hits[0].ID == int64(id) && slices.Contains(idsOf(hits[0].Hidden), int64(len(vectors)+id)), "%+v, %+v", hits, report)
		}
		expect.Equal(t, ix.Info().Exact, method == table.Exact)
	}
}
