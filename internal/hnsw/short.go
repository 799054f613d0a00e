package hnsw

import (
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/arena"
	"github.com/lotusfilter/lotusfilter/simd"
)

// A traversal waits for memory, so its time follows the number of cache lines in a code.
// Short codes have four bits a dimension. They give estimates, but no bounds.
const (
	// A block of shortBlockBytes bytes has that many dimensions in its low nibbles, and the next in its high ones.
	shortBlockBytes = 32
	// Below this dimension a short code saves less than a cache line.
	minShortCodeDim = 128
)

// shortCodes holds a short code for each row, or none.
type shortCodes struct {
	stride int
	values []uint8
	terms  []shortTerms
}

// shortTerms has the layout of the first two fields of hnsw_terms. A row less the center
// is about step × (code − 7.5), and has the squared length norm.
type shortTerms struct{ step, norm float32 }

func getShortStride(dim int) int {
	if !UsesFAISS || dim < minShortCodeDim {
		return 0
	}
	return (dim + 2*shortBlockBytes - 1) / (2 * shortBlockBytes) * shortBlockBytes
}

func (c *shortCodes) allocate(memory *arena.Arena, dim, capacity int) (err error) {
	if c.stride = getShortStride(dim); c.stride == 0 {
		return nil
	}
	if c.values, err = arena.Allocate[uint8](memory, capacity*c.stride); err == nil {
		c.terms, err = arena.Allocate[shortTerms](memory, capacity)
	}
	return err
}

// set derives a row's short code from its code. As in RaBitQ (Gao and Long, SIGMOD 2024), the step
// makes the estimate exact for the row itself, so that its error shrinks as a query comes near.
func (c *shortCodes) set(row uint32, codes *simd.Codes) {
	if c.stride == 0 {
		return
	}
	code, step, maxValue := codes.Get(row)
	short, factor := c.values[int(row)*c.stride:][:c.stride], 8<<16/int32(maxValue+1)
	offset := 8<<16 + factor/2 // both are in units of 2⁻¹⁶
	var doubleProduct int32
	for block := range slices.Chunk(short, shortBlockBytes) {
		var values [2 * shortBlockBytes]int8
		code = code[copy(values[:], code):]
		for i := range (*[shortBlockBytes]uint8)(block) {
			low, high := int32(values[i]), int32(values[shortBlockBytes+i])
			lowNibble, highNibble := (low*factor+offset)>>16, (high*factor+offset)>>16
			block[i] = uint8(lowNibble | highNibble<<4)
			doubleProduct += low*(2*lowNibble-15) + high*(2*highNibble-15)
		}
	}
	terms := shortTerms{norm: codes.Norm(row)}
	if doubleProduct > 0 {
		terms.step = 2 * terms.norm / (step * float32(doubleProduct))
	}
	c.terms[row] = terms
}
