// Package arena allocates large arrays that are freed together.
//
// On Unix they are outside Go's heap. There, a failed allocation is an error
// instead of a crash, untouched pages cost nothing, and the garbage collector
// does not count them towards its heap target.
package arena

import (
	"fmt"
	"unsafe"

	"github.com/lotusfilter/lotusfilter/internal/memory"
)

// An Arena owns the memory that it has allocated. The zero value is empty.
type Arena struct{ blocks [][]byte }

// AllocateBytes returns size zeroed bytes, which on Unix are page-aligned.
func (a *Arena) AllocateBytes(size int) ([]byte, error) {
	const minSize = 8 // keeps an empty array addressable and aligned
	block, err := mapBlock(max(size, minSize))
	if err != nil {
		return nil, fmt.Errorf("%w: cannot allocate %d bytes", memory.ErrOutOfMemory, size)
	}
	adviseHugePages(block)
	a.blocks = append(a.blocks, block)
	return block, nil
}

// Free releases all of the arena's memory.
func (a *Arena) Free() {
	for _, block := range a.blocks {
		unmapBlock(block)
	}
	a.blocks = nil
}

// Allocate returns n zeroed elements. T must hold no pointers.
func Allocate[T any](a *Arena, n int) ([]T, error) {
	var element T
	block, err := a.AllocateBytes(n * int(unsafe.Sizeof(element)))
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&block[0])), n), nil
}
