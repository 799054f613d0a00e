package learn

import (
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// An evaluator computes the cost of cutoffs on one query's candidates. Their pairwise
// distances come from the tile kernel, ten times faster than exact ones and within 1%,
// because the codes are centred on the first candidate. That is cheap enough to
// recompute in each round rather than store for every query.
type evaluator struct {
	*trainer
	candidates    []space.Neighbor
	distances     []float32 // square, by candidate index; only above the diagonal
	computedCount int       // rows of distances

	vectors  [][]float32
	scales   []float32
	codes    *simd.Codes
	block    simd.Block
	indexes  []uint32
	nearest  []float32 // by candidate index: the distance to the nearest earlier selected one
	selected []int
	excluded []int
}

var infinity = float32(math.Inf(1))

func (e *evaluator) loadCandidates(t *trainer, candidates []space.Neighbor) {
	e.trainer, e.candidates, e.computedCount = t, candidates, 0
	if e.codes == nil {
		n := len(candidates) // the same for every query
		e.vectors, e.scales, e.indexes = make([][]float32, n), make([]float32, n), space.Range(n)
		e.distances, e.nearest = make([]float32, n*n), make([]float32, n)
	}
	for i, c := range candidates {
		e.vectors[i], e.scales[i] = t.base.Vector(c.Row()), t.base.Scales[c.Row()]
	}
	e.codes = space.EncodeNear(e.codes, e.vectors, e.scales)
	e.block.Pack(e.codes, e.indexes)
}

// distancesAfter returns the distances from a candidate to those that follow it.
func (e *evaluator) distancesAfter(i int) []float32 {
	const batch = 16
	n := len(e.candidates)
	for ; e.computedCount <= i; e.computedCount += batch {
		e.block.Estimate(e.distances[e.computedCount*n:], e.codes, e.indexes[e.computedCount:min(e.computedCount+batch, n)], e.computedCount)
	}
	return e.distances[i*n:][i+1 : n]
}

// evaluateCutoff runs the cutoff pass, fills a short result with the nearest excluded
// candidates, and returns its f and the largest ε that gives the same result.
func (e *evaluator) evaluateCutoff(epsilon float32) (point Point, validUpTo float32) {
	e.selected, e.excluded = e.selected[:0], e.excluded[:0]
	copy(e.nearest[1:], e.distancesAfter(0))
	e.nearest[0] = infinity
	minPairwiseDistance := infinity
	for i := 0; i < len(e.nearest) && len(e.selected) < e.K; i++ {
		// An estimate can be just below zero, but ε = 0 must exclude nothing.
		if nearest := e.nearest[i]; nearest >= epsilon || epsilon == 0 {
			e.selected, minPairwiseDistance = append(e.selected, i), min(minPairwiseDistance, nearest)
			simd.Lower(e.nearest[i+1:], e.distancesAfter(i))
		} else {
			e.excluded = append(e.excluded, i)
		}
	}
	validUpTo = minPairwiseDistance
	if missing := min(len(e.excluded), e.K-len(e.selected)); missing > 0 {
		point.Dry = 1
		e.selected = append(e.selected, e.excluded[:missing]...)
		slices.Sort(e.selected) // equal results must add up to equal costs
		for _, i := range e.excluded[:missing] {
			simd.Lower(e.nearest[i+1:], e.distancesAfter(i))
		}
		for _, i := range e.selected {
			minPairwiseDistance = min(minPairwiseDistance, e.nearest[i])
		}
	}
	if len(e.selected) == 1 {
		minPairwiseDistance = 0
	}
	sum := 0.0
	for _, i := range e.selected {
		sum += float64(e.candidates[i].Distance())
	}
	point.Cost = (1-*e.Lambda)*sum/float64(len(e.selected)) - *e.Lambda*float64(max(minPairwiseDistance, 0))
	return point, validUpTo
}
