// Package synthetic generates the seeded vectors of the benchmarks. It needs no cgo.
package synthetic

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/simd"
)

// Generated vectors imitate embeddings: normalized, near a low-dimensional
// subspace, in overlapping topics of unequal size, with near-duplicates.
const (
	latentDim             = 48
	topics                = 200
	topicDim              = 12 // directions in which a topic is wide
	wideSpread            = 1.5
	narrowSpread          = 0.3
	nearDuplicateFraction = 0.1
)

// Shuffle applies the same permutation of n items on every call.
func Shuffle(n int, swap func(i, j int)) { rand.New(rand.NewPCG(0, 0)).Shuffle(n, swap) }

// DrawNormals returns n values from the standard normal distribution.
func DrawNormals(rng *rand.Rand, n int) []float32 {
	v := make([]float32, n)
	for i := range v {
		v[i] = float32(rng.NormFloat64())
	}
	return v
}

// Generate draws n vectors. The distribution depends on dim alone.
func Generate(ctx context.Context, n, dim int, seed uint64) ([][]float32, error) {
	model := rand.New(rand.NewPCG(0, uint64(dim)))
	embedding := DrawNormals(model, dim*latentDim)
	centers := DrawNormals(model, topics*latentDim)
	spreads := make([]float32, topics*latentDim)
	for topic := range topics {
		for rank, d := range model.Perm(latentDim) {
			spreads[topic*latentDim+d] = narrowSpread
			if rank < topicDim {
				spreads[topic*latentDim+d] = wideSpread
			}
		}
	}

	flat, vectors := make([]float32, n*dim), make([][]float32, n)
	err := parallel.Spans(ctx, 0, n, 1000, func(_ *parallel.None, from, to int) error {
		rng, latent := rand.New(rand.NewPCG(seed, uint64(from))), make([]float32, latentDim)
		for i := from; i < to; i++ {
			if i == from || rng.Float64() >= nearDuplicateFraction {
				topic := int(topics * math.Pow(rng.Float64(), 1.5))
				for d, z := range DrawNormals(rng, latentDim) {
					latent[d] = centers[topic*latentDim+d] + z*spreads[topic*latentDim+d]
				}
			}
			v := flat[i*dim:][:dim]
			for d := range v {
				v[d] = simd.Dot(embedding[d*latentDim:][:latentDim], latent) + 2*(rng.Float32()-0.5)
			}
			scale := float32(1 / math.Sqrt(float64(simd.Dot(v, v))))
			for d := range v {
				v[d] *= scale
			}
			vectors[i] = v
		}
		return nil
	})
	Shuffle(n, func(i, j int) { vectors[i], vectors[j] = vectors[j], vectors[i] })
	return vectors, err
}

// DrawAround returns n copies of center, each with Gaussian noise of standard
// deviation sigma in every dimension.
func DrawAround(center []float32, sigma float32, n int, seed uint64) [][]float32 {
	rng := rand.New(rand.NewPCG(seed, uint64(math.Float32bits(center[0]))))
	vectors := make([][]float32, n)
	for i := range vectors {
		vectors[i] = DrawNormals(rng, len(center))
		for d, x := range center {
			vectors[i][d] = x + sigma*vectors[i][d]
		}
	}
	return vectors
}
