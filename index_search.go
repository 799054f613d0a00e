package lotusfilter

import (
	"context"
	"fmt"
	"sync"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/hnsw"
	"github.com/lotusfilter/lotusfilter/internal/prefetch"
	"github.com/lotusfilter/lotusfilter/internal/search"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// The costs of finding allowed rows, in distances computed by a scan.
const (
	traversalCostPerCandidate = 25
	callbackCostPerRow        = 0.25
)

// An indexSearch is one query to a ready-made index. Its memory is pooled.
type indexSearch struct {
	search.TableSearch
	index  *index
	vector []float32
	rows   []uint32
	// found is the result of FindNearest, and ranked that of Rank.
	found, ranked hnsw.Found
	hasEstimates  bool
}

var indexSearches = sync.Pool{New: func() any { return new(indexSearch) }}

// search answers a query. The caller has pinned x.
func (x *index) search(ctx context.Context, query []float32, q *Query, without []int64) ([]Hit, Report, error) {
	scale, err := space.Scale(query, x.view.Dim, x.view.Metric == Cosine)
	if err != nil {
		return nil, Report{}, fmt.Errorf("query: %w", err)
	}
	s := indexSearches.Get().(*indexSearch)
	s.index, s.vector = x, space.AppendScaled(s.vector[:0], query, scale)
	request := newRequest(x.view, q, without)
	request.Index, request.Stored, request.Vector, request.VerifiesResults = s, s, s.vector, true
	hits, report, err := runSearch(ctx, &s.TableSearch, &request)
	if s.hasEstimates {
		s.rescoreHits(hits)
	}
	s.index, s.hasEstimates = nil, false
	indexSearches.Put(s)
	return hits, report, err
}

// rescoreHits gives hits their exact distances.
func (s *indexSearch) rescoreHits(hits []Hit) {
	for i := range hits {
		prefetch.All(s.GetVector(hits[min(i+1, len(hits)-1)].ID))
		hits[i].Distance = space.ComputeScore(s.index.view.Metric, s.vector, s.GetVector(hits[i].ID))
		s.rescoreHits(hits[i].Hidden)
	}
}

func (s *indexSearch) GetVector(id int64) []float32 { return s.index.getVector(id) }

// FindNearest traverses the graph, or scans the allowed rows if they are so few that that is cheaper.
func (s *indexSearch) FindNearest(ctx context.Context, matches []search.Match, n int) ([]search.Match, bool, error) {
	rowCount, fraction := s.View.Len(), s.Predicate.EstimateAllowedFraction()
	candidateCount := search.ScaleCount(n, fraction, rowCount)
	scanCost := (callbackCostPerRow + fraction) * float64(rowCount)
	if count, hasList := s.Predicate.CountListedRows(); hasList {
		scanCost = float64(count)
	}
	if s.Predicate.IsRestricted() && (n == filter.MaxPool || scanCost <= traversalCostPerCandidate*float64(candidateCount)) {
		allowed := s.Predicate.ListAllowedRows()
		s.index.graph.Scan(s.vector, allowed, n, &s.found)
		return s.appendFound(matches, &s.found), len(allowed) <= n, nil
	}

	// Any row that is near enough and unlike the results is a good alternative to a penalized
	// one, so those that the traversal has visited are enough.
	if s.NeedsAlternatives && s.found.VisitedCount() > 0 && s.MaxDistance == nil {
		s.index.graph.Widen(candidateCount, &s.found)
		s.hasEstimates, s.IsLastRound = true, candidateCount >= s.found.VisitedCount()
		return s.appendFound(matches, &s.found), false, nil
	}

	// The results come from the first k candidates, where a miss costs most.
	k, efSearch := candidateCount/2, 0
	if s.Round == 0 {
		k = min(search.ScaleCount(s.RequiredCount, fraction*s.View.Yield.NearDuplicate, rowCount), candidateCount)
		efSearch = s.EfSearch
		if efSearch == 0 && s.Pool > 0 {
			efSearch = candidateCount
		}
	}
	if err := s.index.searchSlots.acquire(ctx); err != nil {
		return nil, false, err
	}
	defer s.index.searchSlots.release()
	complete, err := s.index.graph.Search(s.vector, max(k, 1), max(candidateCount, 1), min(efSearch, rowCount), &s.found)
	return s.appendFound(matches, &s.found), complete, err
}

func (s *indexSearch) Rank(_ context.Context, matches []search.Match, n int) ([]search.Match, error) {
	s.rows = s.rows[:0]
	for _, m := range matches {
		s.rows = append(s.rows, m.Row)
	}
	s.index.graph.Scan(s.vector, s.rows, n, &s.ranked)
	return s.appendFound(matches[:0], &s.ranked), nil
}

func (s *indexSearch) appendFound(matches []search.Match, found *hnsw.Found) []search.Match {
	for i, row := range found.Rows {
		matches = append(matches, search.Match{ID: s.View.FirstID(row), Row: row, Score: found.Scores[i]})
	}
	return matches
}
