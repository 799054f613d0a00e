package space

import (
	"context"
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/simd"
)

// FindNearest returns the exact k nearest rows of s, nearest first, to each of the
// given rows of queries. If queries is s, a row is not its own neighbour.
func (s *Space) FindNearest(ctx context.Context, queries *Space, queryRows []uint32, k int) ([][]Neighbor, error) {
	return s.searchInGroups(ctx, queryRows, func(block *simd.Block, queryRows, all []uint32) ([]Heap, error) {
		block.Pack(queries.Codes, queryRows)
		search := func(rows []uint32, k int) ([]Heap, error) {
			heaps := newHeaps(len(queryRows), k)
			return heaps, scanChunks(ctx, rows, func(rows []uint32) {
				block.Search(s.Codes, rows, NoRadius, func(row uint32, col int, _ float32) {
					if queries == s && row == queryRows[col] {
						return
					}
					distance := s.Distance(row, queries, queryRows[col])
					if heaps[col].Offer(NewNeighbor(row, distance)) {
						block.SetRadius(col, Radius(heaps[col][0].Distance()))
					}
				})
			})
		}

		// A search that starts with no radius rescores k·ln(N/k) rows. A pilot search
		// of a sample gives radii that very likely contain k rows, and few more.
		const pilotDivisor = 16
		if k >= 4*pilotDivisor && len(all) >= pilotDivisor*k {
			expected := float64(k) / pilotDivisor
			pilots, err := search(Sample(len(all), len(all)/pilotDivisor, 9), int(expected+5*math.Sqrt(expected)))
			if err != nil {
				return nil, err
			}
			heaps, err := search(all, k)
			if err != nil || isWithinPilotRadii(heaps, pilots) {
				return heaps, err
			}
			block.Pack(queries.Codes, queryRows)
		}
		return search(all, min(k, len(all)))
	})
}

// isWithinPilotRadii reports whether each heap filled up within its pilot's radius.
func isWithinPilotRadii(heaps, pilots []Heap) bool {
	for i, heap := range heaps {
		if len(heap) < cap(heap) || heap[0].Distance() > pilots[i][0].Distance() {
			return false
		}
	}
	return true
}

// FindMaxInnerProducts is like [Space.FindNearest] for the inner product. A neighbour's
// distance is its inner product, passed through [AsDistance].
func (s *Space) FindMaxInnerProducts(ctx context.Context, queries *Space, queryRows []uint32, k int) ([][]Neighbor, error) {
	return s.searchInGroups(ctx, queryRows, func(_ *simd.Block, queryRows, all []uint32) ([]Heap, error) {
		heaps := newHeaps(len(queryRows), min(k, len(all)))
		return heaps, scanChunks(ctx, all, func(rows []uint32) {
			for _, row := range rows {
				v := s.Vector(row)
				for col, queryRow := range queryRows {
					if queries != s || row != queryRow {
						heaps[col].Offer(NewNeighbor(row, AsDistance(InnerProduct, simd.Dot(v, queries.Vector(queryRow)))))
					}
				}
			}
		})
	})
}

// searchInGroups calls search for each group of queryRows in parallel, and sorts the results.
func (s *Space) searchInGroups(ctx context.Context, queryRows []uint32, search func(block *simd.Block, queryRows, all []uint32) ([]Heap, error)) ([][]Neighbor, error) {
	// Large groups fetch each row less often, as long as every worker has one.
	workers := parallel.Workers(s.Workers)
	groupSize := min(max((len(queryRows)+workers-1)/workers, 32), 512)
	all, found := Range(s.Len()), make([][]Neighbor, len(queryRows))
	return found, parallel.Spans(ctx, workers, len(queryRows), groupSize, func(block *simd.Block, from, to int) error {
		heaps, err := search(block, queryRows[from:to], all)
		for i, heap := range heaps {
			slices.Sort(heap)
			found[from+i] = heap
		}
		return err
	})
}

// scanChunks calls scan on chunks of rows, and checks ctx between them.
func scanChunks(ctx context.Context, rows []uint32, scan func([]uint32)) error {
	for chunk := range slices.Chunk(rows, 1<<14) {
		if err := ctx.Err(); err != nil {
			return err
		}
		scan(chunk)
	}
	return nil
}

// NoRadius makes a block search use only the radii of its columns.
func NoRadius(uint32) float32 { return 0 }
