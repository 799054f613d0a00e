package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/bench/internal/synthetic"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

const minSelfRecall = 0.995

// measureSelfRecall returns the fraction of some stored vectors whose own search returns
// them, or a copy, at K=1 or at K=10, whichever is lower.
func (r *run) measureSelfRecall(index *lotusfilter.Index, vectors [][]float32, sampleSize int) float64 {
	var queries [][]float32
	for _, i := range space.Sample(len(vectors), sampleSize, 8) {
		queries = append(queries, vectors[i])
	}
	fraction := 1.0
	for _, k := range []int{1, 10} {
		results, _, err := index.SearchBatch(r.ctx, queries, lotusfilter.Query{K: k})
		check(err)
		found := 0
		for _, hits := range results {
			if hits[0].Distance == 0 {
				found++
			}
		}
		fraction = min(fraction, float64(found)/float64(len(queries)))
	}
	return fraction
}

func (c *speedFixture) checkSelfRecall() {
	c.logf("%s: searching for stored vectors", c.name)
	c.addTarget(c.name+": fraction of vectors that find themselves", c.measureSelfRecall(c.index, c.base, 20_000), greaterOrEqual, minSelfRecall)
}

// runFindable searches for stored vectors in generated data that disconnect a graph.
// The sets are large enough for a default search to traverse the graph, and not scan.
func (r *run) runFindable() {
	size, seeds := r.chooseSize(34_000, 4000), r.chooseSize(20, 2)
	kinds := []struct {
		name string
		draw func(*rand.Rand, int) [][]float32
	}{{"two topics", drawTwoTopics}, {"small clusters", drawSmallClusters}}
	for _, kind := range kinds {
		// With a few more adds, the index would double and so be rebuilt.
		for _, addedPercent := range []int{0, 45} {
			label := fmt.Sprintf("%s, %d%% from small adds", kind.name, addedPercent)
			r.logf("%s", label)
			var fractions samples
			for seed := range seeds {
				vectors := kind.draw(rand.New(rand.NewPCG(uint64(seed), 12)), size)
				fractions = append(fractions, r.measureSelfRecallAfterAdds(vectors, len(vectors)*addedPercent/100))
			}
			r.getTable("Fraction of stored vectors that find themselves", "", "Seeds", "Mean", "Lowest").add(label, seeds, fractions.mean(), slices.Min(fractions))
			r.addTarget(label+": lowest fraction found", slices.Min(fractions), greaterOrEqual, minSelfRecall)
		}
	}
}

func (r *run) measureSelfRecallAfterAdds(vectors [][]float32, added int) float64 {
	const batchSize, sampleSize = 50, 5000
	builtCount := len(vectors) - added
	// The default rule needs no ε, and a learned one would list the dense topic's every pair.
	index := must(lotusfilter.Build(r.ctx, vectors[:builtCount], lotusfilter.Config{Epsilon: lotusfilter.Epsilon(0)}))
	defer index.Close()
	for batch := range slices.Chunk(vectors[builtCount:], batchSize) {
		check(index.Add(r.ctx, lotusfilter.Items{Vectors: batch}))
	}
	return r.measureSelfRecall(index, vectors, sampleSize)
}

// drawGaussianCluster returns n vectors of Gaussian noise around a centre that is itself noise of the given size.
func drawGaussianCluster(rng *rand.Rand, n int, offset, spread float32) [][]float32 {
	const dim = 24
	center, vectors := synthetic.DrawNormals(rng, dim), make([][]float32, n)
	for i := range vectors {
		vectors[i] = synthetic.DrawNormals(rng, dim)
		for d := range dim {
			vectors[i][d] = offset*center[d] + spread*vectors[i][d]
		}
	}
	return vectors
}

func drawTwoTopics(rng *rand.Rand, n int) [][]float32 {
	return slices.Concat(drawGaussianCluster(rng, n*5/8, 0, 1), drawGaussianCluster(rng, n*3/8, 3, 0.4))
}

func drawSmallClusters(rng *rand.Rand, n int) (vectors [][]float32) {
	for len(vectors) < n {
		vectors = append(vectors, drawGaussianCluster(rng, 10+rng.IntN(80), 3, 0.1)...)
	}
	return vectors
}
