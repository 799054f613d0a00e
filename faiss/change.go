//go:build cgo && !nofaiss

package faiss

// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"
)

// Train fits the index's centroids or codebooks to a sample, on all cores.
func (ix *Index) Train(flat []float32) error {
	return ix.change("train", func() error {
		if err := ix.checkRows("vector", flat); err != nil {
			return err
		}
		if len(flat) == 0 {
			return errors.New("got no vectors")
		}
		if ix.count() > 0 && !ix.traits.lossless {
			return errors.New("training would invalidate the codes that the index holds; reset it first")
		}
		return goFAISSError(ix.inner.Train(flat))
	})
}

// Remove deletes the vectors that sel selects and returns their number; see also
// [Traits.Renumbers]. It rejects HNSW and Refine indexes, an IVF whose direct map
// is an array, and an IDMap around an IVF, whose ids FAISS would misassign.
//
// It first calls prepare, unless that is nil, with their labels. prepare may read the
// index, and an error from it cancels the removal.
func (ix *Index) Remove(sel *gofaiss.IDSelector, prepare func(labels []int64) error) (removed int, err error) {
	const op = "remove"
	ix.changeMu.Lock()
	defer ix.changeMu.Unlock()
	var first *C.lotus_entry
	var count C.size_t
	defer func() { C.free(unsafe.Pointer(first)) }()
	err = ix.read(op, func() error {
		selector := selectorPointer(sel)
		if selector == nil {
			return errors.New("the selector is nil")
		}
		if err := cmp.Or(shimError(C.lotus_check_changeable(*ix.ptr)), shimError(C.lotus_check_removable(*ix.ptr))); err != nil {
			return err
		}
		return shimError(C.lotus_list_selected(*ix.ptr, selector, &first, &count))
	})
	labels := listLabels(unsafe.Slice(first, count))
	if err == nil && prepare != nil {
		err = prepare(labels)
	}
	if err != nil || count == 0 {
		return 0, err
	}
	err = ix.write(op, func() error {
		defer ix.locations.recordRemoval(labels)
		return shimError(C.lotus_remove(*ix.ptr, C.int64_t(count), first, int64s(ix.locations.listed)))
	})
	if err != nil {
		return 0, err
	}
	return len(labels), nil
}

// Reset removes all vectors and keeps the training.
func (ix *Index) Reset() error {
	return ix.change("reset", func() error {
		ix.locations.reset()
		return shimError(C.lotus_reset(*ix.ptr))
	})
}

// change runs fn, which may use all cores, as the only writer.
func (ix *Index) change(op string, fn func() error) error {
	ix.changeMu.Lock()
	defer ix.changeMu.Unlock()
	// The write lock is taken on the new thread, so that searches do not wait for it to start.
	return runOnOwnThread(func() error { return ix.write(op, fn) })
}

// write runs fn under the write lock, if the index is usable and can change. It needs changeMu.
func (ix *Index) write(op string, fn func() error) error {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if err := ix.checkUsable(); err != nil {
		return wrapError(op, err)
	}
	if err := shimError(C.lotus_check_changeable(*ix.ptr)); err != nil {
		return wrapError(op, err)
	}
	before := ix.count()
	ix.changeCount++
	err := fn()
	if err != nil && ix.count() != before && ix.fatalErr == nil {
		// The layers of the index may now disagree.
		ix.fatalErr = fmt.Errorf("index is unusable since %s failed halfway: %w", op, err)
	}
	ix.updateCodes()
	return wrapError(op, err)
}
