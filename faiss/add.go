//go:build cgo && !nofaiss

package faiss

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/lotusfilter/lotusfilter/internal/memory"
)

// Searches wait while one step of an add runs, so a step is short.
const (
	// storeStep is how many vectors are stored in one step, and linkStep how many are linked into a graph.
	storeStep, linkStep = 64, 8
	// An empty index has nothing to search for yet, so it takes larger steps, on all cores.
	firstStoreStep = 1 << 16
)

// Add adds vectors under the given labels, which needs an IVF or an IDMap. If ids
// is nil, the labels count up from Len. Searches continue meanwhile, and may find some
// of the new vectors.
//
// An add that is rejected changes nothing, and one that runs out of memory is undone.
func (ix *Index) Add(flat []float32, ids []int64) error {
	return ix.change("add", func() error {
		n := len(flat) / ix.dim()
		if err := ix.checkAdd(flat, ids); err != nil || n == 0 {
			return err
		}
		if err := memory.Check("the add", int64(C.lotus_estimate_add(*ix.ptr, C.int64_t(n)))); err != nil {
			return err
		}
		var checkpoint unsafe.Pointer
		defer func() { C.lotus_free_checkpoint(checkpoint) }()
		if err := shimError(C.lotus_begin_add(*ix.ptr, &checkpoint, C.int64_t(n))); err != nil {
			return err
		}
		err := ix.addInSteps(flat, ids)
		if err != nil {
			ix.locations.reset()
			ix.freeLinker() // the failed call may have left a lock held
			if undoErr := shimError(C.lotus_undo_add(*ix.ptr, checkpoint)); undoErr != nil {
				ix.fatalErr = fmt.Errorf("index is unusable, since an add failed with %w, and %w", err, undoErr)
			}
		}
		return err
	})
}

func (ix *Index) checkAdd(flat []float32, ids []int64) error {
	n := len(flat) / ix.dim()
	if !ix.isTrained() {
		return errUntrained
	}
	if n > maxLen-ix.count() {
		return fmt.Errorf("vector count %d exceeds the limit of %d", ix.count()+n, maxLen)
	}
	if err := ix.checkRows("vector", flat); err != nil {
		return err
	}
	if ids != nil && !ix.traits.custom_ids {
		return errors.New("this kind of index takes no ids; put it in an IDMap")
	}
	if err := checkIDs(ids, n); err != nil || n == 0 {
		return err
	}
	return shimError(C.lotus_check_add(*ix.ptr, ids != nil))
}

func (ix *Index) addInSteps(flat []float32, ids []int64) error {
	total, step, method := len(flat)/ix.dim(), firstStoreStep, C.lotus_choose_add_method(*ix.ptr)
	if method == C.lotus_at_once {
		step = total
	} else if ix.count() > 0 {
		step = storeStep
		C.lotus_set_threads(1) // waking the OpenMP threads would take longer than a step
	}
	defersLinks := method == C.lotus_in_steps_then_link
	err := ix.callInSteps(total, step, func(first, n int) *C.char {
		defer ix.updateCodes()
		return C.lotus_store(*ix.ptr, C.int64_t(n), floats(flat[first*ix.dim():]), int64s(ids[min(first, len(ids)):]), C.bool(defersLinks))
	})
	if err != nil || !defersLinks {
		return err
	}
	linker := ix.linker // cgo takes no pointer into a struct that holds Go pointers
	err = shimError(C.lotus_begin_linking(*ix.ptr, &linker, C.int64_t(total)))
	if ix.linker = linker; err != nil {
		return err
	}
	return ix.callInSteps(total, linkStep, func(_, n int) *C.char { return C.lotus_link(*ix.ptr, linker, C.int64_t(n)) })
}

// callInSteps calls the shim for total vectors, step at a time. Between the calls it
// releases the write lock, which lets in the searches that are waiting.
func (ix *Index) callInSteps(total, step int, call func(first, n int) *C.char) error {
	for first := 0; first < total; first += step {
		if first > 0 {
			ix.mu.Unlock()
			ix.mu.Lock()
		}
		if err := shimError(call(first, min(step, total-first))); err != nil {
			return err
		}
	}
	return nil
}

func (ix *Index) freeLinker() {
	C.lotus_free_linker(ix.linker)
	ix.linker = nil
}
