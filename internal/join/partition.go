package join

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// A Partition divides the rows of a space into k-means cells of consecutive rows.
type Partition struct {
	// Order holds the previous number of each row.
	Order             []uint32
	centroids         *space.Space
	cells             [][]uint32
	cellOf            []uint32  // by row
	centroidDistances []float32 // by row; Euclidean
}

// NewPartition partitions s and renumbers its rows by cell. Besides serving the
// approximate join, that puts a query's candidates and their neighbours on few
// cache lines, in both the table and the index.
//
// Centroids are at least minDistance apart, so that a group of near-duplicates forms
// one cell, rather than many cells that all probe each other.
func NewPartition(ctx context.Context, s *space.Space, minDistance float32, progress Progress) (*Partition, error) {
	const roundCount, samplesPerCell = 4, 32
	n := s.Len()
	k := max(min(n, 1), min(n/128, int(2*math.Sqrt(float64(n)))))
	sample := space.Sample(n, k*samplesPerCell, 3)
	advance := progress.startStage("clustering", roundCount*len(sample)+n)

	centroids, err := computeCentroids(ctx, s, slices.Collect(slices.Chunk(space.Sample(n, k, 4), 1)))
	if err != nil {
		return nil, err
	}
	for range roundCount {
		cells, _, err := assignCells(ctx, s, sample, centroids, advance)
		if err != nil {
			return nil, err
		}
		centroids, err = computeCentroids(ctx, s, slices.DeleteFunc(cells, func(rows []uint32) bool { return len(rows) == 0 }))
		if err != nil {
			return nil, err
		}
	}
	if err := orderCentroids(ctx, centroids, minDistance); err != nil {
		return nil, err
	}
	cells, distances, err := assignCells(ctx, s, space.Range(n), centroids, advance)
	if err != nil {
		return nil, err
	}

	p := &Partition{Order: slices.Concat(cells...), centroids: centroids, cells: cells, cellOf: make([]uint32, n), centroidDistances: make([]float32, n)}
	var row uint32
	for cell, rows := range cells {
		for i, oldRow := range rows {
			rows[i], p.cellOf[row], p.centroidDistances[row] = row, uint32(cell), distances[oldRow]
			row++
		}
	}
	s.Reorder(p.Order)
	return p, s.Encode(ctx, 0)
}

// computeCentroids returns the space of the means of cells, which must not be empty.
func computeCentroids(ctx context.Context, s *space.Space, cells [][]uint32) (*space.Space, error) {
	means := make([][]float32, len(cells))
	err := parallel.For(ctx, s.Workers, len(cells), func(_ *parallel.None, cell int) error {
		means[cell] = s.Mean(cells[cell])
		return nil
	})
	if err != nil {
		return nil, err
	}
	centroids := &space.Space{Vector: space.NewVectorGetter(means), Scales: slices.Repeat([]float32{1}, len(means)), Workers: s.Workers}
	return centroids, centroids.EncodeAround(ctx, s.Codes.Center)
}

// orderCentroids sorts centroids along a greedy nearest-neighbour tour, so that close
// cells get close numbers. It drops those within minDistance of a visited one.
func orderCentroids(ctx context.Context, centroids *space.Space, minDistance float32) error {
	var tour []uint32
	for unvisited, next := space.Range(centroids.Len()), uint32(0); len(unvisited) > 0 && ctx.Err() == nil; {
		current, nextDistance := next, float32(math.Inf(1))
		tour = append(tour, current)
		unvisited = slices.DeleteFunc(unvisited, func(cell uint32) bool {
			distance := centroids.Distance(current, centroids, cell)
			if cell == current || distance < minDistance {
				return true
			}
			if distance < nextDistance {
				next, nextDistance = cell, distance
			}
			return false
		})
	}
	centroids.Reorder(tour)
	return cmp.Or(ctx.Err(), centroids.Encode(ctx, 0))
}

// assignCells groups rows by their nearest centroid, as estimated from codes.
// distances[i] is the Euclidean distance from rows[i] to that centroid.
func assignCells(ctx context.Context, s *space.Space, rows []uint32, centroids *space.Space, advance func(int)) (cells [][]uint32, distances []float32, err error) {
	cellOf, allCells := make([]uint32, len(rows)), space.Range(centroids.Len())
	distances = slices.Repeat([]float32{float32(math.Inf(1))}, len(rows))
	err = parallel.Spans(ctx, s.Workers, len(rows), blockRows, func(block *simd.Block, from, to int) error {
		block.Pack(s.Codes, rows[from:to])
		block.Search(centroids.Codes, allCells, space.NoRadius, func(cell uint32, col int, estimate float32) {
			if distance := space.Radius(estimate); distance < distances[from+col] {
				cellOf[from+col], distances[from+col] = cell, distance
				block.SetRadius(col, distance)
			}
		})
		advance(to - from)
		return nil
	})
	cells = make([][]uint32, len(allCells))
	for i, cell := range cellOf {
		cells[cell] = append(cells[cell], rows[i])
	}
	return cells, distances, err
}
