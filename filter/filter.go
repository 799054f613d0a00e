// Package filter selects diverse results from the candidates of any
// nearest-neighbour search. It learns which candidates are too close from a
// cutoff table, or from their vectors.
//
// [Select] filters one list of candidates, and [Search] requests more from a store
// until there are enough. A [Rule] says what is too close. The method is
// LotusFilter (Matsui, CVPR 2025), whose cost and learned ε are here too.
//
// The functions are safe for concurrent use, and need no cgo.
package filter

import (
	"errors"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/diversify"
	"github.com/lotusfilter/lotusfilter/internal/prefetch"
	"github.com/lotusfilter/lotusfilter/internal/search"
	"github.com/lotusfilter/lotusfilter/table"
)

const (
	// MaxPool is the largest number of candidates of one query.
	MaxPool = diversify.MaxPool
	// MaxVectors is the largest number of candidates that bring their vectors.
	MaxVectors = search.MaxVectors
)

type (
	// Options says what to select. Only K is required. The other fields are Rule, Fill,
	// Allow, AllowName, Shown, ShownNames, Without, PassUnknown, Prefer, Group, PerGroup,
	// MaxDistance, Hide, HideSimilar, Pool and MaxPool.
	Options = diversify.Options
	// A Report says what a result guarantees: its fields are Gap, Dry, Approximate, Unknown,
	// Hidden and Rounds.
	Report = diversify.Report
)

// Within returns a value for Options.MaxDistance.
func Within(distance float32) *float32 { return &distance }

// Select appends to keep the indexes in ids of up to K diverse results, best
// first. If keep has the capacity, it allocates nothing.
//
// ids are the candidates, best first; repeats and FAISS's −1 padding are
// ignored. distances are theirs to the query in the table's metric: squared
// L2, 1−cos, or the inner product itself. They may be nil, except for [Adaptive]
// and Options.MaxDistance. They need not follow the order, but four or more that all
// run against it are rejected, as scores of another kind.
func Select(keep []int, t *table.Table, ids []int64, distances []float32, o Options) ([]int, Report, error) {
	const firstBatch = 24
	prefetch.All(ids[:min(len(ids), firstBatch)]) // overlaps with the set-up
	return selectOnTable(keep, t, &search.Candidates{IDs: ids, Distances: distances}, &o)
}

// SelectNames is [Select] for a table that was built with names.
func SelectNames(keep []int, t *table.Table, names []string, distances []float32, o Options) ([]int, Report, error) {
	return selectOnTable(keep, t, &search.Candidates{Names: names, Distances: distances}, &o)
}

// SelectVectors is [Select] for candidates that bring their vectors, and needs no
// table. [table.MeasureScale] gives the scale, once for a corpus. If ids is nil,
// the candidates' indexes serve.
//
// Results keep their distance from an id in o.Shown or o.Without only if it is among
// the candidates, as it is when the same query is repeated. [Cutoff] excludes
// near-duplicates, since there is no ε.
func SelectVectors(keep []int, scale table.Scale, ids []int64, vectors [][]float32, distances []float32, o Options) ([]int, Report, error) {
	return selectFrom(keep, &search.Candidates{IDs: ids, Distances: distances, Vectors: vectors, Scale: scale}, &o)
}

func selectOnTable(keep []int, t *table.Table, c *search.Candidates, o *Options) ([]int, Report, error) {
	if t == nil {
		return keep, Report{}, errors.New("table is nil")
	}
	c.Table = (*cutoff.Table)(t)
	return selectFrom(keep, c, o)
}

func selectFrom(keep []int, c *search.Candidates, o *Options) ([]int, Report, error) {
	s := search.NewSelection(o)
	return finishSelection(keep, s, s.Select(c))
}

// finishSelection appends the results of a selection to keep, and releases it.
func finishSelection(keep []int, s *search.Selection, err error) ([]int, Report, error) {
	var report Report
	if err == nil {
		s.CallHide()
		keep, report = append(keep, s.Output.Selected...), s.Output.Report
	}
	s.Release()
	return keep, report, err
}
