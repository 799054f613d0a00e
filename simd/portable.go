package simd

// The portable kernels define what the assembly computes. Conversions such as
// float32(a*x) stop the compiler from fusing a product into the next sum,
// which would make distances asymmetric.

func dotGo(x, y []float32) float32 {
	var s0, s1, s2, s3 float32
	for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
		s0 += x[0] * y[0]
		s1 += x[1] * y[1]
		s2 += x[2] * y[2]
		s3 += x[3] * y[3]
	}
	for i := range x {
		s0 += x[i] * y[i]
	}
	return (s0 + s1) + (s2 + s3)
}

func scaledL2Go(x, y []float32, a, b float32) float32 {
	square := func(x, y float32) float32 {
		d := float32(a*x) - float32(b*y)
		return d * d
	}
	var s0, s1, s2, s3 float32
	for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
		s0 += square(x[0], y[0])
		s1 += square(x[1], y[1])
		s2 += square(x[2], y[2])
		s3 += square(x[3], y[3])
	}
	for i := range x {
		s0 += square(x[i], y[i])
	}
	return (s0 + s1) + (s2 + s3)
}

func lowerGo(dst, src []float32) {
	for i, v := range src {
		dst[i] = min(dst[i], v)
	}
}

// maxOffsetGo returns the largest coordinate of |scale·x − center|.
func maxOffsetGo(x, center []float32, scale float32) float32 {
	var extent float32
	for i, v := range x {
		offset := float32(scale*v) - center[i]
		extent = max(extent, offset, -offset)
	}
	return extent
}

// quantizeGo rounds (scale·x − center)·inverseStep into code and adds to sums.
func quantizeGo(code []int8, x, center []float32, scale, inverseStep float32, sums *codeSums) {
	const rounder = 3 << 22 // adding it leaves no bits for a fraction
	for i, v := range x {
		exact := float32((float32(scale*v) - center[i]) * inverseStep)
		rounded := float32(exact+rounder) - rounder
		q := int32(rounded)
		code[i] = int8(q)
		sums.values += q
		sums.squares += q * q
		sums.residual += (exact - rounded) * (exact - rounded)
	}
}

// tileDotsGo multiplies each row's code by each column's.
func tileDotsGo(t *tile, rows []int8, panel []uint8) {
	stride := len(rows) / tileRows
	for i := range t.dots {
		var sums [tileCols]int32
		for d := 0; d < stride; d += quad {
			a := rows[i*stride+d:][:quad]
			a0, a1, a2, a3 := int32(a[0]), int32(a[1]), int32(a[2]), int32(a[3])
			b := (*[tileCols * quad]uint8)(panel[d*tileCols:])
			for j := range sums {
				sums[j] += a0*int32(b[quad*j]) + a1*int32(b[quad*j+1]) + a2*int32(b[quad*j+2]) + a3*int32(b[quad*j+3])
			}
		}
		t.dots[i] = sums
	}
}

// tileBoundsGo turns inner products into estimates and marks the pairs that the
// triangle inequality cannot rule out.
func tileBoundsGo(t *tile, cols *columns) bool {
	var anyNear uint32
	for i := range t.dots {
		var near uint32
		for j, innerProduct := range &t.dots[i] {
			estimate := float32(innerProduct+t.bias[i])*cols.step[j]*t.step[i] + cols.norm[j] + t.norm[i]
			limit := max(t.radius[i], cols.radius[j]) + t.margin[i] + cols.margin[j]
			t.estimates[i][j] = estimate
			if estimate <= limit*limit {
				near |= 1 << j
			}
		}
		t.near[i] = near
		anyNear |= near
	}
	return anyNear != 0
}

// rowDotsGo sets dots[i] to the inner product of query and the code of rows[i].
func rowDotsGo(dots []int32, query, codes []int8, rows []uint32) {
	for i := range dots {
		code := codes[int(rows[i])*len(query):][:len(query)]
		var sum int32
		for d := 0; d < len(query); d += quad {
			a, b := (*[quad]int8)(query[d:]), (*[quad]int8)(code[d:])
			sum += int32(a[0])*int32(b[0]) + int32(a[1])*int32(b[1]) + int32(a[2])*int32(b[2]) + int32(a[3])*int32(b[3])
		}
		dots[i] = sum
	}
}
