package space

import (
	"context"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

func TestNearestEqualsBruteForce(t *testing.T) {
	const n, k = 1600, 64
	ctx, rng := context.Background(), oracle.Rand(1)
	typical := oracle.Gaussian(rng, make([]float32, 6), 1, n)
	// Here the pilot's sample holds all the rows near the queries, so its radius is too small.
	misleading := oracle.Gaussian(rng, make([]float32, 6), 50, n)
	for _, row := range Sample(n, n/16, 9) {
		misleading[row] = typical[row]
	}
	queries := oracle.Gaussian(rng, make([]float32, 6), 1, 5)
	for _, vectors := range [][][]float32{typical, misleading, typical[:10]} {
		s, _, err := New(ctx, vectors, 6, false, 0)
		expect.NoError(t, err)
		querySpace, queryRows := expect.Must(s.NewCompatible(ctx, queries, false)), Range(len(queries))
		nearest, highest := expect.Must(s.FindNearest(ctx, querySpace, queryRows, k)), expect.Must(s.FindMaxInnerProducts(ctx, querySpace, queryRows, k))
		for i, query := range queries {
			check := func(found []Neighbor, distance oracle.Metric) {
				expected, distances := oracle.Nearest(distance, vectors, query, k)
				expect.True(t, slices.EqualFunc(found, expected, func(n Neighbor, id int64) bool { return int64(n.Row()) == id }), "query %d: got %v", i, found)
				expect.True(t, max(found[0].Distance()-distances[0], distances[0]-found[0].Distance()) < 1e-3, "query %d: wrong distance", i)
			}
			check(nearest[i], oracle.L2)
			check(highest[i], func(x, y []float32) float64 { return -2 * oracle.Dot(x, y) })
		}
	}
}
