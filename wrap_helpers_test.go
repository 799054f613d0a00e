//go:build cgo && !nofaiss

package lotusfilter_test

import (
	"slices"
	"testing"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/faisstest"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

func init() {
	faisstest.RestartWithPassiveWaiting()
	wrappedDescriptions = []string{"Flat", "HNSW16"}
	buildWrappedSearch = func(t *testing.T, description string, vectors [][]float32, c lotusfilter.Config) searchFunc {
		if c.IDs != nil {
			description = "IDMap," + description
		}
		dim := c.Dim
		if len(vectors) > 0 {
			dim = len(vectors[0])
		}
		index := faissIndex(t, description, gofaiss.MetricL2, dim, vectors, c.IDs)
		config := lotusfilter.Config{Metric: c.Metric, Names: c.Names, Epsilon: c.Epsilon, Neighbors: c.Neighbors}
		return wrap(t, index, expect.Must(lotusfilter.BuildTable(ctx, index, config))).Find
	}
}

// faissIndex returns a plain go-faiss index of the vectors. ids may be nil.
func faissIndex(t *testing.T, description string, metric, dim int, vectors [][]float32, ids []int64) gofaiss.Index {
	index := expect.Must(gofaiss.IndexFactory(dim, description, metric))
	if flat := slices.Concat(vectors...); len(flat) > 0 {
		expect.NoError(t, index.Train(flat))
		if ids == nil {
			expect.NoError(t, index.Add(flat))
		} else {
			expect.NoError(t, index.AddWithIDs(flat, ids))
		}
	}
	return index
}

func wrap(t *testing.T, index gofaiss.Index, tab *table.Table) *lotusfilter.Wrapped {
	w := expect.Must(lotusfilter.Wrap(index, tab))
	t.Cleanup(w.Delete)
	return w
}

func TestWrappedDeletion(t *testing.T) {
	first := expect.Must(gofaiss.NewIDSelectorBatch([]int64{0}))
	defer first.Delete()
	for _, description := range []string{"IDMap,Flat", "IVF1,Flat"} {
		index := faissIndex(t, description, gofaiss.MetricL2, 1, oracle.SetB(), []int64{0, 1, 2, 3, 4, 5})
		w := wrap(t, index, expect.Must(lotusfilter.BuildTable(ctx, index, configB)))
		checkDeletion(t, w.Find, func() error {
			_, err := w.RemoveIDs(first)
			return err
		}, func() error { return w.AddWithIDs([]float32{0.1}, []int64{6}) })
	}
}

func TestSearchesDuringWrappedChanges(t *testing.T) {
	const window, step, steps = 400, 10, 6
	c := liveCorpus(oracle.Clustered(oracle.Rand(1), 600, 8))
	index := faissIndex(t, "IDMap,Flat", gofaiss.MetricL2, 8, c[:window], c.items(0, window).IDs)
	w := wrap(t, index, expect.Must(lotusfilter.BuildTable(ctx, index, configB)))
	wait := c.serve(w.Find)
	for i := range steps {
		next := c.items(window+i*step, window+(i+1)*step)
		expect.NoError(t, w.AddWithIDs(slices.Concat(next.Vectors...), next.IDs))
		oldest := expect.Must(gofaiss.NewIDSelectorRange(0, int64((i+1)*step)))
		expect.Equal(t, expect.Must(w.RemoveIDs(oldest)), step)
		oldest.Delete()
	}
	w.Delete()
	expect.NoError(t, wait())
}
