package hnsw

import (
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// Found is the result of a search. Its memory is reused from one to the next.
type Found struct {
	// Rows are the best rows, best first. Ties are ordered by row.
	Rows []uint32
	// Scores are exact, except after [Graph.Widen]: squared L2 distances, or inner products.
	Scores []float32

	// visited holds the rows that a traversal has estimated, if the result came from one.
	visited     []hit
	ranked      []space.Neighbor // the same, once they are needed; the first rankedCount are sorted
	rankedCount int
	known       []uint32
}

// Search finds the best candidateCount rows, and aims for high recall on the first
// k. If efSearch is 0, the graph chooses it. Search reports whether dst holds every row.
func (g *Graph) Search(query []float32, k, candidateCount, efSearch int, dst *Found) (complete bool, err error) {
	candidateCount = max(min(candidateCount, g.rowCount), 0)
	k = max(min(k, candidateCount), 1)
	params := g.chooseSearchParams(g.tuning.Load(), k, candidateCount, efSearch)

	s := g.acquireSearcher(query, g.InnerProduct)
	defer s.release()
	if candidateCount > 0 && !g.prefersScan(params) {
		if err := s.searchGraph(g.live, k, candidateCount, params); err != nil {
			return false, err
		}
	}
	// The scan also replaces a traversal that visited too few rows.
	isScanned := len(s.best) < candidateCount
	if isScanned {
		s.scan(nil, g.rowCount, candidateCount, g.rowBounds)
	}
	s.copyResults(dst, candidateCount)
	if !isScanned && candidateCount > 0 {
		dst.visited, s.visited = s.visited, dst.visited
	}
	return candidateCount == g.rowCount, nil
}

// VisitedCount returns how many rows the traversal that gave f has visited. It is 0 after a scan.
func (f *Found) VisitedCount() int { return len(f.visited) }

// AppendVisited appends the nearest count of those rows, by their estimates.
func (f *Found) AppendVisited(rows []uint32, count int) []uint32 {
	f.rankVisited(count)
	for _, n := range f.ranked[:f.rankedCount] {
		rows = append(rows, n.Row())
	}
	return rows
}

// rankVisited makes f.ranked start with the nearest count visited rows, in order.
func (f *Found) rankVisited(count int) {
	if len(f.ranked) == 0 {
		for _, h := range f.visited {
			f.ranked = append(f.ranked, space.NewNeighbor(h.row, h.distance))
		}
		f.rankedCount = 0
	}
	count = max(min(count, len(f.ranked)), f.rankedCount)
	space.SortLowest(f.ranked[f.rankedCount:], count-f.rankedCount)
	f.rankedCount = count
}

// Widen extends the result of a traversal to the candidateCount nearest rows that it has visited.
// That costs far less than a longer traversal, but finds fewer of the farther rows. The scores
// that it appends are estimates.
func (g *Graph) Widen(candidateCount int, f *Found) {
	f.rankVisited(candidateCount)
	sign := float32(1)
	if g.InnerProduct {
		sign = -1
	}
	f.known = append(f.known[:0], f.Rows...)
	slices.Sort(f.known)
	minDistance := sign * f.Scores[len(f.Scores)-1]
	for _, n := range f.ranked[:f.rankedCount] {
		if _, isKnown := slices.BinarySearch(f.known, n.Row()); !isKnown {
			f.Rows, f.Scores = append(f.Rows, n.Row()), append(f.Scores, sign*max(n.Distance(), minDistance))
		}
	}
}

// A searcher is the memory of one query. It ranks by distance, which is squared
// L2 or the negated inner product.
type searcher struct {
	*storage
	query        []float32
	quantized    simd.Query
	innerProduct bool
	best         []space.Neighbor // exact, nearest first

	// These belong to traversals.
	scratch       traversalScratch
	hits, visited []hit
	precision     precision // of the last traversal

	// These belong to scans.
	estimates []float32
	shortlist []uint32
}

func (s *storage) acquireSearcher(query []float32, innerProduct bool) *searcher {
	acquired, _ := s.searchers.Get().(*searcher)
	if acquired == nil {
		acquired = &searcher{storage: s}
	}
	// cgo would reject a caller's query that is a field of a struct with pointers.
	acquired.query = append(acquired.query[:0], query...)
	acquired.quantized.SetQuantized(s.codes, query, innerProduct)
	acquired.innerProduct, acquired.best = innerProduct, acquired.best[:0]
	return acquired
}

func (s *searcher) release() { s.searchers.Put(s) }

// scoreRow returns a row with its exact distance.
func (s *searcher) scoreRow(row uint32) space.Neighbor {
	if s.innerProduct {
		return space.NewNeighbor(row, -simd.Dot(s.query, s.vector(row)))
	}
	return space.NewNeighbor(row, simd.SquaredL2(s.query, s.vector(row)))
}

func (s *searcher) copyResults(dst *Found, maxCount int) {
	dst.visited, dst.ranked = dst.visited[:0], dst.ranked[:0]
	dst.Rows, dst.Scores = dst.Rows[:0], dst.Scores[:0]
	for _, n := range s.best[:min(maxCount, len(s.best))] {
		score := n.Distance()
		if s.innerProduct {
			score = -score
		}
		dst.Rows = append(dst.Rows, n.Row())
		dst.Scores = append(dst.Scores, score)
	}
}

// resize returns n elements with undefined values, in buffer if they fit.
func resize[T any](buffer []T, n int) []T { return slices.Grow(buffer[:0], n)[:n] }
