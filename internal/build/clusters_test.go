package build_test

import (
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/build"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

// checkLowerBounds compares a sample of pairs with brute force: two ids in different
// rows are at least as far apart as the table says, and members lie in their cluster.
func checkLowerBounds(t *testing.T, view *cutoff.View, vectors [][]float32) {
	t.Helper()
	for a := 0; a < len(vectors); a += 7 {
		row := view.Row(int64(a))
		if cluster := view.Clusters()[row]; cluster != nil {
			expect.True(t, oracle.L2(vectors[a], cluster.Center) <= float64(cluster.Spread*cluster.Spread), "id %d is outside its cluster", a)
		}
		bounds := slices.Repeat([]uint8{view.Coverage(row)}, view.Len())
		bounds[row] = 0
		neighbors, buckets := view.Neighbors(row)
		for i, neighbor := range neighbors {
			bounds[neighbor] = buckets[i]
		}
		for b, y := range vectors {
			if d, bound := oracle.L2(vectors[a], y), view.Distance(bounds[view.Row(int64(b))]); oracle.Below(d, float64(bound)) {
				t.Fatalf("ids %d and %d have distance %v, expected at least %v", a, b, d, bound)
			}
		}
	}
}

func TestClustersFormForAnyBatchSize(t *testing.T) {
	rng := oracle.Rand(5)
	background := oracle.Gaussian(rng, make([]float32, 8), 1, 600)
	vectors := slices.Concat(background, oracle.Gaussian(rng, background[0], 0.02, 700), oracle.Gaussian(rng, background[1], 0.001, 700))
	expectedScale := mustBuild(background, build.Config{}).DistanceScale
	for _, batchSize := range []int{0, 700, 50, 1} {
		if batchSize == 1 && testing.Short() {
			continue
		}
		var view *cutoff.View
		if batchSize == 0 {
			view = mustBuild(vectors, build.Config{})
		} else {
			view = mustBuild(background, build.Config{})
			for batch := range slices.Chunk(vectors[len(background):], batchSize) {
				expect.Must(write(view, newAdd(batch), newSource(vectors)))
				if build.IsRebuildDue(view) {
					expect.Must(write(view, build.Request{Compact: true}, newSource(vectors)))
				}
			}
		}
		info := view.Info()
		expect.True(t, info.Crowds >= 2 && info.Crowds <= 4 && info.Rows < 600+2*300, "batch size %d: %+v", batchSize, info)
		expect.True(t, info.Unit > expectedScale/2 && info.Unit < 2*expectedScale, "batch size %d: the distance scale is %v, expected about %v", batchSize, info.Unit, expectedScale)
		checkLowerBounds(t, view, vectors)
		expect.Must(write(view, build.Request{Compact: true}, build.Source{}))
		checkLowerBounds(t, view, vectors)
	}
}

func TestAddedClustersAreJoinedWithStoredOnes(t *testing.T) {
	rng := oracle.Rand(7)
	vectors := oracle.Gaussian(rng, make([]float32, 8), 1, 1200)
	vectors = append(vectors, oracle.Gaussian(rng, vectors[0], 0.02, 400)...)
	view := mustBuild(vectors, build.Config{})
	adjacent := oracle.Gaussian(rng, vectors[0], 0.2, 1)[0]
	batch := slices.Concat(oracle.Gaussian(rng, adjacent, 0.02, 400), oracle.Gaussian(rng, vectors[0], 0.7, 50))
	vectors = append(vectors, batch...)
	change := expect.Must(write(view, newAdd(batch), newSource(vectors)))
	expect.True(t, change.Replacement == nil && view.Info().Crowds == 2, "%+v", view.Info())
	checkLowerBounds(t, view, vectors)
}

func TestOnlyLargeGroupsWithinEpsilonAreClusters(t *testing.T) {
	for _, c := range []struct {
		groupSize            int
		epsilon              float32
		expectedClusterCount int
	}{{200, 0, 0}, {400, 0, 1}, {400, 1e-5, 0}} {
		rng := oracle.Rand(8)
		vectors := oracle.Gaussian(rng, make([]float32, 8), 1, 400)
		vectors = append(vectors, oracle.Gaussian(rng, vectors[0], 0.02, c.groupSize)...)
		view := mustBuild(vectors, build.Config{Epsilon: c.epsilon})
		expect.True(t, view.Info().Crowds == c.expectedClusterCount, "%+v: %+v", c, view.Info())
		checkLowerBounds(t, view, vectors)
	}
}
