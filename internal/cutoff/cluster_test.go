package cutoff_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

const clusterDim = 21

// emptyLists gives every row no neighbours.
type emptyLists struct{}

func (emptyLists) Entries(uint32) []cutoff.Entry { return nil }
func (emptyLists) Coverage(uint32) uint8         { return 1 }

// newMemberVector returns a vector within distance 1 of the center of a cluster.
func newMemberVector(random *rand.Rand, center []float32) []float32 {
	vector := slices.Clone(center)
	for d := range vector {
		vector[d] += 0.2 * (random.Float32() - 0.5)
	}
	return vector
}

// checkClusters compares the clusters of v with the expected vector of each id.
func checkClusters(t *testing.T, v *cutoff.View, expected map[int64][]float32) {
	t.Helper()
	memberCount := 0
	for row, c := range v.Clusters() {
		memberCount += len(c.IDs)
		expect.True(t, slices.Equal(slices.Collect(v.IDs(row)), c.IDs), "IDs(%d) differs from the cluster's IDs", row)
		expect.Equal(t, v.FirstID(row) >= 0, len(c.IDs) > 0)
		for i, id := range c.IDs {
			index, ok := v.MemberIndex(id)
			expect.True(t, ok && int(index) == i && v.Row(id) == row, "id %d has index %d, expected %d", id, index, i)
			expect.Equal(t, v.IsShared(row), len(c.IDs) > 1)
			expect.Equal(t, v.MemberVector(id), expected[id])
			uncertainty := c.Codes.Uncertainty(index)
			expect.True(t, uncertainty <= c.MaxUncertainty, "id %d exceeds MaxUncertainty", id)

			checkEstimate := func(estimate float32, other []float32, tolerance float32) {
				distance := space.Radius(simd.SquaredL2(expected[id], other))
				difference := math.Abs(float64(space.Radius(estimate) - distance))
				expect.True(t, difference <= float64(tolerance), "id %d: the estimate is off by %v, expected at most %v", id, difference, tolerance)
			}
			checkEstimate(c.Codes.Norm(index), c.Center, uncertainty)
			checkEstimate(c.Codes.Distance(index, 0), expected[c.IDs[0]], uncertainty+c.Codes.Uncertainty(0))
			expect.Equal(t, c.Codes.Distance(index, index), 0)
		}
	}
	expect.Equal(t, memberCount, len(expected))
	expect.Equal(t, v.IDCount(), len(expected))
}

func TestClustersFollowEdits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	centers := [][]float32{make([]float32, clusterDim), slices.Repeat([]float32{5}, clusterDim)}
	rows := &space.Space{Vector: space.NewVectorGetter(centers), Scales: []float32{1, 1}}
	settings := cutoff.Settings{Dim: clusterDim, Shape: cutoff.Shape{Buckets: cutoff.NewBuckets(1, 0)}, StoresMemberVectors: true}
	v, err := cutoff.Assemble(t.Context(), settings, rows, map[uint32]float32{0: 1, 1: 1}, emptyLists{}, cutoff.Edit{}, nil)
	expect.NoError(t, err)

	expected := map[int64][]float32{}
	for range 200 {
		var items cutoff.Items
		var rowOf []uint32
		for _, id := range random.Perm(20)[:random.IntN(8)] {
			row := random.Uint32N(2)
			items.IDs, rowOf = append(items.IDs, int64(id)), append(rowOf, row)
			items.Vectors = append(items.Vectors, newMemberVector(random, centers[row]))
		}
		edit, err := v.Edit(items, true, []int64{random.Int64N(20), random.Int64N(20), random.Int64N(20)})
		expect.NoError(t, err)
		growth, err := v.Grow(t.Context(), &space.Space{}, nil, edit, rowOf)
		expect.NoError(t, err)
		checkClusters(t, v, expected) // readers see nothing before Commit

		old, oldExpected, isDetached := v, maps.Clone(expected), random.IntN(2) == 0
		if isDetached {
			expect.NoError(t, growth.Detach())
		}
		v = growth.Commit()
		if isDetached {
			checkClusters(t, old, oldExpected)
		}
		for _, id := range edit.Gone {
			delete(expected, id)
		}
		for i, id := range items.IDs {
			expected[id] = items.Vectors[i]
		}
		checkClusters(t, v, expected)
	}

	removed := slices.Clone(v.Clusters()[0].IDs)
	v = expect.Must(v.Grow(t.Context(), &space.Space{}, nil, cutoff.Edit{Gone: removed}, nil)).Commit()
	for _, id := range removed {
		delete(expected, id)
	}
	checkClusters(t, v, expected)
	expect.Equal(t, v.DeletedRows(), 1)
	checkClusters(t, expect.Must(v.Compacted()), expected)
}
