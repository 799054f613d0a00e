package diversify

import (
	"cmp"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// Pairs replaces a table's rows for one query. The rules request a row only when they
// need it, which for most rules is when they select it.
type Pairs interface {
	// Len returns the number of rows.
	Len() int
	// Row returns the row of an id, or cutoff.NoRow.
	Row(id int64) uint32
	// AppendNeighbors appends, in any order, the other rows within both radius and the row's coverage.
	AppendNeighbors(neighbors []space.Neighbor, row uint32, radius float32) []space.Neighbor
	// Coverage returns the bucket below which a row's neighbours are complete.
	Coverage(row uint32) uint8
}

// measuredRows caches the rows that Input.Pairs has given, laid out as a table's are.
type measuredRows struct {
	rowCount  int
	spans     []span // by row
	neighbors []uint32
	buckets   []uint8

	unsorted        []space.Neighbor
	unsortedBuckets []uint8
}

type span struct {
	start, end int32
	measured   bool
}

func (s *Selector) startRows() {
	if s.Pairs == nil {
		s.rowCount = s.Table.Len()
		return
	}
	s.rowCount = s.Pairs.Len()
	s.spans = slices.Grow(s.spans[:0], s.rowCount)[:s.rowCount]
	clear(s.spans)
	s.neighbors, s.buckets = s.neighbors[:0], s.buckets[:0]
}

// findRows sets rows to those of the candidates from first on, and reports whether all have one.
func (s *Selector) findRows(rows []uint32, first int) bool {
	ids := s.IDs[first:][:len(rows)]
	switch {
	case s.Pairs != nil:
		for i, id := range ids {
			rows[i] = s.Pairs.Row(id)
		}
	case s.Rows != nil:
		copy(rows, s.Rows[first:])
	default:
		return s.Table.Rows(rows, ids)
	}
	return !slices.Contains(rows, cutoff.NoRow)
}

func (s *Selector) getRow(id int64) uint32 {
	if s.Pairs != nil {
		return s.Pairs.Row(id)
	}
	return s.Table.Row(id)
}

func (s *Selector) getCoverage(row uint32) uint8 {
	if s.Pairs != nil {
		return s.Pairs.Coverage(row)
	}
	return s.Table.Coverage(row)
}

// getNeighbors returns the rows that a row lists, nearest first, and the buckets of their distances.
func (s *Selector) getNeighbors(row uint32) (rows []uint32, buckets []uint8) {
	if s.Pairs == nil {
		return s.Table.Neighbors(row)
	}
	if !s.spans[row].measured {
		s.measureRow(row)
	}
	span := s.spans[row]
	return s.neighbors[span.start:span.end], s.buckets[span.start:span.end]
}

func (s *Selector) getNeighborsBelow(row uint32, bucket uint8) []uint32 {
	rows, buckets := s.getNeighbors(row)
	n, _ := slices.BinarySearch(buckets, bucket)
	return rows[:n]
}

// measureRow appends a row to the cache, with a counting sort by bucket.
func (s *Selector) measureRow(row uint32) {
	if s.err = cmp.Or(s.err, s.Context.Err()); s.err != nil {
		return
	}
	s.unsorted = s.Pairs.AppendNeighbors(s.unsorted[:0], row, s.PairRadius)
	s.unsortedBuckets = s.unsortedBuckets[:0]
	var offsets [256]int32
	for _, neighbor := range s.unsorted {
		bucket := s.Table.Buckets.Of(neighbor.Distance())
		s.unsortedBuckets = append(s.unsortedBuckets, bucket)
		offsets[bucket]++
	}
	start := int32(len(s.neighbors))
	end := start
	for bucket, count := range &offsets {
		offsets[bucket], end = end, end+count
	}
	s.neighbors = slices.Grow(s.neighbors, len(s.unsorted))[:end]
	s.buckets = slices.Grow(s.buckets, len(s.unsorted))[:end]
	for i, bucket := range s.unsortedBuckets {
		s.neighbors[offsets[bucket]], s.buckets[offsets[bucket]] = s.unsorted[i].Row(), bucket
		offsets[bucket]++
	}
	s.spans[row] = span{start, end, true}
}
