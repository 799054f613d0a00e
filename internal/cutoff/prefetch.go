package cutoff

import (
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/prefetch"
)

const (
	entriesPerLine = 16 // in a cache line
	prefetchBatch  = 64
)

// PrefetchWithin starts loading what Within will return for the given rows.
// Like the other prefetches, it ignores rows out of range.
func (v *View) PrefetchWithin(rows []uint32) {
	// Most rows are empty or lie on one line, and a needless prefetch is not
	// free. Which ones do is unpredictable, so this counts rather than branches.
	var lines [2 * prefetchBatch]uint32
	for batch := range slices.Chunk(rows, prefetchBatch) {
		n, headers := uint(0), v.headers
		for _, row := range batch {
			if uint(row) < uint(len(headers)) {
				first, length := headers[row].start, uint32(headers[row].within())
				last := first + min(length, entriesPerLine+1) - min(length, 1)
				lines[n%uint(len(lines))] = first
				n += uint(min(length, 1))
				lines[n%uint(len(lines))] = last
				n += uint(min((first^last)/entriesPerLine, 1))
			}
		}
		prefetch.At(v.neighbors, lines[:n])
	}
}

// PrefetchNeighbors starts loading the buckets of the given rows, and the
// first cache lines of their neighbours, as many as lines.
func (v *View) PrefetchNeighbors(rows []uint32, lines int) {
	var buffer [prefetchBatch]uint32
	for batch := range slices.Chunk(rows, prefetchBatch) {
		starts := buffer[:len(batch)]
		for i, row := range batch {
			if uint(row) < uint(len(v.headers)) {
				starts[i] = v.headers[row].start
			}
		}
		prefetch.At(v.entryBuckets, starts)
		for offset := 0; offset < min(lines*entriesPerLine, len(v.neighbors)); offset += entriesPerLine {
			prefetch.At(v.neighbors[offset:], starts)
		}
	}
}
