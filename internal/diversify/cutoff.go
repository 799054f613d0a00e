package diversify

import (
	"slices"
	"sort"
)

// selectByCutoff is the paper's rule: it selects, in order, each candidate that is not
// below bucket from an earlier result. The candidates in kept are selected first.
func (s *Selector) selectByCutoff(bucket uint8, kept []int) {
	s.startPass(bucket)
	for _, index := range kept {
		s.seen[s.IDs[index]] = true
		s.selectCandidate(index, bucket)
	}
	hasFastPath := bucket == s.Table.EpsilonBucket && bucket > 0 && !s.hasGroups() && s.Pairs == nil
	for index := 0; index < len(s.IDs) && len(s.selected) < s.K; {
		if index == len(s.rows) {
			s.Table.PrefetchWithin(s.lookUpRows(s.getBatchSize()))
		}
		if hasFastPath && len(s.truncated) == 0 {
			index = s.selectAtEpsilon(index)
			if index == len(s.rows) || len(s.selected) == s.K {
				continue
			}
		}
		if s.isEligible(index, bucket) {
			s.selectCandidate(index, bucket)
		}
		index++
	}
}

// selectAtEpsilon is the common case of selectByCutoff's loop, kept in registers: the
// threshold is ε, and rows are in the table and cover it. It returns the index where that ends.
func (s *Selector) selectAtEpsilon(index int) int {
	table, rows, stamps, epoch, selected := s.Table, s.rows, s.stamps, s.epoch, s.selected
	for ; index < len(rows); index++ {
		row := rows[index]
		if uint(row) >= uint(len(stamps)) {
			break
		}
		if stamps[row] == epoch {
			continue
		}
		if len(selected) == s.K || table.Coverage(row) < table.EpsilonBucket {
			break
		}
		selected = append(selected, index)
		stamps[row] = epoch
		for _, neighbor := range table.Within(row) {
			stamps[neighbor] = epoch
		}
	}
	s.selected = selected
	return index
}

// startPass starts a selection in which only the shown ids are results.
func (s *Selector) startPass(bucket uint8) {
	s.selected, s.truncated = s.selected[:0], s.truncated[:0]
	s.epoch++
	if s.epoch == 0 {
		clear(s.stamps)
		s.epoch = 1
	}
	s.resetSeen()
	if s.hasGroups() {
		s.groupCounts = append(s.groupCounts[:0], s.shownGroupCounts...)
	}
	for _, id := range s.ShownIDs {
		s.excludeNeighbors(s.getRow(id), bucket)
	}
}

// isEligible reports whether a candidate can still be selected at a threshold.
func (s *Selector) isEligible(index int, bucket uint8) bool {
	row := s.rows[index]
	switch {
	case row == ignoredRow || s.hasGroups() && s.isGroupFull(index):
		return false
	case row == unknownRow || bucket == 0:
		return !s.seen[s.IDs[index]]
	default:
		return s.stamps[row] != s.epoch && (len(s.truncated) == 0 || s.isFarFromTruncated(row, bucket))
	}
}

// selectCandidate makes a candidate a result, and excludes those below bucket from it.
func (s *Selector) selectCandidate(index int, bucket uint8) {
	s.selected = append(s.selected, index)
	if s.hasGroups() {
		s.countInGroup(index)
	}
	if s.rows[index] == unknownRow || bucket == 0 {
		s.seen[s.IDs[index]] = true
		return
	}
	s.excludeNeighbors(s.rows[index], bucket)
}

// excludeNeighbors stamps a selected row, and the rows that it lists below bucket.
func (s *Selector) excludeNeighbors(row uint32, bucket uint8) {
	if row >= unknownRow || bucket == 0 {
		return
	}
	stamps, epoch := s.stamps, s.epoch
	stamps[row] = epoch
	neighbors, buckets := s.getNeighbors(row)
	for i := 0; i < len(buckets) && buckets[i] < bucket; i++ {
		stamps[neighbors[i]] = epoch
	}
	if s.getCoverage(row) < bucket {
		s.truncated = append(s.truncated, row)
	}
}

// isFarFromTruncated reports whether a row is provably not below bucket from any
// selected row whose list is truncated. Only the row's own list can prove that.
func (s *Selector) isFarFromTruncated(row uint32, bucket uint8) bool {
	if s.getCoverage(row) < bucket {
		s.Output.AssumedClose = true
		return false
	}
	neighbors := s.getNeighborsBelow(row, bucket)
	return !slices.ContainsFunc(s.truncated, func(selected uint32) bool { return slices.Contains(neighbors, selected) })
}

// mayRelax reports whether a rule without a guarantee selects excluded candidates when
// no others are left. A caller who sets MaxDistance expects a short result instead.
func (s *Selector) mayRelax() bool { return s.MaxDistance == nil || s.Fill }

// markRelaxed records what the rule selected on its own terms.
func (s *Selector) markRelaxed() {
	if !s.relaxed {
		s.unrelaxed, s.relaxed = append(s.unrelaxed[:0], s.selected...), true
	}
}

// relaxThreshold lowers bucket until K candidates are selected or none remain, and
// returns the new bucket.
//
// Below the near-duplicate threshold it keeps what that threshold selected and adds to
// it. Starting again there would replace distinct results by nearer near-duplicates.
func (s *Selector) relaxThreshold(bucket uint8) uint8 {
	s.markRelaxed()
	s.selectByCutoff(0, nil)
	requiredCount := len(s.selected)
	minBucket := min(bucket, s.Table.NearDuplicateBucket)
	s.kept = s.kept[:0]
	s.selectByCutoff(minBucket, nil)
	if len(s.selected) < requiredCount {
		s.kept = append(s.kept, s.selected...)
		bucket, minBucket = minBucket, 0
	}
	bucket -= uint8(sort.Search(int(bucket-minBucket), func(decrement int) bool {
		s.selectByCutoff(bucket-uint8(decrement), s.kept)
		return len(s.selected) >= requiredCount
	}))
	s.selectByCutoff(bucket, s.kept)
	slices.Sort(s.selected)
	return bucket
}
