//go:build cgo && !nofaiss

package faiss

// #include "shim.h"
import "C"

import (
	"runtime"
	"unsafe"
)

// A SkipSet holds labels for [Params.Skip]. Any number of searches may share it.
type SkipSet struct{ selector unsafe.Pointer }

// NewSkipSet returns the set of the labels.
func NewSkipSet(labels []int64) (*SkipSet, error) {
	selector, err := newSelector(labels, true)
	if err != nil {
		return nil, wrapError("make set", err)
	}
	set := &SkipSet{selector}
	runtime.AddCleanup(set, freeSelector, selector)
	return set, nil
}

// newSelector returns a faiss::IDSelector of the labels, or of all others.
func newSelector(labels []int64, complement bool) (selector unsafe.Pointer, err error) {
	err = shimError(C.lotus_new_selector(int64s(labels), C.size_t(len(labels)), C.bool(complement), &selector))
	return selector, err
}

func freeSelector(selector unsafe.Pointer) { C.lotus_free_selector(selector) }
