package hnsw

import (
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/cpu"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// generateHardSets returns data sets that codes resolve badly. The last vectors of each serve as queries.
func generateHardSets(n, dim int) map[string][][]float32 {
	rng := newRand(2)
	sets := map[string][][]float32{
		"Gaussian":          generateNoise(rng, n, dim, 1),
		"far from origin":   generateCluster(rng, n, slices.Repeat([]float32{1000}, dim), 1),
		"skewed norms":      randomizeNorms(rng, generateNoise(rng, n, dim, 1), 2),
		"outliers":          slices.Concat(generateNoise(rng, 5, dim, 1e6), generateNoise(rng, n, dim, 1)),
		"tight cluster":     slices.Concat(generateNoise(rng, n*2/3, dim, 1), generateCluster(rng, n/3, generateNoise(rng, 1, dim, 5)[0], 1e-3)),
		"huge":              generateNoise(rng, n, dim, 1e16),
		"one dominant axis": generateNoise(rng, n, dim, 1),
	}
	for _, v := range sets["one dominant axis"] {
		v[0] += float32(1000 * rng.IntN(3))
	}
	return sets
}

func TestScansAreExactOnEveryTier(t *testing.T) {
	cpu.Each(t, func(t *testing.T) {
		for _, dim := range []int{1, 7, 65, 200}[:chooseSize(3, 4)] {
			for _, vectors := range generateHardSets(chooseSize(120, 300), dim) {
				for _, innerProduct := range []bool{false, true} {
					g := buildGraph(t, Settings{InnerProduct: innerProduct, M: 2, EfConstruction: 4}, vectors[:len(vectors)-4], nil)
					var found Found
					for i, query := range vectors[len(vectors)-6:] {
						rows, k := space.Sample(g.Len(), []int{0, 5, 101, 1000, 1000, 1000}[i], 1), 1+3*i
						g.Scan(query, rows, k, &found)
						expect.Equal(t, found, searchBruteForce(g, query, rows, k))
						expect.Must(g.Search(query, k, k, 0, &found))
						expect.Equal(t, found, searchBruteForce(g, query, space.Range(g.Len()), k))
					}
				}
			}
		}
	})
}

func TestAQueryMayBeInAStructWithPointers(t *testing.T) {
	request := &struct {
		found *Found
		query [2]float32
	}{found: new(Found)}
	g := buildGraph(t, Settings{}, generateNoise(newRand(1), 100, 2, 1), nil)
	expect.Must(g.Search(request.query[:], 1, 1, 0, request.found))
	expect.Equal(t, len(request.found.Rows), 1)
}

func TestSearchReturnsAllCandidatesWithExactScores(t *testing.T) {
	vectors := generateSeparateClusters(newRand(1), chooseSize(1500, 5000))
	g := buildGraph(t, Settings{}, vectors, nil)
	var found Found
	for _, candidateCount := range []int{0, 1, 30, 700, g.Len(), g.Len() + 1} {
		for _, efSearch := range []int{0, 1, 1 << 40} {
			complete := expect.Must(g.Search(vectors[7], 1, candidateCount, efSearch, &found))
			expect.Equal(t, complete, candidateCount >= g.Len())
			expect.Equal(t, len(found.Rows), min(candidateCount, g.Len()))
			expect.Equal(t, found, searchBruteForce(g, vectors[7], found.Rows, candidateCount))
		}
	}
}

func TestAnEmptyGraphFindsNothing(t *testing.T) {
	g := buildGraph(t, Settings{Dim: 1}, nil, nil)
	addRows(t, g, nil, nil)
	found := Found{Rows: []uint32{1}, Scores: []float32{1}}
	complete := expect.Must(g.Search([]float32{1}, 5, 10, 0, &found))
	expect.True(t, complete && len(found.Rows) == 0, "found %v", found)
}

func TestSearchDoesNotAllocate(t *testing.T) {
	vectors := generateNoise(newRand(1), 5000, 8, 1)
	g := buildGraph(t, Settings{}, vectors, nil)
	var found Found
	for _, efSearch := range []int{0, 10} { // a scan and a traversal
		// Under the race detector a sync.Pool drops some of what it is given.
		minCount := 1.0
		for range 20 {
			minCount = min(minCount, testing.AllocsPerRun(1, func() { expect.Must(g.Search(vectors[0], 10, 20, efSearch, &found)) }))
		}
		expect.Equal(t, minCount, 0)
	}
}

func TestAParallelScanIsExact(t *testing.T) {
	const rowCount, dim = 300, 3 * parallel.MinScanBytes / 600
	vectors := generateNoise(newRand(1), 8, dim, 1)
	store := expect.Must(newStorage(Settings{Dim: dim, M: 2}, make([]float32, dim), rowCount, nil))
	g := newGraph(store.emptyState(), Tuning{})
	defer g.Close()
	expect.NoError(t, g.appendRows(t.Context(), rowCount, func(i int, vector []float32) {
		space.AppendScaled(vector[:0], vectors[i%len(vectors)], float32(i)/100)
	}))
	var found Found
	for _, query := range vectors {
		expected := searchBruteForce(g, query, space.Range(rowCount), 10)
		expect.Must(g.Search(query, 10, 10, 0, &found))
		expect.Equal(t, found, expected)
		g.Scan(query, space.Range(rowCount), 10, &found)
		expect.Equal(t, found, expected)
	}
}

func BenchmarkSearch(b *testing.B) {
	vectors := generateNoise(newRand(1), 100_100, 384, 1)
	g := expect.Must(Build(b.Context(), Settings{Dim: 384}, vectors[100:], nil, nil))
	defer g.Close()
	var found Found
	for i := 0; b.Loop(); i++ {
		expect.Must(g.Search(vectors[i%100], 10, 30, 0, &found))
	}
}
