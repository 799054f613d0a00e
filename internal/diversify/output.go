package diversify

import (
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/space"
)

// A Report says what a result guarantees.
type Report struct {
	// Gap is a lower bound on the minimum pairwise distance: no two results are closer,
	// nor a result and a shown id. It does not cover unknown ids.
	Gap float32
	// Dry says that the candidates were exhausted: there are fewer than K results, or the
	// rule had to select some that it had excluded or deferred. More candidates would help.
	Dry bool
	// Approximate says that Gap rests on a table that may miss a few pairs, or on sketches.
	Approximate bool
	// Unknown counts the results that are not in the table.
	Unknown int
	// Hidden counts the candidates that rank above a result and were not selected.
	Hidden int
	// Rounds counts the times that a search had to request more candidates.
	Rounds int
}

// Output is the result of a rule. Its indexes are into the input.
type Output struct {
	Report
	Selected []int
	// Suppressed is in the order of the candidates.
	Suppressed []Suppression
	// NeedsMore says that candidates beyond the last could change the result.
	NeedsMore bool
	// NeedsAlternatives says that they could do so only by having a lower penalty than a result.
	NeedsAlternatives bool
	// AssumedClose says that a candidate was excluded because neither its row nor a result's
	// is long enough to show their distance.
	AssumedClose bool
}

func (s *Selector) writeOutput(bucket uint8, exhausted bool) {
	out := &s.Output
	out.Report = Report{Gap: s.Table.Distance(bucket), Approximate: !s.Table.Exact}
	out.Selected, out.Suppressed, s.exhausted = append(out.Selected[:0], s.selected...), out.Suppressed[:0], exhausted
	lastRank := -1
	for _, rank := range s.selected {
		lastRank = max(lastRank, rank)
	}
	if s.reordered || s.PassUnknown {
		for i, rank := range s.selected {
			out.Selected[i] = s.getInputIndex(rank)
			if s.rows[rank] == unknownRow {
				out.Unknown++
			}
		}
	}
	out.Hidden = s.countUnselected(lastRank)

	lastFetched := len(s.IDs) - s.ExtraCount - 1
	for lastFetched >= 0 && s.IDs[lastFetched] == PaddingID {
		lastFetched--
	}
	hasHorizon := s.scoreHorizon > -math.MaxFloat32 // otherwise the last distance would be a needless cache miss
	isShort := exhausted || lastRank > lastFetched
	out.NeedsAlternatives = !isShort && hasHorizon && s.scoreHorizon > s.getDistanceOrZero(lastFetched)
	out.NeedsMore = isShort || out.NeedsAlternatives
	if out.NeedsMore && s.MaxDistance != nil && lastFetched >= 0 && s.exceedsMaxDistance(lastFetched) {
		order, _ := s.detectOrder()
		out.NeedsMore = order != ascending
	}
	out.Dry = exhausted && out.NeedsMore

	if s.resolveRule(s.Table.EpsilonGiven).kind == Balanced {
		bucket = s.Table.NearDuplicateBucket
	}
	if s.ListsSuppressed && lastRank >= 0 && bucket > 0 {
		s.listSuppressed(bucket, lastRank)
	}
}

func (s *Selector) getDistanceOrZero(index int) float32 {
	if index < 0 || s.Distances == nil {
		return 0
	}
	return s.getDistance(index)
}

// countUnselected counts the admitted candidates up to lastRank that are not results, nor shown.
func (s *Selector) countUnselected(lastRank int) int {
	count := lastRank + 1 - len(s.selected)
	if s.hasIgnored || len(s.ShownIDs) > 0 {
		s.resetSeen()
		for index, row := range s.rows[:lastRank+1] {
			if row == ignoredRow || s.seen[s.IDs[index]] {
				count--
			}
		}
	}
	return count
}

// Constraints say which of the candidates that a selection lacked could have changed it.
type Constraints struct {
	// Horizon is the distance to the query beyond which none could.
	Horizon float32
	// Results holds the indexes of what the rule selected before it had to relax.
	Results []int
	// A candidate could not if it is below ExclusionDistance from one of those or from a
	// shown id, or if MaxNearDuplicates of them, unless that is 0, are within [Selector.GetGroupDistance].
	ExclusionDistance float32
	MaxNearDuplicates int
	// Demoted holds the indexes of the candidates that only their penalties kept from being results.
	Demoted []int
}

// GetConstraints describes the last selection.
func (s *Selector) GetConstraints() Constraints {
	c := Constraints{ExclusionDistance: s.Table.Distance(s.exclusion), MaxNearDuplicates: int(s.maxNearDuplicates)}
	c.Results = slices.Clone(s.selected)
	if s.relaxed {
		c.Results = slices.Clone(s.unrelaxed)
	}
	c.Horizon = float32(math.Inf(-1))
	for i, rank := range c.Results {
		c.Horizon, c.Results[i] = max(c.Horizon, s.getDistanceOrZero(rank)), s.getInputIndex(rank)
	}
	switch {
	case s.exhausted && s.MaxDistance != nil:
		c.Horizon = space.AsDistance(s.Table.Metric, *s.MaxDistance)
	case s.exhausted:
		c.Horizon = float32(math.Inf(1))
	default:
		for _, entry := range s.heap {
			if rank := entry.index(); s.isEligible(rank, s.exclusion) && !s.isDeferred(rank) {
				c.Demoted = append(c.Demoted, s.getInputIndex(rank))
			}
		}
	}
	return c
}
