package cutoff

import (
	"math/bits"
	"math/rand/v2"

	"github.com/lotusfilter/lotusfilter/internal/prefetch"
)

// idIndex maps ids to rows. The filter looks up every candidate, so this is an
// array where ids are dense, and otherwise a hash table that, unlike a Go map,
// can prefetch a batch of slots. Either way its size follows the number of
// ids, not their values.
type idIndex struct {
	dense []uint32 // by id; used if slots is nil

	slots      []idSlot
	used       int
	shift      uint8
	multiplier uint64 // random, so that no set of ids is always slow
}

// A removed id keeps its slot, with NoRow, until the table next grows.
type idSlot struct {
	key int64 // ^id, so that the zero slot is free
	row uint32
}

// newIDIndex returns an index with capacity for more than count ids up to maxID.
func newIDIndex(count int, maxID int64) idIndex {
	if maxID < int64(8*count+1024) {
		dense := make([]uint32, maxID+1+int64(count/4+1024))
		for i := range dense {
			dense[i] = NoRow
		}
		return idIndex{dense: dense}
	}
	size := bits.Len(uint(5*count/2 + 16))
	return idIndex{slots: make([]idSlot, 1<<size), shift: uint8(64 - size), multiplier: rand.Uint64() | 1}
}

// findMaxID returns the largest of ids, or noID if none is valid.
func findMaxID(ids []int64) int64 {
	maxID := int64(noID)
	for _, id := range ids {
		maxID = max(maxID, id)
	}
	return maxID
}

// hasCapacity reports whether count more ids up to maxID can be set.
func (x *idIndex) hasCapacity(count int, maxID int64) bool {
	if x.slots == nil {
		return maxID < int64(len(x.dense))
	}
	return 2*(x.used+count) <= len(x.slots)
}

func (x *idIndex) hashID(id int64) int {
	high, low := bits.Mul64(uint64(id), x.multiplier)
	return int((high ^ low) * 0x9e3779b97f4a7c15 >> (x.shift & 63))
}

// findSlot probes from index for the slot of id, or else the first free slot.
func (x *idIndex) findSlot(id int64, index int) *idSlot {
	for x.slots[index].key != ^id && x.slots[index].key != 0 {
		index = (index + 1) & (len(x.slots) - 1)
	}
	return &x.slots[index]
}

func (x *idIndex) set(id int64, row uint32) {
	if x.slots == nil {
		x.dense[id] = row
		return
	}
	s := x.findSlot(id, x.hashID(id))
	if s.key == 0 {
		x.used++
	}
	*s = idSlot{^id, row}
}

func (x *idIndex) get(id int64) uint32 {
	if uint64(id) < uint64(len(x.dense)) {
		return x.dense[id]
	}
	if x.slots != nil {
		if s := x.findSlot(id, x.hashID(id)); s.key != 0 {
			return s.row
		}
	}
	return NoRow
}

// getAll sets rows[i] to the row of ids[i], and reports whether all have one.
func (x *idIndex) getAll(rows []uint32, ids []int64) bool {
	rows = rows[:len(ids)]
	var rowBits uint32 // no real row has the top bit
	if dense := x.dense; x.slots == nil {
		for i, id := range ids {
			row := NoRow
			if uint64(id) < uint64(len(dense)) {
				row = dense[id]
			}
			rows[i] = row
			rowBits |= row
		}
		return rowBits>>31 == 0
	}
	for i, id := range ids {
		rows[i] = uint32(x.hashID(id))
	}
	prefetch.At(x.slots, rows)
	for i, id := range ids {
		row := NoRow
		if s := x.findSlot(id, int(rows[i])); s.key != 0 {
			row = s.row
		}
		rows[i] = row
		rowBits |= row
	}
	return rowBits>>31 == 0
}
