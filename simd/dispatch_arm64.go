//go:build !purego

package simd

import "github.com/lotusfilter/lotusfilter/internal/cpu"

// The assembly takes complete groups of sixteen floats and leaves the rest to Go,
// so that it never reads past a slice.
func alignedLength(x []float32) int {
	if cpu.Active == cpu.Portable {
		return 0
	}
	return len(x) &^ 15
}

func dot(x, y []float32) float32 {
	n := alignedLength(x)
	return dotNEON(x[:n], y) + dotGo(x[n:], y[n:])
}

func scaledL2(x, y []float32, a, b float32) float32 {
	n := alignedLength(x)
	return scaledL2NEON(x[:n], y, a, b) + scaledL2Go(x[n:], y[n:], a, b)
}

func lower(dst, src []float32) { lowerGo(dst, src) }

func maxOffset(x, center []float32, scale float32) float32 { return maxOffsetGo(x, center, scale) }

func quantize(code []int8, x, center []float32, scale, inverseStep float32, sums *codeSums) {
	quantizeGo(code, x, center, scale, inverseStep, sums)
}

func computeTile(t *tile, rows []int8, panel []uint8, cols *columns) bool {
	if cpu.Active == cpu.Portable {
		tileDotsGo(t, rows, panel)
		return tileBoundsGo(t, cols)
	}
	stride := len(rows) / tileRows
	for i := 0; i < tileRows; i += 2 {
		twoRowDotsNEON(&t.dots[i], rows[i*stride:][:2*stride], panel)
	}
	return tileBoundsNEON(t, cols) != 0
}

//go:noescape
func dotNEON(x, y []float32) float32

//go:noescape
func scaledL2NEON(x, y []float32, a, b float32) float32

//go:noescape
func twoRowDotsNEON(dots *[tileCols]int32, rows []int8, panel []uint8)

//go:noescape
func tileBoundsNEON(t *tile, cols *columns) uint32

func rowDots(dots []int32, query, codes []int8, rows []uint32) {
	if cpu.Active == cpu.Portable {
		rowDotsGo(dots, query, codes, rows)
	} else {
		rowDotsNEON(dots, query, codes, rows)
	}
}

//go:noescape
func rowDotsNEON(dots []int32, query, codes []int8, rows []uint32)
