//go:build cgo && !nofaiss

package hnsw

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter/internal/cpu"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

var (
	seeds = flag.Int("seeds", 1, "how many data sets of each kind must find themselves")
	size  = flag.Int("size", 0, "the number of vectors in each; 0 means 8000, or 1200 with -short")
)

func TestEveryRowFindsItself(t *testing.T) {
	for name, generate := range map[string]func(*rand.Rand, int) [][]float32{"topics": generateTopics, "clusters": generateSeparateClusters} {
		for seed := range *seeds {
			vectors := generate(newRand(seed), cmp.Or(*size, chooseSize(1200, 8000)))
			t.Run(fmt.Sprintf("%s %d from a table", name, seed), func(t *testing.T) {
				expectRowsFindThemselves(t, buildGraph(t, Settings{}, vectors, findNeighbors(t, vectors, 0)))
			})
			t.Run(fmt.Sprintf("%s %d without a table", name, seed), func(t *testing.T) {
				expectRowsFindThemselves(t, buildGraph(t, Settings{}, vectors, nil))
			})
			t.Run(fmt.Sprintf("%s %d by small adds", name, seed), func(t *testing.T) {
				g := buildGraph(t, Settings{Dim: 24}, nil, nil)
				for batch := range slices.Chunk(vectors, 50) {
					addRows(t, g, batch, findNeighbors(t, vectors[:g.Len()+len(batch)], g.Len()))
				}
				expectRowsFindThemselves(t, g)
			})
		}
	}
}

func TestGroupsOfNearDuplicatesDoNotDisconnectTheGraph(t *testing.T) {
	skipIfShort(t)
	rng := newRand(1)
	queries := generateNoise(rng, 100, 12, 1)
	vectors := generateNoise(rng, 2000, 12, 1)
	for _, center := range vectors[:40] {
		vectors = append(vectors, generateCluster(rng, 100, center, 1e-4)...)
	}
	vectors = append(vectors, generateCluster(rng, 200, vectors[50], 0)...)
	g := buildGraph(t, Settings{}, vectors, findNeighbors(t, vectors, 0))
	expectRowsFindThemselves(t, g)
	misses := 0
	for _, query := range queries {
		if searchLarge(g, query, 1).Scores[0] > 1.01*searchBruteForce(g, query, space.Range(g.Len()), 1).Scores[0] {
			misses++
		}
	}
	expect.True(t, misses <= 3, "%d of 100 queries missed their nearest row", misses)
}

func TestTheSmallestSettingsWork(t *testing.T) {
	vectors := generateNoise(newRand(1), 2000, 4, 1)
	for _, neighbors := range []Neighbors{nil, findNeighbors(t, vectors, 0)} {
		expectRowsFindThemselves(t, buildGraph(t, Settings{M: 2, EfConstruction: 1}, vectors, neighbors))
	}
}

func TestACancelledBuildReturnsItsError(t *testing.T) {
	vectors := generateNoise(newRand(1), 500, 8, 1)
	for calls := 0; ; calls += calls/2 + 1 {
		g, err := Build(cancelAfter(t, calls), Settings{Dim: 8}, vectors, nil, nil)
		if err == nil {
			expect.True(t, calls > 10, "the build checked its context only %d times", calls)
			expect.NoError(t, g.Close())
			return
		}
		expect.Is(t, err, context.Canceled)
	}
}

func TestTraversalsLoseNoRecallToCodesOnAnyTier(t *testing.T) {
	cpu.Each(t, func(t *testing.T) {
		for name, vectors := range generateHardSets(chooseSize(400, 2000), 12) {
			rows, queries := vectors[:len(vectors)-50], vectors[len(vectors)-50:]
			g := buildGraph(t, Settings{}, rows, findNeighbors(t, rows, 0))
			onCodes := measureRecall(g, queries, 10)
			g.tuning.Load().UseVectors = true
			onVectors := measureRecall(g, queries, 10)
			expect.True(t, onCodes >= max(onVectors-0.01, 0.85), "%s: recall %v on codes, %v on vectors", name, onCodes, onVectors)
		}
	})
}

func TestTraversalsLoseNoRecallToShortCodesOnAnyTier(t *testing.T) {
	cpu.Each(t, func(t *testing.T) {
		// The last block of a code is partial, and the kernel's narrow sums span two rounds.
		for name, vectors := range generateHardSets(chooseSize(150, 600), 4*2*shortBlockBytes+5) {
			rows, queries := vectors[:len(vectors)-30], vectors[len(vectors)-30:]
			g := buildGraph(t, Settings{InnerProduct: name == "skewed norms"}, rows, findNeighbors(t, rows, 0))
			onCodes := measureRecall(g, queries, 10)
			g.tuning.Load().UseShortCodes = true
			onShortCodes := measureRecall(g, queries, 10)
			maxLoss := 0.03
			if name == "tight cluster" {
				// Its rows are duplicates that share a few short codes. Their errors are
				// not independent, so rescoring may return one duplicate for another.
				maxLoss = 0.1
			}
			expect.True(t, onShortCodes >= onCodes-maxLoss, "%s: recall %v on short codes, %v on codes", name, onShortCodes, onCodes)
		}
	})
}

// traverseOnce returns a searcher that has traversed g at one precision.
func traverseOnce(t *testing.T, g *Graph, query []float32, efSearch int, precision precision) *searcher {
	s, params := g.acquireSearcher(query, g.InnerProduct), newSearchParams(efSearch)
	params.precision = precision
	expect.NoError(t, g.live.traverse(s, params, efSearch))
	return s
}

func TestShortCodesEstimateDistancesOnAnyTier(t *testing.T) {
	cpu.Each(t, func(t *testing.T) {
		for _, innerProduct := range []bool{false, true} {
			vectors := generateNoise(newRand(1), 301, 300, 1)
			g := buildGraph(t, Settings{InnerProduct: innerProduct}, vectors[1:], nil)
			s := traverseOnce(t, g, vectors[0], 20, onShortCodes)
			rmsError := s.scoreHits(s.visited)
			// Four bits leave an error of about an eighth in each value, and the distance is 600.
			expect.True(t, len(s.visited) > 100 && rmsError < 6, "%d rows have an RMS error of %v", len(s.visited), rmsError)
		}
	})
}

func TestAResumedTraversalIsAsGoodAsALongerOne(t *testing.T) {
	vectors := generateNoise(newRand(1), chooseSize(1030, 3030), 24, 1)
	g := buildGraph(t, Settings{M: 6}, vectors[30:], nil)
	var resumedSum, longerSum float32
	for _, query := range vectors[:30] {
		s, params := traverseOnce(t, g, query, 5, onCodes), newSearchParams(40)
		params.resumes = true
		expect.NoError(t, g.live.traverse(s, params, 40))
		rows := (&Found{visited: s.visited}).AppendVisited(nil, len(s.visited))
		expect.Equal(t, len(slices.Compact(slices.Sorted(slices.Values(rows)))), len(rows))
		resumedSum += s.hits[9].distance
		longerSum += traverseOnce(t, g, query, 40, onCodes).hits[9].distance
	}
	expect.True(t, resumedSum < 1.005*longerSum, "the tenth distances add up to %v, and to %v without resuming", resumedSum, longerSum)
}

func TestTheBuildChoosesVectorsOnlyWhereCodesAreTooCoarse(t *testing.T) {
	skipIfShort(t)
	sets := generateHardSets(16000, 12)
	for name, expected := range map[string]bool{"far from origin": false, "one dominant axis": true} {
		tuning := buildGraph(t, Settings{}, sets[name], nil).Tuning()
		expect.True(t, tuning.UseVectors == expected && tuning.Recall > 0.98, "%s: %+v", name, tuning)
	}
}

func TestInnerProductsOfVariedNormsAreFound(t *testing.T) {
	skipIfShort(t)
	for _, offset := range []float32{3, 0} {
		rng := newRand(1)
		vectors := randomizeNorms(rng, generateCluster(rng, 8050, slices.Repeat([]float32{offset}, 32), 1), 0.5)
		g := buildGraph(t, Settings{InnerProduct: true}, vectors[:8000], nil)
		for _, k := range []int{10, 400} {
			recall := measureRecall(g, vectors[8000:], k)
			expect.True(t, recall >= 0.95, "offset %v: recall at %d is %v with %+v", offset, k, recall, g.Tuning())
		}
	}
}

func TestHardDataGetALargerEfSearch(t *testing.T) {
	skipIfShort(t)
	easy := buildGraph(t, Settings{M: 8}, generateNoise(newRand(1), 16000, 4, 1), nil).Tuning()
	hard := buildGraph(t, Settings{M: 8}, generateNoise(newRand(1), 16000, 32, 1), nil).Tuning()
	expect.True(t, easy.EfSearch10 == minEfSearch && hard.EfSearch10 >= 2*minEfSearch, "easy %+v, hard %+v", easy, hard)
}

func TestATraversalThatEndsFarAwayIsRepeated(t *testing.T) {
	vectors := generateNoise(newRand(1), 2000, 16, 1)
	g := buildGraph(t, Settings{}, vectors, nil)
	getFinalEfSearch := func(query []float32) int {
		s := g.acquireSearcher(query, false)
		expect.NoError(t, s.searchGraph(g.live, 1, 1, adaptiveParams(g, minEfSearch)))
		return len(s.hits)
	}
	expect.Equal(t, getFinalEfSearch(vectors[0]), minEfSearch)
	expect.Equal(t, getFinalEfSearch(generateNoise(newRand(2), 1, 16, 2)[0]), efSearchGrowth*minEfSearch)
}

func TestExtremeCodesDoNotSaturateTheTraversalKernels(t *testing.T) {
	cpu.Each(t, func(t *testing.T) {
		const dim = 4099
		vectors := append(generateNoise(newRand(1), 8, dim, 1), slices.Repeat([]float32{9}, dim), slices.Repeat([]float32{-9}, dim))
		g := buildGraph(t, Settings{}, vectors, nil)
		for _, query := range vectors {
			s := g.acquireSearcher(query, false)
			expect.NoError(t, g.live.traverse(s, newSearchParams(g.Len()), g.Len()))
			expect.Equal(t, len(s.hits), g.Len())
			s.computeEstimates(nil, g.Len())
			for _, h := range s.hits {
				difference := h.distance - s.estimates[h.row]
				expect.True(t, max(difference, -difference) < 1, "row %d: estimate %v, expected %v", h.row, h.distance, s.estimates[h.row])
			}
		}
	})
}

func TestFAISSReadsAndWritesTheSameFile(t *testing.T) {
	for _, innerProduct := range []bool{false, true} {
		g := buildGraph(t, Settings{InnerProduct: innerProduct, M: 5}, generateNoise(newRand(1), 300, 3, 1), nil)
		file := saveGraph(t, g)
		file = file[:len(file)-8-4*g.Dim] // without the centre
		path := filepath.Join(t.TempDir(), "graph.faiss")
		expect.NoError(t, os.WriteFile(path, file, 0o600))
		expect.True(t, slices.Equal(saveAndDelete(t, expect.Must(gofaiss.ReadIndex(path, 0))), file), "FAISS writes other bytes")
	}
}

func saveAndDelete(t *testing.T, index gofaiss.Index) []byte {
	defer index.Delete()
	path := filepath.Join(t.TempDir(), "index.faiss")
	expect.NoError(t, gofaiss.WriteIndex(index, path))
	return expect.Must(os.ReadFile(path))
}

// migrateFromFAISS has FAISS build a graph in small batches, and migrates it.
func migrateFromFAISS(t *testing.T, vectors [][]float32, metric int) *Graph {
	s := Settings{Dim: len(vectors[0]), M: 8, InnerProduct: metric == gofaiss.MetricInnerProduct}
	index := expect.Must(gofaiss.IndexFactory(s.Dim, "HNSW8,Flat", metric))
	for batch := range slices.Chunk(vectors, 500) {
		expect.NoError(t, index.Add(slices.Concat(batch...)))
	}
	file := saveAndDelete(t, index)
	g := expect.Must(Migrate(t.Context(), bytes.NewReader(file), int64(len(file)), s, nil))
	t.Cleanup(func() { expect.NoError(t, g.Close()) })
	return g
}

func TestMigrateRepairsAGraphThatFAISSBuilt(t *testing.T) {
	vectors := generateSeparateClusters(newRand(1), chooseSize(800, 4000))
	g := migrateFromFAISS(t, vectors, gofaiss.MetricL2)
	expect.Equal(t, g.Vector(799), vectors[799])
	expectRowsFindThemselves(t, g)
	addRows(t, g, generateSeparateClusters(newRand(2), chooseSize(500, 2500)), nil)
	expectRowsFindThemselves(t, expect.Must(readGraph(t, saveGraph(t, g), g)))
}

func TestMigrateRelinksInnerProductsOfVariedNorms(t *testing.T) {
	skipIfShort(t)
	rng := newRand(1)
	vectors := randomizeNorms(rng, generateCluster(rng, 2020, slices.Repeat([]float32{3}, 32), 1), 0.5)
	recall := measureRecall(migrateFromFAISS(t, vectors[:2000], gofaiss.MetricInnerProduct), vectors[2000:], 400)
	expect.True(t, recall >= 0.95, "recall is %v", recall)
}

// measureRecall returns the recall@k of searchLarge.
func measureRecall(g *Graph, queries [][]float32, k int) float64 {
	var truth Found
	hits := 0
	all := space.Range(g.Len())
	for _, query := range queries {
		g.Scan(query, all, k, &truth)
		for _, row := range searchLarge(g, query, k).Rows {
			if slices.Contains(truth.Rows, row) {
				hits++
			}
		}
	}
	return float64(hits) / float64(k*len(queries))
}

// findNeighbors returns the neighbours that a table of the vectors would list.
func findNeighbors(t *testing.T, vectors [][]float32, first int) Neighbors {
	all := &space.Space{Vector: space.NewVectorGetter(vectors), Scales: unitScales(len(vectors))}
	all.Codes = simd.NewCodes(all.Median(len(vectors[0])), len(vectors))
	for row, v := range vectors {
		all.Codes.Set(row, v, 1)
	}
	nearest := expect.Must(all.FindNearest(t.Context(), all, space.Range(len(vectors))[first:], 32))
	return func(row uint32) (rows []uint32) {
		for _, n := range nearest[int(row)-first] {
			rows = append(rows, n.Row())
		}
		return rows
	}
}

func TestLevelsMatchThoseOfFAISS(t *testing.T) {
	for _, m := range []int{2, 3, 10, 32, 63, 177, 178, 999, 1000, 1001, MaxM} {
		file := saveAndDelete(t, expect.Must(gofaiss.IndexFactory(1, fmt.Sprintf("HNSW%d,Flat", m), gofaiss.MetricL2)))
		expect.True(t, bytes.Contains(file, space.Bytes(Settings{M: m}.levelProbabilities())), "M=%d: the probabilities differ", m)
		g := expect.Must(Migrate(t.Context(), bytes.NewReader(file), int64(len(file)), Settings{Dim: 1, M: m}, nil))
		expect.NoError(t, g.Close())
	}
}
