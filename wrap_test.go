//go:build cgo && !nofaiss

package lotusfilter_test

import (
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

func wrappedB(t *testing.T, description string) (gofaiss.Index, *lotusfilter.Wrapped, *table.Table) {
	index := faissIndex(t, description, gofaiss.MetricL2, 1, oracle.SetB(), nil)
	tab := expect.Must(table.Build(ctx, oracle.SetB(), table.Config{Epsilon: 1}))
	return index, wrap(t, index, tab), tab
}

func TestWrappedSearchHasFAISSConventions(t *testing.T) {
	var index gofaiss.Index
	_, index, _ = wrappedB(t, "HNSW8")
	distances, labels, err := index.Search([]float32{-1, 10}, 5)
	expect.NoError(t, err)
	expect.Equal(t, labels, []int64{0, 2, 4, 5, -1, 5, 4, 3, 1, -1})
	expect.Equal(t, distances[:5], []float32{1, 16, 49, 100, math.MaxFloat32})
	expect.Equal(t, []any{index.D(), index.Ntotal(), index.IsTrained(), index.MetricType()}, []any{1, int64(6), true, gofaiss.MetricL2})

	for _, k := range []int64{0, -1, math.MaxInt64} {
		_, _, err = index.Search([]float32{1}, k)
		expect.ErrorContains(t, err, "k is")
	}
	_, _, err = index.Search([]float32{1, float32(math.Inf(1))}, 1)
	expect.ErrorContains(t, err, "query 1", "Inf")

	index.Delete()
	_, _, err = index.Search([]float32{1}, 1)
	expect.Is(t, err, lotusfilter.ErrClosed)
	expect.Is(t, index.Add([]float32{1}), lotusfilter.ErrClosed)
}

func TestInnerProductRunsDownward(t *testing.T) {
	atAngle := func(degrees float64) []float32 {
		sin, cos := math.Sincos(degrees * math.Pi / 180)
		return []float32{float32(cos), float32(sin)}
	}
	vectors := [][]float32{atAngle(0), atAngle(5), atAngle(60), atAngle(120)}
	tab := expect.Must(table.Build(ctx, vectors, table.Config{Metric: table.Cosine, Epsilon: 0.01}))
	w := wrap(t, faissIndex(t, "Flat", gofaiss.MetricInnerProduct, 2, vectors, nil), tab)
	scores, labels, err := w.Search(atAngle(-10), 4)
	expect.NoError(t, err)
	expect.Equal(t, labels, []int64{0, 2, 3, -1})
	for i, expected := range []float32{0.985, 0.342, -0.643, -math.MaxFloat32} {
		expect.True(t, math.Abs(float64(scores[i]-expected)) < 1e-3, "scores %v", scores)
	}
	_, labels, _ = w.With(lotusfilter.Query{Rule: filter.Adaptive(0.3)}).Search(atAngle(-10), 3)
	expect.Equal(t, labels, []int64{0, 2, 3})
	_, _, err = w.Search([]float32{1, 2, 3}, 1)
	expect.ErrorContains(t, err, "not a whole number")
}

// On unit vectors every pairing of index and table must give one adaptive result.
func TestScoresAreConvertedToTheTablesMetric(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(1), 300, 8)
	for _, v := range vectors {
		norm := float32(math.Sqrt(oracle.Dot(v, v)))
		for d := range v {
			v[d] /= norm
		}
	}
	vectors = slices.CompactFunc(slices.SortedFunc(slices.Values(vectors), slices.Compare), slices.Equal)
	q, base := lotusfilter.Query{K: 5, Pool: 40, Rule: filter.Adaptive(0.5)}, vectors[1:]
	var expected []int64
	for _, metric := range []table.Metric{table.L2, table.Cosine, table.InnerProduct} {
		config := lotusfilter.Config{Metric: metric, Epsilon: lotusfilter.Epsilon(0)}
		searches := []searchFunc{build(t, base, config).Search}
		for _, own := range []int{gofaiss.MetricL2, gofaiss.MetricInnerProduct} {
			searches = append(searches, wrap(t, faissIndex(t, "Flat", own, 8, base, nil), expect.Must(table.Build(ctx, base, table.Config{Metric: metric}))).Find)
		}
		for _, search := range searches {
			if expected == nil {
				expected = search.ids(t, vectors[0], q)
			}
			expect.Equal(t, search.ids(t, vectors[0], q), expected)
		}
	}
}

func TestFilesFromPython(t *testing.T) {
	const k, epsilon = 40, 5
	flat := make([]float32, 300*8)
	expect.Must(binary.Decode(expect.Must(os.ReadFile("faiss/testdata/vectors.f32")), binary.LittleEndian, flat))
	vectors := slices.Collect(slices.Chunk(flat, 8))
	paths := expect.Must(filepath.Glob("faiss/testdata/*.faiss"))
	expect.Equal(t, len(paths), 10)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			index := expect.Must(gofaiss.ReadIndex(path, 0))
			tab, err := lotusfilter.BuildTable(ctx, index, lotusfilter.Config{Epsilon: lotusfilter.Epsilon(epsilon)})
			lossy := filepath.Base(path)[:2] == "pq"
			if lossy { // with a table of the original vectors
				_, err = lotusfilter.Wrap(index, expect.Must(table.Build(ctx, oracle.Gaussian(oracle.Rand(1), make([]float32, 8), 1, 300), table.Config{})))
				expect.Is(t, err, table.ErrMismatch)
				tab, err = table.Build(ctx, vectors, table.Config{Epsilon: epsilon})
			}
			expect.NoError(t, err)
			_, top, _ := index.Search(vectors[7], 1)
			w := wrap(t, index, tab)
			_, labels, err := w.Search(vectors[7], k) // more than one IVF list holds
			expect.NoError(t, err)
			expect.True(t, !slices.Contains(labels, -1) && (labels[0] == top[0] || lossy || w.MetricType() == gofaiss.MetricInnerProduct), "labels %v, top hit %v", labels, top)
			for i, label := range labels {
				if label >= 1000 {
					labels[i] = (label - 1000) / 7
				}
			}
			expect.True(t, oracle.MinPairwiseDistance(oracle.L2, oracle.Gather(vectors, labels)) >= epsilon, "labels %v break ε", labels)
			if lossy {
				expect.True(t, w.Info().Exact, "the table is %+v", w.Info())
				expect.NoError(t, w.Add(vectors[0]))
				expect.True(t, w.Info().Decoded && !w.Info().Exact, "after an add, the table is %+v", w.Info())
			}
		})
	}
}

func TestTableOfAnotherIndex(t *testing.T) {
	index, _, _ := wrappedB(t, "Flat")
	reversed := oracle.SetB()
	slices.Reverse(reversed)
	for _, vectors := range [][][]float32{{{1}, {2}, {4}, {5}, {7}, {8}}, reversed, oracle.SetB()[:5], {{1, 2}}} {
		_, err := lotusfilter.Wrap(index, expect.Must(table.Build(ctx, vectors, table.Config{Epsilon: 1})))
		expect.Is(t, err, table.ErrMismatch)
	}
	_, err := lotusfilter.Wrap(index, nil)
	expect.ErrorContains(t, err, "nil")
}

func TestWrappedChangesKeepTheTableInStep(t *testing.T) {
	index, w, tab := wrappedB(t, "Flat")
	labels := func() []int64 { return searchFunc(w.Find).ids(t, oracle.QueryB(), lotusfilter.Query{K: 9}) }
	expect.NoError(t, w.Add([]float32{9.5, 20}))
	expect.Equal(t, labels(), []int64{0, 2, 4, 5, 7})

	expect.ErrorContains(t, w.AddWithIDs([]float32{30}, []int64{99}), "IDMap")
	expect.ErrorContains(t, w.AddWithIDs([]float32{30}, nil), "0 ids for 1")
	all := expect.Must(gofaiss.NewIDSelectorRange(0, 9))
	defer all.Delete()
	_, err := w.RemoveIDs(all)
	expect.ErrorContains(t, err, "shift")
	expect.Equal(t, []int{tab.Info().IDs, int(w.Ntotal())}, []int{8, 8})

	path := filepath.Join(t.TempDir(), "w.lotus")
	expect.NoError(t, w.Save(path))
	reopened := expect.Must(lotusfilter.OpenWrapped(path))
	defer reopened.Delete()
	expect.NoError(t, reopened.Add([]float32{30}))
	expect.Equal(t, searchFunc(reopened.Find).ids(t, oracle.QueryB(), lotusfilter.Query{K: 9}), []int64{0, 2, 4, 5, 7, 8})
	_, err = lotusfilter.Open(path)
	expect.ErrorContains(t, err, "OpenWrapped")

	expect.NoError(t, index.Add([]float32{-1})) // behind the wrapper's back
	_, _, err = w.Search(oracle.QueryB(), 2)
	expect.ErrorContains(t, err, "id 8", "stale")
	hits, report, _ := w.Find(ctx, oracle.QueryB(), lotusfilter.Query{K: 2, PassUnknown: true})
	expect.Equal(t, append(idsOf(hits), int64(report.Unknown)), []int64{8, 0, 1})

	expect.NoError(t, w.Reset())
	expect.NoError(t, w.Add([]float32{1, 1.1, 5}))
	expect.Equal(t, labels(), []int64{0, 2})
}
