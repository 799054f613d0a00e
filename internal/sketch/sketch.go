// Package sketch summarizes a vector in 64 bytes, from which its distance to any
// close vector can be estimated.
//
// A vector is multiplied by a fixed random rotation, and 128 of its coordinates are
// quantized to whole steps. Only the low four bits of each are kept. That discards
// the absolute position, so no centre or range has to be learned. The difference
// between two close vectors is preserved, and two far ones differ at random.
//
// Stores keep sketches for years, so nothing that decides their bytes may change.
package sketch

import (
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
)

const (
	// Size is the number of bytes in a sketch.
	Size        = 64
	coordinates = 2 * Size

	// RangeFraction is the fraction of the distance scale up to which estimates hold.
	RangeFraction = 0.5
	// stepsAtRange is the typical difference in a coordinate at that distance. It
	// leaves under 1% of the differences to wrap around, at eight steps.
	stepsAtRange = 3

	// Rounding adds this much to the mean squared difference, in steps.
	roundingVariance = 1.0 / 6
	// Three rounds of sign flips and Hadamard transforms act like a random rotation.
	rounds = 3
)

// A Sketch holds two coordinates in each byte.
type Sketch [Size]byte

// A Sketcher makes and compares the sketches of one set of vectors. It is safe
// for concurrent use.
type Sketcher struct {
	signs [rounds][]float64
	// offsets dither the quantization, which would otherwise be biased for vectors of round numbers.
	offsets [coordinates]float64
	// toSteps turns a rotated coordinate into steps.
	toSteps float64
	// perStep turns a sum of squared steps into a squared distance.
	perStep float32
}

// New returns a sketcher for vectors of dim dimensions. scale is the squared
// distance between two unrelated ones, and must be positive.
func New(dim int, scale float32) *Sketcher {
	size := max(coordinates, 1<<bits.Len(uint(dim-1)))
	random := rand.NewPCG(0x10705, 1)
	s := &Sketcher{}
	for round := range s.signs {
		s.signs[round] = make([]float64, size)
		for i := range size {
			s.signs[round][i] = float64(random.Uint64()>>63)*2 - 1
		}
	}
	for i := range s.offsets {
		s.offsets[i] = float64(random.Uint64()>>11) / (1 << 53)
	}

	// Each transform multiplies squared lengths by size, and one coordinate holds
	// 1/size of the result.
	gain := math.Pow(float64(size), rounds-1)
	squaredStep := RangeFraction * float64(scale) / (stepsAtRange * stepsAtRange)
	s.toSteps = 1 / math.Sqrt(gain*squaredStep)
	s.perStep = float32(squaredStep / coordinates)
	return s
}

// Sketch returns the sketch of factor·vector.
func (s *Sketcher) Sketch(vector []float32, factor float32) *Sketch {
	rotated := make([]float64, len(s.signs[0]))
	for i, x := range vector {
		rotated[i] = float64(x) * float64(factor)
	}
	for _, signs := range s.signs {
		for i, sign := range signs {
			rotated[i] *= sign
		}
		applyHadamard(rotated)
	}

	var sketch Sketch
	for i, offset := range s.offsets {
		steps := int64(math.Floor(rotated[i]*s.toSteps + offset))
		sketch[i/2] |= byte(steps&15) << (i % 2 * 4)
	}
	return &sketch
}

// applyHadamard applies the Walsh-Hadamard transform to a power of two of values.
func applyHadamard(values []float64) {
	for half := 1; half < len(values); half *= 2 {
		for start := 0; start < len(values); start += 2 * half {
			low, high := values[start:start+half], values[start+half:start+2*half]
			for i := range low {
				low[i], high[i] = low[i]+high[i], low[i]-high[i]
			}
		}
	}
}

// squares holds, for a byte of two signed four-bit numbers, the sum of their squares.
var squares = func() (sums [256]uint8) {
	for b := range sums {
		low, high := int8(b<<4)>>4, int8(b)>>4
		sums[b] = uint8(low*low) + uint8(high*high)
	}
	return sums
}()

// Distance estimates the squared distance between two vectors, typically to
// within an eighth. Beyond RangeFraction it says only that they are farther than that.
func (s *Sketcher) Distance(a, b *Sketch) float32 {
	const topBits = 0x8888888888888888
	sum := 0
	for i := 0; i < Size; i += 8 {
		x, y := binary.LittleEndian.Uint64(a[i:]), binary.LittleEndian.Uint64(b[i:])
		// This is sixteen subtractions at once. The top bits prevent borrows between them.
		d := ((x | topBits) - (y &^ topBits)) ^ ((x ^ ^y) & topBits)
		sum += int(squares[byte(d)]) + int(squares[byte(d>>8)]) + int(squares[byte(d>>16)]) + int(squares[byte(d>>24)])
		sum += int(squares[byte(d>>32)]) + int(squares[byte(d>>40)]) + int(squares[byte(d>>48)]) + int(squares[byte(d>>56)])
	}
	// Rounding adds its variance to differences of a third of a step or more. A smaller difference
	// shows as 0 or 1, so the mean of the squares is that of its magnitudes, σ·√(2/π).
	mean := float32(sum) / coordinates
	variance := max(mean-roundingVariance, min(math.Pi/2*mean*mean, 1/math.Pi-roundingVariance))
	return variance * coordinates * s.perStep
}

// GetLowerBound returns a lower bound on a distance, given its estimate.
// It is wrong for fewer than one pair in a million.
func (s *Sketcher) GetLowerBound(estimate float32) float32 {
	const worstRatio = 1.8
	return max(0, estimate/worstRatio-roundingVariance*coordinates*s.perStep)
}
