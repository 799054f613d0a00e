// Package join finds the close pairs of a space, exactly or approximately, and
// collects them into the neighbour lists of a cutoff table.
package join

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// Lists collects the entries of each row of a space. Pairs may be offered
// concurrently and in any order, but each only once.
type Lists struct {
	cutoff.Shape
	space    *space.Space
	codes    *simd.Codes // those of space, or of a projection of it
	finder   *cutoff.BucketFinder
	excluded []bool // by row
	firstRow uint32 // the number that row 0 has in entries
	radii    [256]float32
	coverage []atomic.Uint32 // separate from lists, because scans read it sequentially
	lists    []list
}

type list struct {
	mu      sync.Mutex
	entries []cutoff.Entry
}

// NewLists returns empty lists. The joins skip every pair that has one of the
// excluded rows; the caller supplies those pairs through [Lists.OfferPair].
func NewLists(s *space.Space, shape cutoff.Shape, finder *cutoff.BucketFinder, excluded []uint32) *Lists {
	l := &Lists{
		Shape: shape, space: s, codes: s.Codes, finder: finder, excluded: make([]bool, s.Len()),
		coverage: make([]atomic.Uint32, s.Len()), lists: make([]list, s.Len()),
	}
	for bucket, distance := range shape.Buckets {
		l.radii[bucket] = space.Radius(distance)
	}
	for row := range uint32(s.Len()) {
		l.setCoverage(row, shape.InitialCoverage())
	}
	for _, row := range excluded {
		l.excluded[row] = true
	}
	return l
}

// Coverage returns the distance bucket below which a row accepts entries.
func (l *Lists) Coverage(row uint32) uint8 { return uint8(l.coverage[row].Load()) }

func (l *Lists) setCoverage(row uint32, bucket uint8) { l.coverage[row].Store(uint32(bucket)) }

func (l *Lists) radius(row uint32) float32 { return l.radii[l.Coverage(row)] }

// Entries returns the entries of a row, unordered. Call [Lists.TrimAll] first.
func (l *Lists) Entries(row uint32) []cutoff.Entry { return l.lists[row].entries }

// trim lowers the coverage of a row as far as its entries allow, and drops those beyond it.
func (l *Lists) trim(row uint32) {
	entries, coverage := l.Trim(l.lists[row].entries, l.Coverage(row))
	l.lists[row].entries = entries
	l.setCoverage(row, coverage)
}

// TrimAll trims every row.
func (l *Lists) TrimAll(ctx context.Context) error {
	return parallel.Each(ctx, l.space.Workers, len(l.lists), func(row int) error {
		l.trim(uint32(row))
		return nil
	})
}

// OfferPair adds each of two rows to the other's list, if that covers distance.
func (l *Lists) OfferPair(a, b uint32, distance float32) {
	bucket := l.finder.Of(distance)
	l.offer(a, l.firstRow+b, bucket)
	l.offer(b, l.firstRow+a, bucket)
}

func (l *Lists) offer(row, neighbor uint32, bucket uint8) {
	if bucket >= l.Coverage(row) {
		return
	}
	list := &l.lists[row]
	list.mu.Lock()
	if len(list.entries) == cap(list.entries) {
		l.ensureCapacity(row)
	}
	list.entries = append(list.entries, cutoff.NewEntry(neighbor, bucket))
	list.mu.Unlock()
}

// ensureCapacity trims a full list, and reallocates it if it is then still nearly
// full or, after truncation, mostly empty.
func (l *Lists) ensureCapacity(row uint32) {
	list := &l.lists[row]
	mayShrink := l.Coverage(row) != l.MinCoverage || len(list.entries) > cutoff.MaxRowLength
	if len(list.entries) > 0 && mayShrink {
		l.trim(row)
	}
	n := len(list.entries)
	capacity := max(n+n/2, l.NeighborCount*3/2, 6)
	if cap(list.entries) <= n+n/8 || cap(list.entries) > 4*capacity {
		list.entries = append(slices.Grow([]cutoff.Entry(nil), min(capacity, cutoff.MaxRowLength+1)+1), list.entries...)
	}
}
