// Package hnsw stores the vectors of the ready-made index and finds those nearest
// to a query. A vector's label is its row in the table.
//
// This package owns the memory and makes the HNSW links, mostly from neighbours
// that the table has already found. FAISS traverses the links on codes, and
// the best rows are rescored exactly. Without cgo, or with the build tag nofaiss,
// new rows get no links and every search is an exact scan of the codes.
//
// Vectors must be finite and of length Dim. Reads may run concurrently with each
// other, with [Graph.WriteTo], [Graph.Retune] and one [Graph.Prepare]. The caller must
// give [Graph.Close] exclusive access, and also a commit that is not detached.
package hnsw

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

const (
	defaultM              = 32
	defaultEfConstruction = 40
)

// MinM and MaxM bound [Settings.M].
const (
	MinM = 2
	MaxM = 4096
)

// Settings describe a graph.
type Settings struct {
	Dim int
	// M is a row's maximum degree on an upper level, and half of that on the base
	// level. Zero means 32.
	M int
	// EfConstruction is the efSearch of the search for a row's links. Zero means 40.
	EfConstruction int
	InnerProduct   bool
	// Progress, if not nil, is called by Build and Migrate.
	Progress func(stage string, fraction float64)
	// Neighbors, if not nil, speeds up Read for rows that were saved without links.
	Neighbors Neighbors
}

// Check returns an error if a setting is out of range.
func (s Settings) Check() error {
	s = s.withDefaults()
	switch {
	case s.Dim < 1 || s.Dim > space.MaxDim:
		return fmt.Errorf("dimension %d is not between 1 and %d", s.Dim, space.MaxDim)
	case s.M < MinM || s.M > MaxM:
		return fmt.Errorf("the setting M=%d is not between %d and %d", s.M, MinM, MaxM)
	case s.EfConstruction < 1 || s.EfConstruction > math.MaxInt32:
		return fmt.Errorf("efConstruction %d is not between 1 and %d", s.EfConstruction, math.MaxInt32)
	}
	return nil
}

func (s Settings) withDefaults() Settings {
	s.M, s.EfConstruction = cmp.Or(s.M, defaultM), cmp.Or(s.EfConstruction, defaultEfConstruction)
	return s
}

// Neighbors returns a row's nearest rows by L2, nearest first. The list may be
// empty or very long. It is called from several goroutines at once, and the
// graph neither modifies nor retains the result.
type Neighbors func(row uint32) []uint32

// A Graph holds vectors and finds those nearest to a query.
type Graph struct {
	state
	// All versions of a graph have the same tuning, which changes while they are searched.
	tuning *atomic.Pointer[Tuning]
}

func newGraph(s state, tuning Tuning) *Graph {
	g := &Graph{state: s, tuning: new(atomic.Pointer[Tuning])}
	g.tuning.Store(&tuning)
	return g
}

// Build returns a graph whose row i is scales[i]·vectors[i]. Nil scales are all 1,
// and neighbors may be nil. It is fastest when nearby vectors have nearby indexes.
func Build(ctx context.Context, s Settings, vectors [][]float32, scales []float32, neighbors Neighbors) (*Graph, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	rows := &space.Space{Vector: space.NewVectorGetter(vectors), Scales: scales}
	if scales == nil {
		rows.Scales = unitScales(len(vectors))
	}
	store, err := newStorage(s.withDefaults(), rows.Median(s.Dim), len(vectors), nil)
	if err != nil {
		return nil, err
	}
	staged := newStagedGraph(ctx, store.emptyState(), neighbors, s.Progress)
	return staged.finish(func() error { return staged.addRows(rows) })
}

// finish runs the last change to a graph that no search uses yet, and returns the
// tuned graph. It frees the storage on failure, and if the progress function panics.
func (g *stagedGraph) finish(change func() error) (finished *Graph, _ error) {
	defer func() {
		if finished == nil {
			g.free()
		}
	}()
	g.progress.report(0)
	if err := change(); err != nil {
		return nil, err
	}
	graph := newGraph(g.publish(), Tuning{Recall: 1, ScanOnly: !UsesFAISS})
	if err := graph.tune(g.ctx); err != nil {
		return nil, err
	}
	g.progress.report(1)
	return graph, nil
}

func unitScales(n int) []float32 { return slices.Repeat([]float32{1}, n) }

// Len returns the number of rows.
func (g *Graph) Len() int { return g.rowCount }

// Vector returns a row's own memory, which is valid until the next commit.
func (g *Graph) Vector(row uint32) []float32 { return g.vector(row) }

// Codes returns the codes of the rows. They are read-only, and valid until the next commit.
func (g *Graph) Codes() *simd.Codes { return g.codes }

// Tuning returns the search parameters of the graph, and their recall in this build of the package.
func (g *Graph) Tuning() Tuning { return *g.tuning.Load() }

// Close frees the graph's memory. Only Close and Len may be called after it.
func (g *Graph) Close() error {
	if g.storage != nil {
		g.free()
	}
	g.state = state{}
	return nil
}
