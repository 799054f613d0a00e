//go:build cgo && !nofaiss

package lotusfilter_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/faisstest"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

const wrapDim = 8

// wrapOwn wraps an index with the table that BuildTable makes of it.
func wrapOwn(t *testing.T, index gofaiss.Index) *lotusfilter.Wrapped {
	return wrap(t, index, expect.Must(lotusfilter.BuildTable(ctx, index, lotusfilter.Config{})))
}

func idsFrom(first int64, n int) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = first + int64(i)
	}
	return ids
}

func removeIDs(w *lotusfilter.Wrapped, ids ...int64) (int, error) {
	sel := expect.Must(gofaiss.NewIDSelectorBatch(ids))
	defer sel.Delete()
	return w.RemoveIDs(sel)
}

// A behavior is all that a user can see of a wrapped index.
type behavior struct {
	Info    table.Info
	Ntotal  int64
	Hits    [][]lotusfilter.Hit
	Reports []lotusfilter.Report
}

func observe(t expect.T, w *lotusfilter.Wrapped, queries [][]float32) behavior {
	t.Helper()
	b := behavior{Info: w.Info(), Ntotal: w.Ntotal()}
	for _, query := range queries {
		hits, report, err := w.Find(ctx, query, lotusfilter.Query{K: 10})
		expect.NoError(t, err)
		b.Hits = append(b.Hits, hits)
		b.Reports = append(b.Reports, report)
	}
	return b
}

func TestAnAddThatFAISSRejectsChangesNothing(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(1), 1000, wrapDim)
	w := wrapOwn(t, faissIndex(t, "IDMap,Flat", gofaiss.MetricL2, wrapDim, vectors[:500], idsFrom(5000, 500)))
	before := observe(t, w, vectors[490:510])
	// The table would take the few in place, and be built anew for the many.
	for _, added := range [][][]float32{vectors[500:503], vectors[500:]} {
		expect.ErrorContains(t, w.Add(slices.Concat(added...)), "AddWithIDs")
		expect.Equal(t, observe(t, w, vectors[490:510]), before)
	}
	expect.NoError(t, w.AddWithIDs(vectors[500], []int64{500}))
}

func TestAfterManyRemovalsAWrapperIsAsANewOne(t *testing.T) {
	vectors, ids := oracle.Clustered(oracle.Rand(2), 2000, wrapDim), idsFrom(0, 2000)
	for _, description := range []string{"IDMap,Flat", "IVF1,Flat"} {
		// ε is given, because a compaction keeps it and a new build would learn another.
		wrapFirst := func(n int) *lotusfilter.Wrapped {
			index := faissIndex(t, description, gofaiss.MetricL2, wrapDim, vectors[:n], ids[:n])
			return wrap(t, index, expect.Must(lotusfilter.BuildTable(ctx, index, configB)))
		}
		w := wrapFirst(2000)
		expect.Equal(t, expect.Must(removeIDs(w, ids[400:]...)), 1600)
		rebuilt := wrapFirst(400)
		got, expected := observe(t, w, vectors[390:420]), observe(t, rebuilt, vectors[390:420])
		expect.Equal(t, got.Info.DeletedRows, 0)
		expect.Equal(t, got.Info.Rows, expected.Info.Rows)
		expect.Equal(t, got.Hits, expected.Hits)
		for i, report := range got.Reports {
			expect.True(t, report.Pool <= expected.Reports[i].Pool*11/10, "a pool of %d, and %d after a new build", report.Pool, expected.Reports[i].Pool)
		}

		expect.Equal(t, expect.Must(removeIDs(w, ids[:10]...)), 10)
		expect.True(t, w.Info().DeletedRows > 0, "a few removals compacted the table")
		expect.NoError(t, w.Compact(ctx))
		expect.Equal(t, w.Info().DeletedRows, 0)
	}
}

func TestMappedAndOnDiskIndexes(t *testing.T) {
	skipIfShort(t)
	vectors := oracle.Clustered(oracle.Rand(3), 400, wrapDim)
	for name, c := range map[string]struct {
		description   string
		flags         int
		onDisk, saves bool
	}{
		"mapped lists":            {description: "IVF4,Flat", flags: faisstest.MapLists},
		"on-disk lists":           {description: "IVF4,Flat", onDisk: true},
		"read-only lists":         {description: "IVF4,Flat", onDisk: true, flags: faisstest.ReadOnly},
		"mapped arrays of an IVF": {description: "IVF4,Flat", flags: faisstest.MapArrays, saves: true},
		"mapped flat storage":     {description: "IDMap,Flat", flags: faisstest.MapArrays, saves: true},
		"mapped graph":            {description: "IDMap,HNSW8", flags: faisstest.MapArrays, saves: true},
	} {
		t.Run(name, func(t *testing.T) {
			original := faissIndex(t, c.description, gofaiss.MetricL2, wrapDim, vectors, idsFrom(0, 400))
			inMemory, path := wrapOwn(t, original), filepath.Join(t.TempDir(), "w.lotus")
			expected := observe(t, inMemory, vectors[:10])
			expect.NoError(t, inMemory.Save(path))
			if c.onDisk {
				faisstest.MoveListsToDisk(t, original)
			}
			w := wrapOwn(t, faisstest.Reread(t, original, c.flags))

			_, removeErr := removeIDs(w, 0)
			for _, err := range []error{w.AddWithIDs(vectors[0], []int64{900}), w.Add(vectors[0]), removeErr, w.Reset()} {
				expect.ErrorContains(t, err, "read-only")
			}
			expect.Equal(t, observe(t, w, vectors[:10]), expected)

			if err := w.Save(path); c.saves {
				expect.NoError(t, err)
			} else {
				expect.ErrorContains(t, err, "would hold no vectors")
			}
			expect.Equal(t, len(expect.Must(os.ReadDir(filepath.Dir(path)))), 1)
			reopened := expect.Must(lotusfilter.OpenWrapped(path))
			defer reopened.Delete()
			expect.Equal(t, observe(t, reopened, vectors[:10]), expected)
		})
	}
}

func TestFlatIndexOfAnotherLayout(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(4), 300, wrapDim)
	index := faisstest.Backwards(t, wrapDim)
	expect.NoError(t, index.Add(slices.Concat(vectors...)))
	built := expect.Must(lotusfilter.BuildTable(ctx, index, lotusfilter.Config{}))
	// Wrap checks every vector of an index against the table.
	plain := wrap(t, faissIndex(t, "Flat", gofaiss.MetricL2, wrapDim, vectors, nil), built)
	w := wrapOwn(t, index)
	for _, query := range vectors[:10] {
		q := lotusfilter.Query{K: 10}
		expect.Equal(t, searchFunc(w.Find).ids(t, query, q), searchFunc(plain.Find).ids(t, query, q))
	}
}

func withLength(v []float32, length float64) []float32 {
	factor := float32(length / math.Sqrt(oracle.Dot(v, v)))
	out := make([]float32, len(v))
	for i, x := range v {
		out[i] = factor * x
	}
	return out
}

func TestCosineTableNeedsUnitVectors(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(5), 300, wrapDim)
	var units [][]float32
	for _, v := range vectors {
		units = append(units, withLength(v, 1))
	}
	cosine := expect.Must(table.Build(ctx, vectors, table.Config{Metric: table.Cosine}))
	for _, metric := range []int{gofaiss.MetricL2, gofaiss.MetricInnerProduct} {
		for _, description := range []string{"Flat", "SQ8"} {
			index := faissIndex(t, description, metric, wrapDim, vectors, nil)
			_, err := lotusfilter.Wrap(index, cosine)
			expect.ErrorContains(t, err, "unit vectors")
			index.Delete()
		}
		wrap(t, faissIndex(t, "SQ8", metric, wrapDim, units, nil), cosine)
		ofUnits := wrap(t, faissIndex(t, "Flat", metric, wrapDim, units, nil), cosine)
		expect.ErrorContains(t, ofUnits.Add(withLength(vectors[0], 2)), "id 300 has length 2")

		// Neither the query's length nor who scales the vectors may change a result.
		normalizing := wrap(t, faissIndex(t, "L2norm,Flat", metric, wrapDim, vectors, nil), cosine)
		q := lotusfilter.Query{K: 10, Pool: 60, Rule: filter.Adaptive(0.5)}
		for _, query := range oracle.Gaussian(oracle.Rand(6), vectors[0], 0.5, 10) {
			expected := searchFunc(ofUnits.Find).ids(t, withLength(query, 1), q)
			expect.Equal(t, searchFunc(ofUnits.Find).ids(t, withLength(query, 8), q), expected)
			expect.Equal(t, searchFunc(normalizing.Find).ids(t, withLength(query, 8), q), expected)
		}
	}
}

func TestDeduplicatingIVFIsServed(t *testing.T) {
	twice := slices.Concat(oracle.SetB(), oracle.SetB())
	index := faisstest.Reread(t, faissIndex(t, "IVF1,FlatDedup", gofaiss.MetricL2, 1, twice, idsFrom(0, 12)), 0)
	w := wrap(t, index, expect.Must(lotusfilter.BuildTable(ctx, index, configB)))
	search, q := searchFunc(w.Find), lotusfilter.Query{K: 9}
	expect.Equal(t, search.ids(t, oracle.QueryB(), q), []int64{0, 2, 4, 5})
	expect.Equal(t, search.ids(t, oracle.QueryB(), lotusfilter.Query{K: 9, Only: lotusfilter.NewIDSet(7, 11)}), []int64{7, 11})
	expect.Equal(t, expect.Must(removeIDs(w, 0, 8)), 2)
	expect.NoError(t, w.AddWithIDs([]float32{9, 20}, []int64{20, 21}))
	expect.Equal(t, search.ids(t, oracle.QueryB(), q), []int64{6, 2, 4, 5, 21})
	expect.Equal(t, w.Ntotal(), 12)
}

func TestIVFWithADirectMap(t *testing.T) {
	withMap := func(hashed bool) *lotusfilter.Wrapped {
		index := faissIndex(t, "IVF1,Flat", gofaiss.MetricL2, 1, oracle.SetB(), nil)
		faisstest.AddDirectMap(index, hashed)
		w := wrap(t, index, expect.Must(lotusfilter.BuildTable(ctx, index, configB)))
		expect.NoError(t, w.Add([]float32{20}))
		return w
	}
	q := lotusfilter.Query{K: 9}

	hashed := withMap(true)
	expect.Equal(t, expect.Must(removeIDs(hashed, 0)), 1)
	expect.NoError(t, hashed.Add([]float32{25}))
	expect.NoError(t, hashed.AddWithIDs([]float32{30}, []int64{70}))
	expect.Equal(t, searchFunc(hashed.Find).ids(t, oracle.QueryB(), q), []int64{1, 2, 4, 5, 6, 7, 70})

	array := withMap(false)
	_, err := removeIDs(array, 0)
	expect.ErrorContains(t, err, "direct map is an array")
	expect.ErrorContains(t, array.AddWithIDs([]float32{30}, []int64{70}), "direct map is an array")
	expect.Equal(t, searchFunc(array.Find).ids(t, oracle.QueryB(), q), []int64{0, 2, 4, 5, 6})
}

func TestEveryCallAfterClosing(t *testing.T) {
	for name, closeIt := range map[string]func(*lotusfilter.Wrapped, *table.Table){
		"the wrapper": func(w *lotusfilter.Wrapped, _ *table.Table) { w.Delete() },
		"the table":   func(_ *lotusfilter.Wrapped, tab *table.Table) { tab.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			_, w, tab := wrappedB(t, "IVF1,Flat")
			path, x := filepath.Join(t.TempDir(), "w.lotus"), oracle.QueryB()
			expect.NoError(t, w.Save(path))
			closeIt(w, tab)

			_, _, searchErr := w.Search(x, 1)
			_, _, findErr := w.Find(ctx, x, lotusfilter.Query{K: 1})
			_, _, likeErr := w.Like(ctx, 0, lotusfilter.Query{K: 1})
			_, rangeErr := w.RangeSearch(x, 1)
			_, removeErr := removeIDs(w, 0)
			for call, err := range map[string]error{
				"Search": searchErr, "Find": findErr, "Like": likeErr, "RangeSearch": rangeErr, "RemoveIDs": removeErr,
				"Add": w.Add(x), "AddWithIDs": w.AddWithIDs(x, []int64{9}), "Train": w.Train(x), "Reset": w.Reset(),
				"Compact": w.Compact(ctx), "Save": w.Save(path), "Reload": w.Reload(path),
			} {
				t.Run(call, func(t *testing.T) { expect.Is(t, err, lotusfilter.ErrClosed) })
			}
			expect.Equal(t, w.Info(), table.Info{})
		})
	}
}
