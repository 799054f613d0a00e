package lotusfilter_test

import (
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

// checkPlainSearch expects each query's k hits to be the true nearest, but for float32 ties.
func checkPlainSearch(t *testing.T, search searchFunc, distance oracle.Metric, vectors, queries [][]float32, k int) {
	t.Helper()
	for i, query := range queries {
		expected, _ := oracle.Nearest(distance, vectors, query, k)
		got := search.ids(t, query, lotusfilter.Query{K: k, Rule: filter.Adaptive(0)})
		areTied := func(a, b int64) bool {
			difference := distance(query, vectors[a]) - distance(query, vectors[b])
			return max(difference, -difference) <= 1e-6*max(1, distance(query, vectors[a]), -distance(query, vectors[a]))
		}
		expect.True(t, slices.EqualFunc(got, expected, areTied), "query %d: got %v, expected %v", i, got, expected)
	}
}

// buildWithCluster builds an index that must have a duplicate cluster.
func buildWithCluster(t *testing.T, vectors [][]float32, metric lotusfilter.Metric) *lotusfilter.Index {
	ix := build(t, vectors, lotusfilter.Config{Metric: metric, Epsilon: lotusfilter.Epsilon(0)})
	expect.True(t, ix.Info().Crowds > 0, "the data have no cluster: %+v", ix.Info())
	return ix
}

// getQueryCount returns fewer queries under -short.
func getQueryCount(count int) int {
	if testing.Short() {
		return count / 10
	}
	return count
}

func TestNearestMemberOfALargeCluster(t *testing.T) {
	rng := oracle.Rand(1)
	vectors := normalize(oracle.Gaussian(rng, make([]float32, 64), 1, 8001))
	vectors = append(vectors[:8000], normalize(oracle.Gaussian(rng, vectors[8000], 0.02, 6000))...)
	var queries [][]float32
	for range getQueryCount(100) {
		queries = append(queries, oracle.Gaussian(rng, vectors[8000+rng.IntN(6000)], 0.01, 1)...)
	}
	ix := buildWithCluster(t, vectors, lotusfilter.Cosine)
	checkPlainSearch(t, ix.Search, oracle.Cosine, vectors, queries, 10)
	expect.True(t, ix.Info().SearchRecall > 0.9, "%+v", ix.Info())
}

func TestQueriesBetweenClusters(t *testing.T) {
	rng, origin := oracle.Rand(2), make([]float32, 32)
	vectors, middle := oracle.Gaussian(rng, origin, 1, 2500), oracle.Gaussian(rng, origin, 1, 1)[0]
	for _, center := range oracle.Gaussian(rng, middle, 0.4, 4) {
		vectors = append(vectors, oracle.Gaussian(rng, center, 0.1, 500)...)
	}
	queries := oracle.Gaussian(rng, middle, 0.2, getQueryCount(400))
	checkPlainSearch(t, buildWithCluster(t, vectors, lotusfilter.L2).Search, oracle.L2, vectors, queries, 3)
}

func TestHighestInnerProductInACluster(t *testing.T) {
	skipIfShort(t)
	rng, origin := oracle.Rand(3), make([]float32, 16)
	center := slices.Repeat([]float32{1}, 16) // of length 4
	vectors := slices.Concat(oracle.Gaussian(rng, origin, 1, 4000), oracle.Gaussian(rng, center, 0.18, 800))
	queries := oracle.Gaussian(rng, center, 0.5, getQueryCount(300))
	negatedDot := func(x, y []float32) float64 { return -oracle.Dot(x, y) }
	checkPlainSearch(t, buildWithCluster(t, vectors, lotusfilter.InnerProduct).Search, negatedDot, vectors, queries, 3)
}

func TestNearestAllowedWhenTheNearestAreExcluded(t *testing.T) {
	skipIfShort(t)
	const excludedCount = 30
	rng, origin := oracle.Rand(4), make([]float32, 128)
	center := oracle.Gaussian(rng, origin, 1, 1)[0]
	vectors := slices.Concat(oracle.Gaussian(rng, origin, 1, 6000), oracle.Gaussian(rng, center, 0.19, 700))
	ix := buildWithCluster(t, vectors, lotusfilter.L2)
	search := searchFunc(ix.Search)
	for i := range getQueryCount(40) {
		// Queries lie in the cluster, or from there towards an ordinary vector.
		query, weight := oracle.Gaussian(rng, center, 0.19, 1)[0], float32(i%4)/4
		for d := range query {
			query[d] += weight * (vectors[i][d] - query[d])
		}
		nearest, _ := oracle.Nearest(oracle.L2, vectors, query, excludedCount+1)
		excluded, expected := nearest[:excludedCount], nearest[excludedCount:]
		expect.Equal(t, search.ids(t, query, lotusfilter.Query{K: 1, Allow: func(id int64) bool { return !slices.Contains(excluded, id) }}), expected)
		expect.NoError(t, ix.Delete(excluded...))
		expect.Equal(t, search.ids(t, query, lotusfilter.Query{K: 1}), expected)
		expect.NoError(t, ix.Add(ctx, lotusfilter.Items{IDs: excluded, Vectors: oracle.Gather(vectors, excluded)}))
	}
}

func TestATightTenantHasTheRecallOfTheOthers(t *testing.T) {
	skipIfShort(t)
	rng := oracle.Rand(5)
	var vectors, queries [][]float32
	for _, deviation := range []float64{1, 1, 1, 0.4, 0.12} {
		center := oracle.Gaussian(rng, make([]float32, 32), 1, 1)[0]
		vectors = append(vectors, oracle.Gaussian(rng, center, deviation, 2000)...)
		queries = append(queries, oracle.Gaussian(rng, center, deviation, getQueryCount(40))...)
	}
	checkPlainSearch(t, buildWithCluster(t, vectors, lotusfilter.L2).Search, oracle.L2, vectors, queries, 10)
}

// A dense topic that arrives by adds is measured by the old topic's scale, so its
// middle becomes a cluster, with other rows all round its edge.
func TestMembersAtTheEdgeOfAClusterFindThemselves(t *testing.T) {
	skipIfShort(t)
	rng, origin := oracle.Rand(1), make([]float32, 8)
	index := build(t, oracle.Gaussian(rng, origin, 1, 4000), lotusfilter.Config{Epsilon: lotusfilter.Epsilon(0)})
	dense := oracle.Gaussian(rng, slices.Repeat([]float32{3}, 8), 0.25, 3000)
	for batch := range slices.Chunk(dense, 100) {
		expect.NoError(t, index.Add(ctx, lotusfilter.Items{Vectors: batch}))
	}
	expect.True(t, index.Info().Crowds > 0, "the topic has no cluster")
	results, _, err := index.SearchBatch(ctx, dense[:getQueryCount(len(dense))], lotusfilter.Query{K: 1})
	expect.NoError(t, err)
	missed := len(slices.DeleteFunc(results, func(hits []lotusfilter.Hit) bool { return hits[0].Distance == 0 }))
	expect.True(t, missed == 0, "%d vectors do not find themselves", missed)
}
