package cutoff

import (
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/memory"
)

// Compacted returns v without its deleted rows. The others are renumbered in
// order.
func (v *View) Compacted() (*View, error) {
	if err := memory.Check("compacting the table", v.getCopySize()+2*int64(v.Entries())*EntryBytes); err != nil {
		return nil, err
	}
	next := newView(v.Settings)
	next.ExactRows = 0
	newRows := slices.Repeat([]uint32{NoRow}, v.Len())
	for row := range uint32(v.Len()) {
		if v.FirstID(row) == noID {
			continue
		}
		newRows[row] = uint32(len(next.signatures))
		next.signatures = append(next.signatures, v.signatures[row])
		next.hashes = append(next.hashes, v.hashes[row])
	}
	next.copyRows(v, func(row uint32) uint32 { return newRows[row] })

	ids := make([]int64, 0, v.IDCount())
	for id := range v.All() {
		ids = append(ids, id)
	}
	next.ids = newIDSet(next.Len())
	next.ids.reserveIndex(ids)
	for row, c := range v.Clusters() {
		if len(c.IDs) > 0 {
			moved := c.clone()
			moved.IDs = make([]int64, 0, len(c.IDs)) // added again below, in the same order
			next.ids.clusters[newRows[row]] = moved
		}
	}
	for _, id := range ids {
		next.ids.add(id, newRows[v.Row(id)])
	}
	next.ids.copyNames(&v.ids)
	next.Succeed(v)
	next.finishVersion()
	return next, nil
}

// Wasteful reports whether rewritten rows have left more unused entries than used ones.
func (v *View) Wasteful() bool { return v.unusedCount > v.Entries() }

// Packed returns a shallow copy of v whose rows are contiguous and in order.
func (v *View) Packed() (*View, error) {
	next := *v
	if v.scattered {
		if err := memory.Check("packing the table", int64(v.Len())*bytesPerRow+int64(v.Entries())*EntryBytes); err != nil {
			return nil, err
		}
		next.copyRows(v, func(row uint32) uint32 { return row })
	}
	return &next, nil
}

// copyRows gives v the rows of source, contiguously. getNewRow preserves their
// order, and returns NoRow for those to omit.
func (v *View) copyRows(source *View, getNewRow func(uint32) uint32) {
	v.headers, v.unusedCount, v.scattered = make([]header, 0, source.Len()), 0, false
	v.neighbors, v.entryBuckets = make([]uint32, 0, source.Entries()), make([]uint8, 0, source.Entries())
	for row := range uint32(source.Len()) {
		if getNewRow(row) == NoRow {
			continue
		}
		start := len(v.neighbors)
		neighbors, buckets := source.Neighbors(row)
		for i, old := range neighbors {
			if other := getNewRow(old); other != NoRow {
				v.neighbors, v.entryBuckets = append(v.neighbors, other), append(v.entryBuckets, buckets[i])
			}
		}
		within, _ := slices.BinarySearch(v.entryBuckets[start:], v.EpsilonBucket)
		v.headers = append(v.headers, newHeader(start, within, len(v.entryBuckets)-start, source.Coverage(row)))
	}
	if len(v.neighbors) < source.Entries()*7/8 { // release the excess capacity
		v.headers, v.neighbors, v.entryBuckets = slices.Clone(v.headers), slices.Clone(v.neighbors), slices.Clone(v.entryBuckets)
	}
	v.countCoverages()
}
