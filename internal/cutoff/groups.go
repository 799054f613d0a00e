package cutoff

import (
	"cmp"
	"slices"
)

// NearDuplicateGroups returns the connected components of two or more ids in the
// graph of exact duplicates and near-duplicates, largest first.
func (v *View) NearDuplicateGroups() [][]int64 { return v.FindGroups(v.NearDuplicateBucket) }

// FindGroups is [View.NearDuplicateGroups] for the rows that are below a bucket from each other.
func (v *View) FindGroups(bucket uint8) [][]int64 {
	parent := make([]uint32, v.Len())
	for row := range parent {
		parent[row] = uint32(row)
	}
	findRoot := func(row uint32) uint32 {
		for parent[row] != row {
			parent[row] = parent[parent[row]]
			row = parent[row]
		}
		return row
	}
	for row := range uint32(v.Len()) {
		if v.FirstID(row) == noID {
			continue
		}
		for _, other := range v.Below(row, bucket) {
			if v.FirstID(other) != noID {
				parent[findRoot(other)] = findRoot(row)
			}
		}
	}

	members := make([][]int64, v.Len())
	for id, row := range v.All() {
		members[findRoot(row)] = append(members[findRoot(row)], id)
	}
	groups := slices.DeleteFunc(members, func(ids []int64) bool { return len(ids) < 2 })
	for _, ids := range groups {
		slices.Sort(ids)
	}
	slices.SortFunc(groups, func(a, b []int64) int { return cmp.Or(len(b)-len(a), cmp.Compare(a[0], b[0])) })
	return groups
}
