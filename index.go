package lotusfilter

import (
	"context"
	"errors"
	"math"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/guard"
	"github.com/lotusfilter/lotusfilter/internal/hnsw"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/table"
)

// An Index is an HNSW graph with its cutoff table. Create one with [Build] or
// [Open], and [Index.Close] it to free its memory, which is outside the Go heap.
// It is safe for concurrent use, and searches continue while it changes.
type Index struct {
	guard guard.Guard[index]
	maintenance
}

// index is one version of an Index. The graph has one vector for each row of the
// table, under the row's number, so duplicates cannot disconnect it.
type index struct {
	buildParams
	view        *cutoff.View
	graph       *hnsw.Graph
	searchSlots semaphore
}

func newIndex(contents *index) *Index {
	ix := new(Index)
	ix.guard.Init(contents, (*index).close)
	ix.lifetime, ix.stop = context.WithCancel(context.Background())
	return ix
}

// Search returns up to q.K diverse hits for a query, best first. It returns fewer
// only if the index has no more that the query allows.
func (ix *Index) Search(ctx context.Context, query []float32, q Query) (hits []Hit, report Report, err error) {
	err = ix.guard.Read(func(x *index) (err error) {
		hits, report, err = x.search(ctx, query, &q, nil)
		return err
	})
	return hits, report, err
}

// SearchBatch is [Index.Search] for many queries, on all cores.
func (ix *Index) SearchBatch(ctx context.Context, queries [][]float32, q Query) ([][]Hit, []Report, error) {
	hits, reports := make([][]Hit, len(queries)), make([]Report, len(queries))
	err := forEachQuery(ctx, len(queries), func(i int) (err error) {
		hits[i], reports[i], err = ix.Search(ctx, queries[i], q)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return hits, reports, nil
}

// Like searches for the stored vector of id, and excludes that id and its
// near-duplicates. An unknown id gives [table.ErrUnknownID].
func (ix *Index) Like(ctx context.Context, id int64, q Query) (hits []Hit, report Report, err error) {
	err = ix.guard.Read(func(x *index) (err error) {
		if err = x.view.CheckKnown(id); err == nil {
			hits, report, err = x.search(ctx, x.getVector(id), &q, []int64{id})
		}
		return err
	})
	return hits, report, err
}

// LikeName is [Index.Like] for a name.
func (ix *Index) LikeName(ctx context.Context, name string, q Query) (hits []Hit, report Report, err error) {
	err = ix.guard.Read(func(x *index) error {
		id, err := x.view.ResolveName(name)
		if err == nil {
			hits, report, err = x.search(ctx, x.getVector(id), &q, []int64{id})
		}
		return err
	})
	return hits, report, err
}

// Info describes the index. It is zero after Close.
func (ix *Index) Info() table.Info {
	return guard.Get(&ix.guard, func(x *index) table.Info { return x.getView().Info() })
}

// Vector returns a copy of the stored vector of id. Under [Cosine] that is scaled to
// length 1. An unknown id gives [table.ErrUnknownID].
func (ix *Index) Vector(id int64) (vector []float32, err error) {
	err = ix.guard.Read(func(x *index) error {
		if err := x.view.CheckKnown(id); err != nil {
			return err
		}
		scale := float32(1)
		if x.view.Metric == Cosine {
			scale = math.Sqrt2
		}
		vector = space.AppendScaled(nil, x.getVector(id), scale)
		return nil
	})
	return vector, err
}

// ID returns the id of a name.
func (ix *Index) ID(name string) (id int64, ok bool) {
	_ = ix.guard.Read(func(x *index) error {
		id, ok = x.view.ID(name)
		return nil
	})
	return id, ok
}

// Names returns the names that start with prefix, sorted.
func (ix *Index) Names(prefix string) []string {
	return guard.Get(&ix.guard, func(x *index) []string { return x.view.Names(prefix) })
}

// Close stops a rebuild, waits for the other calls in progress, and frees the index.
// Later calls return [ErrClosed], except that closing again does nothing.
func (ix *Index) Close() error {
	if ix.stop != nil {
		ix.stop()
	}
	defer ix.background.Wait()
	return ix.guard.Close()
}

func (x *index) close() error { return errors.Join(x.graph.Close(), x.view.Close()) }

// getView returns the table with the graph's latest recall, for describing and saving.
func (x *index) getView() *cutoff.View {
	view := *x.view
	view.SearchRecall = x.graph.Tuning().Recall
	return &view
}

// getVector returns the stored vector of an id that the index has.
func (x *index) getVector(id int64) []float32 { return x.view.GetVector(id, x.graph.Vector) }
