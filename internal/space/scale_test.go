package space

import (
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

func TestDistanceScaleIsRobustToNearDuplicates(t *testing.T) {
	estimate := func(vectors [][]float32) float32 {
		s, _, err := New(t.Context(), vectors, 32, false, 0)
		expect.NoError(t, err)
		return expect.Must(s.EstimateScale(t.Context(), 0)).DistanceScale
	}
	rng := oracle.Rand(6)
	items := oracle.Gaussian(rng, make([]float32, 32), 1, 200)
	var versions [][]float32
	for _, item := range items {
		versions = append(versions, oracle.Gaussian(rng, item, 0.2, 48)...)
	}
	expected := estimate(items)
	for name, vectors := range map[string][][]float32{
		"48 versions of every item": versions,
		"a cluster of 90%":          slices.Concat(items, oracle.Gaussian(rng, items[0], 0.03, 1800)),
		"a cluster of 98%":          slices.Concat(items, oracle.Gaussian(rng, items[0], 0.001, 9000)),
		"an outlier":                append(slices.Clone(items), slices.Repeat([]float32{1e6}, 32)),
	} {
		ratio := estimate(vectors) / expected
		expect.True(t, ratio > 0.66 && ratio < 1.5, "%s: the distance scale changes by a factor of %v", name, ratio)
	}
}
