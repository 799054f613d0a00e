package diversify

import (
	"iter"
	"slices"
)

// A rowIndex finds the candidates of a row. It stores indexes plus one, so that zero
// means none. Its user must leave it empty, by remove or by clear.
type rowIndex struct {
	first []uint16 // by row
	next  []uint16 // by candidate: the next with the same row
}

func (x *rowIndex) build(rows []uint32, rowCount int) {
	x.first, x.next = ensureLength(x.first, rowCount), ensureLength(x.next, len(rows))
	for index, row := range slices.Backward(rows) {
		if row < unknownRow {
			x.next[index] = x.first[row]
			x.first[row] = uint16(index + 1)
		}
	}
}

func (x *rowIndex) contains(row uint32) bool { return x.first[row] != 0 }

// lookUp yields the candidates of a row, in order.
func (x *rowIndex) lookUp(row uint32) iter.Seq[int] {
	return func(yield func(int) bool) {
		for stored := x.first[row]; stored != 0; stored = x.next[stored-1] {
			if !yield(int(stored - 1)) {
				return
			}
		}
	}
}

// remove removes the candidates of a row, and appends them to indexes.
func (x *rowIndex) remove(indexes []int, row uint32) []int {
	for index := range x.lookUp(row) {
		indexes = append(indexes, index)
	}
	x.first[row] = 0
	return indexes
}

func (x *rowIndex) clear(rows []uint32) {
	for _, row := range rows {
		if row < unknownRow {
			x.first[row] = 0
		}
	}
}
