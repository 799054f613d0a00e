// Package space holds a set of validated, distinct vectors with their int8 codes,
// and computes exact distances and nearest neighbours.
//
// Every distance here is squared L2. For cosine, each vector is scaled to length
// 1/√2, where squared L2 equals 1−cos.
package space

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/simd"
)

// Limits on vectors. The inner product of two codes must fit 32 bits, and FAISS
// has 31 bits for a row number.
const (
	MaxDim  = 1 << 16
	MaxRows = math.MaxInt32
)

// ErrZero is returned for a zero vector under the cosine metric.
var ErrZero = errors.New("the vector is zero, so its cosine distance is undefined")

// A Space is a numbered set of vectors, its rows.
type Space struct {
	// Vector returns a row as it was given, before scaling.
	Vector  func(row uint32) []float32
	Scales  []float32
	Codes   *simd.Codes
	Workers int
}

// Scale validates v and returns its scaling factor, which is 1 unless cosine is set.
func Scale(v []float32, dim int, cosine bool) (float32, error) {
	if len(v) != dim {
		return 0, fmt.Errorf("the vector has %d dimensions, expected %d", len(v), dim)
	}
	norm := float64(simd.Dot(v, v))
	switch {
	case !(norm <= 1e37):
		return 0, errors.New("the vector contains NaN or Inf, or has a squared norm above 1e37")
	case !cosine:
		return 1, nil
	case norm < 1e-30:
		return 0, ErrZero
	case math.Abs(norm-0.5) < 2e-6:
		return 1, nil // scaling must be idempotent
	}
	return float32(1 / math.Sqrt(2*norm)), nil
}

// AppendScaled appends scale·v to flat.
func AppendScaled(flat, v []float32, scale float32) []float32 {
	start := len(flat)
	flat = append(flat, v...)
	if scale != 1 {
		for i := start; i < len(flat); i++ {
			flat[i] *= scale
		}
	}
	return flat
}

// Scales is [Scale] for many vectors. An error names the first invalid row.
func Scales(ctx context.Context, vectors [][]float32, dim int, cosine bool, workers int) ([]float32, error) {
	if dim < 1 || dim > MaxDim {
		return nil, fmt.Errorf("vectors have %d dimensions, expected 1 to %d", dim, MaxDim)
	}
	if len(vectors) > MaxRows {
		return nil, fmt.Errorf("the vector count is %d, expected at most %d", len(vectors), MaxRows)
	}
	scales := make([]float32, len(vectors))
	return scales, parallel.Each(ctx, workers, len(vectors), func(i int) (err error) {
		if scales[i], err = Scale(vectors[i], dim, cosine); err != nil {
			return fmt.Errorf("row %d: %w", i, err)
		}
		return nil
	})
}

// New returns the space of the distinct vectors, and the row of each vector.
// It references the vectors without copying them.
func New(ctx context.Context, vectors [][]float32, dim int, cosine bool, workers int) (s *Space, rowOf []uint32, err error) {
	s, rowOf, err = Deduplicate(ctx, vectors, dim, cosine, workers)
	if err != nil {
		return nil, nil, err
	}
	return s, rowOf, s.EncodeAround(ctx, s.Median(dim))
}

// NewVectorGetter returns a [Space.Vector] that indexes vectors.
func NewVectorGetter(vectors [][]float32) func(row uint32) []float32 {
	return func(row uint32) []float32 { return vectors[row] }
}

// NewCompatible returns a space of other vectors whose codes are comparable with those of s.
func (s *Space) NewCompatible(ctx context.Context, vectors [][]float32, cosine bool) (*Space, error) {
	scales, err := Scales(ctx, vectors, len(s.Codes.Center), cosine, s.Workers)
	if err != nil {
		return nil, err
	}
	other := &Space{Vector: NewVectorGetter(vectors), Scales: scales, Workers: s.Workers}
	return other, other.EncodeAround(ctx, s.Codes.Center)
}

// Len returns the number of rows.
func (s *Space) Len() int { return len(s.Scales) }

// Distance returns the distance from a row of s to a row of other.
func (s *Space) Distance(row uint32, other *Space, otherRow uint32) float32 {
	return simd.ScaledSquaredL2(s.Vector(row), other.Vector(otherRow), s.Scales[row], other.Scales[otherRow])
}

// Encode computes the codes of the rows from firstRow on.
func (s *Space) Encode(ctx context.Context, firstRow int) error {
	s.Codes.Resize(s.Len())
	return parallel.Each(ctx, s.Workers, s.Len()-firstRow, func(i int) error {
		s.Codes.Set(firstRow+i, s.Vector(uint32(firstRow+i)), s.Scales[firstRow+i])
		return nil
	})
}

// EncodeAround gives s new codes, relative to center.
func (s *Space) EncodeAround(ctx context.Context, center []float32) error {
	s.Codes = simd.NewCodes(center, 0)
	return s.Encode(ctx, 0)
}

// Reorder makes row i what row order[i] was, and drops the rows that order omits.
// The caller must encode the rows again.
func (s *Space) Reorder(order []uint32) {
	vectors, scales := make([][]float32, len(order)), make([]float32, len(order))
	for i, row := range order {
		vectors[i], scales[i] = s.Vector(row), s.Scales[row]
	}
	s.Vector, s.Scales = NewVectorGetter(vectors), scales
}

// Mean returns the mean of the scaled rows, which must not be empty.
func (s *Space) Mean(rows []uint32) []float32 {
	sums := make([]float64, len(s.Vector(rows[0])))
	for _, row := range rows {
		scale := s.Scales[row]
		for d, v := range s.Vector(row)[:len(sums)] {
			sums[d] += float64(scale * v)
		}
	}
	mean := make([]float32, len(sums))
	for d, sum := range sums {
		mean[d] = float32(sum / float64(len(rows)))
	}
	return mean
}

// Median returns the coordinate-wise median of a sample: a center for codes that is robust to outliers.
func (s *Space) Median(dim int) []float32 {
	center := make([]float32, dim)
	rows := Sample(s.Len(), 63, 0)
	if len(rows) == 0 {
		return center
	}
	vectors, column := make([][]float32, len(rows)), make([]float32, len(rows))
	for i, row := range rows {
		vectors[i] = s.Vector(row)
	}
	for d := range center {
		for i, row := range rows {
			column[i] = vectors[i][d] * s.Scales[row]
		}
		slices.Sort(column)
		center[d] = column[len(column)/2]
	}
	return center
}

// Sample returns up to k of the rows 0 to n−1, ascending, deterministically for a seed.
func Sample(n, k int, seed uint64) []uint32 {
	rng := rand.New(rand.NewPCG(seed, 0x10705))
	rows := make([]uint32, 0, min(n, k))
	for row := 0; len(rows) < cap(rows); row++ {
		if rng.IntN(n-row) < cap(rows)-len(rows) {
			rows = append(rows, uint32(row))
		}
	}
	return rows
}

// Range returns the rows from 0 to n−1.
func Range(n int) []uint32 {
	rows := make([]uint32, n)
	for i := range rows {
		rows[i] = uint32(i)
	}
	return rows
}
