package space

import (
	"context"
	"hash/maphash"
	"slices"
	"unsafe"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
)

// Copies maps the [Hash] of a vector to the row that stores it. A lookup must
// compare the vectors too. A collision only gives an exact duplicate its own row.
type Copies map[uint64]uint32

var hashSeed = maphash.MakeSeed()

// Hash returns a hash of the bits of v, which is valid within this process.
func Hash(v []float32) uint64 { return maphash.Bytes(hashSeed, Bytes(v)) }

// Bytes returns the memory of s, without copying it.
func Bytes[T any](s []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(element)))
}

// Deduplicate is [New] without the codes.
func Deduplicate(ctx context.Context, vectors [][]float32, dim int, cosine bool, workers int) (s *Space, rowOf []uint32, err error) {
	scales, err := Scales(ctx, vectors, dim, cosine, workers)
	if err != nil {
		return nil, nil, err
	}
	hashes := make([]uint64, len(vectors))
	err = parallel.Each(ctx, workers, len(vectors), func(i int) error {
		hashes[i] = Hash(vectors[i])
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	distinct, distinctScales := make([][]float32, 0, len(vectors)), scales[:0]
	copies, rowOf := make(Copies, len(vectors)), make([]uint32, len(vectors))
	for i, v := range vectors {
		row, found := copies[hashes[i]]
		if !found || !slices.Equal(distinct[row], v) {
			row = uint32(len(distinct))
			copies[hashes[i]] = row
			distinct, distinctScales = append(distinct, v), append(distinctScales, scales[i])
		}
		rowOf[i] = row
	}
	return &Space{Vector: NewVectorGetter(distinct), Scales: distinctScales, Workers: workers}, rowOf, nil
}
