//go:build cgo && !nofaiss

package lotusfilter

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/faiss"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/guard"
	"github.com/lotusfilter/lotusfilter/table"
)

// maxBatchResults bounds queries × k in one Search, at 12 bytes each.
const maxBatchResults = 1 << 28

// Wrapped is a go-faiss index whose Search is diverse. Unlike the index inside,
// it is safe for concurrent use, and turns bad input into errors.
type Wrapped struct {
	*shared
	query Query
}

// shared is what a Wrapped has in common with those that With makes of it.
type shared struct {
	// go-faiss's interface has an unexported method, so only embedding can satisfy
	// it. Wrapped overrides every other method.
	goFAISSIndex

	guard guard.Guard[wrapper]
	// Reload does not change these.
	dim          int
	innerProduct bool
	options      wrapOptions
}

type goFAISSIndex = gofaiss.Index

// wrapper is the contents of a Wrapped. The index's labels are the table's ids.
type wrapper struct {
	index *faiss.Index
	table *cutoff.Table
	// releaseTable closes the table or, if that is the caller's, unbinds from it.
	releaseTable func() error
	searchSlots  semaphore
	// nextAdd is the record of the add that is in progress or comes next.
	nextAdd atomic.Pointer[addRecord]
	// removalSteps counts the starts and the ends of removals, so it is odd during one.
	removalSteps atomic.Uint64
	skipCache    atomic.Pointer[skipCache]
}

// An addRecord holds the ids of one add. FAISS has them before the table does, and
// a search may have pinned the table before either, so it skips those of later adds.
type addRecord struct {
	ids  atomic.Pointer[map[int64]bool]
	next atomic.Pointer[addRecord]
}

// contains reports whether this add or a later one has id.
func (r *addRecord) contains(id int64) bool {
	for ; r != nil; r = r.next.Load() {
		if ids := r.ids.Load(); ids != nil && (*ids)[id] {
			return true
		}
	}
	return false
}

func newWrapper(t *cutoff.Table) *wrapper {
	x := &wrapper{table: t, searchSlots: newSearchSlots()}
	x.nextAdd.Store(new(addRecord))
	return x
}

// A pinnedWrapper is a wrapper with one version of its table.
type pinnedWrapper struct {
	*wrapper
	view               *cutoff.View
	laterAdds          *addRecord
	pinnedRemovalSteps uint64
}

// A WrapOption is a setting of [Wrap] and [OpenWrapped].
type WrapOption func(*wrapOptions)

type wrapOptions struct{ withoutCodes bool }

// WithoutCodes makes the wrapper search an HNSW on the index's own floats. Otherwise it
// keeps up to 1.5 bytes for each dimension of each vector, on which a search is up to twice as fast.
func WithoutCodes() WrapOption { return func(o *wrapOptions) { o.withoutCodes = true } }

func (o wrapOptions) applyTo(index *faiss.Index) {
	if !o.withoutCodes {
		index.UseCodes()
	}
}

func newWrapped(x *wrapper, options []WrapOption) *Wrapped {
	traits := x.index.Traits()
	s := &shared{goFAISSIndex: x.index.Raw(), dim: traits.Dim, innerProduct: traits.InnerProduct}
	for _, option := range options {
		option(&s.options)
	}
	s.options.applyTo(x.index)
	s.guard.Init(x, (*wrapper).close)
	return &Wrapped{shared: s}
}

// With returns the same index with other search settings; q.K is not used.
func (w *Wrapped) With(q Query) *Wrapped { return &Wrapped{w.shared, q} }

// Search returns k diverse results for each query in x, on all cores, in
// FAISS's own form: flat, with its scores, and padded with label −1.
func (w *Wrapped) Search(x []float32, k int64) (distances []float32, labels []int64, err error) {
	queries, err := splitVectors(x, w.dim)
	switch {
	case err != nil:
		return nil, nil, err
	case k < 1 || k > filter.MaxPool:
		return nil, nil, fmt.Errorf("k is %d, expected 1 to %d", k, filter.MaxPool)
	case int64(len(queries))*k > maxBatchResults:
		return nil, nil, fmt.Errorf("%d queries of %d results exceed the limit of %d results in one call", len(queries), k, maxBatchResults)
	}
	q := w.query
	q.K = int(k)
	worst := float32(math.MaxFloat32)
	if w.innerProduct {
		worst = -worst
	}
	distances = slices.Repeat([]float32{worst}, len(queries)*q.K)
	labels = slices.Repeat([]int64{-1}, len(queries)*q.K)
	ctx := context.Background()
	err = forEachQuery(ctx, len(queries), func(i int) error {
		hits, _, err := w.Find(ctx, queries[i], q)
		for j, hit := range hits {
			distances[i*q.K+j], labels[i*q.K+j] = hit.Distance, hit.ID
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return distances, labels, nil
}

// Find is like [Index.Search]: one query, with a context and a report.
func (w *Wrapped) Find(ctx context.Context, query []float32, q Query) (hits []Hit, report Report, err error) {
	err = w.read(func(x pinnedWrapper) (err error) {
		hits, report, err = x.search(ctx, query, &q, nil)
		return err
	})
	return hits, report, err
}

// Like is like [Index.Like]. A compressed index is searched for the decoded vector.
func (w *Wrapped) Like(ctx context.Context, id int64, q Query) (hits []Hit, report Report, err error) {
	err = w.read(func(x pinnedWrapper) (err error) {
		hits, report, err = x.searchLike(ctx, id, &q)
		return err
	})
	return hits, report, err
}

// LikeName is [Wrapped.Like] for a name.
func (w *Wrapped) LikeName(ctx context.Context, name string, q Query) (hits []Hit, report Report, err error) {
	err = w.read(func(x pinnedWrapper) error {
		id, err := x.view.ResolveName(name)
		if err == nil {
			hits, report, err = x.searchLike(ctx, id, &q)
		}
		return err
	})
	return hits, report, err
}

// Evaluate is like [Index.Evaluate]. It searches with the EfSearch and the NProbe of [Wrapped.With].
func (w *Wrapped) Evaluate(ctx context.Context, c eval.Config) (report eval.Report, err error) {
	err = w.read(func(x pinnedWrapper) (err error) {
		report, err = evaluate(ctx, x.view, x.search, Query{EfSearch: w.query.EfSearch, NProbe: w.query.NProbe}, c)
		return err
	})
	return report, err
}

// RangeSearch is FAISS's own. It has no order to diversify, and returns all it finds.
func (w *Wrapped) RangeSearch(queries []float32, radius float32) (result *gofaiss.RangeSearchResult, err error) {
	err = w.read(func(x pinnedWrapper) (err error) {
		result, err = x.index.RangeSearch(queries, radius)
		return err
	})
	return result, err
}

// read pins the wrapper and then its table. The table has its own guard because the
// caller of [Wrap] owns it, and may use or close it.
func (w *Wrapped) read(fn func(pinnedWrapper) error) error {
	return w.guard.Read(func(x *wrapper) error {
		laterAdds, removalSteps := x.nextAdd.Load(), x.removalSteps.Load()
		return x.table.Read(func(view *cutoff.View) error { return fn(pinnedWrapper{x, view, laterAdds, removalSteps}) })
	})
}

// Info describes the index's table. It is zero after Delete.
func (w *Wrapped) Info() table.Info {
	return guard.Get(&w.guard, func(x *wrapper) table.Info { return guard.Get(x.table, (*cutoff.View).Info) })
}

// ID returns the id of a name.
func (w *Wrapped) ID(name string) (id int64, ok bool) {
	_ = w.read(func(x pinnedWrapper) error {
		id, ok = x.view.ID(name)
		return nil
	})
	return id, ok
}

// D returns the dimension of the vectors.
func (w *Wrapped) D() int { return w.dim }

// IsTrained reports whether the index is ready to take vectors.
func (w *Wrapped) IsTrained() bool {
	return guard.Get(&w.guard, func(x *wrapper) bool { return x.index.Trained() })
}

// Ntotal returns the number of vectors.
func (w *Wrapped) Ntotal() int64 {
	return guard.Get(&w.guard, func(x *wrapper) int64 { return int64(x.index.Len()) })
}

// MetricType returns go-faiss's MetricL2 or MetricInnerProduct.
func (w *Wrapped) MetricType() int {
	if w.innerProduct {
		return gofaiss.MetricInnerProduct
	}
	return gofaiss.MetricL2
}

// Delete waits for calls in progress and frees the index. Later calls return
// [ErrClosed], except that deleting again does nothing.
func (w *Wrapped) Delete() { _ = w.guard.Close() }

func (x *wrapper) close() error {
	return errors.Join(x.releaseTable(), x.index.Close())
}

// splitVectors slices FAISS's flat form into vectors, in place.
func splitVectors(flat []float32, dim int) ([][]float32, error) {
	if len(flat)%dim != 0 {
		return nil, fmt.Errorf("%d values are not a whole number of %d-dimensional vectors", len(flat), dim)
	}
	return slices.Collect(slices.Chunk(flat, dim)), nil
}
