package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

// newRandomCodes encodes three vectors, of which the last two are equal.
func newRandomCodes(dim int, offset int32) *Codes {
	random := rand.New(rand.NewPCG(uint64(dim), 0))
	c := NewSevenBitCodes(make([]float32, dim), 3)
	c.offset = offset
	vector := make([]float32, dim)
	for i := range 2 {
		for d := range vector {
			vector[d] = float32(random.NormFloat64())
		}
		c.Set(i, vector, 1)
	}
	c.Set(2, vector, 1)
	return c
}

func TestCodeDistanceIsThatOfTheDecodedVectors(t *testing.T) {
	for _, offset := range []int32{sevenBitOffset, 128} {
		for _, dim := range []int{1, 7, 8, 21, 384} {
			c := newRandomCodes(dim, offset)
			var distance, norm float64
			for d := range dim {
				x, y := float64(c.terms[0].step)*float64(c.code(0)[d]), float64(c.terms[1].step)*float64(c.code(1)[d])
				distance, norm = distance+(x-y)*(x-y), norm+x*x
			}
			tolerance := 1e-6 * (distance + norm)
			expect.True(t, math.Abs(float64(c.Distance(0, 1))-distance) <= tolerance, "dim %d: distance is %v, expected %v", dim, c.Distance(0, 1), distance)
			expect.True(t, math.Abs(float64(c.Norm(0))-norm) <= tolerance, "dim %d: norm is %v, expected %v", dim, c.Norm(0), norm)
			expect.Equal(t, c.Distance(1, 0), c.Distance(0, 1))
			expect.Equal(t, c.Distance(1, 2), 0)
		}
	}
}

func TestCodeRecordsRoundTrip(t *testing.T) {
	c := newRandomCodes(21, sevenBitOffset)
	record := c.AppendRecord(nil, 0)
	expect.NoError(t, c.SetRecord(1, record))
	expect.True(t, c.terms[1] == c.terms[0] && slices.Equal(c.code(1), c.code(0)), "the code changed")

	record[recordTermsSize] = sevenBitOffset
	expect.ErrorContains(t, c.SetRecord(1, record), "the value 64")
	record[3] |= 0x80 // the sign of the step
	expect.ErrorContains(t, c.SetRecord(1, record), "the term -")
}

func BenchmarkCodeDistance(b *testing.B) {
	c := newRandomCodes(384, sevenBitOffset)
	for b.Loop() {
		c.Distance(0, 1)
	}
}
