//go:build purego || !(amd64 || arm64)

package simd

func dot(x, y []float32) float32 { return dotGo(x, y) }

func scaledL2(x, y []float32, a, b float32) float32 { return scaledL2Go(x, y, a, b) }

func lower(dst, src []float32) { lowerGo(dst, src) }

func maxOffset(x, center []float32, scale float32) float32 { return maxOffsetGo(x, center, scale) }

func quantize(code []int8, x, center []float32, scale, inverseStep float32, sums *codeSums) {
	quantizeGo(code, x, center, scale, inverseStep, sums)
}

func computeTile(t *tile, rows []int8, panel []uint8, cols *columns) bool {
	tileDotsGo(t, rows, panel)
	return tileBoundsGo(t, cols)
}

func rowDots(dots []int32, query, codes []int8, rows []uint32) { rowDotsGo(dots, query, codes, rows) }
