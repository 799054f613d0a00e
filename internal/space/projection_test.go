package space

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

func TestProjectedCodesBoundEveryDistance(t *testing.T) {
	expect.Property(t, func(rt *rapid.T) {
		dim, rng := rapid.IntRange(2, 80).Draw(rt, "dim"), oracle.Rand(rapid.Uint64().Draw(rt, "seed"))
		scale, offset := rapid.SampledFrom([]float32{1e-10, 1, 1e12}).Draw(rt, "scale"), rapid.SampledFrom([]float32{0, 1000}).Draw(rt, "offset")
		rank, vectors := rapid.IntRange(1, dim).Draw(rt, "rank"), oracle.Clustered(rng, 40, dim)
		for _, vector := range vectors {
			clear(vector[rank:])
			for d := range vector {
				vector[d] = scale * (vector[d] + offset)
			}
		}
		s, _, err := New(t.Context(), vectors, dim, rapid.Bool().Draw(rt, "cosine"), 1)
		expect.NoError(rt, err)
		axes := expect.Must(s.FindPrincipalAxes(t.Context(), Range(s.Len()), rapid.IntRange(1, dim).Draw(rt, "axes")))
		if len(axes) == 0 {
			rt.Skip("the vectors are equal")
		}
		codes := expect.Must(s.EncodeProjection(t.Context(), axes.Mix()))
		for a := range uint32(s.Len()) {
			for b := range a {
				bound := DistanceLowerBound(codes.Distance(a, b), codes.Uncertainty(a)+codes.Uncertainty(b))
				expect.True(rt, bound <= s.Distance(a, s, b), "rows %d and %d are %v apart, below the bound of %v", a, b, s.Distance(a, s, b), bound)
			}
		}
	})
}

func TestSortLowest(t *testing.T) {
	expect.Property(t, func(rt *rapid.T) {
		var neighbors []Neighbor
		for row, distance := range rapid.SliceOfN(rapid.IntRange(-20, 20), 0, 200).Draw(rt, "distances") {
			neighbors = append(neighbors, NewNeighbor(uint32(row), float32(distance)))
		}
		k, expected := rapid.IntRange(0, len(neighbors)).Draw(rt, "k"), slices.Sorted(slices.Values(neighbors))
		SortLowest(neighbors, k)
		slices.Sort(neighbors[k:])
		expect.True(rt, slices.Equal(neighbors, expected), "got %v, expected %v", neighbors, expected)
	})
}
