//go:build cgo && !nofaiss

package faiss

/*
#cgo noescape lotus_find_invalid_row
#cgo nocallback lotus_find_invalid_row
#include "shim.h"
*/
import "C"

import (
	"fmt"
	"unsafe"
)

// checkRows rejects what go-faiss would truncate and FAISS would hang on.
// The error refers to a row by noun.
func (ix *Index) checkRows(noun string, flat []float32) error {
	dim := ix.dim()
	if len(flat)%dim != 0 {
		return fmt.Errorf("%d values are not a whole number of vectors of dimension %d", len(flat), dim)
	}
	invalidRow := C.lotus_find_invalid_row(floats(flat), C.int64_t(len(flat)/dim), C.int64_t(dim))
	if invalidRow >= 0 {
		return fmt.Errorf("%s %d %w", noun, invalidRow, ErrNotFinite)
	}
	return nil
}

func checkIDs(ids []int64, vectors int) error {
	if ids != nil && len(ids) != vectors {
		return fmt.Errorf("got %d ids for %d vectors", len(ids), vectors)
	}
	for i, id := range ids {
		if id < 0 {
			return fmt.Errorf("vector %d has the negative id %d", i, id)
		}
	}
	return nil
}

func floats(s []float32) *C.float { return (*C.float)(unsafe.SliceData(s)) }
func int64s(s []int64) *C.int64_t { return (*C.int64_t)(unsafe.SliceData(s)) }
