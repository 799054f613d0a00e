package cutoff

import "encoding/binary"

const (
	// MaxRowLength is the longest row. One that would be longer is truncated: its
	// coverage falls below MinCoverage.
	MaxRowLength = 4095
	// maxTruncatedLength is the longest truncated row. Such a row is incomplete at
	// MinCoverage whatever its length, so it is kept short.
	maxTruncatedLength = 256
	// maxLengthFactor times NeighborCount limits a row's length beyond MinCoverage.
	// Without it, a row would list every vector of a dense group nearby.
	maxLengthFactor = 4

	// EntryBytes is the size of an entry.
	EntryBytes = 5
)

// An Entry is a neighbour in a row.
type Entry struct {
	row    [4]byte
	Bucket uint8
}

// NewEntry returns the entry for a row in a distance bucket.
func NewEntry(row uint32, bucket uint8) Entry {
	e := Entry{Bucket: bucket}
	binary.LittleEndian.PutUint32(e.row[:], row)
	return e
}

// Row returns the neighbour.
func (e Entry) Row() uint32 { return binary.LittleEndian.Uint32(e.row[:]) }

// A Shape determines what rows hold. A row lists exactly the rows below one bucket,
// its coverage. That is at least MinCoverage, and extends until the row holds
// NeighborCount entries and all below PenaltyBucket, if that keeps the row short.
type Shape struct {
	Buckets       *Buckets `json:"-"`
	MinCoverage   uint8    `json:"min_coverage"`
	PenaltyBucket uint8    `json:"penalty_bucket"`
	NeighborCount int      `json:"neighbor_count"`
}

// InitialCoverage returns the initial coverage of a row that has no entries yet.
func (s *Shape) InitialCoverage() uint8 {
	if s.NeighborCount == 0 {
		return s.MinCoverage
	}
	return 255
}

// Trim lowers a row's coverage as far as its entries allow, and drops those beyond
// it. More entries never give a higher coverage, so the final row does not depend
// on the order of the entries or on how often it is trimmed.
func (s *Shape) Trim(entries []Entry, coverage uint8) ([]Entry, uint8) {
	var counts [256]int32
	withinMinCoverage := 0
	for _, e := range entries {
		counts[e.Bucket]++
		if e.Bucket < s.MinCoverage {
			withinMinCoverage++
		}
	}
	bucket, entryCount := s.MinCoverage, withinMinCoverage
	requiredCount, maxCount := s.NeighborCount, maxLengthFactor*s.NeighborCount
	truncated := coverage < s.MinCoverage || withinMinCoverage > MaxRowLength
	if truncated {
		bucket, entryCount = 0, 0
		requiredCount, maxCount = maxTruncatedLength+1, maxTruncatedLength
		coverage = min(coverage, s.MinCoverage-1)
	}
	for bucket < coverage && (entryCount < requiredCount || bucket < s.PenaltyBucket) {
		entryCount += int(counts[bucket])
		if entryCount > maxCount {
			break
		}
		bucket++
	}
	keptCount := 0
	for _, e := range entries {
		entries[keptCount] = e
		if e.Bucket < bucket {
			keptCount++
		}
	}
	return entries[:keptCount], bucket
}
