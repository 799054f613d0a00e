package search

import (
	"context"
	"fmt"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/diversify"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// A Match is a row that an index has found, with one of its ids and the index's own score.
// An id that the table lacks has the row cutoff.NoRow.
type Match struct {
	ID    int64
	Row   uint32
	Score float32
}

// An Index finds the rows of a table that are nearest to one query.
type Index interface {
	// FindNearest appends matches, best first, among which are about n allowed rows. A row
	// may repeat. It reports whether there are no other allowed rows.
	FindNearest(ctx context.Context, matches []Match, n int) (_ []Match, complete bool, err error)
	// Rank scores matches, and returns the best n of them, best first. It may reuse matches.
	Rank(ctx context.Context, matches []Match, n int) ([]Match, error)
}

// A Request is one query to an index that has a table.
type Request struct {
	diversify.Options
	// Only, unless nil, holds the allowed ids.
	Only *cutoff.Subset
	// Hidden requests the suppressed candidates.
	Hidden bool
	// EfSearch and NProbe are for the index.
	EfSearch, NProbe int

	// View stays pinned for the whole query.
	View  *cutoff.View
	Index Index
	// Stored is nil if the index cannot give the table's vectors. VerifiesResults is as in [Candidates].
	Stored          VectorSource
	VerifiesResults bool
	// Vector is the query, scaled as the table's vectors are. It is nil if the index
	// does not rank by the table's metric.
	Vector []float32
	// A score s of the index is ScoreFactor·s + ScoreOffset in the table's metric.
	ScoreFactor, ScoreOffset float32
}

// A TableSearch is the [Source] that expands an index's rows into candidates. The zero
// value is ready, and reuses its memory from one query to the next.
type TableSearch struct {
	Request
	Predicate Predicate
	// RequiredCount is the number of results, with those of earlier pages.
	RequiredCount int
	// Round counts the earlier calls of FindNearest. UsefulFraction is the fraction of the
	// last one's matches that were distinct allowed rows.
	Round          int
	UsefulFraction float64
	// NeedsAlternatives is that of the last selection. An index that has no more of those
	// to offer sets IsLastRound.
	NeedsAlternatives, IsLastRound bool

	matches        []Match
	requestedCount int
	foundCount     int // before repeated rows were removed
	// frontier is the distance up to which matches has every allowed row.
	frontier float32
	expansion
	clusterExpansion
}

// Run answers a request. Even after an error the caller must release the selection, whose
// indexes are into [TableSearch.GetMatch]. It also returns the number of rows that it last requested.
func (t *TableSearch) Run(ctx context.Context, r *Request) (s *Selection, n int, err error) {
	BindContext(ctx, &r.Options)
	s = NewSelection(&r.Options)
	view := r.View
	k := min(r.K, view.IDCount())
	switch {
	case r.K < 1 || k > diversify.MaxPool:
		return s, 0, fmt.Errorf("k is %d, expected 1 to %d", r.K, diversify.MaxPool)
	case r.EfSearch < 0:
		return s, 0, fmt.Errorf("efSearch is %d, expected 0 or more", r.EfSearch)
	case r.NProbe < 0:
		return s, 0, fmt.Errorf("nprobe is %d, expected 0 or more", r.NProbe)
	}
	t.Request, t.Round, t.UsefulFraction, t.clusters = *r, 0, 1, t.clusters[:0]
	t.NeedsAlternatives, t.IsLastRound = false, false
	t.RequiredCount = k + min(len(r.Shown)+len(r.ShownNames)+len(r.Without), view.IDCount())
	t.Predicate.compile(r)

	s.Allow, s.AllowName = nil, nil // the expansion has applied them
	s.ListsSuppressed, s.MaxPool = r.Hidden, diversify.MaxPool
	if r.Pool == 0 && r.Rule.Validate() == nil {
		s.Pool = diversify.GetCandidateCount(view, t.RequiredCount, &r.Options)
	}
	if r.MaxDistance != nil {
		t.maxDistance = t.toTableMetric(*r.MaxDistance)
		s.MaxDistance = &t.maxDistance
	}
	n, err = s.repeat(ctx, t)
	return s, n, err
}

// Release drops the references to the last request.
func (t *TableSearch) Release() {
	t.Request, t.candidates = Request{}, Candidates{}
	t.Predicate.compile(&t.Request)
	t.releaseClusters()
}

// GetMatch returns the candidate at an index.
func (t *TableSearch) GetMatch(index int) Match { return t.expanded[index] }

// Fetch has the index find n rows, and expands them.
func (t *TableSearch) Fetch(ctx context.Context, n int) (_ *Candidates, err error) {
	t.IsLastRound = false
	t.matches, t.complete, err = t.Index.FindNearest(ctx, t.matches[:0], n)
	if err != nil {
		return nil, err
	}
	t.Round++
	t.requestedCount, t.foundCount = n, len(t.matches)
	t.frontier = -cutoff.MaxDistance
	if t.complete {
		t.frontier = cutoff.MaxDistance
	} else if t.foundCount > 0 {
		t.frontier = t.getDistance(t.matches[t.foundCount-1])
	}
	t.removeRepeatedRows()
	if err := t.addNearDuplicates(ctx); err != nil {
		return nil, err
	}
	if err := t.addClusters(ctx); err != nil {
		return nil, err
	}
	return t.listCandidates(), nil
}

// Refine fetches again without the groups that are full. Otherwise it waits until the rows
// suffice, and then adds members of duplicate clusters, for which it may have to scan them.
func (t *TableSearch) Refine(ctx context.Context, s *Selection, canWiden bool) (*Candidates, error) {
	t.NeedsAlternatives = s.Output.NeedsAlternatives
	switch {
	case t.excludeFullGroups(s):
		return t.Fetch(ctx, t.requestedCount)
	case canWiden || len(t.clusters) == 0:
		return nil, nil
	default:
		return t.refineClusters(ctx, s)
	}
}

func (t *TableSearch) toTableMetric(score float32) float32 {
	return float32(t.ScoreFactor*score) + t.ScoreOffset // the conversion prevents a fused multiply-add
}

// getDistance returns a match's distance to the query, lower being better.
func (t *TableSearch) getDistance(m Match) float32 {
	return space.AsDistance(t.View.Metric, t.toTableMetric(m.Score))
}
