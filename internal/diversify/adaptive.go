package diversify

import (
	"math"
	"math/bits"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// The adaptive rule runs the cutoff pass at 64 thresholds at once, one in each
// bit of a word: its lanes. Lane 0 is the near-duplicate threshold. The others lie a
// fixed number of buckets under the highest threshold that the candidates could prove,
// densely at the top, where the best one usually is.
const laneCount = 64

// getLaneDepth is how many buckets under the top a lane's threshold is.
func getLaneDepth(lane int) int {
	n := laneCount - 1 - lane
	return n + max(n-32, 0) + 2*max(n-48, 0)
}

// lanesAbove[256+bucket−top] has the lanes, but lane 0, in which a pair at that
// bucket is too close.
var lanesAbove = func() (masks [512]uint64) {
	for i := range masks {
		for lane := 1; lane < laneCount; lane++ {
			if i-256 < -getLaneDepth(lane) {
				masks[i] |= 1 << lane
			}
		}
	}
	return masks
}()

var allLanes = func() (masks [256]uint64) {
	for i := range masks {
		masks[i] = math.MaxUint64
	}
	return masks
}()

// A row's slot is where its lanes are kept: firstSlot plus its index.
const (
	noSlot = iota
	shownSlot
	firstSlot
)

// lanes is the memory of the adaptive pass. Its arrays are indexed by every
// value of a byte or a slot, so they need no bounds checks.
type lanes struct {
	slots          []uint16        // by row; all noSlot between queries
	tooClose       [256]uint64     // by bucket: the lanes in which such a pair conflicts
	selected       [1 << 16]uint64 // by slot
	excluded       [1 << 16]uint64 // by slot; see runLanes
	groups         []laneGroup
	duplicateSlots []uint16 // the slots of candidates selected after the first of their row
}

// selectAdaptive selects the result with the lowest cost, and returns the bucket of its threshold.
func (s *Selector) selectAdaptive(lambda float64) (bucket uint8, exhausted bool) {
	if s.lanes == nil {
		s.lanes = new(lanes)
	}
	s.lookUpRows(len(s.IDs))
	if s.err != nil {
		return 0, false
	}
	s.Table.PrefetchNeighbors(s.rows[:min(len(s.rows), lookAhead)], rowCacheLines)
	minBucket := s.Table.NearDuplicateBucket
	s.exclusion = minBucket
	if s.K == 1 && len(s.ShownIDs) == 0 { // one result has no pairwise distance
		s.selectByCutoff(minBucket, nil)
		return minBucket, len(s.selected) == 0
	}

	top, minCoverage := s.assignSlots()
	l := s.lanes
	copy(l.tooClose[:minBucket], allLanes[:])
	copy(l.tooClose[minBucket:], lanesAbove[256+int(minBucket)-int(top):])
	done := s.runLanes(l.tooClose[minBucket]|1, minCoverage)
	s.clearSlots()
	switch {
	case done == 0 && s.mayRelax():
		return s.relaxThreshold(minBucket), true
	case done == 0:
		s.selectByCutoff(minBucket, nil)
		return minBucket, true
	}

	selected := l.selected[firstSlot:][:len(s.IDs)]
	best, bucket := s.findBestLane(done, selected, top, lambda)
	s.selected = slices.Grow(s.selected[:0], s.K)[:s.K]
	for index, n := 0, 0; n < s.K; index++ {
		s.selected[n] = index
		n += int(selected[index] >> best & 1)
	}
	s.exclusion = bucket
	return bucket, false
}

// findBestLane returns the lane with the lowest cost, and its threshold. A lane's
// cost is f with its threshold as the minimum pairwise distance, less a constant.
func (s *Selector) findBestLane(done uint64, selected []uint64, top uint8, lambda float64) (best int, bucket uint8) {
	// Nothing is known of an unknown id's distances, so its lanes get the lowest threshold.
	var withUnknown uint64
	if s.PassUnknown {
		for index, row := range s.rows {
			if row == unknownRow {
				withUnknown |= selected[index]
			}
		}
	}
	minBucket := s.Table.NearDuplicateBucket
	relevance := (1 - lambda) * float64(space.AsDistance(s.Table.Metric, 1)) / float64(s.K)
	sum, minCost := 0.0, math.Inf(1)
	for lane, step := range sumLaneDistances(selected, s.Distances) {
		sum += step
		if done>>lane&1 == 0 {
			continue
		}
		threshold := minBucket
		if lane > 0 && withUnknown>>lane&1 == 0 {
			threshold = uint8(max(int(top)-getLaneDepth(lane), int(minBucket)))
		}
		if cost := relevance*sum - lambda*float64(s.Table.Distance(threshold)); cost < minCost {
			best, minCost, bucket = lane, cost, threshold
		}
	}
	return best, bucket
}

// assignSlots gives each row among the candidates a slot. It returns the highest
// threshold that K of them could prove, and their minimum coverage.
func (s *Selector) assignSlots() (top, minCoverage uint8) {
	l := s.lanes
	l.slots = ensureLength(l.slots, s.rowCount)
	clear(l.selected[:firstSlot+len(s.rows)])
	clear(l.excluded[:firstSlot+len(s.rows)])
	l.selected[shownSlot] = math.MaxUint64
	s.setShownSlots(shownSlot)

	var coverageCounts [256]uint16
	minCoverage = math.MaxUint8
	for index, row := range s.rows {
		if row < unknownRow && l.slots[row] == noSlot {
			l.slots[row] = uint16(firstSlot + index)
			coverage := s.getCoverage(row)
			coverageCounts[coverage]++
			top, minCoverage = max(top, coverage), min(minCoverage, coverage)
		}
	}
	// All results but one must cover the threshold.
	for n := int(coverageCounts[top]); n < s.K-1 && top > minCoverage; n += int(coverageCounts[top]) {
		top--
	}
	return top, minCoverage
}

func (s *Selector) clearSlots() {
	s.setShownSlots(noSlot)
	for _, row := range s.rows {
		if row < unknownRow {
			s.lanes.slots[row] = noSlot
		}
	}
}

func (s *Selector) setShownSlots(slot uint16) {
	for _, id := range s.ShownIDs {
		if row := s.getRow(id); row != cutoff.NoRow {
			s.lanes.slots[row] = slot
		}
	}
}

// sumLaneDistances adds up, for each lane, the distances of the candidates that it
// selected, and returns each sum less the one before. Neighbouring lanes mostly
// agree, so that takes a step or two for a candidate rather than 64.
func sumLaneDistances(selected []uint64, distances []float32) (steps [laneCount]float64) {
	for index, mask := range selected {
		d := float64(distances[index])
		signed := [2]float64{-d, d}
		for edges := mask ^ mask<<1; edges != 0; edges &= edges - 1 {
			lane := bits.TrailingZeros64(edges) % laneCount
			steps[lane] += signed[mask>>lane&1]
		}
	}
	return steps
}
