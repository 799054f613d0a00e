//go:build cgo && !nofaiss

package faiss

/*
#cgo noescape lotus_map_labels
#cgo nocallback lotus_map_labels
#include "shim.h"
*/
import "C"

import (
	"cmp"
	"sync"

	"github.com/lotusfilter/lotusfilter/internal/hnsw"
)

// UseCodes makes searches of an HNSW with flat storage up to twice as fast, for up to 1.5 bytes
// a dimension: FAISS traverses the graph on codes, and the results are rescored
// exactly. It does nothing for other indexes, or if that memory is not available.
func (ix *Index) UseCodes() {
	ix.changeMu.Lock()
	defer ix.changeMu.Unlock()
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.checkUsable() == nil && ix.traits.graph != nil && ix.overlay == nil {
		ix.overlay = hnsw.NewOverlay(ix.traits.graph, int(ix.traits.row_dim), ix.Traits().InnerProduct)
		ix.updateCodes()
	}
}

// updateCodes needs the write lock.
func (ix *Index) updateCodes() {
	if ix.overlay != nil && ix.checkUsable() == nil {
		ix.overlay.Update(ix.rows())
	}
}

// canSearchCodes is false also after a change that bypassed ix.
func (ix *Index) canSearchCodes(p Params) bool {
	return ix.overlay != nil && p.Only == nil && (p.Skip == nil || !p.Exhaustive) && ix.overlay.Covers(ix.rows())
}

type codeSearch struct {
	transformed []float32
	found       hnsw.Found
}

var codeSearches = sync.Pool{New: func() any { return new(codeSearch) }}

func (ix *Index) searchCodes(query []float32, p Params, scores []float32, labels []int64) (found int, err error) {
	s := codeSearches.Get().(*codeSearch)
	defer codeSearches.Put(s)
	if ix.traits.transforms {
		s.transformed = append(s.transformed[:0], make([]float32, ix.traits.row_dim)...)
		if err := shimError(C.lotus_transform(*ix.ptr, floats(query), floats(s.transformed))); err != nil {
			return 0, err
		}
		query = s.transformed
	}
	efSearch := cmp.Or(p.EfSearch, max(int(*ix.traits.ef_search), 1))
	if p.Exhaustive {
		efSearch = ix.count()
	}
	if err := ix.overlay.Search(query, len(labels), efSearch, &s.found); err != nil {
		return 0, err
	}
	for i, row := range s.found.Rows {
		labels[i] = int64(row)
	}
	if ix.traits.labelled {
		C.lotus_map_labels(*ix.ptr, C.int64_t(len(s.found.Rows)), int64s(labels))
	}
	return copy(scores, s.found.Scores), nil
}
