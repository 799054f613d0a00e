//go:build cgo && !nofaiss

package lotusfilter

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/lotusfilter/lotusfilter/faiss"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/search"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

const (
	// A scan is cheaper than FAISS's own search for more than 1/scanDivisor of an index.
	scanDivisor = 32
	// FAISS's own search computes at least distancesPerLabel distances for each label that it returns.
	distancesPerLabel = 8
)

// A wrappedSearch is one query to a wrapped index. Its memory is pooled.
type wrappedSearch struct {
	search.TableSearch
	wrapper pinnedWrapper
	// query is as the caller gave it, and scaled as the table's vectors are.
	query, scaled   []float32
	firstLabelCount int
	labels          []int64
	scores          []float32
	rows            []uint32
}

var wrappedSearches = sync.Pool{New: func() any { return new(wrappedSearch) }}

// search answers a query.
func (x pinnedWrapper) search(ctx context.Context, query []float32, q *Query, without []int64) ([]Hit, Report, error) {
	view := x.view
	scale, err := space.Scale(query, view.Dim, view.Metric == Cosine)
	if err != nil {
		return nil, Report{}, fmt.Errorf("query: %w", err)
	}
	s := wrappedSearches.Get().(*wrappedSearch)
	s.wrapper, s.query, s.scaled = x, append(s.query[:0], query...), space.AppendScaled(s.scaled[:0], query, scale)
	request, traits := newRequest(view, q, without), x.index.Traits()
	request.Index = s
	queryLength := 1 / (math.Sqrt2 * scale) // under cosine, scale takes the query to the length 1/√2
	if traits.Normalizes {
		queryLength = 1
	}
	request.ScoreFactor, request.ScoreOffset = space.GetScoreConversion(getIndexMetric(traits), view.Metric, queryLength)
	if traits.RaBitQ && view.CoarseCodes && view.Metric != Cosine {
		request.ScoreFactor *= math.Pi / 2
	}
	if traits.Lossless || view.Decoded {
		request.Stored = s
	}
	if view.Metric == Cosine || !traits.Normalizes && getIndexMetric(traits) == view.Metric {
		request.Vector = s.scaled
	}
	hits, report, err := runSearch(ctx, &s.TableSearch, &request)
	s.wrapper = pinnedWrapper{}
	wrappedSearches.Put(s)
	return hits, report, err
}

func (x pinnedWrapper) searchLike(ctx context.Context, id int64, q *Query) ([]Hit, Report, error) {
	if err := x.view.CheckKnown(id); err != nil {
		return nil, Report{}, err
	}
	vector, err := x.index.CopyVector(id) // an add may move the original
	if err != nil {
		return nil, Report{}, err
	}
	return x.search(ctx, vector, q, []int64{id})
}

func getIndexMetric(traits faiss.Traits) Metric {
	if traits.InnerProduct {
		return InnerProduct
	}
	return L2
}

// GetVector returns a copy, since an add may move the original.
func (s *wrappedSearch) GetVector(id int64) []float32 {
	vector, err := s.wrapper.index.CopyVector(id)
	if err != nil {
		return nil // a removal reaches FAISS before it reaches the table
	}
	scale, _ := space.Scale(vector, len(vector), s.View.Metric == Cosine) // the table has checked it
	return space.AppendScaled(vector[:0], vector, scale)
}

// FindNearest uses the index's own search, with more effort in later rounds, and in the end a scan.
func (s *wrappedSearch) FindNearest(ctx context.Context, matches []search.Match, n int) ([]search.Match, bool, error) {
	index, isRestricted := s.wrapper.index, s.Predicate.IsRestricted()
	size, fraction := index.Len(), s.UsefulFraction
	if isRestricted {
		fraction = min(fraction, s.Predicate.EstimateAllowedFraction())
	}
	labelCount := search.ScaleCount(n, fraction, size)
	if s.Round == 0 {
		s.firstLabelCount = max(min(n, size), 1)
	}
	params := faiss.Params{EfSearch: s.EfSearch, NProbe: s.NProbe, Effort: labelCount / s.firstLabelCount}
	skip, err := s.getSkipSet()
	if err != nil {
		return nil, false, err
	}
	params.Skip = skip

	// The first search is the index's own, unless most of its labels would be rejected.
	isWidened := s.Round > 0 || labelCount > 2*n || isRestricted && labelCount == size
	listedCount, hasList := s.Predicate.CountListedRows()
	isListShort := hasList && listedCount <= distancesPerLabel*labelCount
	params.Exhaustive = isWidened && (labelCount >= size/scanDivisor || n == filter.MaxPool || isListShort)
	switch {
	case params.Exhaustive && isRestricted && !s.PassUnknown:
		params.Only, labelCount = s.listOneLabelPerRow(), min(n, size)
	case params.Exhaustive && skip != nil && !isRestricted:
		labelCount = min(n, size)
	case params.Exhaustive && n == filter.MaxPool:
		labelCount = size
	}
	found, err := s.appendMatches(ctx, matches, params, labelCount)
	if skip != nil && s.wrapper.hasRemoved() {
		return s.FindNearest(ctx, matches, n)
	}
	// An add may have made the index larger since it was measured.
	return found, params.Exhaustive && (len(s.labels) < labelCount || labelCount >= index.Len()), err
}

// listOneLabelPerRow returns an allowed id of each row.
func (s *wrappedSearch) listOneLabelPerRow() *[]int64 {
	var labels []int64
	for _, row := range s.Predicate.ListAllowedRows() {
		id, _ := s.Predicate.FindAllowedID(row)
		labels = append(labels, id)
	}
	return &labels
}

// A skipCache holds the redundant labels of one version of a table.
type skipCache struct {
	version uint64
	get     func() (*faiss.SkipSet, error)
}

// getSkipSet returns the labels that the first of their row stands for, or nil. One label
// stands for a duplicate cluster only if the query can be compared with its centre.
func (s *wrappedSearch) getSkipSet() (*faiss.SkipSet, error) {
	x, view := s.wrapper, s.View
	if view.IDCount() == view.Len()-view.DeletedRows() || x.hasRemoved() || s.Vector == nil && len(view.Clusters()) > 0 {
		return nil, nil
	}
	cache := x.skipCache.Load()
	if cache == nil || cache.version != view.Version() {
		cache = &skipCache{view.Version(), sync.OnceValues(func() (*faiss.SkipSet, error) { return faiss.NewSkipSet(view.ListRedundantIDs()) })}
		x.skipCache.Store(cache)
	}
	return cache.get()
}

// hasRemoved reports whether the index may lack ids of the pinned table, such as the first of a row.
func (x pinnedWrapper) hasRemoved() bool {
	return x.pinnedRemovalSteps%2 == 1 || x.removalSteps.Load() != x.pinnedRemovalSteps
}

func (s *wrappedSearch) Rank(ctx context.Context, matches []search.Match, n int) ([]search.Match, error) {
	labels := make([]int64, len(matches))
	for i, m := range matches {
		labels[i] = m.ID
	}
	return s.appendMatches(ctx, matches[:0], faiss.Params{Exhaustive: true, Only: &labels}, min(n, len(labels)))
}

// appendMatches has FAISS find up to n labels, and appends those that were added before the query.
func (s *wrappedSearch) appendMatches(ctx context.Context, matches []search.Match, params faiss.Params, n int) ([]search.Match, error) {
	if err := s.wrapper.searchSlots.acquire(ctx); err != nil {
		return nil, err
	}
	defer s.wrapper.searchSlots.release()
	s.labels, s.scores = slices.Grow(s.labels[:0], n)[:n], slices.Grow(s.scores[:0], n)[:n]
	count, err := s.wrapper.index.Search(s.query, params, s.scores, s.labels)
	s.labels, s.rows = s.labels[:count], slices.Grow(s.rows[:0], count)[:count]
	s.View.Rows(s.rows, s.labels)
	for i, id := range s.labels {
		if !s.wrapper.laterAdds.contains(id) {
			matches = append(matches, search.Match{ID: id, Row: s.rows[i], Score: s.scores[i]})
		}
	}
	return matches, err
}
