package diversify

import (
	"cmp"
	"slices"
)

// preference is the memory of a query with priorities.
//
// Near-duplicates exchange ranks before the rule runs, so that the one with the highest
// priority comes first, with the first one's distance. The rule then judges the
// candidates in that order, which keeps its bound on their distances true.
type preference struct {
	reordered    bool
	inputIndexes []int     // by rank
	priorities   []float64 // by input index, for the candidates that have near-duplicates
	previous     []int     // by rank: the rank before it in its duplicate group, or noRank

	byRow          rowIndex
	duplicateGroup []int
	ranks          []int
	reorderedIDs   []int64
}

const noRank = -1

// reorderByPriority reorders the candidates that are below bucket from each other.
func (s *Selector) reorderByPriority(bucket uint8) {
	if s.Prefer == nil || bucket == 0 || s.err != nil {
		return
	}
	s.lookUpRows(len(s.IDs))
	s.Table.PrefetchNeighbors(s.rows, 1)
	s.byRow.build(s.rows, s.rowCount)
	s.priorities = ensureLength(s.priorities, len(s.rows))
	s.inputIndexes, s.previous = s.inputIndexes[:0], s.previous[:0]
	for index := range s.rows {
		s.inputIndexes, s.previous = append(s.inputIndexes, index), append(s.previous, noRank)
	}
	for index, row := range s.rows {
		if row < unknownRow && s.byRow.contains(row) {
			s.rankDuplicateGroup(index, bucket)
		}
	}

	s.reorderedIDs = append(s.reorderedIDs[:0], s.IDs...)
	s.IDs, s.reordered = s.reorderedIDs, true
	s.ranks = append(s.ranks[:0], s.inputIndexes...)
	s.permute(s.ranks)
}

// rankDuplicateGroup collects the near-duplicates of a candidate that are in no earlier
// group, and assigns their ranks by priority. Their own near-duplicates do not join, or a
// chain of them could give the rank to a distant candidate.
func (s *Selector) rankDuplicateGroup(first int, bucket uint8) {
	group := s.byRow.remove(s.duplicateGroup[:0], s.rows[first])
	for _, row := range s.getNeighborsBelow(s.rows[first], bucket) {
		group = s.byRow.remove(group, row)
	}
	s.duplicateGroup = group
	if len(group) == 1 {
		return
	}
	for _, index := range group {
		s.priorities[index] = s.Prefer(s.IDs[index], s.getName(index))
	}
	slices.SortFunc(group, func(a, b int) int { return cmp.Or(cmp.Compare(s.priorities[b], s.priorities[a]), a-b) })
	s.ranks = append(s.ranks[:0], group...)
	slices.Sort(s.ranks)
	for i, rank := range s.ranks {
		s.inputIndexes[rank] = group[i]
		if i > 0 {
			s.previous[rank] = s.ranks[i-1]
		}
	}
}

// findPreferred returns the candidate to select instead of the one with the lowest score.
// A near-duplicate with a higher priority may have a slightly larger penalty.
func (s *Selector) findPreferred(rank int) int {
	if !s.reordered {
		return rank
	}
	for other := s.previous[rank]; other != noRank; other = s.previous[other] {
		outranks := s.priorities[s.inputIndexes[other]] > s.priorities[s.inputIndexes[rank]]
		available := s.isEligible(other, s.exclusion) && s.isDeferred(other) == s.isDeferred(rank)
		if outranks && available && s.areNearDuplicates(s.rows[other], s.rows[rank]) {
			rank = other
		}
	}
	return rank
}

func (s *Selector) areNearDuplicates(a, b uint32) bool {
	return a == b || slices.Contains(s.getNeighborsBelow(b, s.Table.NearDuplicateBucket), a)
}

// permute moves to each rank the candidate at sources[rank]. It overwrites sources.
func (s *Selector) permute(sources []int) {
	for start := range sources {
		rank := start
		for sources[rank] != start {
			source := sources[rank]
			s.swap(rank, source)
			sources[rank] = rank
			rank = source
		}
		sources[rank] = rank
	}
}

func (s *Selector) swap(a, b int) {
	s.IDs[a], s.IDs[b] = s.IDs[b], s.IDs[a]
	s.rows[a], s.rows[b] = s.rows[b], s.rows[a]
	if s.hasGroups() {
		s.groups[a], s.groups[b] = s.groups[b], s.groups[a]
	}
}

// getInputIndex returns the index in the input of the candidate that has a rank.
func (s *Selector) getInputIndex(rank int) int {
	if s.reordered {
		return s.inputIndexes[rank]
	}
	return rank
}
