package hnsw

import (
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// normsAffectRanking reports whether the graph ranks by an inner product whose order differs from that of L2.
func (s *state) normsAffectRanking() bool {
	const tolerance = 1.01 // covers vectors that were normalised in half precision
	return s.InnerProduct && s.maxNorm > tolerance*s.minNorm
}

// linkByInnerProduct links each of the rows to those with the highest inner product.
// Where norms vary, rows of large norm answer most queries, but are no row's nearest by L2.
func (g *stagedGraph) linkByInnerProduct(rows []uint32) error {
	if !g.normsAffectRanking() {
		return nil
	}
	byNorm := make([]space.Neighbor, len(rows))
	for i, row := range rows {
		byNorm[i] = space.NewNeighbor(row, -simd.Dot(g.vector(row), g.vector(row)))
	}
	slices.Sort(byNorm)

	// Searches end among the largest norms, so that eighth of the rows is linked
	// first, and again once their traversals have links to follow.
	largest := byNorm[:len(rows)/8+1]
	for _, batch := range [][]space.Neighbor{largest, largest, byNorm[len(largest):]} {
		if err := g.linkBatchByInnerProduct(batch); err != nil {
			return err
		}
	}
	return nil
}

func (g *stagedGraph) linkBatchByInnerProduct(batch []space.Neighbor) error {
	params, linkCount := newSearchParams(min(2*g.EfConstruction, g.rowCount)), g.M/2
	targets := make([][]space.Neighbor, len(batch))
	err := parallel.For(g.ctx, 0, len(batch), func(_ *parallel.None, i int) error {
		s := g.acquireSearcher(g.vector(batch[i].Row()), true)
		defer s.release()
		err := s.searchGraph(g.staging, linkCount, linkCount, params)
		targets[i] = slices.Clone(s.best[:min(linkCount, len(s.best))])
		return err
	})
	if err != nil {
		return err
	}
	// Reverse links take the remaining slots, in order of descending norm.
	for _, reverse := range []bool{false, true} {
		for i, n := range batch {
			for _, target := range targets[i] {
				from, to := n.Row(), target.Row()
				if reverse {
					from, to = to, from
				}
				if from != to {
					g.tryLink(from, to)
				}
			}
		}
		if err := g.ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}
