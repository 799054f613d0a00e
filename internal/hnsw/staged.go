package hnsw

import (
	"context"
	"fmt"
	"sync"

	"github.com/lotusfilter/lotusfilter/internal/arena"
	"github.com/lotusfilter/lotusfilter/internal/grow"
	"github.com/lotusfilter/lotusfilter/internal/memory"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// A stagedGraph is a graph under change. It shares the storage of the published
// graph, and edits a private copy of the links of each row that searches can reach.
type stagedGraph struct {
	state
	ctx       context.Context
	neighbors Neighbors
	progress  progressFunc
	// published is the topology before the change.
	published topology
	// level is the level that is being linked.
	level int
	// stagedOffsets is like offsets, but points to the private copies.
	stagedOffsets []uint64

	mu sync.Mutex
	// editedRows have a private copy, and scratchLength counts the links in those copies.
	editedRows    []uint32
	scratchLength int
	// prunedTargets lists the rows that have lost an incoming link.
	prunedTargets []uint32
}

func newStagedGraph(ctx context.Context, base state, neighbors Neighbors, progress progressFunc) *stagedGraph {
	if neighbors == nil {
		neighbors = func(uint32) []uint32 { return nil }
	}
	g := &stagedGraph{state: base, published: base.topology, ctx: ctx, neighbors: neighbors, progress: progress}
	if UsesFAISS {
		g.stagedOffsets = g.staging.linkOffsets()
	}
	return g
}

// An Addition holds rows that are ready to join a graph. Either Commit or Discard
// must be called, once, before the next [Graph.Prepare].
type Addition struct {
	graph      *Graph
	staged     *stagedGraph
	isDetached bool
}

// Prepare does all the work of adding the vectors, which become the rows from Len
// on, and changes nothing that a search can see. It calls neighbors only for those rows.
func (g *Graph) Prepare(ctx context.Context, vectors [][]float32, neighbors Neighbors) (_ *Addition, err error) {
	rowCount := g.rowCount + len(vectors)
	if rowCount > space.MaxRows {
		return nil, fmt.Errorf("vector count %d exceeds the limit of %d", rowCount, space.MaxRows)
	}
	base := g.state
	if rowCount > g.capacity {
		if base, err = g.reallocate(ctx, rowCount); err != nil {
			return nil, err
		}
	}
	a := &Addition{graph: g, staged: newStagedGraph(ctx, base, neighbors, nil)}
	if err := a.staged.addRows(&space.Space{Vector: space.NewVectorGetter(vectors), Scales: unitScales(len(vectors))}); err != nil {
		a.Discard()
		return nil, err
	}
	return a, nil
}

// Detach makes the commit leave the old graph intact, by copying its links.
func (a *Addition) Detach() error {
	g := a.staged
	if g.storage == a.graph.storage {
		if err := memory.Check("copying the graph's links", int64(g.linkedCount)*g.getLinkBytesPerRow()); err != nil {
			return err
		}
		store, err := g.allocateLinks()
		if err != nil {
			return err
		}
		grow.Copy(store.links, g.links[:g.offsets[g.linkedCount]])
		g.applyEdits(store)
		g.storage = store
	}
	a.isDetached = true
	return nil
}

// Commit returns the graph with the rows. Unless the addition is detached, that
// takes over the old graph's memory, which must be neither used nor closed.
func (a *Addition) Commit() *Graph {
	if previous := a.graph.storage; !a.isDetached && previous != a.staged.storage {
		go previous.free() // searches should not wait for gigabytes to be unmapped
	}
	return &Graph{state: a.staged.publish(), tuning: a.graph.tuning}
}

// Discard drops the rows.
func (a *Addition) Discard() {
	a.staged.discardCopies()
	if a.staged.storage != a.graph.storage {
		a.staged.free()
	}
}

// addRows appends the rows and links them.
func (g *stagedGraph) addRows(rows *space.Space) error {
	err := g.appendRows(g.ctx, rows.Len(), func(i int, vector []float32) {
		space.AppendScaled(vector[:0], rows.Vector(uint32(i)), rows.Scales[i])
	})
	if err != nil {
		return err
	}
	return g.linkNewRows()
}

// slots returns a row's staged list on a level, with its unused slots.
func (g *stagedGraph) slots(row uint32, level int) []uint32 {
	return g.levelSlots(g.links[g.stagedOffsets[row]:], level)
}

// editSlots returns a row's slots on the current level, in memory that no search
// reads. Different rows may be edited concurrently.
func (g *stagedGraph) editSlots(row uint32) []uint32 {
	if int(row) < g.published.linkedCount && g.stagedOffsets[row] == g.offsets[row] {
		links := g.rowLinks(row)
		g.mu.Lock()
		offset := g.scratchOffset + g.scratchLength
		g.scratchLength += len(links)
		g.editedRows = append(g.editedRows, row)
		g.mu.Unlock()
		copy(g.links[offset:], links)
		g.stagedOffsets[row] = uint64(offset)
	}
	return g.slots(row, g.level)
}

func setLinks(slots, links []uint32) {
	for i := copy(slots, links); i < len(slots); i++ {
		slots[i] = noRow
	}
}

// applyEdits copies the edited links to where searches of store read them.
func (g *stagedGraph) applyEdits(store *storage) {
	for _, row := range g.editedRows {
		copy(store.rowLinks(row), g.links[g.stagedOffsets[row]:])
	}
	g.discardCopies()
}

// publish makes searches see the staged graph.
func (g *stagedGraph) publish() state {
	g.applyEdits(g.storage)
	if UsesFAISS {
		g.live.setTopology(g.topology, 0)
	}
	return g.state
}

func (g *stagedGraph) discardCopies() {
	const maxRetainedLinks = 1 << 19
	for _, row := range g.editedRows {
		g.stagedOffsets[row] = g.offsets[row]
	}
	if g.scratchLength > maxRetainedLinks {
		arena.ReleasePages(space.Bytes(g.links[g.scratchOffset:]))
	}
	g.editedRows, g.scratchLength = nil, 0
}
