package hnsw

import (
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

const (
	// A candidate is pruned if its squared distance to the row is at least alpha times
	// that to a selected link. Searches cross the upper levels greedily, so those keep more.
	baseAlpha, upperAlpha = 1.2, 2
	// Codes are precise enough if the median candidate's distance is this multiple of the row's uncertainty.
	minDistanceToUncertainty = 8
)

// A linkSelector is one worker's memory for selecting a row's links.
type linkSelector struct {
	query simd.Query
	// candidates may repeat, and may include the row itself.
	candidates []uint32
	ranked     []space.Neighbor
	distances  []float32
	links      []uint32
}

// selectLinks takes up to maxCount candidates, nearest first, and prunes each that
// a traversal would reach through one already taken. That leaves links in all directions.
func (s *linkSelector) selectLinks(g *stagedGraph, row uint32, maxCount int) []uint32 {
	s.links = s.links[:0]
	if len(s.candidates) == 0 {
		return nil
	}
	alpha := float32(baseAlpha)
	if g.level > 0 {
		alpha = upperAlpha
	}
	s.rankCandidates(g, row, false)
	useVectors := space.Radius(s.ranked[len(s.ranked)/2].Distance()) < minDistanceToUncertainty*g.codes.Uncertainty(row)
	if useVectors {
		s.rankCandidates(g, row, true)
	}

	remaining := slices.DeleteFunc(slices.Compact(s.ranked), func(n space.Neighbor) bool { return n.Row() == row })
	for len(remaining) > 0 && len(s.links) < maxCount {
		link, rest := remaining[0].Row(), remaining[1:]
		s.links = append(s.links, link)
		s.candidates = s.candidates[:0]
		for _, n := range rest {
			s.candidates = append(s.candidates, n.Row())
		}
		s.computeDistances(g, link, useVectors)
		remaining = rest[:0]
		for i, n := range rest {
			if alpha*s.distances[i] > n.Distance() {
				remaining = append(remaining, n)
			}
		}
	}
	return s.links
}

// pruneLinks selects a full row's links again, among its own and extraLinks. It
// leaves some slots unused, so that the next link needs no pruning.
func (s *linkSelector) pruneLinks(g *stagedGraph, row uint32, extraLinks []uint32) {
	slots := g.editSlots(row)
	s.candidates = append(append(s.candidates[:0], slots...), extraLinks...)
	links := s.selectLinks(g, row, len(slots)-len(slots)/8)
	if g.published.linkedCount > 0 {
		g.mu.Lock()
		for _, target := range slots {
			if !slices.Contains(links, target) {
				g.prunedTargets = append(g.prunedTargets, target)
			}
		}
		g.mu.Unlock()
	}
	setLinks(slots, links)
}

// rankCandidates sorts the candidates by their distance from row.
func (s *linkSelector) rankCandidates(g *stagedGraph, row uint32, useVectors bool) {
	s.computeDistances(g, row, useVectors)
	s.ranked = s.ranked[:0]
	for i, candidate := range s.candidates {
		s.ranked = append(s.ranked, space.NewNeighbor(candidate, s.distances[i]))
	}
	sortNearlySorted(s.ranked)
}

// computeDistances sets s.distances to the distances from row to the candidates.
func (s *linkSelector) computeDistances(g *stagedGraph, row uint32, useVectors bool) {
	s.distances = resize(s.distances, len(s.candidates))
	if !useVectors {
		s.query.SetRow(g.codes, row)
		s.query.EstimateRows(s.distances, s.candidates)
		return
	}
	for i, candidate := range s.candidates {
		s.distances[i] = g.distance(row, candidate)
	}
}
