package bench

import (
	"runtime"

	"github.com/lotusfilter/lotusfilter/bench/internal/synthetic"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// runKernel compares the tile range search with OpenBLAS, both on all cores. A
// pair of vectors counts as 2·dim operations, as in a matrix product.
func (r *run) runKernel() {
	const rows, cols, dim = 16384, 512, 384
	s, _, err := space.New(r.ctx, must(synthetic.Generate(r.ctx, rows, dim, 0)), dim, false, 0)
	check(err)
	all, tasks := space.Range(rows), 16*runtime.GOMAXPROCS(0)
	ours := measureInterleaved(7, func() float64 {
		return 2 * rows * cols * dim * float64(tasks) / 1e9 / measureSeconds(func() {
			check(parallel.For(r.ctx, 0, tasks, func(block *simd.Block, _ int) error {
				block.Pack(s.Codes, all[:cols])
				for col := range cols {
					block.SetRadius(col, 0)
				}
				block.Search(s.Codes, all, space.NoRadius, func(uint32, int, float32) {})
				return nil
			}))
		})
	})[0]
	blas := r.callPeerOnAllCores("sgemm", request{}).Gflops
	r.getTable("Tile kernel, GFLOP/s or their equivalent", "Tile range search", "OpenBLAS sgemm").add(ours, blas)
	r.addTarget("Tile kernel against sgemm", ours.median()/blas, greaterOrEqual, 0.9)
}
