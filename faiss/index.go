//go:build cgo && !nofaiss

package faiss

// #include <faiss/c_api/Index_c.h>
// #include "shim.h"
import "C"

import (
	"errors"
	"math"
	"sync"
	"unsafe"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter/internal/hnsw"
	"github.com/lotusfilter/lotusfilter/internal/memory"
)

// maxLen is the maximum number of vectors in an index, since HNSW links are 32 bits wide.
const maxLen = math.MaxInt32

var (
	// ErrClosed is returned by calls on an index that has been closed.
	ErrClosed = errors.New("index is closed")
	// ErrNoVectors is returned when an index cannot reconstruct its vectors as requested.
	ErrNoVectors = errors.New("index cannot give its vectors back")
	// ErrNotFinite is returned for a vector that FAISS cannot compute with.
	ErrNotFinite = errors.New("holds NaN or Inf, or has a squared norm above 1e37")
	// ErrOutOfMemory is returned when FAISS cannot get the memory that a valid request needs.
	ErrOutOfMemory = memory.ErrOutOfMemory

	errUntrained = errors.New("index is not trained")
)

// Traits are the properties of an index that never change.
type Traits struct {
	// Dim is the number of values in a vector.
	Dim int
	// InnerProduct says that scores are inner products, highest first. Otherwise they
	// are squared Euclidean distances, lowest first.
	InnerProduct bool
	// Normalizes says that the index scales vectors and queries to length 1 itself.
	Normalizes bool
	// Lossless says that the index reconstructs its vectors bit for bit.
	Lossless bool
	// Coarse says that it keeps under four bits a dimension, so vectors that differ often have one code.
	Coarse bool
	// RaBitQ says that the codes are RaBitQ's. With one bit a dimension, decoded vectors
	// are then π/2 times as far apart as the scores imply.
	RaBitQ bool
	// Renumbers says that [Index.Remove] shifts the labels that follow a removed
	// one, as it does in a plain Flat or PQ index.
	Renumbers bool
	// StoresLabels says that the index is an IVF that takes labels without an IDMap.
	StoresLabels bool
}

// Index is a FAISS index that is safe for concurrent use: reads run
// concurrently, and a change waits for them and runs alone. Its memory is outside the
// Go heap until [Index.Close] frees it.
type Index struct {
	inner  gofaiss.Index
	traits C.lotus_traits

	// changeMu is held for the whole of a change, which may release mu between its steps.
	changeMu    sync.Mutex
	mu          sync.RWMutex
	ptr         *unsafe.Pointer // inner's own pointer to the C index, which Close sets to nil
	fatalErr    error           // set by a change that failed halfway
	changeCount int

	linker    unsafe.Pointer // what adds to a graph keep between calls
	locations locationCache
	overlay   *hnsw.Overlay // see UseCodes
}

// Adopt returns an Index that shares the memory of a go-faiss index, or of one
// embedded in a struct. It reads the whole index once, and rejects NaN, negative
// ids, a corrupt structure, and metrics other than L2 and inner product.
//
// Direct calls on the original bypass the Index's lock and checks. Close deletes
// the original, after which its Delete does nothing and its other methods must
// not be called. go-faiss keeps no record of its own Delete, so Adopt cannot
// always tell an index that was freed that way.
func Adopt(index gofaiss.Index) (*Index, error) {
	ix, err := adopt(index)
	return ix, wrapError("adopt index", err)
}

func adopt(index gofaiss.Index) (*Index, error) {
	ptr, err := findCPointerField(index)
	if err != nil {
		return nil, err
	}
	if *ptr == nil {
		return nil, errors.New("the index is null or has been deleted")
	}
	if err := shimError(C.lotus_validate(*ptr)); err != nil {
		return nil, err
	}
	C.lotus_restore_decoder(*ptr)
	ix := &Index{inner: index, ptr: ptr, traits: C.lotus_describe(*ptr)}
	ix.locations.listed = make([]int64, ix.traits.lists)
	return ix, nil
}

// Close waits for calls in progress and frees the index. Later calls return
// [ErrClosed], except that closing again does nothing.
func (ix *Index) Close() error {
	ix.changeMu.Lock()
	defer ix.changeMu.Unlock()
	ix.mu.Lock()
	defer ix.mu.Unlock()
	// Not inner.Delete: a struct that embeds the index may override it to call Close.
	C.faiss_Index_free((*C.FaissIndex)(*ix.ptr))
	*ix.ptr = nil
	ix.freeLinker()
	ix.locations.reset()
	if ix.overlay != nil {
		ix.overlay.Close()
	}
	return nil
}

// Raw returns the go-faiss index inside. Calls on it bypass the lock and the checks.
func (ix *Index) Raw() gofaiss.Index { return ix.inner }

// Traits describes the index, even after Close.
func (ix *Index) Traits() Traits {
	return Traits{
		Dim:          ix.dim(),
		InnerProduct: ix.traits.metric == gofaiss.MetricInnerProduct,
		Normalizes:   bool(ix.traits.normalizes),
		Lossless:     bool(ix.traits.lossless),
		Coarse:       2*int(ix.traits.code_size) < ix.dim(),
		RaBitQ:       bool(ix.traits.rabitq),
		Renumbers:    bool(ix.traits.renumbers),
		StoresLabels: bool(ix.traits.custom_ids && !ix.traits.mapped),
	}
}

func (ix *Index) dim() int { return int(ix.traits.dim) }

// Len returns the number of vectors, which is 0 after Close.
func (ix *Index) Len() int {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	if ix.checkUsable() != nil {
		return 0
	}
	return ix.count()
}

// Trained reports whether the index is ready to take vectors.
func (ix *Index) Trained() bool {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	return ix.checkUsable() == nil && ix.isTrained()
}

// read runs fn under the read lock, if the index is usable.
func (ix *Index) read(op string, fn func() error) error {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	if err := ix.checkUsable(); err != nil {
		return wrapError(op, err)
	}
	return wrapError(op, fn())
}

// The methods below need the lock.

func (ix *Index) checkUsable() error {
	if *ix.ptr == nil {
		return ErrClosed
	}
	return ix.fatalErr
}

func (ix *Index) count() int      { return int(*ix.traits.count) }
func (ix *Index) isTrained() bool { return bool(*ix.traits.trained) }
