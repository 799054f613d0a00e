package hnsw

import (
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/prefetch"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// Scan finds exactly the best candidateCount of the given rows, which must be distinct.
func (g *Graph) Scan(query []float32, rows []uint32, candidateCount int, dst *Found) {
	s := g.acquireSearcher(query, g.InnerProduct)
	defer s.release()
	candidateCount = max(min(candidateCount, len(rows)), 0)
	s.scan(rows, len(rows), candidateCount, g.rowBounds)
	s.copyResults(dst, candidateCount)
}

// scan makes s.best start with exactly the best k of rowCount rows: the given
// ones or, if rows is nil, the first.
//
// It scores the k rows with the lowest estimates. The worst of those scores then
// excludes, by the error bounds of the codes, nearly all other rows.
func (s *searcher) scan(rows []uint32, rowCount, k int, bounds rowBounds) {
	getRow := func(i int) uint32 {
		if rows == nil {
			return uint32(i)
		}
		return rows[i]
	}
	infinity := float32(math.Inf(1))
	s.best, s.shortlist = s.best[:0], s.shortlist[:0]
	if k == 0 {
		return
	}
	if rowCount <= 2*k {
		for i := range rowCount {
			s.shortlist = append(s.shortlist, getRow(i))
		}
		s.scoreShortlist(infinity)
		return
	}

	s.computeEstimates(rows, rowCount)
	s.best = slices.Grow(s.best, k) // still empty, so its capacity can hold the heap
	for _, lowest := range space.SelectLowest(s.best, s.estimates, k) {
		s.shortlist = append(s.shortlist, getRow(int(lowest.Row())))
		s.estimates[lowest.Row()] = infinity
	}
	s.scoreShortlist(infinity)

	maxDistance := s.best[k-1].Distance()
	limit := s.quantized.MaxEstimate(maxDistance, bounds.maxRadius, bounds.maxUncertainty)
	for i, estimate := range s.estimates {
		if estimate <= limit && estimate <= s.quantized.MaxEstimate(maxDistance, bounds.maxRadius, s.codes.Uncertainty(getRow(i))) {
			s.shortlist = append(s.shortlist, getRow(i))
		}
	}
	s.scoreShortlist(maxDistance)
}

// computeEstimates fills s.estimates for the rows of a scan, in parallel if they are many.
func (s *searcher) computeEstimates(rows []uint32, rowCount int) {
	s.estimates = resize(s.estimates, rowCount)
	if rowCount*s.Dim < parallel.MinScanBytes {
		s.estimateRange(rows, 0, rowCount) // without allocating a closure
		return
	}
	parallel.Scan(rowCount, s.Dim, func(start, end int) { s.estimateRange(rows, start, end) })
}

func (s *searcher) estimateRange(rows []uint32, start, end int) {
	if rows == nil {
		s.quantized.Estimate(s.estimates[start:end], start)
	} else {
		s.quantized.EstimateRows(s.estimates[start:end], rows[start:end])
	}
}

// scoreShortlist empties the shortlist, and merges its rows within maxDistance into s.best.
func (s *searcher) scoreShortlist(maxDistance float32) {
	for i, row := range s.shortlist {
		if i+1 < len(s.shortlist) {
			prefetch.All(s.vector(s.shortlist[i+1]))
		}
		if scored := s.scoreRow(row); scored.Distance() <= maxDistance {
			s.best = append(s.best, scored)
		}
	}
	s.shortlist = s.shortlist[:0]
	slices.Sort(s.best)
}
