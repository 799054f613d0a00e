package cutoff

import (
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/lotusfilter/lotusfilter/internal/grow"
)

// noID is the first id of a deleted row.
const noID = -1

// idSet maps ids to rows and to names, in both directions.
type idSet struct {
	index  idIndex
	first  []int64 // by row: its first id, or noID
	shared []bool  // by row: whether it has several ids
	// Exact duplicates form a ring in insertion order, so that removal takes constant time.
	ring        map[int64]link
	names       map[int64]string
	byName      map[string]int64
	sortedNames *btree.Set[string]
	// The ids of a cluster are in its list instead of a ring.
	clusters    map[uint32]*Cluster
	memberIndex map[int64]uint32

	count       int
	deletedRows int
	next        uint64 // above every id ever used
}

// A link is an id's part of a ring. sequence ascends from the oldest id to the newest.
type link struct {
	older, newer int64
	sequence     uint64
}

func newIDSet(rows int) idSet {
	s := idSet{
		ring: map[int64]link{}, names: map[int64]string{}, byName: map[string]int64{}, sortedNames: new(btree.Set[string]),
		clusters: map[uint32]*Cluster{}, memberIndex: map[int64]uint32{},
	}
	s.addRows(rows)
	return s
}

func (s *idSet) hasNames() bool { return len(s.names) > 0 }

// addRows writes only past the end of s.first, so it may run on a copy of a set
// that others read.
func (s *idSet) addRows(n int) {
	oldCount := len(s.first)
	s.first, s.shared = grow.To(s.first, oldCount+n), grow.To(s.shared, oldCount+n)
	for row := oldCount; row < len(s.first); row++ {
		s.first[row], s.shared[row] = noID, false
	}
	s.deletedRows += n
}

// reserveIndex replaces the index by a larger one if it lacks capacity for ids.
// It may run on a copy of a set that others read.
func (s *idSet) reserveIndex(ids []int64) {
	maxID := findMaxID(ids)
	if s.index.hasCapacity(len(ids), maxID) {
		return
	}
	for id := range s.all {
		maxID = max(maxID, id)
	}
	index := newIDIndex(s.count+len(ids), maxID)
	for id, row := range s.all {
		index.set(id, row)
	}
	s.index = index
}

// yieldRowIDs yields the ids of a row, and returns false if yield does.
func (s *idSet) yieldRowIDs(row uint32, yield func(int64) bool) bool {
	first := s.first[row]
	if first == noID {
		return true
	}
	if c := s.clusters[row]; c != nil {
		return !slices.ContainsFunc(c.IDs, func(id int64) bool { return !yield(id) })
	}
	for id := first; yield(id); {
		l, shared := s.ring[id]
		if !shared || l.newer == first {
			return true
		}
		id = l.newer
	}
	return false
}

func (s *idSet) all(yield func(id int64, row uint32) bool) {
	for row := range uint32(len(s.first)) {
		if !s.yieldRowIDs(row, func(id int64) bool { return yield(id, row) }) {
			return
		}
	}
}

// put gives an id a row and, unless it is empty, a name. The index must have
// capacity for it, and the id must be in no other row.
func (s *idSet) put(id int64, row uint32, name string) {
	if s.index.get(id) != row {
		s.add(id, row)
	}
	if name != "" {
		s.removeName(id)
		s.names[id], s.byName[name] = name, id
		s.sortedNames.Insert(name)
	}
}

func (s *idSet) add(id int64, row uint32) {
	s.index.set(id, row)
	s.count++
	s.next = max(s.next, uint64(id)+1)
	c := s.clusters[row]
	if c != nil {
		s.memberIndex[id] = uint32(len(c.IDs))
		c.IDs = append(c.IDs, id)
	}
	oldest := s.first[row]
	s.shared[row] = oldest != noID
	if oldest == noID {
		s.first[row] = id
		s.deletedRows--
	}
	if oldest == noID || c != nil {
		return
	}
	newest := oldest
	if l, shared := s.ring[oldest]; shared {
		newest = l.older
	}
	s.join(newest, id)
	s.join(id, oldest)
	s.ring[id] = link{older: newest, newer: oldest, sequence: s.ring[newest].sequence + 1}
}

// getPosition returns a number that orders the ids of one row as yieldRowIDs does.
func (s *idSet) getPosition(id int64) uint64 {
	return s.ring[id].sequence + uint64(s.memberIndex[id])
}

// join makes two ids follow each other in their ring.
func (s *idSet) join(older, newer int64) {
	s.ring[older] = link{older: s.ring[older].older, newer: newer, sequence: s.ring[older].sequence}
	s.ring[newer] = link{older: older, newer: s.ring[newer].newer, sequence: s.ring[newer].sequence}
}

// remove drops an id, if the set has it.
func (s *idSet) remove(id int64) {
	row := s.index.get(id)
	if row == NoRow {
		return
	}
	s.index.set(id, NoRow)
	s.count--
	s.removeName(id)

	if c := s.clusters[row]; c != nil {
		s.first[row] = s.removeMember(c, id)
		s.shared[row] = len(c.IDs) > 1
	} else {
		next := s.unlink(id)
		_, s.shared[row] = s.ring[next]
		if s.first[row] == id {
			s.first[row] = next
		}
	}
	if s.first[row] == noID {
		s.deletedRows++
	}
}

// removeMember moves the last member of c to the index of id. It returns the
// first member that remains, or noID.
func (s *idSet) removeMember(c *Cluster, id int64) (first int64) {
	index, last := s.memberIndex[id], len(c.IDs)-1
	c.copyMember(int(index), last)
	c.IDs[index] = c.IDs[last]
	s.memberIndex[c.IDs[last]] = index
	delete(s.memberIndex, id)
	c.IDs = c.IDs[:last]
	if last == 0 {
		return noID
	}
	return c.IDs[0]
}

// unlink removes id from its ring. It returns the id that followed it, or noID
// if it was in no ring.
func (s *idSet) unlink(id int64) (next int64) {
	l, shared := s.ring[id]
	if !shared {
		return noID
	}
	delete(s.ring, id)
	if l.older == l.newer {
		delete(s.ring, l.newer) // a ring has at least two ids
	} else {
		s.join(l.older, l.newer)
	}
	return l.newer
}

func (s *idSet) removeName(id int64) {
	s.sortedNames.Delete(s.names[id])
	delete(s.byName, s.names[id])
	delete(s.names, id)
}

// copyNames gives s its own copy of the names of source.
func (s *idSet) copyNames(source *idSet) {
	s.names, s.byName, s.sortedNames = maps.Clone(source.names), maps.Clone(source.byName), source.sortedNames.Copy()
}
