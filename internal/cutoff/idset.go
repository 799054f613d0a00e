package cutoff

import (
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// An IDSet holds some ids of a table, and finds near-duplicates among them.
type IDSet struct {
	view      *View
	getVector func(id int64) []float32
	idsByRow  map[uint32][]int64
}

// NewIDSet returns an empty set. If getVector is nil, the members of a cluster are
// compared on their codes, and other ids with the cluster as a whole.
func (v *View) NewIDSet(getVector func(id int64) []float32) IDSet {
	return IDSet{v, getVector, map[uint32][]int64{}}
}

// Add adds an id of the table.
func (s IDSet) Add(id int64) {
	row := s.view.Row(id)
	s.idsByRow[row] = append(s.idsByRow[row], id)
}

// Contains reports whether id has been added.
func (s IDSet) Contains(id int64) bool { return slices.Contains(s.idsByRow[s.view.Row(id)], id) }

// FindNearDuplicate returns the nearest id of the set below the near-duplicate threshold
// from id, and its distance, which is 0 only for an exact duplicate.
func (s IDSet) FindNearDuplicate(id int64) (nearest int64, minDistance float32, found bool) {
	view, row := s.view, s.view.Row(id)
	minDistance = view.Distance(view.NearDuplicateBucket)
	visitRow := func(otherRow uint32, lowerBound float32) {
		inCluster := view.IsCluster(row) || view.IsCluster(otherRow)
		for _, other := range s.idsByRow[otherRow] {
			distance := lowerBound
			switch {
			case inCluster && s.getVector != nil:
				distance = s.measureDistance(id, other)
			case otherRow != row:
				distance = max(distance, math.SmallestNonzeroFloat32)
			case inCluster:
				i, _ := view.MemberIndex(id)
				j, _ := view.MemberIndex(other)
				distance = view.Clusters()[row].Codes.Distance(i, j)
			}
			if distance < minDistance {
				nearest, minDistance, found = other, distance, true
			}
		}
	}
	visitRow(row, 0)
	neighbors, buckets := view.Neighbors(row)
	for i := 0; i < len(neighbors) && buckets[i] < view.NearDuplicateBucket; i++ {
		visitRow(neighbors[i], view.Distance(buckets[i]))
	}
	return nearest, minDistance, found
}

// measureDistance returns the distance between two stored vectors, as the table defines it.
func (s IDSet) measureDistance(a, b int64) float32 {
	x, y, isCosine := s.getVector(a), s.getVector(b), s.view.Metric == space.Cosine
	scaleX, errX := space.Scale(x, s.view.Dim, isCosine)
	scaleY, errY := space.Scale(y, s.view.Dim, isCosine)
	switch {
	case errX != nil || errY != nil:
		return math.SmallestNonzeroFloat32 // Only the table's lower bound is known.
	case slices.Equal(x, y):
		return 0 // A fused multiply-add would leave a rounding error.
	}
	return simd.ScaledSquaredL2(x, y, scaleX, scaleY)
}
