package simd

import (
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/prefetch"
)

const (
	// batchRows is the number of rows in one kernel call, which cannot be preempted.
	batchRows = 128
	// prefetchRows is how many rows ahead of the current one a kernel prefetches.
	prefetchRows = 8
	// minExtent is the largest coordinate below which a vector is encoded as zero.
	minExtent = 1e-30
)

// A Query is one vector prepared for comparison with many [Codes]. Its estimates
// are squared Euclidean distances or negated inner products. The zero value is
// ready for Set, which reuses its memory.
type Query struct {
	codes        *Codes
	innerProduct bool
	code         []int8    // 8 bits, whatever the range of codes
	sum          int32     // of code
	origin       []float32 // zeros

	constant, normWeight, dotWeight float32 // see Layout
	// length and margin bound the encoded vector's length and its quantization error.
	length, margin float64
	centerLength   float64 // set for inner products only
}

// Set prepares vector for comparison with codes.
func (q *Query) Set(codes *Codes, vector []float32, innerProduct bool) {
	q.SetQuantized(codes, vector, innerProduct)
	if !innerProduct {
		q.constant = scaledL2(vector, codes.Center, 1, 1)
	}
}

// SetQuantized is like Set, but Euclidean estimates are from the quantized vector.
// They are more accurate for rows near it, and bounded by [Query.MaxEstimate] instead of MaxError.
func (q *Query) SetQuantized(codes *Codes, vector []float32, innerProduct bool) {
	dim, center := len(vector), codes.Center
	mustMatch(dim, len(center))
	q.codes, q.innerProduct = codes, innerProduct
	q.code = slices.Grow(q.code[:0], codes.stride)[:codes.stride]
	clear(q.code[dim:])

	// v·x = v·center + v·(x − center), so an inner product encodes v itself.
	origin := center
	if innerProduct {
		if len(q.origin) < dim {
			q.origin = make([]float32, dim)
		}
		origin = q.origin[:dim]
	}
	extent := max(maxOffset(vector, origin, 1), minExtent)
	var sums codeSums
	quantize(q.code, vector, origin, 1, math.MaxInt8/extent, &sums)
	step := extent / math.MaxInt8
	q.sum = sums.values
	decodedLength := float64(step) * math.Sqrt(float64(sums.squares))
	q.margin = float64(step)*math.Sqrt(float64(sums.residual))*1.01 + decodedLength*roundingSlack
	q.length = decodedLength + q.margin

	if innerProduct {
		q.constant, q.normWeight, q.dotWeight = -dot(vector, center), 0, -step
		q.centerLength = math.Sqrt(float64(dot(center, center)) + float64(dim)*math.SmallestNonzeroFloat32)
	} else {
		q.constant, q.normWeight, q.dotWeight = float32(decodedLength*decodedLength*(1-roundingSlack)), 1, -2*step
	}
}

// SetRow is like SetQuantized for the Euclidean distance from a row of codes, without encoding it again.
func (q *Query) SetRow(codes *Codes, row uint32) {
	terms := codes.terms[row]
	q.codes, q.innerProduct = codes, false
	q.code = append(q.code[:0], codes.code(int(row))...)
	q.constant, q.normWeight, q.dotWeight = terms.norm, 1, -2*terms.step
	q.sum, q.margin = -terms.bias/codes.offset, float64(terms.margin)
	q.length = math.Sqrt(float64(terms.norm)/(1-roundingSlack)) + q.margin
}

// Layout describes q to a kernel in another language. With the terms of [Codes.Layout],
// an estimate is constant + normWeight·norm + dotWeight·step·(code · row's code).
func (q *Query) Layout() (code []int8, constant, normWeight, dotWeight float32) {
	return q.code, q.constant, q.normWeight, q.dotWeight
}

// Sum returns the sum of the code that [Query.Layout] returns.
func (q *Query) Sum() int32 { return q.sum }

// Estimate sets dst[i] to the estimate for row first+i. Calls with disjoint dst
// may run concurrently.
func (q *Query) Estimate(dst []float32, first int) {
	var rows [batchRows + prefetchRows]uint32
	for start := 0; start < len(dst); start += batchRows {
		for i := range rows {
			rows[i] = uint32(first + start + i)
		}
		q.estimateBatch(dst[start:min(start+batchRows, len(dst))], rows[:])
	}
}

// EstimateRows sets dst[i] to the estimate for rows[i]. Calls with disjoint dst
// may run concurrently.
func (q *Query) EstimateRows(dst []float32, rows []uint32) {
	dst = dst[:len(rows)]
	for _, row := range rows[:min(prefetchRows, len(rows))] {
		prefetch.All(q.codes.code(int(row)))
	}
	for start := 0; start < len(rows); start += batchRows {
		end := min(start+batchRows, len(rows))
		prefetch.At(q.codes.terms, rows[start:end])
		q.estimateBatch(dst[start:end], rows[start:])
	}
}

// estimateBatch estimates the first len(dst) rows. The others are only prefetched.
func (q *Query) estimateBatch(dst []float32, rows []uint32) {
	terms, batch := q.codes.terms, rows[:len(dst)]
	mustMatch(len(q.code), q.codes.stride)
	for _, row := range batch {
		if int(row) >= len(terms) {
			panic("simd: row index is out of range") // the kernels do not check
		}
	}
	var buffer [batchRows]int32
	dots := buffer[:len(batch)]
	rowDots(dots, q.code, q.codes.values, rows)
	constant, normWeight, dotWeight := q.constant, q.normWeight, q.dotWeight
	for i, row := range batch {
		t := &terms[row]
		dst[i] = float32(dots[i])*t.step*dotWeight + t.norm*normWeight + constant
	}
}

// MaxError bounds |estimate − exact| for every row that lies within the
// Euclidean distance radius of the codes' center and whose [Codes.Uncertainty]
// is at most uncertainty.
func (q *Query) MaxError(radius, uncertainty float32) float32 {
	dim := float64(len(q.codes.Center))
	rowMargin := float64(uncertainty) + minExtent*math.Sqrt(dim)
	rowLength := float64(radius) + rowMargin
	rounding := (dim/4 + 32) * 0x1p-24 // relative error of a float32 sum in four or more chains
	underflow := (dim + 32) * math.SmallestNonzeroFloat32

	bound := q.length*rowMargin + q.margin*rowLength // error of the inner product
	if q.innerProduct {
		bound += rounding * q.length * (q.centerLength + rowLength)
	} else {
		farthest := q.length + rowLength
		bound = 2*(bound+rowMargin*rowLength) + rounding*farthest*farthest
	}
	return float32(min(bound*(1+roundingSlack)+underflow, math.MaxFloat32))
}

// MaxEstimate bounds, after SetQuantized, the estimate of every row whose exact
// value is at most distance. The other parameters are those of [Query.MaxError].
func (q *Query) MaxEstimate(distance, radius, uncertainty float32) float32 {
	if q.innerProduct {
		return min(distance+q.MaxError(radius, uncertainty), math.MaxFloat32)
	}
	// By the triangle inequality. The query's uncertainty is defined like a row's.
	root := math.Sqrt(float64(distance)) + float64(uncertainty) + q.margin + math.Sqrt(2*roundingSlack)*q.length
	return float32(min(root*root, math.MaxFloat32))
}
