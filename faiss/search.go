//go:build cgo && !nofaiss

package faiss

/*
#cgo noescape lotus_search
#cgo nocallback lotus_search
#include "shim.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"math"
	"runtime"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"
)

// Params are the settings of one search. The zero value uses the index's own.
type Params struct {
	// EfSearch is the queue length of an HNSW search; 0 means the index's own. It is
	// raised to k when smaller. A value so large that a scan is cheaper (its square
	// exceeds Len × Dim) is served by a scan.
	EfSearch int

	// Only, if set, points to the labels that may be returned, each once. A nil slice has none.
	// It does not guide an HNSW or IVF search, which therefore returns
	// few results for a short list. An exhaustive search of a flat, SQ or PQ index takes
	// time in proportion to a short list, not to the index.
	Only *[]int64

	// Skip, if Only is nil, holds labels that the caller does not need. An exhaustive
	// search omits them, and any other does where that makes it faster.
	Skip *SkipSet

	// NProbe is the number of an IVF's lists to search; 0 means the index's own.
	// Effort multiplies it, up to all lists; 0 means 1.
	NProbe, Effort int

	// Exhaustive scans every vector, ignoring the graph or the choice of lists.
	// It also finds those that exact copies have disconnected from an HNSW graph.
	Exhaustive bool
}

// Search finds the len(labels) vectors nearest to one query. It puts them at the
// front of distances and labels, best first, and returns their number. Only an
// exhaustive search that returns short proves that there are no more.
//
// Search runs on the calling goroutine alone. Without [Params.Only] it allocates
// no Go memory.
func (ix *Index) Search(query []float32, p Params, distances []float32, labels []int64) (found int, err error) {
	err = ix.read("search", func() error {
		switch {
		case len(query) != ix.dim():
			return fmt.Errorf("the query has dimension %d, the index %d", len(query), ix.dim())
		case len(distances) < len(labels):
			return fmt.Errorf("len(distances) is %d, but len(labels) is %d", len(distances), len(labels))
		case min(p.EfSearch, p.NProbe, p.Effort) < 0:
			return fmt.Errorf("EfSearch (%d), NProbe (%d) and Effort (%d) must not be negative", p.EfSearch, p.NProbe, p.Effort)
		}
		if err := ix.checkQueries(query); err != nil {
			return err
		}
		switch {
		case ix.prefersLabelLookup(p):
			found, err = ix.searchLabels(query, *p.Only, distances, labels)
		case ix.canSearchCodes(p):
			found, err = ix.searchCodes(query, p, distances, labels)
		default:
			found, err = ix.searchLayers(query, p, distances, labels)
		}
		if err == nil && p.Exhaustive && found < len(labels) && bool(ix.traits.fast_scan && ix.traits.plain_codes) {
			found, err = ix.searchDecoded(query, p.Only, distances, labels)
		}
		return err
	})
	return found, err
}

func (ix *Index) searchLayers(query []float32, p Params, distances []float32, labels []int64) (found int, err error) {
	params := C.lotus_params{
		ef_search: C.int64_t(p.EfSearch), nprobe: C.int64_t(p.NProbe), effort: C.int64_t(p.Effort), exhaustive: C.bool(p.Exhaustive),
	}
	if p.Only != nil {
		if params.selector, err = newSelector(*p.Only, false); err != nil {
			return 0, err
		}
		defer freeSelector(params.selector)
	} else if p.Skip != nil {
		params.selector, params.selector_is_hint = p.Skip.selector, C.bool(!p.Exhaustive)
		defer runtime.KeepAlive(p.Skip)
	}
	result := C.lotus_search(*ix.ptr, floats(query), params, C.int64_t(len(labels)), floats(distances), int64s(labels))
	return int(result.found), shimError(result.error)
}

// RangeSearch returns, unsorted, the vectors that score better than radius for
// each query, on all cores. The caller must Delete the result. An HNSW index
// finds only about efSearch of them.
func (ix *Index) RangeSearch(queries []float32, radius float32) (result *gofaiss.RangeSearchResult, err error) {
	err = ix.read("range search", func() error {
		if err := ix.checkQueries(queries); err != nil {
			return err
		}
		switch {
		case len(queries) == 0:
			return errors.New("got no queries")
		case math.IsNaN(float64(radius)):
			return errors.New("the radius is NaN")
		}
		return runOnOwnThread(func() error {
			result, err = ix.inner.RangeSearch(queries, radius)
			return goFAISSError(err)
		})
	})
	return result, err
}

func (ix *Index) checkQueries(flat []float32) error {
	if !ix.isTrained() {
		return errUntrained
	}
	return ix.checkRows("query", flat)
}
