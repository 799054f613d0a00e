package search

import (
	"maps"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
)

// findFullGroups returns the groups that have all their results among the blockers.
func (t *TableSearch) findFullGroups(blockers []blocker) map[string]bool {
	counts, counted, full := map[string]int{}, map[int64]bool{}, map[string]bool{}
	for _, b := range blockers {
		if !b.isResult || counted[b.id] {
			continue
		}
		counted[b.id] = true
		group := t.Group(b.id, t.View.Name(b.id))
		if counts[group]++; group != "" && counts[group] >= t.PerGroup {
			full[group] = true
		}
	}
	return full
}

// excludeFullGroups makes the predicate reject the other members of the groups that a short
// selection has filled, and reports whether any is new. A group may be larger than any number
// of candidates. While the candidates are few, more of them cost less than the predicate.
func (t *TableSearch) excludeFullGroups(s *Selection) bool {
	const minCandidateCount = 1024
	if t.Group == nil || !s.Output.Dry || len(t.expanded) < minCandidateCount {
		return false
	}
	p := &t.Predicate
	full := t.findFullGroups(s.listBlockers(s.GetConstraints(), cutoff.MaxDistance))
	maps.Copy(full, p.fullGroups)
	if len(full) == len(p.fullGroups) {
		return false
	}
	p.fullGroups, p.exemptIDs = full, map[int64]bool{}
	for _, index := range s.Output.Selected {
		p.exemptIDs[t.expanded[index].ID] = true
	}
	for _, suppressed := range s.Output.Suppressed {
		p.exemptIDs[t.expanded[suppressed.Index].ID] = true
	}
	return true
}
