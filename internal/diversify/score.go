package diversify

import (
	"math"
	"slices"
	"sync"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/prefetch"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// The parameters of Balanced and Distinct at a strength of 1. Distances are fractions of
// the distance scale. docs/benchmarks.md says how they were tuned.
const (
	// A candidate's distance to the query grows by weight × (radius − distance) for each
	// result within the radius.
	balancedWeight, balancedRadius = 0.5, 0.25
	distinctWeight, distinctRadius = 0.6, cutoff.PenaltyRadiusFraction

	// The noise of coarse codes moves near-duplicates apart, so Balanced has a larger radius for them.
	coarseRadius = 0.4

	// Balanced's penalties add up to at most maxPenalty, so a far better match always wins.
	maxPenalty = 0.27

	// The farther the nearest candidate is beyond the radius, the less the candidates' distances to
	// the query differ, and Balanced's penalties shrink in proportion. An inner product does not
	// show that distance, so it has constants that suit a typical question.
	innerProductWeight, maxInnerProductPenalty = 0.2, 0.17

	// Balanced excludes the candidates within duplicateFraction of a result. It defers those that
	// have maxNearDuplicates near-duplicates among the results. For a candidate beyond the radius
	// from the query, only results within tightFraction count: such a query is a question rather
	// than an item, and any of a dozen templated records may answer it.
	duplicateFraction = 0.001
	maxNearDuplicates = 5
	tightFraction     = 0.015

	// With the order alone, Balanced adds rankWeight × (1 − distance/radius) to the logarithm of the
	// rank, up to maxRankPenalty. Distinct defers candidates within the near-duplicate threshold plus rankMargin.
	rankWeight, maxRankPenalty = 0.3, 0.4
	rankMargin                 = 0.04
)

// scoring is the state of selectByScore.
type scoring struct {
	radius, weight    float32
	radiusBucket      uint8 // pairs below it change a penalty or a count
	maxOverlap        float32
	maxNearDuplicates uint8 // 0 means no limit
	tightBucket       uint8
	// itemRadius is the distance to the query from which only results below tightBucket count,
	// and from which penalties shrink. It is negative where that distance is unknown.
	itemRadius float32

	penalties    []penalty // by row
	penaltyEpoch uint16
	baseScores   []float32 // by index, for the candidates considered so far
	heap         scoreHeap
	shownRows    []uint32
	// minPairBucket bounds the distance between two results from below.
	minPairBucket uint8
	// scoreHorizon is the distance to the query below which a missing candidate could
	// have changed the result, if the rule accounts for that.
	scoreHorizon float32
}

// A penalty sums up how close a row is to the results so far. It is valid in its epoch.
type penalty struct {
	overlap   float32 // the sum of radius − distance
	epoch     uint16
	counts    uint8 // of near-duplicates in the low four bits, and of tight ones in the high four
	minBucket uint8
}

func (p penalty) getNearDuplicateCount() uint8 { return p.counts & 0xf }
func (p penalty) getTightCount() uint8         { return p.counts >> 4 }

// logRanks[i] is the logarithm of the rank i+1.
var logRanks = sync.OnceValue(func() []float32 {
	logs := make([]float32, MaxPool+1)
	for i := range logs {
		logs[i] = float32(math.Log(float64(i + 1)))
	}
	return logs
})

// selectByScore is the loop of Balanced and Distinct. Each step selects the eligible
// candidate with the lowest score, which is its base score plus its penalty.
//
// Base scores ascend and penalties only grow. So the loop takes candidates in order, and
// keeps in a heap just those whose penalty put them behind the next one.
func (s *Selector) selectByScore(r Rule) (bucket uint8, exhausted bool) {
	order, err := s.detectOrder()
	if err != nil {
		s.err = err
		return 0, false
	}
	orderOnly := order != ascending
	s.startScoring(r, orderOnly)
	var rankScores []float32
	if orderOnly && r.kind == Balanced {
		rankScores = logRanks()
	}

	next, rank, maxScore, weight := 0, 0, float32(math.Inf(-1)), s.weight
	for len(s.selected) < s.K && (next < len(s.IDs) || len(s.heap) > 0) {
		entry := maxHeapEntry
		if next < len(s.IDs) {
			if next == len(s.rows) {
				s.prefetchScoring(s.lookUpRows(s.getBatchSize()))
			}
			switch {
			case rankScores != nil:
				s.baseScores[next] = rankScores[rank]
			case orderOnly:
				s.baseScores[next] = 0
			default:
				s.baseScores[next] = s.getDistance(next)
			}
			entry = newHeapEntry(next, s.baseScores[next], false)
		}
		if len(s.heap) > 0 && s.heap[0] < entry {
			entry = s.heap.pop()
		} else {
			if s.rows[next] != ignoredRow {
				if rank == 0 && s.itemRadius > 0 {
					weight *= s.itemRadius / max(s.baseScores[next], s.itemRadius)
				}
				rank++
			}
			next++
		}

		index := entry.index()
		if !s.isEligible(index, s.exclusion) {
			continue
		}
		score := s.baseScores[index] + weight*min(s.getPenalty(s.rows[index]).overlap, s.maxOverlap)
		if current := newHeapEntry(index, score, s.isDeferred(index)); current > entry {
			s.heap.push(current)
			continue
		}
		if entry.isDeferred() {
			s.markRelaxed()
		}
		if preferred := s.findPreferred(index); preferred != index {
			s.heap.push(entry)
			index = preferred
		}
		maxScore = max(maxScore, score)
		s.minPairBucket = min(s.minPairBucket, s.getPenalty(s.rows[index]).minBucket)
		s.selectCandidate(index, s.exclusion)
		s.penalizeNeighbors(s.rows[index])
	}
	if r.kind == Distinct {
		return s.finishDistinct(orderOnly && maxScore > 0)
	}

	if !orderOnly {
		s.scoreHorizon = maxScore
	} else if next == len(s.IDs) && maxScore > rankScores[rank] {
		s.scoreHorizon = float32(math.Inf(1))
	}
	return s.finishBalanced()
}

func (s *Selector) startScoring(r Rule, orderOnly bool) {
	strength, scale, nearDuplicate := float32(r.value), s.Table.DistanceScale, s.Table.NearDuplicateBucket
	s.maxOverlap, s.itemRadius = math.MaxFloat32, -math.MaxFloat32
	s.tightBucket = min(max(s.Table.Bucket(tightFraction*scale), 1), nearDuplicate)
	if r.kind == Distinct {
		s.exclusion, s.weight, s.radius = nearDuplicate, distinctWeight*strength, distinctRadius*scale
		if orderOnly {
			s.radius = min(s.radius, (cutoff.NearDuplicateFraction+rankMargin*strength)*scale)
		}
	} else {
		s.exclusion = min(max(s.Table.Bucket(duplicateFraction*scale), 1), nearDuplicate)
		s.weight, s.radius, s.maxOverlap = balancedWeight*strength, balancedRadius*scale, maxPenalty/balancedWeight*scale
		if s.Table.CoarseCodes && strength > 0 {
			s.exclusion, s.radius = 0, coarseRadius*scale // equal codes may be different facts
		}
		if orderOnly {
			s.weight = min(rankWeight*strength/max(s.radius, math.SmallestNonzeroFloat32), math.MaxFloat32)
			s.maxOverlap = maxRankPenalty / rankWeight * s.radius
		} else if s.Table.Metric == space.InnerProduct {
			s.weight, s.maxOverlap = innerProductWeight*strength, maxInnerProductPenalty/innerProductWeight*scale
		} else {
			s.itemRadius = balancedRadius * scale
		}
		if strength > 0 {
			s.maxNearDuplicates = maxNearDuplicates
		}
	}
	s.radiusBucket = max(s.Table.Bucket(s.radius), nearDuplicate)

	s.baseScores = ensureLength(s.baseScores, len(s.IDs))
	s.penalties = ensureLength(s.penalties, s.rowCount)
	s.penaltyEpoch++
	if s.penaltyEpoch == 0 {
		clear(s.penalties)
		s.penaltyEpoch = 1
	}
	s.startPass(s.exclusion)
	s.minPairBucket, s.shownRows = nearDuplicate, s.shownRows[:0]
	for _, id := range s.ShownIDs {
		s.shownRows = append(s.shownRows, s.getRow(id))
	}
	slices.Sort(s.shownRows)
	for _, row := range slices.Compact(s.shownRows) {
		s.penalizeNeighbors(row)
	}
}

func (s *Selector) prefetchScoring(rows []uint32) {
	prefetch.At(s.penalties, rows)
	s.Table.PrefetchNeighbors(rows, 1)
}

// penalizeNeighbors adds a result to the penalties of the rows that it lists.
func (s *Selector) penalizeNeighbors(row uint32) {
	if row >= unknownRow {
		return
	}
	s.minPairBucket = min(s.minPairBucket, s.getCoverage(row))
	if s.exclusion == 0 {
		s.penalize([]uint32{row}, []uint8{0})
	}
	s.penalize(s.getNeighbors(row))
}

func (s *Selector) penalize(neighbors []uint32, buckets []uint8) {
	for i := 0; i < len(buckets) && buckets[i] < s.radiusBucket; i++ {
		p := s.getPenalty(neighbors[i])
		p.overlap += max(s.radius-s.Table.Distance(buckets[i]), 0)
		p.minBucket = min(p.minBucket, buckets[i])
		if buckets[i] < s.Table.NearDuplicateBucket && p.getNearDuplicateCount() < s.maxNearDuplicates {
			p.counts++
		}
		if buckets[i] < s.tightBucket && p.getTightCount() < s.maxNearDuplicates {
			p.counts += 1 << 4
		}
		s.penalties[neighbors[i]] = p
	}
}

func (s *Selector) getPenalty(row uint32) penalty {
	if row < unknownRow && s.penalties[row].epoch == s.penaltyEpoch {
		return s.penalties[row]
	}
	return penalty{epoch: s.penaltyEpoch, minBucket: math.MaxUint8}
}

// isDeferred reports whether a candidate comes after all others, whatever its score.
func (s *Selector) isDeferred(index int) bool {
	p := s.getPenalty(s.rows[index])
	if s.maxNearDuplicates == 0 || p.getNearDuplicateCount() < s.maxNearDuplicates {
		return false
	}
	return p.getTightCount() == s.maxNearDuplicates || s.getGroupBucket(s.baseScores[index]) > s.tightBucket
}

// getGroupBucket returns the bucket below which results count towards the limit on
// near-duplicates, for a candidate at the given distance from the query.
func (s *Selector) getGroupBucket(queryDistance float32) uint8 {
	if queryDistance < s.itemRadius {
		return s.Table.NearDuplicateBucket
	}
	return s.tightBucket
}

// GetGroupDistance is getGroupBucket as a distance.
func (s *Selector) GetGroupDistance(queryDistance float32) float32 {
	return s.Table.Distance(s.getGroupBucket(queryDistance))
}

// finishBalanced completes a short result with duplicates. Results stay in the order of selection.
func (s *Selector) finishBalanced() (bucket uint8, exhausted bool) {
	count := len(s.selected)
	if count < s.K && s.mayRelax() {
		s.markRelaxed()
		s.kept = append(s.kept[:0], s.selected...)
		s.selectByCutoff(0, s.kept)
	}
	if len(s.selected) > count {
		return 0, true
	}
	return s.minPairBucket, s.relaxed || count < s.K
}

// finishDistinct completes a short result with near-duplicates, and restores the candidates' order.
func (s *Selector) finishDistinct(selectedDeferred bool) (bucket uint8, exhausted bool) {
	if len(s.selected) < s.K && s.mayRelax() {
		return s.relaxThreshold(s.exclusion), true
	}
	slices.Sort(s.selected)
	return s.exclusion, len(s.selected) < s.K || selectedDeferred
}
