package hnsw

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// chooseSize returns short with -short, and full otherwise.
func chooseSize(short, full int) int {
	if testing.Short() {
		return short
	}
	return full
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a large graph")
	}
}

func newRand(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 1)) }

// generateCluster returns n vectors of Gaussian noise around center.
func generateCluster(rng *rand.Rand, n int, center []float32, spread float64) [][]float32 {
	vectors := make([][]float32, n)
	for i := range vectors {
		vectors[i] = slices.Clone(center)
		for d := range center {
			vectors[i][d] += float32(spread * rng.NormFloat64())
		}
	}
	return vectors
}

func generateNoise(rng *rand.Rand, n, dim int, spread float64) [][]float32 {
	return generateCluster(rng, n, make([]float32, dim), spread)
}

func generateTopics(rng *rand.Rand, n int) [][]float32 {
	return slices.Concat(generateNoise(rng, n*5/8, 24, 1), generateCluster(rng, n*3/8, generateNoise(rng, 1, 24, 3)[0], 0.4))
}

func generateSeparateClusters(rng *rand.Rand, n int) (vectors [][]float32) {
	for len(vectors) < n {
		vectors = append(vectors, generateCluster(rng, 10+rng.IntN(80), generateNoise(rng, 1, 24, 3)[0], 0.1)...)
	}
	return vectors
}

// randomizeNorms scales each vector by a lognormal factor.
func randomizeNorms(rng *rand.Rand, vectors [][]float32, sigma float64) [][]float32 {
	for _, v := range vectors {
		space.AppendScaled(v[:0], v, float32(math.Exp(sigma*rng.NormFloat64())))
	}
	return vectors
}

func buildGraph(t *testing.T, s Settings, vectors [][]float32, neighbors Neighbors) *Graph {
	if s.Dim == 0 {
		s.Dim = len(vectors[0])
	}
	g := expect.Must(Build(t.Context(), s, vectors, nil, neighbors))
	t.Cleanup(func() { expect.NoError(t, g.Close()) })
	return g
}

func addRows(t *testing.T, g *Graph, vectors [][]float32, neighbors Neighbors) {
	*g = *expect.Must(g.Prepare(t.Context(), vectors, neighbors)).Commit()
}

func saveGraph(t *testing.T, g *Graph) []byte {
	var file bytes.Buffer
	written := expect.Must(g.WriteTo(&file))
	expect.Equal(t, written, int64(file.Len()))
	return file.Bytes()
}

func adaptiveParams(g *Graph, efSearch int) searchParams {
	params := g.getSearchParams(g.tuning.Load(), efSearch)
	params.adaptive = true
	return params
}

// searchLarge searches as in a large graph: by traversal with FAISS, and by a scan without.
func searchLarge(g *Graph, query []float32, k int) (found Found) {
	if !UsesFAISS {
		expect.Must(g.Search(query, k, k, 0, &found))
		return found
	}
	s := g.acquireSearcher(query, g.InnerProduct)
	defer s.release()
	if err := s.searchGraph(g.live, k, k, adaptiveParams(g, g.Tuning().interpolateEfSearch(k))); err != nil {
		panic(err)
	}
	s.copyResults(&found, k)
	return found
}

// searchBruteForce returns the best k of the rows, without codes.
func searchBruteForce(g *Graph, query []float32, rows []uint32, k int) (found Found) {
	score, sign := simd.SquaredL2, float32(1)
	if g.InnerProduct {
		score, sign = simd.Dot, -1
	}
	scores := make([]float32, g.Len())
	for _, row := range rows {
		scores[row] = score(query, g.Vector(row))
	}
	found.Rows = slices.SortedFunc(slices.Values(rows), func(a, b uint32) int {
		return cmp.Or(cmp.Compare(sign*scores[a], sign*scores[b]), cmp.Compare(a, b))
	})[:min(k, len(rows))]
	for _, row := range found.Rows {
		found.Scores = append(found.Scores, scores[row])
	}
	return found
}

func expectRowsFindThemselves(t *testing.T, g *Graph) {
	t.Helper()
	found := 0
	for row := range uint32(g.Len()) {
		if searchLarge(g, g.Vector(row), 1).Scores[0] == 0 {
			found++
		}
	}
	t.Logf("%d of %d rows find themselves", found, g.Len())
	expect.True(t, float64(found) >= 0.995*float64(g.Len()), "only %d of %d rows find themselves", found, g.Len())
}

// Equal lets tests compare results by their rows and scores alone.
func (f Found) Equal(other Found) bool {
	return slices.Equal(f.Rows, other.Rows) && slices.Equal(f.Scores, other.Scores)
}
