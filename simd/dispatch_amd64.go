//go:build !purego

package simd

import "github.com/lotusfilter/lotusfilter/internal/cpu"

// The assembly takes complete groups of eight floats and leaves the rest to Go,
// so that it never reads past a slice.
func alignedLength(x []float32) int {
	if cpu.Active == cpu.Portable {
		return 0
	}
	return len(x) &^ 7
}

func dot(x, y []float32) float32 {
	n := alignedLength(x)
	var sum float32
	if cpu.Active == cpu.AVX512 {
		sum = dotAVX512(x[:n], y)
	} else if n > 0 {
		sum = dotAVX2(x[:n], y)
	}
	if n < len(x) {
		sum += dotGo(x[n:], y[n:])
	}
	return sum
}

func scaledL2(x, y []float32, a, b float32) float32 {
	n := alignedLength(x)
	var sum float32
	if cpu.Active == cpu.AVX512 {
		sum = scaledL2AVX512(x[:n], y, a, b)
	} else if n > 0 {
		sum = scaledL2AVX2(x[:n], y, a, b)
	}
	if n < len(x) {
		sum += scaledL2Go(x[n:], y[n:], a, b)
	}
	return sum
}

func lower(dst, src []float32) {
	if n := alignedLength(dst); n > 0 {
		last := len(dst) - 8 // an overlap is harmless
		lowerAVX2(dst[last:], src[last:])
		lowerAVX2(dst[:n], src)
	} else {
		lowerGo(dst, src)
	}
}

func maxOffset(x, center []float32, scale float32) float32 {
	n := alignedLength(x)
	extent := maxOffsetGo(x[n:], center[n:], scale)
	if n > 0 {
		extent = max(extent, maxOffsetAVX2(x[:n], center, scale))
	}
	return extent
}

func quantize(code []int8, x, center []float32, scale, inverseStep float32, sums *codeSums) {
	n := alignedLength(x)
	if n > 0 {
		sums.values, sums.squares, sums.residual = quantizeAVX2(code, x[:n], center, scale, inverseStep)
	}
	quantizeGo(code[n:], x[n:], center[n:], scale, inverseStep, sums)
}

func computeTile(t *tile, rows []int8, panel []uint8, cols *columns) bool {
	switch cpu.Active {
	case cpu.AVX512:
		tileDotsAVX512(&t.dots[0][0], rows, panel)
		return tileBoundsAVX512(&t.dots[0][0], &cols.step[0]) != 0
	case cpu.AVX2:
		tileDotsAVX2(&t.dots[0][0], rows, panel)
		return tileBoundsAVX2(&t.dots[0][0], &cols.step[0]) != 0
	default:
		tileDotsGo(t, rows, panel)
		return tileBoundsGo(t, cols)
	}
}

func rowDots(dots []int32, query, codes []int8, rows []uint32) {
	if cpu.Active == cpu.Portable {
		rowDotsGo(dots, query, codes, rows)
	} else {
		rowDotsAVX2(dots, query, codes, rows)
	}
}
