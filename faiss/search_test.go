//go:build cgo && !nofaiss

package faiss

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"
)

var kinds = []struct {
	description string
	lossless    bool
}{
	{description: "Flat", lossless: true},
	{description: "HNSW8,Flat", lossless: true},
	{description: "IVF8,Flat", lossless: true},
	{description: "IVF8_HNSW4,Flat", lossless: true},
	{description: "IDMap,Flat", lossless: true},
	{description: "IDMap2,HNSW8,Flat", lossless: true},
	{description: "IDMap,IVF8,Flat", lossless: true},
	{description: "PQ4x4np,RFlat", lossless: true},
	{description: "IDMap,IVF8,PQ4x4np,RFlat", lossless: true},
	{description: "SQ8"},
	{description: "PQ4x4np"},
	{description: "PQ4x4fs"},
	{description: "HNSW8,SQ8"},
	{description: "IVF8,SQ8"},
	{description: "IVF8,PQ4x4np"},
	{description: "IVF8,RQ2x4"},
	{description: "IVF8,PQ4x4fs"},
	{description: "IVF8,PQ4x4fsr"},
	{description: "IDMap,PQ4x4np"},
	{description: "RR8,HNSW8,Flat"},
	{description: "PCA4,IVF8,Flat"},
}

func TestEveryKind(t *testing.T) {
	for _, kind := range kinds {
		for _, metric := range metrics[:chooseSize(1, len(metrics))] {
			t.Run(fmt.Sprint(kind.description, "/", metric), func(t *testing.T) {
				ix, c := newFilledIndex(t, kind.description, metric)
				var file bytes.Buffer
				_, err := ix.WriteTo(&file)
				must(t, err)
				loaded, err := readBytes(file.Bytes())
				must(t, err)
				defer loaded.Close()

				for _, ix := range []*Index{ix, loaded} {
					if metricOf(ix) != metric || ix.Len() != testLen || ix.Traits().Lossless != kind.lossless {
						t.Fatalf("metric %d, %d vectors, lossless %t", metricOf(ix), ix.Len(), ix.Traits().Lossless)
					}
					expectSameAsGoFaiss(t, ix)
					expectExhaustiveScan(t, ix, c)
					expectVectors(t, ix, c)
				}
			})
		}
	}
}

func isClose(a, b []float32) bool {
	return slices.EqualFunc(a, b, func(x, y float32) bool { return math.Abs(float64(x-y)) < 1e-4 })
}

func expectSameAsGoFaiss(t *testing.T, ix *Index) {
	t.Helper()
	query := randomVectors(2, 1, testDim)
	expected, _, err := ix.inner.Search(query, 10)
	must(t, err)
	got, _ := search(t, ix, query, 10, Params{})
	if !isClose(got, expected) {
		t.Errorf("scores %v, go-faiss gives %v", got, expected)
	}
}

func expectExhaustiveScan(t *testing.T, ix *Index, c corpus) {
	t.Helper()
	query := randomVectors(3, 1, testDim)
	allScores, all := search(t, ix, query, 2*testLen, Params{Exhaustive: true})
	if !slices.Equal(slices.Sorted(slices.Values(all)), c.ids) {
		t.Fatalf("a scan found %d of %d vectors", len(all), testLen)
	}
	if expected := c.nearest(query, metricOf(ix))[:20]; ix.Traits().Lossless && !slices.Equal(all[:20], expected) {
		t.Errorf("a scan gives %v, expected %v", all[:20], expected)
	}
	tolerance := 1e-4
	if ix.traits.fast_scan {
		tolerance = 0.2 // FAISS rounds its scores to 16 bits, and a look-up does not
	}
	few := []int64{all[3], all[300], all[600]}
	// A short list, a dense one and a sparse one are each served in another way.
	for _, expected := range [][]int64{few, all[300:]} {
		for _, absent := range []int64{-1, 1 << 50} {
			only := append([]int64{absent}, expected...)
			scores, got := search(t, ix, query, 3, Params{Exhaustive: true, Only: &only})
			for i, label := range expected[:3] {
				expectedScore := allScores[slices.Index(all, label)]
				if len(got) != 3 || countCommon(got, expected) != 3 || math.Abs(float64(scores[i]-expectedScore)) > tolerance {
					t.Fatalf("a scan of %d labels gave %v at %v, expected %v", len(expected), got, scores, expected[:3])
				}
			}
		}
	}
	if _, got := search(t, ix, query, 5, Params{Only: &few}); countCommon(got, few) != len(got) {
		t.Errorf("a search allowed %v and gave %v", few, got)
	}
	if _, got := search(t, ix, query, 5, Params{Only: new([]int64)}); len(got) != 0 {
		t.Errorf("an empty list gave %v", got)
	}
}

func expectVectors(t *testing.T, ix *Index, c corpus) {
	t.Helper()
	contents, err := ix.Contents()
	must(t, err)
	if !slices.Equal(contents.IDs, c.ids) {
		t.Fatal("IDs differ from those added")
	}
	flat := make([]float32, len(c.flat))
	must(t, contents.ForEachBatch(context.Background(), func(first int, batch []float32) error {
		copy(flat[first*testDim:], batch)
		return nil
	}))
	predicted, err := ix.RoundTrip(c.flat)
	must(t, err)
	var squaredError float32
	for i, id := range contents.IDs {
		vector, err := ix.CopyVector(id)
		if !isClose(vector, row(flat, i)) || !isClose(vector, row(predicted, i)) {
			t.Fatalf("vector %d is %v, error %v; in a batch %v, and predicted %v", id, vector, err, row(flat, i), row(predicted, i))
		}
		for j, x := range row(c.flat, i) {
			diff := x - row(flat, i)[j]
			squaredError += diff * diff
		}
	}
	// An unrelated vector would be off by 2 a value.
	if mean := squaredError / float32(len(flat)); mean > 0.6 || ix.Traits().Lossless && mean != 0 {
		t.Errorf("vectors come back with a mean squared error of %g", mean)
	}
}

func TestEfSearchIsRaisedToK(t *testing.T) {
	ix, c := newFilledIndex(t, "HNSW8,Flat", l2)
	query := randomVectors(2, 1, testDim)
	const k = 70 // small enough to be traversed, not scanned
	_, large := search(t, ix, query, k, Params{EfSearch: k})
	if n := countCommon(large, c.nearest(query, l2)[:k]); n < k-3 {
		t.Errorf("found %d of the nearest %d", n, k)
	}
	for _, ef := range []int{0, 1} {
		if _, got := search(t, ix, query, k, Params{EfSearch: ef}); !slices.Equal(got, large) {
			t.Errorf("EfSearch %d gives other results than %d", ef, k)
		}
	}
}

func TestLargerEffortFindsMore(t *testing.T) {
	for description, paramSets := range map[string][]Params{
		"IDMap,HNSW2,Flat": {{EfSearch: 10}, {EfSearch: 70}, {EfSearch: math.MaxInt}},
		"IDMap,IVF16,Flat": {{}, {Effort: 3}, {Effort: math.MaxInt}},
	} {
		ix, c := newFilledIndex(t, description, l2)
		queries := randomVectors(2, 50, testDim)
		hits := make([]int, len(paramSets))
		for query := range slices.Chunk(queries, testDim) {
			for i, p := range paramSets {
				_, got := search(t, ix, query, 10, p)
				hits[i] += countCommon(got, c.nearest(query, l2)[:10])
			}
		}
		if hits[0] >= hits[1] || hits[2] != 500 {
			t.Errorf("%s: %v of 500 true neighbours", description, hits)
		}
	}
}

func TestScanFindsDisconnectedCopies(t *testing.T) {
	ix, c := newFilledIndex(t, "HNSW4,Flat", l2)
	must(t, ix.Add(slices.Repeat(row(c.flat, 0), 60), nil))
	distances, _ := search(t, ix, row(c.flat, 0), 62, Params{Exhaustive: true})
	if len(distances) != 62 || distances[60] != 0 || distances[61] == 0 {
		t.Errorf("expected 61 copies and one other, got %v", distances)
	}
}

func TestSearchWithNothingToFind(t *testing.T) {
	full, c := newFilledIndex(t, "HNSW8,Flat", l2)
	for ix, k := range map[*Index]int{full: 0, newEmptyIndex(t, "HNSW8,Flat", l2): 5} {
		if _, got := search(t, ix, row(c.flat, 0), k, Params{}); len(got) != 0 {
			t.Errorf("k=%d gave %v", k, got)
		}
	}
}

func TestSearchRejectsBadInput(t *testing.T) {
	ix, c := newFilledIndex(t, "HNSW8,Flat", innerProduct)
	query, distances, labels := row(c.flat, 0), make([]float32, 5), make([]int64, 5)
	_, err := ix.Search(nil, Params{}, distances, labels)
	expectError(t, err, "dimension 0")
	_, err = ix.Search(c.flat[:2*testDim], Params{}, distances, labels)
	expectError(t, err, "dimension 16")
	_, err = ix.Search(query, Params{}, distances[:4], labels)
	expectError(t, err, "len(distances) is 4")
	_, err = ix.Search(query, Params{EfSearch: -1}, distances, labels)
	expectError(t, err, "negative")
	_, err = newEmptyIndex(t, "IVF8,Flat", l2).Search(query, Params{}, distances, labels)
	expectError(t, err, "not trained")
}

func TestRangeSearch(t *testing.T) {
	ix, c := newFilledIndex(t, "IDMap,Flat", l2)
	result, err := ix.RangeSearch(c.flat[:2*testDim], 1e-3)
	must(t, err)
	defer result.Delete()
	if labels, _ := result.Labels(); !slices.Equal(labels, c.ids[:2]) {
		t.Errorf("got %v, expected %v", labels, c.ids[:2])
	}
	_, err = ix.RangeSearch(nil, 1)
	expectError(t, err, "no queries")
	_, err = ix.RangeSearch(row(c.flat, 0), float32(math.NaN()))
	expectError(t, err, "radius")
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	ix, c := newFilledIndex(t, "HNSW8,Flat", l2)
	allocs := testing.AllocsPerRun(10, func() {
		var distances [10]float32
		var labels [10]int64
		_, err := ix.Search(row(c.flat, 0), Params{}, distances[:], labels[:])
		must(t, err)
		_, err = ix.Vector(3)
		must(t, err)
	})
	if allocs != 0 {
		t.Errorf("%g allocations", allocs)
	}
}

// BenchmarkSearch shows what the checks and the lock add to go-faiss.
func BenchmarkSearch(b *testing.B) {
	const dim, k = 384, 16
	raw, err := gofaiss.IndexFactory(dim, "HNSW16", l2)
	must(b, err)
	ix := mustAdopt(b, raw)
	must(b, ix.Add(randomVectors(1, 5000, dim), nil))
	queries := slices.Collect(slices.Chunk(randomVectors(2, 256, dim), dim))
	distances, labels := make([]float32, k), make([]int64, k)
	b.Run("checked", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			_, err = ix.Search(queries[i%len(queries)], Params{}, distances, labels)
		}
		must(b, err)
	})
	b.Run("go-faiss", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			_, _, err = ix.inner.Search(queries[i%len(queries)], k)
		}
		must(b, err)
	})
}
