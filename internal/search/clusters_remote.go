package search

import (
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/diversify"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// MinBallSize is the number of candidates from which a remote store is asked to omit a
// duplicate cluster. For a smaller group, that costs more than fetching it.
const MinBallSize = 100

// A Ball is the documents below Radius from the one that has ID.
type Ball struct {
	ID     int64
	Radius float32
}

// A BallFinder finds the duplicate clusters that fill a remote store's replies. No request
// is large enough to see past them, so the store must omit the members not yet fetched.
type BallFinder struct {
	balls   map[Ball]bool
	covered map[uint32]bool // the rows inside those balls
}

// FindNewBalls returns balls in which more candidates would not improve a selection on sketches.
//
// That holds for the candidates that a result excludes. Under a limit on near-duplicates it
// holds for all of a result's near-duplicates, once there are many to choose from.
// canWiden says that the search can otherwise request more candidates.
func (f *BallFinder) FindNewBalls(s *Selection, canWiden bool) (balls []Ball) {
	if len(s.IDs) < MinBallSize {
		return nil
	}
	if f.balls == nil {
		f.balls, f.covered = map[Ball]bool{}, map[uint32]bool{}
	}
	constraints, threshold := s.GetConstraints(), s.getNearDuplicateThreshold()
	blockers := s.listBlockers(constraints, cutoff.MaxDistance)
	nearDuplicates, excluded := make([][]space.Neighbor, len(blockers)), map[uint32]bool{}
	for i, b := range blockers {
		nearDuplicates[i] = s.Pairs.AppendNeighbors(nil, s.Pairs.Row(b.id), threshold)
		for _, neighbor := range nearDuplicates[i] {
			excluded[neighbor.Row()] = excluded[neighbor.Row()] || neighbor.Distance() < b.exclusion
		}
	}
	for i, b := range blockers {
		excludedCount, eligibleCount := 0, 0
		for _, neighbor := range nearDuplicates[i] {
			switch {
			case f.covered[neighbor.Row()]:
			case neighbor.Distance() < b.exclusion:
				excludedCount++
			case !excluded[neighbor.Row()]:
				eligibleCount++
			}
		}
		ball := Ball{b.id, min(b.exclusion, threshold)}
		// Options.Group may block all the fetched members, and none of the others.
		mayOmitEligible := s.Group == nil || !canWiden || s.isSaturated(nearDuplicates[i], blockers, constraints)
		if constraints.MaxNearDuplicates > 0 && eligibleCount >= MinBallSize && mayOmitEligible {
			ball.Radius = threshold
		} else if excludedCount < MinBallSize {
			continue
		}
		for _, neighbor := range nearDuplicates[i] {
			f.covered[neighbor.Row()] = f.covered[neighbor.Row()] || neighbor.Distance() < ball.Radius
		}
		if !f.balls[ball] {
			f.balls[ball] = true
			balls = append(balls, ball)
		}
	}
	return balls
}

// isSaturated reports whether a result and its near-duplicates already hold as many results
// as the rule or K allows.
func (s *Selection) isSaturated(nearDuplicates []space.Neighbor, blockers []blocker, constraints diversify.Constraints) bool {
	count := 1
	for _, b := range blockers {
		row := s.Pairs.Row(b.id)
		if b.isResult && slices.ContainsFunc(nearDuplicates, func(n space.Neighbor) bool { return n.Row() == row }) {
			count++
		}
	}
	return count >= min(constraints.MaxNearDuplicates, s.K+len(s.ShownIDs))
}
