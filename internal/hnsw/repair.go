package hnsw

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

const (
	// A search with this efSearch must find every row. A larger efSearch follows
	// the same links first, so it finds them too.
	checkEfSearch = 8
	// Searches descend through the upper levels greedily.
	upperCheckEfSearch = 1
	// A repair can divert another row's search, so all rows are checked again
	// while more than one in rowsPerRepair needed one.
	rowsPerRepair   = 10
	maxRepairRounds = 4
	// For each added row, this many published rows are checked again, in rotation.
	rechecksPerRow = 8
)

// repairLevel ensures that a search of the current level finds each added row,
// and the published rows that the addition may have disconnected.
func (g *stagedGraph) repairLevel(added []uint32) error {
	rows := slices.Concat(added, g.prunedTargets)
	g.prunedTargets = nil
	// The rotation depends only on the row count, so a reopened graph continues it.
	if publishedCount := g.published.linkedCount; publishedCount > 0 {
		period := 1 << bits.Len(uint(publishedCount))
		for i := range min(rechecksPerRow*len(added), period) {
			if row := (rechecksPerRow*publishedCount + i) % period; row < publishedCount {
				rows = append(rows, uint32(row))
			}
		}
	}
	slices.Sort(rows)
	rows = g.filterByLevel(slices.Compact(rows))

	for round := range maxRepairRounds {
		advance := func(int) {}
		if g.level == 0 && round == 0 {
			advance = g.progress.startPhase(linkFraction, repairFraction, len(rows))
		}
		repairCount, err := g.repairRows(rows, advance)
		if err != nil || repairCount*rowsPerRepair <= len(rows) {
			return err
		}
	}
	return nil
}

// repairRows searches for each of the rows in parallel, and then reconnects those that were not found.
func (g *stagedGraph) repairRows(rows []uint32, advance func(rowCount int)) (repairCount int, err error) {
	found := make([]bool, len(rows))
	err = parallel.Spans(g.ctx, 0, len(rows), rowsPerTask, func(_ *parallel.None, start, end int) (err error) {
		for i := start; i < end && err == nil; i++ {
			found[i], err = g.searchForRow(rows[i], func([]space.Neighbor) {})
		}
		advance(end - start)
		return err
	})
	for i, row := range rows {
		if err != nil || found[i] {
			continue
		}
		// An earlier repair may have made the row reachable.
		_, err = g.searchForRow(row, func(reached []space.Neighbor) {
			g.reconnectRow(row, reached)
			repairCount++
		})
		err = cmp.Or(err, g.ctx.Err())
	}
	return repairCount, err
}

// searchForRow reports whether a search for a row's vector finds it. If not, it
// calls onMiss with the nearest rows that the search reached.
func (g *stagedGraph) searchForRow(row uint32, onMiss func(reached []space.Neighbor)) (found bool, err error) {
	s := g.acquireSearcher(g.vector(row), false)
	defer s.release()
	params := newSearchParams(checkEfSearch)
	if g.level > 0 {
		params.efSearch = upperCheckEfSearch
	}
	params.targetRow = row
	err = g.staging.traverse(s, params, params.efSearch)
	if err != nil || slices.ContainsFunc(s.hits, func(h hit) bool { return h.row == row }) {
		return true, err
	}
	// The codes may be too coarse here, which only rescoring shows.
	params.targetRow = noRow
	if err := s.searchGraph(g.staging, 1, params.efSearch, params); err != nil || s.best[0].Distance() == 0 {
		return true, err
	}
	onMiss(s.best[:min(params.efSearch, len(s.best))])
	return false, nil
}

// reconnectRow links row from the nearest reached row that has an unused slot.
// If all are full, it splits a link of the nearest, whose target stays reachable through row.
func (g *stagedGraph) reconnectRow(row uint32, reached []space.Neighbor) {
	g.tryLink(row, reached[0].Row())
	if slices.ContainsFunc(reached, func(n space.Neighbor) bool { return g.tryLink(n.Row(), row) }) {
		return
	}
	slots := g.editSlots(reached[0].Row())
	target := slices.MinFunc(slots, func(a, b uint32) int { return cmp.Compare(g.distance(row, a), g.distance(row, b)) })
	slots[slices.Index(slots, target)] = row
	if !g.tryLink(row, target) {
		rowSlots := g.editSlots(row)
		rowSlots[len(rowSlots)-1] = target
	}
}
