package oracle

import (
	"cmp"
	"slices"
)

// Nearest returns the positions of the k vectors nearest to query, and their distances.
func Nearest(distance Metric, vectors [][]float32, query []float32, k int) (ids []int64, distances []float32) {
	all := make([]float64, len(vectors))
	for i, v := range vectors {
		ids, all[i] = append(ids, int64(i)), distance(query, v)
	}
	slices.SortStableFunc(ids, func(a, b int64) int { return cmp.Compare(all[a], all[b]) })
	ids = ids[:min(k, len(ids))]
	distances = make([]float32, len(ids))
	for i, id := range ids {
		distances[i] = float32(all[id])
	}
	return ids, distances
}

// Cost is the paper's f of results under squared L2.
func Cost(query []float32, results [][]float32, lambda float64) float64 {
	mean, minDistance := 0.0, 0.0
	for _, v := range results {
		mean += L2(query, v) / float64(len(results))
	}
	if len(results) > 1 {
		minDistance = MinPairwiseDistance(L2, results)
	}
	return (1-lambda)*mean - lambda*minDistance
}
