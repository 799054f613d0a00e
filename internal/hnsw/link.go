package hnsw

import (
	"math/rand/v2"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
)

// candidateSources says where the candidates for a row's links come from.
type candidateSources struct{ table, traversal bool }

// linkNewRows links the rows that have no links yet, level by level from the top,
// and repairs each level. Without FAISS they stay unlinked.
func (g *stagedGraph) linkNewRows() error {
	if !UsesFAISS || g.linkedCount == g.rowCount {
		return nil
	}
	added := make([]uint32, 0, g.rowCount-g.linkedCount)
	for row := uint32(g.linkedCount); int(row) < g.rowCount; row++ {
		added = append(added, row)
		setLinks(g.rowLinks(row), nil)
		if g.topLevel(row) > g.maxLevel {
			g.entryPoint, g.maxLevel = row, g.topLevel(row)
		}
	}
	g.linkedCount = g.rowCount
	for level := g.maxLevel; level >= 0; level-- {
		g.setLevel(level)
		if err := g.linkLevel(g.filterByLevel(added)); err != nil {
			return err
		}
		if err := g.repairLevel(added); err != nil {
			return err
		}
	}
	return g.linkByInnerProduct(added)
}

// setLevel makes level the current one, on which traversals of the staged graph end.
func (g *stagedGraph) setLevel(level int) {
	g.level = level
	g.staging.setTopology(g.topology, level)
}

// filterByLevel returns those of the rows that are on the current level.
func (g *stagedGraph) filterByLevel(rows []uint32) []uint32 {
	return slices.DeleteFunc(slices.Clone(rows), func(row uint32) bool { return g.topLevel(row) < g.level })
}

// linkLevel links new rows, to each other and to the published ones, on the current level.
func (g *stagedGraph) linkLevel(rows []uint32) error {
	if err := g.copyUpperLinks(rows); err != nil {
		return err
	}
	// An addition always traverses, since it may be far from all published rows.
	if g.level > 0 || g.published.linkedCount > 0 {
		return g.linkInBatches(rows, candidateSources{table: g.level == 0, traversal: true}, func(int) {})
	}

	seeds, err := g.selectSeedRows()
	if err != nil {
		return err
	}
	const traversalCost = 8 // as a multiple of the cost of linking a row from the table
	advance := g.progress.startPhase(0, linkFraction, traversalCost*len(seeds)+len(rows))
	if err := g.linkInBatches(seeds, candidateSources{traversal: true}, func(n int) { advance(traversalCost * n) }); err != nil {
		return err
	}
	return g.linkBatch(rows, candidateSources{table: true}, advance)
}

// copyUpperLinks gives rows their links from the level above. A traversal descends
// onto such a row, which needs outgoing links, and these long links also connect
// clusters that nearest neighbours do not.
func (g *stagedGraph) copyUpperLinks(rows []uint32) error {
	var upperRows []uint32
	var targets [][]uint32
	for _, row := range rows {
		if g.topLevel(row) > g.level {
			links := g.slots(row, g.level+1)
			if end := slices.Index(links, noRow); end >= 0 {
				links = links[:end]
			}
			upperRows, targets = append(upperRows, row), append(targets, links)
		}
	}
	// Levels above the published maxLevel hold only new rows, which join the others here.
	if g.level == g.published.maxLevel && g.entryPoint != g.published.entryPoint {
		upperRows, targets = append(upperRows, g.entryPoint), append(targets, []uint32{g.published.entryPoint})
	}
	return g.connectRows(upperRows, targets)
}

// selectSeedRows returns the rows that the table cannot link: those with too few
// neighbours in it, and one row of each group of near-duplicates. They are linked
// first, while no group can fill the queue of a traversal.
func (g *stagedGraph) selectSeedRows() ([]uint32, error) {
	const (
		minNeighborCount = 16
		// A row with this many near-duplicates has too few other neighbours.
		minGroupSize = 4
		// Near-duplicates are within this fraction of the median squared distance.
		nearDuplicateFraction = 0.1
	)
	threshold := nearDuplicateFraction * g.medianDistance()
	var seeds []uint32
	isSeed := make([]bool, g.rowCount)
	for row := range uint32(g.rowCount) {
		if row%rowsPerTask == 0 && g.ctx.Err() != nil {
			return nil, g.ctx.Err()
		}
		neighbors := g.tableNeighbors(row)
		isNearDuplicate := func(other uint32) bool { return g.distance(row, other) <= threshold }
		switch {
		case len(neighbors) < minNeighborCount:
			isSeed[row] = true
		case isNearDuplicate(neighbors[minGroupSize-1]):
			isSeed[row] = !slices.ContainsFunc(neighbors, func(other uint32) bool { return isSeed[other] && isNearDuplicate(other) })
		}
		if isSeed[row] {
			seeds = append(seeds, row)
		}
	}
	return seeds, nil
}

func (g *stagedGraph) tableNeighbors(row uint32) []uint32 {
	const maxNeighborCount = 48
	neighbors := g.neighbors(row)
	neighbors = neighbors[:min(len(neighbors), maxNeighborCount)]
	if len(neighbors) > 0 && int(slices.Max(neighbors)) >= g.rowCount {
		return nil // a corrupt file's table has more rows than its graph
	}
	return neighbors
}

// linkInBatches links rows in random order. The traversals of one batch cannot
// find its rows, so a batch is a small fraction of the rows before it.
func (g *stagedGraph) linkInBatches(rows []uint32, sources candidateSources, advance func(rowCount int)) error {
	const batchDivisor = 8
	rng := rand.New(rand.NewPCG(uint64(g.rowCount), uint64(g.level)))
	rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	for start := 0; start < len(rows); {
		batch := rows[start:min(start+start/batchDivisor+1, len(rows))]
		slices.Sort(batch) // for cache locality
		if err := g.linkBatch(batch, sources, advance); err != nil {
			return err
		}
		start += len(batch)
	}
	return nil
}

// linkBatch selects links for all the rows, and only then adds them.
func (g *stagedGraph) linkBatch(rows []uint32, sources candidateSources, advance func(rowCount int)) error {
	const minTaskCount = 16
	targets := make([][]uint32, len(rows))
	taskSize := min(len(rows)/minTaskCount+1, rowsPerTask)
	err := parallel.Spans(g.ctx, 0, len(rows), taskSize, func(s *linkSelector, start, end int) (err error) {
		for i := start; i < end; i++ {
			if s.candidates, err = g.appendCandidates(s.candidates[:0], rows[i], sources); err != nil {
				return err
			}
			targets[i] = slices.Clone(s.selectLinks(g, rows[i], g.M))
		}
		advance(end - start)
		return nil
	})
	if err != nil {
		return err
	}
	return g.connectRows(rows, targets)
}

// appendCandidates appends the candidates for a row's links.
func (g *stagedGraph) appendCandidates(candidates []uint32, row uint32, sources candidateSources) ([]uint32, error) {
	if sources.table {
		candidates = append(candidates, g.tableNeighbors(row)...)
	}
	if !sources.traversal {
		return candidates, nil
	}
	s := g.acquireSearcher(g.vector(row), false)
	defer s.release()
	efSearch := min(g.EfConstruction, g.rowCount)
	if err := s.searchGraph(g.staging, minRescoreCount, minRescoreCount, newSearchParams(efSearch)); err != nil {
		return nil, err
	}
	for _, h := range s.hits[:min(efSearch, len(s.hits))] {
		candidates = append(candidates, h.row)
	}
	return candidates, g.ctx.Err()
}

// connectRows links each of the rows with its targets, in both directions. Each
// worker edits only its own partition of the rows, so the result is deterministic.
func (g *stagedGraph) connectRows(rows []uint32, targets [][]uint32) error {
	workerCount := uint32(min(parallel.Workers(0), len(rows)/rowsPerTask+1))
	return parallel.For(g.ctx, 0, int(workerCount), func(s *linkSelector, worker int) error {
		overflow := map[uint32][]uint32{}
		addLink := func(from, to uint32) {
			if from/rowsPerTask%workerCount == uint32(worker) && !g.tryLink(from, to) {
				overflow[from] = append(overflow[from], to)
			}
		}
		for i, row := range rows {
			if i%rowsPerTask == 0 && g.ctx.Err() != nil {
				return g.ctx.Err()
			}
			for _, target := range targets[i] {
				addLink(row, target)
				addLink(target, row)
			}
		}
		for row, extraLinks := range overflow {
			if err := g.ctx.Err(); err != nil {
				return err
			}
			s.pruneLinks(g, row, extraLinks)
		}
		return nil
	})
}

// tryLink adds a link unless it exists. It returns false if the row's list is full.
func (g *stagedGraph) tryLink(from, to uint32) bool {
	for i, link := range g.slots(from, g.level) {
		switch link {
		case to:
			return true
		case noRow:
			g.editSlots(from)[i] = to
			return true
		}
	}
	return false
}
