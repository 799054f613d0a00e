package hnsw

import (
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/prefetch"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// A traverser runs the HNSW search over the links of a storage.
type traverser interface {
	// linkOffsets returns the traverser's own copy of the storage's offsets.
	// Changing an entry redirects that row to other links.
	linkOffsets() []uint64
	// setTopology makes traversals descend from the entry point to bottomLevel, and search that level.
	setTopology(t topology, bottomLevel int)
	// traverse sets s.hits to the nearest maxHitCount rows that it visits, nearest first,
	// and s.visited to all of those, in no order.
	traverse(s *searcher, params searchParams, maxHitCount int) error
	free()
}

// A precision says what a traversal computes distances on.
type precision int

const (
	onShortCodes precision = iota - 1
	onCodes
	onVectors
)

// searchParams are the parameters of a traversal.
type searchParams struct {
	efSearch  int
	precision precision
	// resumes continues the searcher's last traversal.
	resumes bool
	// adaptive lets searchGraph raise efSearch, and farDistance is [Tuning.FarDistance].
	adaptive    bool
	farDistance float32
	targetRow   uint32 // a row at which to stop, or noRow
	excludedRow uint32 // a row to treat as absent, or noRow
}

func newSearchParams(efSearch int) searchParams {
	return searchParams{efSearch: efSearch, targetRow: noRow, excludedRow: noRow}
}

// A hit is a visited row. It has the layout of hnsw_hit.
type hit struct {
	distance float32
	row      uint32
	_        int32
}

const (
	efSearchGrowth = 3
	// A larger efSearch is not raised: the table gives a larger group of near-duplicates one row.
	maxAdaptiveEfSearch = 256
	// A traversal keeps this many more hits than requested, in case the codes misorder some.
	extraHitCount = 16
	// This many exact scores are enough to measure the error of the estimates.
	minRescoreCount = 8
	// A hit may be among the best k if its estimate is within this many RMS errors of the k-th.
	errorMultiple = 3
)

// searchGraph traverses the graph and leaves the best visited rows in s.best. It
// repeats the traversal at a higher precision if the codes are too coarse for this query,
// and resumes it with a larger efSearch if it seems to have ended in a local minimum.
func (s *searcher) searchGraph(t traverser, k, candidateCount int, params searchParams) error {
	firstPrecision := params.precision
	for {
		if err := t.traverse(s, params, max(params.efSearch, candidateCount+extraHitCount)); err != nil {
			return err
		}
		s.precision = params.precision
		switch {
		case !s.rescoreHits(k, candidateCount):
			params.precision, params.resumes = params.precision+1, false
		case params.adaptive && params.efSearch <= maxAdaptiveEfSearch && s.isLocalMinimum(params):
			params.efSearch *= efSearchGrowth
			params.precision, params.resumes = firstPrecision, params.precision == firstPrecision
			params.farDistance = 0 // some queries are far from all rows, so that counts only once
		default:
			return nil
		}
	}
}

// rescoreHits sets s.best to the first candidateCount hits, and any other visited rows that may
// be among the best k. It returns false if the estimates exclude too few rows from those.
func (s *searcher) rescoreHits(k, candidateCount int) bool {
	hits := s.hits
	s.best = s.best[:0]
	scoredCount := min(max(candidateCount, minRescoreCount), len(hits))
	limit := hits[min(k, len(hits))-1].distance + errorMultiple*s.scoreHits(hits[:scoredCount])
	end := scoredCount
	for end < len(hits) && hits[end].distance < limit {
		end++
	}
	if last := hits[len(hits)-1].distance; last < limit && s.precision != onVectors {
		for _, h := range s.visited {
			if h.distance > last && h.distance < limit {
				hits = append(hits, h)
			}
		}
		if end = len(hits); end >= 2*k {
			return false
		}
	}
	s.scoreHits(hits[scoredCount:end])
	sortNearlySorted(s.best)
	s.best = slices.Compact(s.best) // a graph from FAISS may repeat a link
	return true
}

// scoreHits appends hits to s.best with their exact distances, and returns the
// root mean square error of their estimates.
func (s *searcher) scoreHits(hits []hit) float32 {
	const prefetchDistance = 2
	for _, h := range hits[:min(prefetchDistance, len(hits))] {
		prefetch.All(s.vector(h.row))
	}
	var squaredErrors float64
	for i, h := range hits {
		if i+prefetchDistance < len(hits) {
			prefetch.All(s.vector(hits[i+prefetchDistance].row))
		}
		exact := s.scoreRow(h.row)
		s.best = append(s.best, exact)
		difference := float64(exact.Distance()) - float64(h.distance)
		squaredErrors += difference * difference
	}
	return float32(math.Sqrt(squaredErrors / float64(max(len(hits), 1))))
}

// isLocalMinimum reports whether the last traversal ended far from the query, or
// with half of its queue filled by one group of near-duplicates.
func (s *searcher) isLocalMinimum(params searchParams) bool {
	// Rows are a group if they are within this fraction of their squared distance to the query.
	const groupFraction = 0.12
	if params.farDistance > 0 && s.toSquaredL2(s.hits[0]) > params.farDistance {
		return true
	}
	if len(s.hits) < params.efSearch {
		return false
	}
	first, middle, last := s.hits[0], s.hits[params.efSearch/2], s.hits[params.efSearch-1]
	return min(s.distance(first.row, middle.row), s.distance(middle.row, last.row)) < groupFraction*s.toSquaredL2(middle)
}

// toSquaredL2 returns a hit's squared distance to the query. An inner-product ranking
// depends only on the query's direction, so there the query is scaled to the row's norm.
func (s *searcher) toSquaredL2(h hit) float32 {
	if !s.innerProduct {
		return h.distance
	}
	vector := s.vector(h.row)
	scale := space.Radius(simd.Dot(vector, vector) / simd.Dot(s.query, s.query))
	return simd.ScaledSquaredL2(s.query, vector, scale, 1)
}

// sortNearlySorted is an insertion sort, unless the list is long.
func sortNearlySorted(list []space.Neighbor) {
	const maxInsertionSortLength = 256
	if len(list) > maxInsertionSortLength {
		slices.Sort(list)
		return
	}
	for i, n := range list {
		for ; i > 0 && list[i-1] > n; i-- {
			list[i] = list[i-1]
		}
		list[i] = n
	}
}
