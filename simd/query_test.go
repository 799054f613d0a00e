package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/lotusfilter/lotusfilter/internal/cpu"
)

func TestRowDotsAreExactAndStayInBounds(t *testing.T) {
	cpu.Each(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(5, 5))
		randomCodes := func(n int) []int8 {
			codes := unsafe.Slice((*int8)(unsafe.Pointer(&allocateGuarded(t, n/4)[0])), n)
			for i := range codes {
				codes[i] = []int8{-127, 127, int8(rng.IntN(255) - 127)}[rng.IntN(3)]
			}
			return codes
		}
		for stride := codeAlign; stride <= 200; stride += codeAlign {
			const rowCount = 20
			query, codes := randomCodes(stride), randomCodes(rowCount*stride)
			rows := unsafe.Slice((*uint32)(unsafe.Pointer(&allocateGuarded(t, rowCount)[0])), rowCount)
			expected := make([]int32, rowCount)
			for i, row := range rng.Perm(rowCount) {
				rows[i] = uint32(row)
				for d, value := range query {
					expected[i] += int32(value) * int32(codes[row*stride+d])
				}
			}
			got := make([]int32, rowCount)
			if rowDots(got, query, codes, rows); !slices.Equal(got, expected) {
				t.Fatalf("stride %d: got %v, expected %v", stride, got, expected)
			}
		}
	})
}

func TestQueryErrorIsBoundedAndTheBoundIsTight(t *testing.T) {
	cpu.Each(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(6, 6))
		var query Query
		for trial := range 120 {
			dim, innerProduct := []int{1, 3, 8, 33, 100, 384}[trial%6], rng.IntN(2) == 0
			spread := math.Pow(1e5, float64(rng.IntN(5)-2))
			offset := spread * float64(100*rng.IntN(2))
			vectors := randomVectors(rng, 1+rng.IntN(2*batchRows), dim, spread, offset)
			vector := randomVectors(rng, 1, dim, spread*float64(1+100*rng.IntN(2)), offset)[0]
			codes := NewCodes(vectors[0], len(vectors))
			codes.offset = 64 << rng.IntN(2)
			rows := make([]uint32, len(vectors))
			for i, v := range vectors {
				codes.Set(i, v, 1)
				rows[len(rows)-1-i] = uint32(i)
			}
			query.Set(codes, vector, innerProduct)
			estimates, reversed := make([]float32, len(rows)), make([]float32, len(rows))
			query.Estimate(estimates[:1], 0)
			query.Estimate(estimates[1:], 1)
			query.EstimateRows(reversed, rows)
			if slices.Reverse(reversed); !slices.Equal(estimates, reversed) {
				t.Fatalf("trial %d: Estimate and EstimateRows differ", trial)
			}
			for i, v := range vectors {
				radius := euclidean(v, codes.Center)
				exact, scale := math.Pow(euclidean(vector, v), 2), euclidean(vector, codes.Center)+radius
				constantSize := scale * scale
				if innerProduct {
					origin := make([]float32, dim)
					exact, scale = 0, euclidean(vector, origin)
					constantSize = scale * euclidean(codes.Center, origin)
					for d := range v {
						exact -= float64(vector[d]) * float64(v[d])
					}
				}
				bound := float64(query.MaxError(float32(radius), codes.Uncertainty(uint32(i))))
				if !(math.Abs(float64(estimates[i])-exact) <= bound) || bound > 0.1*scale*radius+1e-5*constantSize+1e-30 {
					t.Fatalf("trial %d, row %d: estimate %g, exact %g, bound %g", trial, i, estimates[i], exact, bound)
				}
			}
			if count := testing.AllocsPerRun(1, func() { query.Estimate(estimates, 0); query.Set(codes, vector, innerProduct) }); count > 0 {
				t.Fatalf("trial %d: %v allocations, expected none", trial, count)
			}
		}
	})
}

func BenchmarkQuery(b *testing.B) {
	const rowCount, dim = 100_000, 384
	vectors := randomVectors(rand.New(rand.NewPCG(7, 7)), 100, dim, 1, 0)
	codes, estimates := NewCodes(vectors[0], rowCount), make([]float32, rowCount)
	for row := range rowCount {
		codes.Set(row, vectors[row%len(vectors)], 1)
	}
	cpu.Each(b, func(b *testing.B) {
		var query Query
		b.SetBytes(rowCount * dim)
		for b.Loop() {
			query.Set(codes, vectors[1], false)
			query.Estimate(estimates, 0)
		}
	})
}
