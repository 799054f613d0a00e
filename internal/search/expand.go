package search

import (
	"cmp"
	"context"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/diversify"
)

// maxDuplicates is how many ids of one row are candidates when the query tells duplicates apart.
const maxDuplicates = 1024

// expansion is the memory in which rows become candidates.
type expansion struct {
	expanded    []Match
	complete    bool
	maxDistance float32
	// duplicateBudget is how many more ids may follow the first of their row.
	duplicateBudget int
	seenRows        map[uint32]bool
	nearDuplicates  []Match

	candidates Candidates
	ids        []int64
	rows       []uint32
	distances  []float32
}

// removeRepeatedRows keeps only the best match of each row.
func (t *TableSearch) removeRepeatedRows() {
	if t.seenRows == nil {
		t.seenRows = map[uint32]bool{}
	}
	clear(t.seenRows)
	t.matches = slices.DeleteFunc(t.matches, func(m Match) bool { return t.View.IsShared(m.Row) && !t.markRow(m.Row) })
}

// markRow records a row, and reports whether it is new.
func (t *TableSearch) markRow(row uint32) bool {
	seen := t.seenRows[row]
	t.seenRows[row] = true
	return !seen
}

// addNearDuplicates adds the near-duplicates of the matches that lie beyond the frontier,
// since one may be the preferred one. Without vectors, only a whole scan could score them.
func (t *TableSearch) addNearDuplicates(ctx context.Context) error {
	if t.complete || t.Stored == nil || t.Prefer == nil && !t.Hidden {
		return nil
	}
	view, added := t.View, t.nearDuplicates[:0]
	isMarked := false
	for _, m := range t.matches {
		if m.Row == cutoff.NoRow || len(added) >= diversify.MaxPool {
			continue
		}
		for _, row := range view.Below(m.Row, view.NearDuplicateBucket) {
			if !isMarked { // most queries find no near-duplicate, and skip this
				for _, m := range t.matches {
					t.markRow(m.Row)
				}
				isMarked = true
			}
			if id := view.FirstID(row); id >= 0 && t.markRow(row) {
				added = append(added, Match{ID: id, Row: row})
			}
		}
	}
	t.nearDuplicates = added
	if len(added) == 0 {
		return nil
	}
	added, err := t.Index.Rank(ctx, added, len(added))
	t.matches = append(t.matches, added...)
	return err
}

// listCandidates expands the matches into their allowed ids, and merges the clusters' members in.
func (t *TableSearch) listCandidates() *Candidates {
	// Duplicates are results only at a threshold of 0, and then the nearest suffice.
	t.expanded, t.duplicateBudget = t.expanded[:0], t.RequiredCount
	if t.distinguishesDuplicates() || t.View.CoarseCodes {
		t.duplicateBudget = max(t.RequiredCount, diversify.MaxPool/2)
	}
	usefulCount := 0
	for _, m := range t.matches {
		before := len(t.expanded)
		switch {
		case m.Row != cutoff.NoRow && t.View.IsCluster(m.Row):
			usefulCount++
		case t.View.IsShared(m.Row):
			t.appendDuplicates(m)
		case m.ID >= 0 && t.Predicate.isAllowed(m.ID):
			t.expanded = append(t.expanded, m)
		}
		usefulCount += min(len(t.expanded)-before, 1)
	}
	t.UsefulFraction = min(float64(usefulCount+1)/float64(t.foundCount+1), 1)
	for i := range t.clusters {
		t.expanded = append(t.expanded, t.clusters[i].members...)
	}
	byDistance := func(a, b Match) int { return cmp.Compare(t.getDistance(a), t.getDistance(b)) }
	if !slices.IsSortedFunc(t.expanded, byDistance) {
		slices.SortStableFunc(t.expanded, byDistance)
	}
	t.expanded = t.expanded[:min(len(t.expanded), diversify.MaxPool)]

	t.ids, t.rows, t.distances = t.ids[:0], t.rows[:0], t.distances[:0]
	extraCount := 0
	for _, m := range t.expanded {
		t.ids, t.rows, t.distances = append(t.ids, m.ID), append(t.rows, m.Row), append(t.distances, t.toTableMetric(m.Score))
		if t.getDistance(m) > t.frontier {
			extraCount++
		}
	}
	t.candidates = Candidates{
		IDs: t.ids, Rows: t.rows, Distances: t.distances, ExtraCount: extraCount, Complete: t.complete || t.IsLastRound,
		View: t.View, Stored: t.Stored, VerifiesResults: t.VerifiesResults,
	}
	return &t.candidates
}

// distinguishesDuplicates reports whether it matters which of a row's ids are candidates.
func (t *TableSearch) distinguishesDuplicates() bool {
	return t.Prefer != nil || t.Group != nil || t.Hidden
}

// appendDuplicates appends as many allowed ids of a row of identical vectors as can affect
// the result, oldest first. The one with the highest priority is always among them.
func (t *TableSearch) appendDuplicates(m Match) {
	limit := 1 + min(t.duplicateBudget, max(t.RequiredCount, maxDuplicates))
	if !t.distinguishesDuplicates() {
		limit = min(limit, 1+t.RequiredCount)
	}
	count, preferred := 0, int64(-1) // the preferred id, if it comes after the limit
	var maxPriority float64
	for id := range t.Predicate.allowedIDs(m.Row) {
		isPreferred := false
		if t.Prefer != nil {
			if priority := t.Prefer(id, t.View.Name(id)); count == 0 || priority > maxPriority {
				maxPriority, isPreferred = priority, true
			}
		}
		if count < limit {
			t.expanded = append(t.expanded, Match{id, m.Row, m.Score})
			count++
		} else if isPreferred {
			preferred = id
		}
		if count == limit && t.Prefer == nil {
			break
		}
	}
	if preferred >= 0 {
		t.expanded = append(t.expanded, Match{preferred, m.Row, m.Score})
	}
	t.duplicateBudget -= max(count-1, 0)
}
