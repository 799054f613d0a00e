package space

import (
	"context"
	"sync"

	"github.com/lotusfilter/lotusfilter/internal/prefetch"
	"github.com/lotusfilter/lotusfilter/simd"
)

// maxBruteForceCount is the largest vector count for which measuring every pair is cheaper than encoding.
const maxBruteForceCount = 24

// A pairFinder holds the buffers of [ClosePairs].
type pairFinder struct {
	codes *simd.Codes
	block simd.Block
	rows  []uint32
}

var pairFinders = sync.Pool{New: func() any { return new(pairFinder) }}

// ClosePairs visits each pair i < j of one query's vectors whose distance is
// below threshold. The vectors must have passed [Scale], which gave the scales.
func ClosePairs(ctx context.Context, vectors [][]float32, scales []float32, threshold float32, visit func(i, j int, distance float32)) error {
	measure := func(i, j int) {
		distance := simd.ScaledSquaredL2(vectors[i], vectors[j], scales[i], scales[j])
		if distance < threshold {
			visit(i, j, distance)
		}
	}
	if len(vectors) <= maxBruteForceCount {
		for j := range vectors {
			for i := range j {
				measure(i, j)
			}
		}
		return nil
	}

	f := pairFinders.Get().(*pairFinder)
	defer pairFinders.Put(f)
	f.codes = EncodeNear(f.codes, vectors, scales)
	if len(f.rows) < len(vectors) {
		f.rows = Range(len(vectors))
	}
	// Narrow blocks skip most of the pairs with i > j.
	const blockSize = 64
	radius := Radius(threshold)
	for first := 0; first < len(vectors) && ctx.Err() == nil; first += blockSize {
		end := min(first+blockSize, len(vectors))
		f.block.Pack(f.codes, f.rows[first:end])
		for col := range end - first {
			f.block.SetRadius(col, radius)
		}
		f.block.Search(f.codes, f.rows[:end], NoRadius, func(i uint32, col int, _ float32) {
			if int(i) < first+col {
				measure(int(i), first+col)
			}
		})
	}
	return ctx.Err()
}

// EncodeNear returns the codes of one query's vectors, centred on the first, which all
// the others are near. It reuses codes, which may be nil.
func EncodeNear(codes *simd.Codes, vectors [][]float32, scales []float32) *simd.Codes {
	if dim := len(vectors[0]); codes == nil || len(codes.Center) != dim {
		codes = simd.NewCodes(make([]float32, dim), 0)
	}
	AppendScaled(codes.Center[:0], vectors[0], scales[0])
	codes.Resize(len(vectors))
	for i, vector := range vectors {
		prefetch.All(vectors[min(i+2, len(vectors)-1)])
		codes.Set(i, vector, scales[i])
	}
	return codes
}
