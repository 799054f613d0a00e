package join

import (
	"context"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// seedCoverage lowers the coverage of each row to a bound on the distance of its m-th
// neighbour, computed from the codes of its group. Without an initial bound, a row
// would rescore and then drop several times as many pairs as it keeps.
func (l *Lists) seedCoverage(ctx context.Context, groups [][]uint32) error {
	type worker struct {
		block     simd.Block
		estimates []float32
	}
	var blocks [][]uint32
	partCount := 2 * (l.NeighborCount + 1)
	if l.NeighborCount == 0 || partCount > blockRows/2 {
		return nil
	}
	for _, group := range groups {
		// Equal blocks, so that none is too small to give a bound.
		if n := len(group); n >= partCount {
			count := (n + blockRows - 1) / blockRows
			blocks = slices.AppendSeq(blocks, slices.Chunk(group, (n+count-1)/count))
		}
	}
	codes := l.space.Codes
	return parallel.For(ctx, l.space.Workers, len(blocks), func(w *worker, i int) error {
		rows, n := blocks[i], len(blocks[i])
		w.estimates = slices.Grow(w.estimates[:0], n*n)[:n*n]
		w.block.Pack(codes, rows)
		w.block.Estimate(w.estimates, codes, rows, 0)
		var maxUncertainty float32
		for _, row := range rows {
			maxUncertainty = max(maxUncertainty, codes.Uncertainty(row))
		}
		for index, row := range rows {
			// Half of the minima are m+1 distinct rows, one of which may be the row itself.
			bound := space.Radius(l.medianOfMinima(w.estimates[index*n:][:n], partCount)) + codes.Uncertainty(row) + maxUncertainty
			l.setCoverage(row, max(l.MinCoverage, l.PenaltyBucket, min(l.finder.Of(bound*bound), 254)+1))
		}
		return nil
	})
}

// medianOfMinima splits estimates into partCount interleaved parts, overwriting them,
// and returns a distance above the minimum of at least half of the parts.
func (l *Lists) medianOfMinima(estimates []float32, partCount int) float32 {
	minima := estimates[:min(partCount, len(estimates))]
	for rest := range slices.Chunk(estimates[len(minima):], partCount) {
		simd.Lower(minima[:len(rest)], rest)
	}
	var counts [256]uint16
	for _, estimate := range minima {
		counts[l.finder.Of(max(estimate, 0))]++
	}
	bucket := uint8(254)
	for above := int(counts[255]); bucket > 0 && above+int(counts[bucket]) <= len(minima)-partCount/2; bucket-- {
		above += int(counts[bucket])
	}
	return l.Buckets[bucket+1]
}
