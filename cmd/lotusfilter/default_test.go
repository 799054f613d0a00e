package main

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

// searchIDs searches an index of the vectors with the flags.
func searchIDs(t *testing.T, vectors, queries [][]float32, metric string, flags ...string) (lists [][]int64) {
	t.Helper()
	index := buildFile(t, "build", vectors, "--metric", metric)
	for line := range bytes.Lines(runSuccessfully(t, append([]string{"search", index, saveVectors(t, queries)}, flags...)...)) {
		var found struct{ IDs []int64 }
		expect.NoError(t, json.Unmarshal(line, &found))
		lists = append(lists, found.IDs)
	}
	expect.Equal(t, len(lists), len(queries))
	return lists
}

func TestMostVectorsHaveNearDuplicates(t *testing.T) {
	const dim, groups, size = 64, 100, 12
	rng := oracle.Rand(1)
	centers := oracle.Gaussian(rng, make([]float32, dim), 1, groups)
	var vectors [][]float32
	for _, center := range centers {
		vectors = append(vectors, oracle.Gaussian(rng, center, 0.17, size)...)
	}
	for _, ids := range searchIDs(t, vectors, centers, "cosine", "--k=5", "--distinct=1") {
		seen := map[int64]bool{}
		for _, id := range ids {
			seen[id/size] = true
		}
		expect.True(t, len(seen) == 5, "%v are not of five groups", ids)
	}
}

func TestSmoothDataStayNearTheQuery(t *testing.T) {
	vectorCount := 10_020
	if testing.Short() {
		vectorCount = 1520
	}
	for _, dim := range []int{2, 8} {
		rng := oracle.Rand(1)
		vectors := make([][]float32, vectorCount)
		for i := range vectors {
			for range dim {
				vectors[i] = append(vectors[i], rng.Float32())
			}
		}
		queries, vectors := vectors[:20], vectors[20:]
		for i, ids := range searchIDs(t, vectors, queries, "l2", "--k=10") {
			nearest, _ := oracle.Nearest(oracle.L2, vectors, queries[i], 50)
			isFar := func(id int64) bool { return !slices.Contains(nearest, id) }
			expect.True(t, len(ids) == 10 && !slices.ContainsFunc(ids, isFar), "in %d dimensions, %v are not ten of %v", dim, ids, nearest)
		}
	}
}
