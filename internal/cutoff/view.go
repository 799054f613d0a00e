package cutoff

import (
	"iter"
	"slices"
	"strings"

	"github.com/lotusfilter/lotusfilter/internal/mmap"
	"github.com/lotusfilter/lotusfilter/internal/prefetch"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// NoRow is the row of an id that the table does not have.
const NoRow = ^uint32(0)

// A View is one version of a table. The slices that it returns must not be changed.
type View struct {
	Settings
	*lineage
	version uint64
	Yield   Yield

	headers        []header
	neighbors      []uint32
	entryBuckets   []uint8
	unusedCount    int        // entries that rewritten rows have left behind
	scattered      bool       // whether rows may lie out of order, as rewritten ones do
	coverageCounts [256]int32 // the number of rows with each coverage

	signatures []uint16
	hashes     []uint16
	ids        idSet

	readOnly bool
	mapping  *mmap.File

	// Encoded covers the rows that adds have seen. Only the writer uses it.
	Encoded *Encoded
}

// Encoded lets an add compare new vectors with all rows without fetching them.
type Encoded struct {
	Scales []float32
	Codes  *simd.Codes
	Copies space.Copies
	Finder *BucketFinder
}

// A header is eight bytes, so that one load gives all that a rule needs of a row.
type header struct {
	start  uint32
	packed uint32 // from the low end: 12 bits within ε, 12 bits length, 8 bits coverage
}

func newHeader(start, within, length int, coverage uint8) header {
	return header{uint32(start), uint32(within) | uint32(length)<<12 | uint32(coverage)<<24}
}

func (h header) within() int     { return int(h.packed & MaxRowLength) }
func (h header) length() int     { return int(h.packed >> 12 & MaxRowLength) }
func (h header) coverage() uint8 { return uint8(h.packed >> 24) }

// Close releases the file that v is mapped from, if any.
func (v *View) Close() error {
	if v.mapping == nil {
		return nil
	}
	return v.mapping.Close()
}

// Len returns the number of rows, deleted ones included.
func (v *View) Len() int { return len(v.headers) }

// DeletedRows returns the number of rows that have no id left.
func (v *View) DeletedRows() int { return v.ids.deletedRows }

// Entries returns the sum of the rows' lengths.
func (v *View) Entries() int { return len(v.neighbors) - v.unusedCount }

// Distance returns the minimum distance of a bucket.
func (v *View) Distance(bucket uint8) float32 { return v.Buckets[bucket] }

// Bucket returns the lowest bucket whose distances are all at least distance.
func (v *View) Bucket(distance float32) uint8 { return v.Buckets.AtLeast(distance) }

// Coverage returns the bucket below which a row lists every other.
func (v *View) Coverage(row uint32) uint8 { return v.headers[row].coverage() }

// MedianCoverage returns the median coverage of the rows, and at least MinCoverage.
func (v *View) MedianCoverage() uint8 {
	bucket := uint8(255)
	for rowCount := int(v.coverageCounts[bucket]); 2*rowCount < v.Len(); rowCount += int(v.coverageCounts[bucket]) {
		bucket--
	}
	return max(bucket, v.MinCoverage)
}

// Neighbors returns the rows that a row lists, nearest first, and their buckets.
// They may include deleted rows.
func (v *View) Neighbors(row uint32) (rows []uint32, buckets []uint8) {
	h := v.headers[row]
	start, end := int(h.start), int(h.start)+h.length()
	return v.neighbors[start:end], v.entryBuckets[start:end]
}

// NeighborRows is [View.Neighbors] without the buckets.
func (v *View) NeighborRows(row uint32) []uint32 {
	rows, _ := v.Neighbors(row)
	return rows
}

// Within returns those of a row's [View.Neighbors] that are below ε.
func (v *View) Within(row uint32) []uint32 {
	h := v.headers[row]
	return v.neighbors[h.start:][:h.within()]
}

// Below returns those of a row's [View.Neighbors] that are below a bucket.
func (v *View) Below(row uint32, bucket uint8) []uint32 {
	if bucket == v.EpsilonBucket {
		return v.Within(row)
	}
	rows, buckets := v.Neighbors(row)
	n, _ := slices.BinarySearch(buckets, bucket)
	return rows[:n]
}

// IDCount returns the number of ids.
func (v *View) IDCount() int { return v.ids.count }

// Row returns the row of an id, or [NoRow].
func (v *View) Row(id int64) uint32 { return v.ids.index.get(id) }

// Rows sets rows[i] to the row of ids[i], and reports whether all have one.
// It prefetches their headers.
func (v *View) Rows(rows []uint32, ids []int64) bool {
	all := v.ids.index.getAll(rows, ids)
	const maxPrefetchCount = 1024 // a longer list is an allow-list, of whose rows few are read
	prefetch.At(v.headers, rows[:min(len(ids), maxPrefetchCount)])
	return all
}

// FirstID returns the first of [View.IDs], or −1 if the row is deleted.
func (v *View) FirstID(row uint32) int64 { return v.ids.first[row] }

// IDs yields the ids of a row: exact duplicates oldest first, and the members of
// a cluster by index. A deleted row has none.
func (v *View) IDs(row uint32) iter.Seq[int64] {
	return func(yield func(int64) bool) { v.ids.yieldRowIDs(row, yield) }
}

// IsShared reports whether a row, which may be [NoRow], has several ids.
func (v *View) IsShared(row uint32) bool { return row != NoRow && v.ids.shared[row] }

// ListRedundantIDs returns every id that is not the first of its row.
func (v *View) ListRedundantIDs() (ids []int64) {
	for row, isShared := range v.ids.shared {
		if isShared {
			first := len(ids)
			ids = slices.Delete(slices.AppendSeq(ids, v.IDs(uint32(row))), first, first+1)
		}
	}
	return ids
}

// All yields every id with its row, those of a row in the order of [View.IDs].
func (v *View) All() iter.Seq2[int64, uint32] { return v.ids.all }

// Named reports whether the ids have names.
func (v *View) Named() bool { return v.ids.hasNames() }

// ID returns the id that has a name.
func (v *View) ID(name string) (id int64, ok bool) {
	id, ok = v.ids.byName[name]
	return id, ok
}

// AppendIDs appends the ids of those names that the table has.
func (v *View) AppendIDs(ids []int64, names []string) []int64 {
	for _, name := range names {
		if id, ok := v.ID(name); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// Name returns the name of an id, or "" if it has none.
func (v *View) Name(id int64) string { return v.ids.names[id] }

// Names returns the names that start with prefix, sorted.
func (v *View) Names(prefix string) (names []string) {
	v.ids.sortedNames.Ascend(prefix, func(name string) bool {
		matches := strings.HasPrefix(name, prefix)
		if matches {
			names = append(names, name)
		}
		return matches
	})
	return names
}
