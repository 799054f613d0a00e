//go:build cgo && !nofaiss

package hnsw

import (
	"context"
	"unsafe"

	"github.com/lotusfilter/lotusfilter/internal/memory"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// An Overlay searches a user's IndexHNSWFlat as a [Graph] searches its own, on codes. It
// owns only those. The caller must keep searches apart from changes to the index, and from Update.
type Overlay struct {
	settings Settings
	index    unsafe.Pointer
	graph    *Graph // nil if there are no codes
}

// NewOverlay returns an overlay of a faiss::IndexHNSW, which has no codes yet.
func NewOverlay(index unsafe.Pointer, dim int, innerProduct bool) *Overlay {
	return &Overlay{settings: Settings{Dim: dim, InnerProduct: innerProduct}, index: index}
}

// Update takes the index's vectors, and encodes those that were appended since the last
// call. If memory is short, it leaves the overlay without codes.
func (o *Overlay) Update(vectors []float32) {
	rowCount := len(vectors) / o.settings.Dim
	if o.graph != nil && (rowCount < o.graph.rowCount || rowCount > o.graph.capacity) {
		o.Close()
	}
	if o.graph == nil && (rowCount == 0 || o.allocate(vectors) != nil) {
		return
	}
	o.graph.vectors = vectors
	// Neither the context nor a task can fail.
	_ = o.graph.appendRows(context.Background(), rowCount-o.graph.rowCount, func(int, []float32) {})
}

func (o *Overlay) allocate(vectors []float32) error {
	dim := o.settings.Dim
	rowCount := len(vectors) / dim
	rows := &rowStorage{Settings: o.settings, vectors: vectors, capacity: min(rowCount+rowCount/2, space.MaxRows)}
	store := &storage{rowStorage: rows, live: &faissTraverser{index: o.index}}
	rows.codes = simd.NewCodes((&space.Space{Vector: store.vector, Scales: unitScales(rowCount)}).Median(dim), 0)
	if err := memory.Check("the codes", int64(rowCount)*int64(simd.RecordSize(dim)+getShortStride(dim))); err != nil {
		return err
	}
	if err := rows.allocateCodes(); err != nil {
		rows.rowMemory.Free()
		return err
	}
	o.graph = newGraph(store.emptyState(), Tuning{UseShortCodes: true})
	return nil
}

// Covers reports whether vectors are those of the last Update, and have codes.
func (o *Overlay) Covers(vectors []float32) bool {
	return o.graph != nil && len(vectors) == len(o.graph.vectors) && &vectors[0] == &o.graph.vectors[0]
}

// Search is [Graph.Search] for the best k rows, on an overlay that covers the index's vectors.
func (o *Overlay) Search(query []float32, k, efSearch int, dst *Found) error {
	_, err := o.graph.Search(query, k, k, efSearch, dst)
	return err
}

// Close frees the codes.
func (o *Overlay) Close() {
	if o.graph != nil {
		o.graph.rowMemory.Free()
		o.graph = nil
	}
}
