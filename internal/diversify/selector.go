package diversify

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// PaddingID is the id with which FAISS pads a short result.
const PaddingID = -1

// These stand in Selector.rows for a candidate that has no row.
const (
	ignoredRow = cutoff.NoRow     // padding, or excluded by an option
	unknownRow = cutoff.NoRow - 1 // admitted by PassUnknown
)

// Input is the candidates of one query, best first, and what tells how close they are.
type Input struct {
	IDs []int64
	// Rows, Names and Distances are nil, or have a value for each id.
	Rows      []uint32
	Names     []string
	Distances []float32
	// ExtraCount is the number of trailing candidates that lie beyond the fetched
	// range, so that nearer ones may be missing before them.
	ExtraCount int
	// ShownIDs holds Options.Shown, and the ids of Options.ShownNames.
	ShownIDs []int64

	// Table gives the thresholds. It also gives the close pairs, unless Pairs is set.
	Table *cutoff.View
	Pairs Pairs
	// PairRadius is the distance up to which Pairs is queried.
	PairRadius float32
	// ListsSuppressed requests Output.Suppressed.
	ListsSuppressed bool
	// Context ends the queries of Pairs.
	Context context.Context
}

// A Selector is the working memory of the rules. It serves one query at a time,
// and allocates nothing once it has grown. After a panic it must not be used again.
type Selector struct {
	Input
	Options
	// Output is valid until the next call of Select.
	Output Output
	err    error

	rows       []uint32 // by index, for the candidates looked up so far
	selected   []int
	hasFilters bool // some option excludes candidates
	hasIgnored bool

	// A row is excluded if its stamp equals epoch, so that a new epoch clears all.
	stamps []uint8
	epoch  uint8
	// truncated holds the selected rows whose coverage is below the cutoff.
	truncated []uint32
	// seen holds the selected ids, where rows cannot tell them apart.
	seen map[int64]bool
	// withoutRows holds the rows of Options.Without, and their near-duplicates.
	withoutRows map[uint32]bool

	// exclusion is the bucket below which a result excluded candidates, before any relaxation.
	exclusion uint8
	// unrelaxed holds what the rule had selected when the candidates ran out, if it went on.
	unrelaxed []int
	relaxed   bool
	exhausted bool
	kept      []int

	measuredRows
	scoring
	preference
	grouping
	suppression
	lanes *lanes
}

// Select runs the rule of s.Options on s.Input, and leaves the result in s.Output.
func (s *Selector) Select() error {
	if err := s.start(); err != nil {
		return err
	}
	bucket, exhausted := s.applyRule()
	if s.err == nil {
		s.writeOutput(bucket, exhausted)
	}
	return s.err
}

// start validates the arguments and resets the memory.
func (s *Selector) start() error {
	switch err := s.Validate(); {
	case err != nil:
		return err
	case len(s.IDs) > MaxPool:
		return fmt.Errorf("%d candidates are more than the limit of %d", len(s.IDs), MaxPool)
	case s.Distances != nil && len(s.Distances) != len(s.IDs):
		return fmt.Errorf("%d distances for %d candidates", len(s.Distances), len(s.IDs))
	case s.Distances == nil && s.MaxDistance != nil && len(s.IDs) > 0:
		return errors.New("a maximum distance needs the candidates' distances")
	}
	if s.MaxDistance != nil {
		if order, err := s.detectOrder(); order == descending && err != nil {
			return err
		}
	}
	if s.seen == nil {
		s.seen, s.withoutRows, s.groupNumbers = map[int64]bool{}, map[uint32]bool{}, map[string]int32{}
	}
	s.rows, s.selected, s.heap = s.rows[:0], s.selected[:0], s.heap[:0]
	s.err, s.hasIgnored, s.reordered, s.relaxed = nil, false, false, false
	s.Output.AssumedClose = false
	s.maxNearDuplicates, s.scoreHorizon = 0, float32(math.Inf(-1))
	s.startRows()
	s.stamps = ensureLength(s.stamps, s.rowCount)

	s.hasFilters = s.Allow != nil || s.AllowName != nil || s.MaxDistance != nil || len(s.Without) > 0
	if s.hasFilters {
		s.findWithoutRows()
	}
	if s.hasGroups() {
		s.findGroups()
	}
	return nil
}

// ensureLength returns values if it has n of them, and otherwise more than n zeros.
func ensureLength[T any](values []T, n int) []T {
	if len(values) < n {
		return make([]T, n+n/8)
	}
	return values
}

// lookUpRows finds the rows of up to n more candidates, and returns them.
func (s *Selector) lookUpRows(n int) []uint32 {
	first := len(s.rows)
	ids := s.IDs[first:min(first+n, len(s.IDs))]
	s.rows = slices.Grow(s.rows, len(ids))[:first+len(ids)]
	rows := s.rows[first:]
	if s.findRows(rows, first) && !s.hasFilters {
		return rows
	}
	for i, id := range ids {
		switch {
		case id == PaddingID || s.hasFilters && !s.isAdmitted(first+i, rows[i]):
			rows[i] = ignoredRow
			s.hasIgnored = true
		case rows[i] != cutoff.NoRow:
		case s.PassUnknown:
			rows[i] = unknownRow
		case s.err == nil:
			s.err = s.newUnknownIDError(first + i)
		}
	}
	return rows
}

// getBatchSize returns how many candidates to look up next. Batches let cache misses
// overlap, and small ones waste few look-ups past the last result.
func (s *Selector) getBatchSize() int {
	const maxSize, spare = 64, 8
	return min(s.K-len(s.selected), maxSize-spare) + spare
}

// isAdmitted reports whether the options let a candidate be a result.
func (s *Selector) isAdmitted(index int, row uint32) bool {
	switch {
	case s.MaxDistance != nil && s.exceedsMaxDistance(index):
		return false
	case len(s.Without) > 0 && (s.withoutRows[row] || slices.Contains(s.Without, s.IDs[index])):
		return false
	case s.Allow != nil && !s.Allow(s.IDs[index]):
		return false
	default:
		return s.AllowName == nil || s.AllowName(s.getName(index))
	}
}

func (s *Selector) findWithoutRows() {
	clear(s.withoutRows)
	for _, id := range s.Without {
		row := s.getRow(id)
		if row == cutoff.NoRow {
			continue
		}
		s.withoutRows[row] = true
		for _, neighbor := range s.getNeighborsBelow(row, s.Table.NearDuplicateBucket) {
			s.withoutRows[neighbor] = true
		}
	}
}

// getName returns the name of the candidate at an index of the input.
func (s *Selector) getName(index int) string {
	if s.Names != nil {
		return s.Names[index]
	}
	return s.Table.Name(s.IDs[index])
}

// getDistance returns a candidate's distance to the query, lower being better.
func (s *Selector) getDistance(index int) float32 {
	return space.AsDistance(s.Table.Metric, s.Distances[index])
}

func (s *Selector) exceedsMaxDistance(index int) bool {
	return s.getDistance(index) > space.AsDistance(s.Table.Metric, *s.MaxDistance)
}

func (s *Selector) newUnknownIDError(index int) error {
	var id any = s.IDs[index]
	if s.Names != nil && s.IDs[index] < PaddingID {
		id = s.Names[index]
	}
	return fmt.Errorf("id %#v is %w: the table is stale, or belongs to another index", id, cutoff.ErrUnknownID)
}

// markSeen records an id, and reports whether it is new.
func (s *Selector) markSeen(id int64) bool {
	seen := s.seen[id]
	s.seen[id] = true
	return !seen
}

// resetSeen leaves only the shown ids as seen.
func (s *Selector) resetSeen() {
	if len(s.seen) > 0 {
		clear(s.seen)
	}
	for _, id := range s.ShownIDs {
		s.seen[id] = true
	}
}
