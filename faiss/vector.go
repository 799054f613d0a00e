//go:build cgo && !nofaiss

package faiss

/*
#cgo noescape lotus_decode
#cgo nocallback lotus_decode
#include "shim.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

// Vector returns the vector that has the given label. Unless the index is lossless it
// is an approximation, and one that cannot decode gives [ErrNoVectors]. The caller must
// not change the result, which is valid until the index next changes.
//
// The first call on an IDMap or an IVF indexes its labels. Others take constant time.
func (ix *Index) Vector(id int64) (vector []float32, err error) {
	err = ix.read("get vector", func() error {
		vector, err = ix.getVector(id)
		return err
	})
	return vector, err
}

// CopyVector is like [Index.Vector], but its result stays valid when the index changes.
func (ix *Index) CopyVector(id int64) (vector []float32, err error) {
	err = ix.read("get vector", func() error {
		if vector, err = ix.getVector(id); ix.hasOwnRows() {
			vector = slices.Clone(vector)
		}
		return err
	})
	return vector, err
}

func (ix *Index) getVector(id int64) ([]float32, error) {
	var buffer [1]C.lotus_entry
	entries, err := ix.appendEntries(buffer[:0], id)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("no vector has the label %d", id)
	}
	dim := ix.dim()
	if ix.hasOwnRows() {
		return ix.rows()[int(entries[0].location)*dim:][:dim:dim], nil
	}
	vector := make([]float32, dim)
	if err := ix.decode(entries, vector); err != nil {
		return nil, err
	}
	return vector, nil
}

func (ix *Index) decode(entries []C.lotus_entry, flat []float32) error {
	return decodeError(C.lotus_decode(*ix.ptr, C.int64_t(len(entries)), unsafe.SliceData(entries), floats(flat)))
}

// decodeError is shimError for a call that decodes.
func decodeError(text *C.char) error {
	err := shimError(text)
	if err == nil || errors.Is(err, ErrOutOfMemory) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrNoVectors, err)
}

// hasOwnRows reports whether [Index.rows] holds the vectors as they were added.
func (ix *Index) hasOwnRows() bool { return ix.traits.rows != nil && bool(ix.traits.lossless) }

// rows returns the storage of an index whose lowest layer is a plain Flat.
func (ix *Index) rows() []float32 {
	return unsafe.Slice((*float32)(*ix.traits.rows), ix.count()*int(ix.traits.row_dim))
}
