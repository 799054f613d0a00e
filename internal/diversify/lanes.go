package diversify

import (
	"math"
	"math/bits"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
)

const (
	// lookAhead is how many candidates ahead of the pass their rows are fetched.
	lookAhead = 16
	// rowCacheLines is how many cache lines a row of the default length lies on.
	rowCacheLines = 3
)

// runLanes runs the cutoff pass in the live lanes, and returns those that found
// K results. A row is truncated in the lanes whose threshold is above its coverage.
//
// A candidate looks for selected rows in its own list, which decides every lane in
// which it is not truncated. Two truncated rows count as close, so a lane selects at
// most one. Until it has, selected rows also exclude those that they list, because a
// truncated row's own list might lack them.
func (s *Selector) runLanes(live uint64, minCoverage uint8) (done uint64) {
	if s.K > len(s.rows) {
		return 0
	}
	l, anyTruncated := s.lanes, s.lanes.tooClose[minCoverage]
	var truncatedSelected uint64
	s.resetSeen()
	for _, id := range s.ShownIDs {
		if row := s.getRow(id); row != cutoff.NoRow {
			truncatedSelected |= l.tooClose[s.getCoverage(row)]
			s.excludeInLanes(row, anyTruncated, minCoverage)
		}
	}

	var counter laneCounter
	counter.start(s.K)
	l.startGroups(s.shownGroupCounts, s.PerGroup)
	for index, row := range s.rows {
		if index%lookAhead == 0 {
			ahead := s.rows[min(index+lookAhead, len(s.rows)):]
			s.Table.PrefetchNeighbors(ahead[:min(lookAhead, len(ahead))], rowCacheLines)
			// The lanes that can no longer finish are the high ones, which read the most.
			if remaining := len(s.rows) - index; remaining < s.K {
				live &= counter.getLanesWithin(remaining)
			}
		}
		slot, open := uint16(firstSlot+index), live
		if s.hasGroups() {
			open &^= l.getFullLanes(s.groups[index])
		}
		switch {
		case row == unknownRow && s.markSeen(s.IDs[index]):
		case row >= unknownRow:
			continue
		case l.slots[row] != slot && !s.hasGroups():
			continue // a duplicate has the outcome of the first of its row, unless their groups differ
		default:
			rowSlot, truncated := l.slots[row], l.tooClose[s.getCoverage(row)]
			open &^= l.selected[rowSlot] | l.excluded[rowSlot] | truncated&truncatedSelected
			if open == 0 {
				continue
			}
			neighbors, buckets := s.getNeighbors(row)
			open = l.removeConflicts(open, neighbors, buckets)
			truncatedSelected |= open & truncated
			if s.Pairs != nil {
				s.excludeInLanes(row, open, 0) // which saves measuring the rows that it excludes
			} else if undecided := open & anyTruncated &^ truncatedSelected; undecided != 0 {
				s.excludeInLanes(row, undecided, minCoverage)
			}
			if rowSlot != slot {
				l.selected[rowSlot] |= open // which is where other rows look
				l.duplicateSlots = append(l.duplicateSlots, slot)
			}
		}
		l.selected[slot] = open
		done |= counter.add(open)
		if s.hasGroups() {
			l.countGroup(s.groups[index], open)
		}
		live &^= done
		if live == 0 {
			break
		}
	}
	for _, slot := range l.duplicateSlots {
		l.selected[l.slots[s.rows[slot-firstSlot]]] &^= l.selected[slot]
	}
	l.duplicateSlots = l.duplicateSlots[:0]
	return done
}

// removeConflicts returns those of the given lanes in which none of a candidate's
// neighbours is both selected and too close.
func (l *lanes) removeConflicts(lanes uint64, rows []uint32, buckets []uint8) uint64 {
	slots := l.slots
	for len(rows) >= 8 && len(buckets) >= 8 {
		lanes &^= l.selected[slots[rows[0]]]&l.tooClose[buckets[0]] |
			l.selected[slots[rows[1]]]&l.tooClose[buckets[1]] |
			l.selected[slots[rows[2]]]&l.tooClose[buckets[2]] |
			l.selected[slots[rows[3]]]&l.tooClose[buckets[3]] |
			l.selected[slots[rows[4]]]&l.tooClose[buckets[4]] |
			l.selected[slots[rows[5]]]&l.tooClose[buckets[5]] |
			l.selected[slots[rows[6]]]&l.tooClose[buckets[6]] |
			l.selected[slots[rows[7]]]&l.tooClose[buckets[7]]
		if lanes&l.tooClose[buckets[7]] == 0 {
			return lanes // those that follow are farther still
		}
		rows, buckets = rows[8:], buckets[8:]
	}
	for i, row := range rows {
		lanes &^= l.selected[slots[row]] & l.tooClose[buckets[i]]
	}
	return lanes
}

// excludeInLanes excludes a row's neighbours in those of the lanes where they are too
// close. It can skip those below minCoverage, which all list the row themselves.
func (s *Selector) excludeInLanes(row uint32, lanes uint64, minCoverage uint8) {
	l := s.lanes
	rows, buckets := s.getNeighbors(row)
	i := 0
	if s.Pairs == nil && minCoverage >= s.Table.EpsilonBucket {
		i = len(s.Table.Within(row))
	}
	for ; i < len(rows) && lanes&l.tooClose[buckets[i]] != 0; i++ {
		l.excluded[l.slots[rows[i]]] |= lanes & l.tooClose[buckets[i]]
	}
}

// A laneGroup holds the lanes in which a group has all the results that it may have.
type laneGroup struct {
	counter laneCounter
	full    uint64
}

func (l *lanes) startGroups(shown []int, limit int) {
	l.groups = l.groups[:0]
	for _, n := range shown {
		var group laneGroup
		if n >= limit {
			group.full = math.MaxUint64
		} else {
			group.counter.start(min(limit-n, MaxPool))
		}
		l.groups = append(l.groups, group)
	}
}

func (l *lanes) getFullLanes(group int32) uint64 {
	if group == noGroup {
		return 0
	}
	return l.groups[group].full
}

func (l *lanes) countGroup(group int32, selected uint64) {
	if group != noGroup {
		l.groups[group].full |= l.groups[group].counter.add(selected)
	}
}

// A laneCounter counts to k in every lane at once: a word holds one binary
// digit of all the counts, which start k short of overflowing.
type laneCounter struct {
	digits   [16]uint64
	bitCount int
}

func (c *laneCounter) start(k int) {
	c.bitCount = bits.Len(uint(k))
	for i := range c.bitCount {
		c.digits[i] = -uint64(-k >> i & 1)
	}
}

// add counts one in the given lanes, and returns those that reach k.
func (c *laneCounter) add(carry uint64) uint64 {
	for i, digit := range c.digits[:c.bitCount] {
		c.digits[i], carry = digit^carry, digit&carry
	}
	return carry
}

// getLanesWithin returns the lanes that n more would take to k: the carry of adding n.
func (c *laneCounter) getLanesWithin(n int) (carry uint64) {
	for i, digit := range c.digits[:c.bitCount] {
		addend := -uint64(n >> i & 1)
		carry = digit&addend | carry&(digit^addend)
	}
	return carry
}
