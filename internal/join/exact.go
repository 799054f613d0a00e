package join

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/prefetch"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

const (
	// blockRows is the column count of a block: their codes fit the L2 cache.
	blockRows = 512
	// taskRows is the row count that one task compares with a block: enough to amortize
	// packing it, and few enough for load balancing and prompt cancellation.
	taskRows = 16384
)

// Progress receives the current stage of a build and its completed fraction.
type Progress func(stage string, fraction float64)

// startStage returns a function that any goroutine calls with each completed part of total.
func (p Progress) startStage(name string, total int) func(done int) {
	if p == nil {
		return func(int) {}
	}
	var mu sync.Mutex
	sum := 0
	p(name, 0)
	return func(done int) {
		mu.Lock()
		defer mu.Unlock()
		sum += done
		p(name, float64(sum)/float64(max(total, 1)))
	}
}

// A pairFilter selects the pairs of a row and a column that a scan considers.
type pairFilter struct {
	// accept defaults to row < column, which yields each pair once.
	accept func(row, column uint32) bool
	// columnOnly offers a pair only to the list of its column.
	columnOnly bool
}

func (f pairFilter) accepts(row, column uint32) bool {
	if f.accept == nil {
		return row < column
	}
	return f.accept(row, column)
}

// A scanner holds one worker's buffers.
type scanner struct {
	block simd.Block
	// pending holds the pairs that passed the test on codes, while their vectors are prefetched.
	pending [64]struct {
		row      uint32
		col      int32
		vector   []float32
		distance float32
	}
	columns [][]float32
}

// scan offers the close pairs of rows and columns to their lists.
func (l *Lists) scan(w *scanner, columns, rows []uint32, filter pairFilter) {
	s := l.space
	w.block.Pack(l.codes, columns)
	w.columns = w.columns[:0]
	for col, row := range columns {
		w.block.SetRadius(col, l.radius(row))
		w.columns = append(w.columns, s.Vector(row))
	}
	pendingCount := 0
	flush := func() {
		// All distances come first, so that no lock serializes their cache misses.
		for i := range w.pending[:pendingCount] {
			p := &w.pending[i]
			p.distance = simd.ScaledSquaredL2(p.vector, w.columns[p.col], s.Scales[p.row], s.Scales[columns[p.col]])
		}
		for i := range w.pending[:pendingCount] {
			p := &w.pending[i]
			bucket, column := l.finder.Of(p.distance), columns[p.col]
			if l.excluded[p.row] || l.excluded[column] {
				continue
			}
			l.offer(column, l.firstRow+p.row, bucket)
			if !filter.columnOnly {
				l.offer(p.row, l.firstRow+column, bucket)
			}
			w.block.SetRadius(int(p.col), l.radius(column))
		}
		pendingCount = 0
	}
	var fetched [8]struct { // by row, modulo the rows in a tile
		row    uint32
		vector []float32
	}
	w.block.Search(l.codes, rows, l.radius, func(row uint32, col int, _ float32) {
		if !filter.accepts(row, columns[col]) {
			return
		}
		f := &fetched[row%uint32(len(fetched))]
		if f.vector == nil || f.row != row {
			f.row, f.vector = row, s.Vector(row)
			prefetch.All(f.vector)
			prefetch.All(l.lists[row : row+1])
		}
		p := &w.pending[pendingCount]
		p.row, p.col, p.vector = row, int32(col), f.vector
		pendingCount++
		if pendingCount == len(w.pending) {
			flush()
		}
	})
	flush()
}

// A rectangle is all pairs of some columns and some rows.
type rectangle struct{ columns, rows []uint32 }

// scanAll scans rectangles on all workers.
func (l *Lists) scanAll(ctx context.Context, rectangles []rectangle, filter pairFilter, stage string, progress Progress) error {
	var tasks []rectangle
	pairCount := 0
	for _, whole := range rectangles {
		for columns := range slices.Chunk(whole.columns, blockRows) {
			rows := whole.rows
			if filter.accept == nil {
				end, _ := slices.BinarySearch(rows, columns[len(columns)-1])
				rows = rows[:end]
			}
			// In descending order: adjacent rows are close vectors, which shrink the radii early.
			for end := len(rows); end > 0; end -= taskRows {
				tasks = append(tasks, rectangle{columns, rows[max(0, end-taskRows):end]})
			}
			pairCount += len(columns) * len(rows)
		}
	}
	advance := progress.startStage(stage, pairCount)
	return parallel.For(ctx, l.space.Workers, len(tasks), func(w *scanner, i int) error {
		l.scan(w, tasks[i].columns, tasks[i].rows, filter)
		advance(len(tasks[i].columns) * len(tasks[i].rows))
		return nil
	})
}

// JoinExact finds every close pair.
func (l *Lists) JoinExact(ctx context.Context, progress Progress) error {
	groups := slices.Collect(slices.Chunk(space.Range(l.space.Len()), blockRows))
	if err := l.joinWithin(ctx, groups, progress); err != nil {
		return err
	}
	return l.joinAcross(ctx, groups, progress)
}

// joinWithin joins each group of consecutive rows with itself. It runs first, to
// give every row a small radius for the remaining pairs.
func (l *Lists) joinWithin(ctx context.Context, groups [][]uint32, progress Progress) error {
	if err := l.seedCoverage(ctx, groups); err != nil {
		return err
	}
	rectangles := make([]rectangle, len(groups))
	for i, group := range groups {
		rectangles[i] = rectangle{group, group}
	}
	return l.scanAll(ctx, rectangles, pairFilter{}, "joining clusters", progress)
}

// joinAcross joins each group of consecutive rows with all the rows before it.
func (l *Lists) joinAcross(ctx context.Context, groups [][]uint32, progress Progress) error {
	defer func() { l.codes = l.space.Codes }()
	if err := l.useProjection(ctx); err != nil {
		return err
	}
	rectangles, rows, start := make([]rectangle, len(groups)), space.Range(l.space.Len()), 0
	for i, group := range groups {
		rectangles[i] = rectangle{group, rows[:start]}
		start += len(group)
	}
	return l.scanAll(ctx, rectangles, pairFilter{}, "joining all pairs", progress)
}

// joinSample returns new lists that are exact for the rows of sample, and otherwise empty.
func (l *Lists) joinSample(ctx context.Context, sample []uint32) (*Lists, error) {
	exact := *l
	exact.coverage, exact.lists = make([]atomic.Uint32, len(l.lists)), make([]list, len(l.lists))
	for _, row := range sample {
		exact.setCoverage(row, l.Coverage(row))
	}
	filter := pairFilter{accept: func(row, column uint32) bool { return row != column }, columnOnly: true}
	err := exact.scanAll(ctx, []rectangle{{sample, space.Range(len(l.lists))}}, filter, "", nil)
	for _, row := range sample {
		exact.trim(row)
	}
	return &exact, err
}

// EstimateMeanLength estimates the mean entry count of a row from a sample. A row
// that will be truncated counts with the maximum length, which it reaches first.
func (l *Lists) EstimateMeanLength(ctx context.Context) (float64, error) {
	sample := space.Sample(l.space.Len(), 256, 2)
	exact, err := l.joinSample(ctx, sample)
	entryCount := 0
	for _, row := range sample {
		if exact.Coverage(row) < l.MinCoverage {
			entryCount += cutoff.MaxRowLength
		} else {
			entryCount += len(exact.Entries(row))
		}
	}
	return float64(entryCount) / float64(max(len(sample), 1)), err
}
