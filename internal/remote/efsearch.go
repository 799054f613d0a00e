package remote

import (
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
	"github.com/lotusfilter/lotusfilter/table"
)

// The values of EfSearch that a search takes in turn, for as long as its replies call for more.
const (
	// InitialEfSearch is pgvector's own default. [Target.InitialEfSearch] may give another.
	InitialEfSearch = 40
	// widerEfSearch is also that for the user's own ranking, whose reply has no distances to judge by.
	widerEfSearch = 300
	maxEfSearch   = 1000
)

// raiseEfSearch takes the next value if the last reply calls for it, and reports whether it did.
func (q *querySource[F]) raiseEfSearch() bool {
	if !q.isAdaptive || q.isShort || q.request.Exact || len(q.order) == 0 {
		return false
	}
	first := q.order[:min(len(q.order), InitialEfSearch)]
	switch current := max(q.request.EfSearch, q.request.N); {
	case current < widerEfSearch && (q.areUnrelated(first, 0.5) || q.areMostlyNearDuplicates(first)):
		q.request.EfSearch = widerEfSearch
	case current >= widerEfSearch && current < maxEfSearch && q.areUnrelated(first, 0.65):
		q.request.EfSearch = maxEfSearch
	default:
		return false
	}
	return true
}

// areUnrelated says whether the candidates are all beyond a fraction of the distance scale from the
// query, and about equally far. A traversal that misses the query's neighbourhood stops among such.
func (q *querySource[F]) areUnrelated(candidates []int64, minFraction float32) bool {
	const maxSpread = 0.25
	nearest, last := q.getRelativeDistance(candidates[0]), q.getRelativeDistance(candidates[len(candidates)-1])
	// An inner product gives a negative estimate if the vectors are longer than the query.
	return max(nearest, -nearest) > minFraction && last-nearest < maxSpread
}

// areMostlyNearDuplicates says whether a few items have filled the traversal's queue, which then explores little.
func (q *querySource[F]) areMostlyNearDuplicates(candidates []int64) bool {
	const window = 8 // near-duplicates have close ranks
	repeatCount := 0
	for rank, number := range candidates {
		for _, earlier := range candidates[max(0, rank-window):rank] {
			if q.GetDistance(uint32(earlier), uint32(number)) < space.NearDuplicateFraction*q.scheme.Unit {
				repeatCount++
				break
			}
		}
	}
	return 2*repeatCount > len(candidates)
}

// getRelativeDistance returns a document's distance from the query as a fraction of the
// distance scale. For the inner product it assumes that both have the same length.
func (q *querySource[F]) getRelativeDistance(number int64) float32 {
	distance := q.documents[number].Distance
	if q.scheme.Metric == table.InnerProduct {
		distance = 2 * (simd.Dot(q.request.Vector, q.request.Vector) - distance)
	}
	return distance / q.scheme.Unit
}
