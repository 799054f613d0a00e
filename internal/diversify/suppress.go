package diversify

import (
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
)

// A Suppression is a candidate that a result suppresses.
type Suppression struct {
	// Index is the candidate's index in the input, and Result the result's in Output.Selected.
	Index, Result int
	// NearDuplicate says that the two are near-duplicates, and not only similar.
	NearDuplicate bool
}

// suppression is the memory of listSuppressed.
type suppression struct{ nearestResults []nearestResult }

type nearestResult struct {
	result int
	bucket uint8
}

// listSuppressed lists the candidates that are below bucket from a result, and those
// that are similar to one and rank above the last.
func (s *Selector) listSuppressed(bucket uint8, lastRank int) {
	s.lookUpRows(len(s.IDs))
	similar := max(bucket, s.Table.Bucket(cutoff.PenaltyRadiusFraction*s.Table.DistanceScale))
	s.findNearestResults(similar)
	s.resetSeen()
	for _, rank := range s.selected {
		s.seen[s.IDs[rank]] = true
	}
	for rank, nearest := range s.nearestResults {
		suppressed := nearest.bucket < bucket || nearest.bucket < similar && rank < lastRank
		if suppressed && s.markSeen(s.IDs[rank]) {
			s.Output.Suppressed = append(s.Output.Suppressed,
				Suppression{s.getInputIndex(rank), nearest.result, nearest.bucket < s.Table.NearDuplicateBucket})
		}
	}
	if s.reordered {
		slices.SortFunc(s.Output.Suppressed, func(a, b Suppression) int { return a.Index - b.Index })
	}
}

// findNearestResults finds each candidate's nearest result below limit, and of equals
// the first. A candidate that has none gets the bucket limit.
func (s *Selector) findNearestResults(limit uint8) {
	s.nearestResults = s.nearestResults[:0]
	for range s.rows {
		s.nearestResults = append(s.nearestResults, nearestResult{bucket: limit})
	}
	s.byRow.build(s.rows, s.rowCount)
	defer s.byRow.clear(s.rows)
	update := func(row uint32, candidate nearestResult) {
		for rank := range s.byRow.lookUp(row) {
			if candidate.bucket < s.nearestResults[rank].bucket {
				s.nearestResults[rank] = candidate
			}
		}
	}
	for result, rank := range s.selected {
		row := s.rows[rank]
		if row == unknownRow {
			continue
		}
		update(row, nearestResult{result, 0})
		neighbors, buckets := s.getNeighbors(row)
		for i := 0; i < len(buckets) && buckets[i] < limit; i++ {
			update(neighbors[i], nearestResult{result, buckets[i]})
		}
	}
}
