package search

import (
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/diversify"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// An estimator is a source of pairs whose distances may be above the true ones.
type estimator interface {
	diversify.Pairs
	// IsEstimated reports whether that is so for the pairs of a row.
	IsEstimated(row uint32) bool
	// GetLowerBound returns a distance that two rows are not closer than.
	GetLowerBound(a, b uint32) float32
}

// listResults returns the shown ids, and then those of the results.
func (s *Selection) listResults() []int64 {
	s.results = append(s.results[:0], s.ShownIDs...)
	for _, index := range s.Output.Selected {
		s.results = append(s.results, s.candidates.IDs[index])
	}
	return s.results
}

// boundMinDistance lowers a Report.Gap that rests on estimates to a true bound.
func (s *Selection) boundMinDistance(pairs estimator) error {
	rows, estimated := s.resultRows[:0], s.estimatedRows[:0]
	for i, id := range s.listResults() {
		row := pairs.Row(id)
		if row == cutoff.NoRow || s.Output.Gap == 0 || s.Context.Err() != nil {
			continue
		}
		earlier := estimated
		if pairs.IsEstimated(row) {
			earlier, estimated = rows, append(estimated, row)
		}
		if i >= len(s.ShownIDs) {
			for _, other := range earlier {
				s.Output.Gap = min(s.Output.Gap, pairs.GetLowerBound(row, other))
			}
		}
		rows = append(rows, row)
	}
	s.resultRows, s.estimatedRows = rows, estimated
	s.Output.Approximate = s.Output.Approximate || s.candidates.Sketches != nil && len(estimated) > 0
	return s.Context.Err()
}

// isMinDistanceTrue compares Report.Gap with the stored vectors of the results.
func (s *Selection) isMinDistanceTrue(view *cutoff.View) (bool, error) {
	if !slices.ContainsFunc(s.listResults(), func(id int64) bool { return int(view.Row(id)) >= view.ExactRows }) {
		return true, nil
	}
	var vectors [][]float32
	shownCount := 0
	for i, id := range s.listResults() {
		if view.Row(id) != cutoff.NoRow {
			vectors = append(vectors, s.candidates.Stored.GetVector(id))
		}
		if i < len(s.ShownIDs) {
			shownCount = len(vectors)
		}
	}
	isTrue := true
	err := space.ClosePairs(s.Context, vectors, slices.Repeat([]float32{1}, len(vectors)), s.Output.Gap, func(_, later int, _ float32) {
		isTrue = isTrue && later < shownCount
	})
	return isTrue, err
}
