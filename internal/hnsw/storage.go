package hnsw

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lotusfilter/lotusfilter/internal/arena"
	"github.com/lotusfilter/lotusfilter/internal/memory"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

const (
	// noRow fills the unused slots of a link list. FAISS reads it as −1.
	noRow = math.MaxUint32
	// rowsPerTask is small enough for a cancelled call to return soon.
	rowsPerTask = 128
)

// A rowStorage holds the vectors of a graph, with capacity for more rows than it has.
// Rows are only appended, so several versions of the graph can share it.
type rowStorage struct {
	Settings
	rowMemory arena.Arena
	userCount atomic.Int32
	capacity  int
	vectors   []float32
	codes     *simd.Codes
	short     shortCodes

	// A row is on levelCounts[row] levels, whose link lists start at offsets[row].
	levelCounts []int32
	offsets     []uint64
}

// A storage is the memory of one version of a graph.
type storage struct {
	*rowStorage
	linkMemory arena.Arena
	// links holds the link lists of all rows in FAISS's layout. From scratchOffset
	// on, it holds the private copies of a stagedGraph.
	links         []uint32
	scratchOffset int

	// live serves searches, and staging serves a stagedGraph. Both are nil without FAISS.
	live, staging traverser
	searchers     sync.Pool
}

// A state is a storage and the part of it that is in use.
type state struct {
	*storage
	topology
	rowBounds
	rowCount int
}

// A topology describes the linked rows, which are the first linkedCount. With
// FAISS, those are all rows of a published graph.
type topology struct {
	linkedCount int
	// entryPoint is a row on maxLevel, where every traversal starts.
	entryPoint uint32
	maxLevel   int
}

var emptyTopology = topology{entryPoint: noRow, maxLevel: -1}

// rowBounds holds, over a set of rows, the maximum uncertainty of a code, the
// maximum distance from the codes' centre, and the range of the Euclidean norms.
type rowBounds struct{ maxUncertainty, maxRadius, minNorm, maxNorm float32 }

var emptyBounds = rowBounds{minNorm: math.MaxFloat32}

func (b *rowBounds) merge(other rowBounds) {
	b.maxUncertainty = max(b.maxUncertainty, other.maxUncertainty)
	b.maxRadius = max(b.maxRadius, other.maxRadius)
	b.minNorm = min(b.minNorm, other.minNorm)
	b.maxNorm = max(b.maxNorm, other.maxNorm)
}

// EstimateBytes returns the memory of a graph with capacity for rowCount rows.
func (s Settings) EstimateBytes(rowCount int) int64 {
	const bookkeepingBytes = 64
	return int64(rowCount) * (int64(5*s.Dim+getShortStride(s.Dim)+bookkeepingBytes) + s.getLinkBytesPerRow())
}

// getLinkBytesPerRow includes the upper levels and the traversers' offsets.
func (s Settings) getLinkBytesPerRow() int64 {
	if !UsesFAISS {
		return 0
	}
	return 4*int64(2*s.withDefaults().M+2) + 16
}

// newStorage allocates capacity for rowCount rows. If memory is plentiful it reserves enough
// for all adds until the next rebuild, which then copy nothing. The first rows get the given levelCounts.
func newStorage(s Settings, center []float32, rowCount int, levelCounts []int32) (*storage, error) {
	const minSpareRows = 64
	s.Progress, s.Neighbors = nil, nil // do not retain what they refer to
	capacity := rowCount + rowCount/64
	if err := memory.Check("the graph", s.EstimateBytes(capacity)); err != nil {
		return nil, err
	}
	for _, larger := range []int{3 * rowCount, rowCount + rowCount/2} {
		// Untouched pages count against a resource limit, of which the heap needs the rest.
		if memory.CanReserve(2 * s.EstimateBytes(larger)) {
			capacity = larger
			break
		}
	}
	rows := &rowStorage{Settings: s, codes: simd.NewCodes(center, 0)}
	if err := rows.allocate(min(capacity+minSpareRows, space.MaxRows), levelCounts); err != nil {
		rows.rowMemory.Free()
		return nil, err
	}
	return rows.allocateLinks()
}

func (s *rowStorage) allocate(capacity int, levelCounts []int32) (err error) {
	s.capacity = capacity
	if s.vectors, err = arena.Allocate[float32](&s.rowMemory, capacity*s.Dim); err != nil {
		return err
	}
	if err := s.allocateCodes(); err != nil {
		return err
	}
	if !UsesFAISS {
		capacity = len(levelCounts) // no more rows will get links
	}
	if s.levelCounts, err = arena.Allocate[int32](&s.rowMemory, capacity); err != nil {
		return err
	}
	if s.offsets, err = arena.Allocate[uint64](&s.rowMemory, capacity+1); err != nil {
		return err
	}
	maxLevelCount := len(s.levelProbabilities())
	for row := copy(s.levelCounts, levelCounts); row < capacity; row++ {
		s.levelCounts[row] = s.assignLevelCount(uint32(row), maxLevelCount)
	}
	for row, levelCount := range s.levelCounts {
		s.offsets[row+1] = s.offsets[row] + uint64(s.levelOffset(int(levelCount)))
	}
	return nil
}

func (s *rowStorage) allocateCodes() error {
	if err := s.codes.AllocateWith(s.capacity, s.rowMemory.AllocateBytes); err != nil {
		return err
	}
	return s.short.allocate(&s.rowMemory, s.Dim, s.capacity)
}

// allocateLinks returns a storage of these rows that has no links yet.
func (s *rowStorage) allocateLinks() (_ *storage, err error) {
	const linksPerPage = 1 << 14 // of the largest page size in common use
	s.userCount.Add(1)
	store := &storage{rowStorage: s, scratchOffset: (int(s.offsets[len(s.levelCounts)])/linksPerPage + 1) * linksPerPage}
	if store.links, err = arena.Allocate[uint32](&store.linkMemory, 2*store.scratchOffset); err == nil {
		store.live, err = newTraverser(store)
	}
	if err == nil {
		store.staging, err = newTraverser(store)
	}
	if err != nil {
		store.free()
		return nil, err
	}
	return store, nil
}

func (s *storage) free() {
	for _, t := range []traverser{s.live, s.staging} {
		if t != nil {
			t.free()
		}
	}
	s.linkMemory.Free()
	if s.userCount.Add(-1) == 0 {
		s.rowMemory.Free()
	}
}

func (s *storage) emptyState() state {
	return state{storage: s, topology: emptyTopology, rowBounds: emptyBounds}
}

func (s *storage) topLevel(row uint32) int { return int(s.levelCounts[row]) - 1 }

func (s *storage) vector(row uint32) []float32 {
	return s.vectors[int(row)*s.Dim:][:s.Dim:s.Dim]
}

func (s *storage) distance(a, b uint32) float32 { return simd.SquaredL2(s.vector(a), s.vector(b)) }

// rowLinks returns the published link lists of a row, for all its levels.
func (s *storage) rowLinks(row uint32) []uint32 { return s.links[s.offsets[row]:s.offsets[row+1]] }

// levelSlots returns one level's list, with its unused slots, from a row's links.
func (s *storage) levelSlots(rowLinks []uint32, level int) []uint32 {
	return rowLinks[s.levelOffset(level):s.levelOffset(level+1)]
}

// appendRows appends n rows, whose vectors fill writes, and encodes them.
func (s *state) appendRows(ctx context.Context, n int, fill func(i int, vector []float32)) error {
	var mu sync.Mutex
	first := s.rowCount
	s.rowCount += n
	return parallel.Spans(ctx, 0, n, 8*rowsPerTask, func(_ *parallel.None, start, end int) error {
		bounds := emptyBounds
		for i := start; i < end; i++ {
			row := uint32(first + i)
			vector := s.vector(row)
			fill(i, vector)
			s.codes.Set(int(row), vector, 1)
			s.short.set(row, s.codes)
			radius := space.Radius(simd.SquaredL2(vector, s.codes.Center))
			norm := space.Radius(simd.Dot(vector, vector))
			bounds.merge(rowBounds{s.codes.Uncertainty(row), radius, norm, norm})
		}
		mu.Lock()
		defer mu.Unlock()
		s.merge(bounds)
		return nil
	})
}

// reallocate returns a copy of s in a new storage with capacity for rowCount rows.
func (s *state) reallocate(ctx context.Context, rowCount int) (state, error) {
	store, err := newStorage(s.Settings, s.codes.Center, rowCount, s.levelCounts[:s.linkedCount])
	if err != nil {
		return state{}, err
	}
	copied := state{storage: store, topology: s.topology, rowBounds: emptyBounds}
	err = copied.appendRows(ctx, s.rowCount, func(row int, vector []float32) {
		copy(vector, s.vector(uint32(row)))
		if row < s.linkedCount {
			copy(copied.rowLinks(uint32(row)), s.rowLinks(uint32(row)))
		}
	})
	if err != nil {
		store.free()
	}
	return copied, err
}

// medianDistance returns the median squared distance of a sample of pairs of rows.
func (s *state) medianDistance() float32 {
	sample := space.Sample(s.rowCount, 128, 1)
	distances := make([]float32, len(sample))
	for i, row := range sample {
		distances[i] = s.distance(row, sample[int(hashIndex(row, 0))%len(sample)])
	}
	slices.Sort(distances)
	return distances[len(distances)/2]
}
