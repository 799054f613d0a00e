package cutoff

import (
	"cmp"
	"iter"
	"slices"
)

// A Subset is some ids in one version of a table. It does not change, and its size and
// the time of its methods depend only on the number of those ids.
type Subset struct {
	// Rows holds the distinct rows of the ids.
	Rows []uint32

	version uint64
	members idIndex
	// sharedIDs holds the ids of each row that has several in the table, in the order of [View.IDs].
	sharedIDs map[uint32][]int64
}

// NewSubset returns the subset of the given ids. They may repeat, and the table need not have them.
func (v *View) NewSubset(ids []int64) *Subset {
	rows := make([]uint32, len(ids))
	v.Rows(rows, ids)
	s := &Subset{Rows: rows[:0], version: v.version, members: newIDIndex(len(ids), findMaxID(ids)), sharedIDs: map[uint32][]int64{}}
	for i, id := range ids {
		if id < 0 || s.Contains(id) {
			continue
		}
		s.members.set(id, 0)
		row := rows[i]
		if row == NoRow {
			continue
		}
		if v.IsShared(row) {
			s.sharedIDs[row] = append(s.sharedIDs[row], id)
			if len(s.sharedIDs[row]) > 1 {
				continue
			}
		}
		s.Rows = append(s.Rows, row)
	}
	for _, ids := range s.sharedIDs {
		slices.SortFunc(ids, func(a, b int64) int { return cmp.Compare(v.ids.getPosition(a), v.ids.getPosition(b)) })
	}
	return s
}

// IsOf reports whether the subset was made from this version of the table.
func (s *Subset) IsOf(v *View) bool { return s.version == v.version }

// Contains reports whether id is one of the subset's.
func (s *Subset) Contains(id int64) bool { return s.members.get(id) != NoRow }

// IDs is [View.IDs] for the ids of the subset.
func (s *Subset) IDs(v *View, row uint32) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		ids := s.sharedIDs[row]
		if first := v.FirstID(row); ids == nil && s.Contains(first) {
			yield(first)
		}
		for _, id := range ids {
			if !yield(id) {
				return
			}
		}
	}
}
