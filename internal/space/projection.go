package space

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/simd"
)

// Axes are orthonormal vectors. Projecting on them makes no distance longer.
type Axes [][]float32

// GetCentered returns a row as its code has it: scaled, and less the codes' center.
func (s *Space) GetCentered(buffer []float32, row uint32) []float32 {
	centered := AppendScaled(buffer[:0], s.Vector(row), s.Scales[row])
	for d, center := range s.Codes.Center {
		centered[d] -= center
	}
	return centered
}

// FindPrincipalAxes returns up to count axes along which the given rows vary most, roughly
// in that order. It runs a few steps of orthogonal iteration.
func (s *Space) FindPrincipalAxes(ctx context.Context, rows []uint32, count int) (Axes, error) {
	const iterationCount = 3
	sample := make([][]float32, len(rows))
	for i, row := range rows {
		sample[i] = s.GetCentered(nil, row)
		normalize(sample[i]) // no outlier dominates, and no product overflows
	}
	transposed, axes := transpose(sample), Axes(sample[:min(count, len(sample))])
	for range iterationCount {
		next := make(Axes, len(axes))
		err := parallel.For(ctx, s.Workers, len(axes), func(_ *parallel.None, i int) error {
			next[i] = multiply(nil, transposed, multiply(nil, sample, axes[i]))
			return nil
		})
		if err != nil {
			return nil, err
		}
		axes = orthonormalize(next)
	}
	return axes, nil
}

// Mix returns other axes of the same subspace, along which vectors vary about equally. That suits codes.
func (a Axes) Mix() Axes {
	rng, transposed := rand.New(rand.NewPCG(1, 1)), transpose(a)
	mixed, weights := make(Axes, len(a)), make([]float32, len(a))
	for i := range mixed {
		for j := range weights {
			weights[j] = float32(rng.NormFloat64())
		}
		mixed[i] = multiply(nil, transposed, weights)
	}
	return orthonormalize(mixed)
}

// Project returns the coordinates of a vector, in buffer if they fit.
func (a Axes) Project(buffer, vector []float32) []float32 { return multiply(buffer[:0], a, vector) }

// EncodeProjection returns the codes of all rows' projections. As with s.Codes, the distance
// between two of them, less their errors, is never above that between the rows.
func (s *Space) EncodeProjection(ctx context.Context, axes Axes) (*simd.Codes, error) {
	type buffers struct{ centered, projected []float32 }
	dim, codes := float64(len(s.Codes.Center)), simd.NewCodes(make([]float32, len(axes)), s.Len())
	// This covers the rounding of each coordinate, and axes that are only as orthonormal.
	const unitRoundoff = 0x1p-24
	relativeError := float32(2 * (dim/4 + 32) * unitRoundoff * math.Sqrt(float64(len(axes))))
	return codes, parallel.Spans(ctx, s.Workers, s.Len(), 256, func(b *buffers, from, to int) error {
		for row := uint32(from); row < uint32(to); row++ {
			b.centered = s.GetCentered(b.centered, row)
			b.projected = axes.Project(b.projected, b.centered)
			codes.Set(int(row), b.projected, 1)
			margin := relativeError * Radius(simd.Dot(b.centered, b.centered))
			if s.Scales[row] != 1 {
				margin += 2 * unitRoundoff // of a product that is shorter than 1
			}
			codes.AddMargin(int(row), margin)
		}
		return nil
	})
}

// multiply appends the product of a matrix and a vector to result.
func multiply(result []float32, matrix [][]float32, vector []float32) []float32 {
	for _, row := range matrix {
		result = append(result, simd.Dot(row, vector))
	}
	return result
}

func transpose(matrix [][]float32) [][]float32 {
	transposed := make([][]float32, len(matrix[0]))
	for j := range transposed {
		transposed[j] = make([]float32, len(matrix))
		for i, row := range matrix {
			transposed[j][i] = row[j]
		}
	}
	return transposed
}

// normalize scales a vector to the length 1, unless it is about zero. It returns the old length.
func normalize(vector []float32) float32 {
	length := Radius(simd.Dot(vector, vector))
	if length > 1e-15 {
		AppendScaled(vector[:0], vector, 1/length)
	}
	return length
}

// orthonormalize runs the Gram–Schmidt process in place, twice for accuracy. It drops
// the vectors that the earlier ones span.
func orthonormalize(vectors [][]float32) (axes Axes) {
	for _, vector := range vectors {
		var length float32
		for range 2 {
			normalize(vector)
			for _, axis := range axes {
				overlap := simd.Dot(vector, axis)
				for d, value := range axis[:len(vector)] {
					vector[d] -= overlap * value
				}
			}
			length = normalize(vector)
		}
		if length > 0.5 {
			axes = append(axes, vector)
		}
	}
	return axes
}
