package join

import (
	"context"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/memory"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

const (
	// With fewer rows, or fewer for each dimension, a projection costs more than it saves.
	minProjectedRows, minRowsPerDim = 16_384, 40
	// A projection has a multiple of axisStep axes.
	axisStep = 32
	// The costs of a pair, in multiplications of codes: that of any pair beside its codes,
	// and that of measuring a pair on its vectors.
	pairCost, measureCost, measureCostPerDim = 24, 4000, 8
)

// useProjection makes scans compare the codes of a projection, if that is cheaper. Embeddings
// have most of their variance in a fraction of their dimensions, which is then enough
// to rule out nearly every pair. The lists' radii must be close to their final values.
func (l *Lists) useProjection(ctx context.Context) error {
	const sampleSize = 2048
	s, dim := l.space, len(l.space.Codes.Center)
	maxAxisCount := min(dim*2/3, sampleSize/2) / axisStep * axisStep
	if s.Len() < max(minProjectedRows, minRowsPerDim*dim) || maxAxisCount == 0 {
		return nil
	}
	axes, err := s.FindPrincipalAxes(ctx, space.Sample(s.Len(), sampleSize, 4), maxAxisCount)
	if err != nil {
		return err
	}
	// The axes fit their own sample too well, so another measures them.
	passRates := l.measurePassRates(axes, space.Sample(s.Len(), sampleSize/2, 5))
	getCost := func(dims int, passRate float64) float64 {
		return float64(dims+pairCost) + passRate*float64(measureCost+measureCostPerDim*dim)
	}
	bestCount, bestCost := 0, 0.9*getCost(dim, passRates[len(passRates)-1])
	for i, passRate := range passRates[:len(passRates)-1] {
		if cost := getCost((i+1)*axisStep, passRate); cost < bestCost {
			bestCount, bestCost = (i+1)*axisStep, cost
		}
	}
	if bestCount > 0 && memory.Check("the projection", int64(s.Len())*int64(simd.RecordSize(bestCount))) == nil {
		l.codes, err = s.EncodeProjection(ctx, axes[:bestCount].Mix())
	}
	return err
}

// measurePassRates returns the fraction of the rows' pairs that are within their radius on
// the first axisStep axes, on twice as many, and so on. The last is that for the rows themselves.
func (l *Lists) measurePassRates(axes space.Axes, rows []uint32) []float64 {
	const marginFactor = 1.04 // stands for the errors of two codes
	projected := make([][]float32, len(rows))
	rates, weight := make([]float64, len(axes)/axisStep+1), 2/float64(len(rows)*(len(rows)-1))
	for i, row := range rows {
		projected[i] = axes.Project(nil, l.space.GetCentered(nil, row))
		for j, other := range rows[:i] {
			radius := marginFactor * max(l.radius(row), l.radius(other))
			step, remaining := 0, radius*radius
			for part := range slices.Chunk(projected[i][:len(axes)/axisStep*axisStep], axisStep) {
				if remaining -= simd.SquaredL2(part, projected[j][step*axisStep:][:axisStep]); remaining < 0 {
					break
				}
				rates[step] += weight
				step++
			}
			if remaining >= 0 && l.space.Distance(row, l.space, other) <= radius*radius {
				rates[step] += weight
			}
		}
	}
	return rates
}
