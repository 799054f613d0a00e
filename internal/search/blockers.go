package search

import (
	"github.com/lotusfilter/lotusfilter/internal/diversify"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// A blocker is an id that keeps close candidates from being results.
type blocker struct {
	id int64
	// exclusion is the distance below which it excludes them.
	exclusion float32
	// isResult says that it counts towards the limits on near-duplicates and on groups.
	isResult bool
}

// listBlockers returns the ids of Options.Without, the shown ids, and those of the results
// that are no farther from the query than maxDistance.
func (s *Selection) listBlockers(constraints diversify.Constraints, maxDistance float32) []blocker {
	var blockers []blocker
	for _, id := range s.Without {
		blockers = append(blockers, blocker{id, s.getNearDuplicateThreshold(), false})
	}
	for _, id := range s.ShownIDs {
		blockers = append(blockers, blocker{id, constraints.ExclusionDistance, true})
	}
	for _, index := range constraints.Results {
		if s.Distances == nil || space.AsDistance(s.Table.Metric, s.Distances[index]) <= maxDistance {
			blockers = append(blockers, blocker{s.candidates.IDs[index], constraints.ExclusionDistance, true})
		}
	}
	return blockers
}

func (s *Selection) getNearDuplicateThreshold() float32 {
	return s.Table.Distance(s.Table.NearDuplicateBucket)
}
