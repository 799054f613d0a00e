package diversify

import "slices"

const noGroup = -1

// grouping is the memory of a query with a limit for each group. Groups are numbered from 0.
type grouping struct {
	groupNumbers     map[string]int32
	groups           []int32 // by candidate
	shownGroupCounts []int
	groupCounts      []int // of the results so far, shown ones included
}

func (s *Selector) hasGroups() bool { return s.Group != nil }

func (s *Selector) findGroups() {
	clear(s.groupNumbers)
	s.groups, s.shownGroupCounts = s.groups[:0], s.shownGroupCounts[:0]
	s.lookUpRows(len(s.IDs))
	for index, row := range s.rows {
		group := int32(noGroup)
		if row != ignoredRow {
			group = s.getGroupNumber(s.Group(s.IDs[index], s.getName(index)))
		}
		s.groups = append(s.groups, group)
	}
	clear(s.seen)
	for _, id := range s.ShownIDs {
		if !s.markSeen(id) {
			continue
		}
		name := s.Table.Name(id)
		if name == "" && s.Names != nil { // only its candidate knows a name that the table lacks
			if index := slices.Index(s.IDs, id); index >= 0 {
				name = s.Names[index]
			}
		}
		if group := s.getGroupNumber(s.Group(id, name)); group != noGroup {
			s.shownGroupCounts[group]++
		}
	}
}

func (s *Selector) getGroupNumber(name string) int32 {
	if name == "" {
		return noGroup
	}
	number, ok := s.groupNumbers[name]
	if !ok {
		number = int32(len(s.groupNumbers))
		s.groupNumbers[name] = number
		s.shownGroupCounts = append(s.shownGroupCounts, 0)
	}
	return number
}

func (s *Selector) isGroupFull(index int) bool {
	group := s.groups[index]
	return group != noGroup && s.groupCounts[group] >= s.PerGroup
}

func (s *Selector) countInGroup(index int) {
	if group := s.groups[index]; group != noGroup {
		s.groupCounts[group]++
	}
}
