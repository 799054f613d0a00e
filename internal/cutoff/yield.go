package cutoff

import (
	"iter"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/prefetch"
)

// A Yield holds the fractions of a table's rows that a cutoff selects, at the
// near-duplicate threshold and at ε.
type Yield struct{ NearDuplicate, Epsilon float64 }

// measureYield averages 1/(1+conflicts) over a sample of rows: a greedy pass in random
// order selects at least that fraction (the Caro–Wei bound). It depends on the table
// alone, so a reopened index requests the same candidates as the live one.
func (v *View) measureYield() Yield {
	const (
		sampleSize = 256
		minYield   = 1.0 / 8 // widening serves the worse cases
	)
	nearDuplicate, epsilon, n := 1.0, 1.0, 1.0
	rows := slices.AppendSeq(make([]uint32, 0, sampleSize), v.SampleRows(sampleSize))
	prefetch.At(v.headers, rows)
	v.PrefetchNeighbors(rows, 1)
	for _, row := range rows {
		nearDuplicate += 1 / float64(1+len(v.Below(row, v.NearDuplicateBucket)))
		epsilon += 1 / float64(1+len(v.Within(row)))
		n++
	}
	return Yield{NearDuplicate: max(nearDuplicate/n, minYield), Epsilon: max(epsilon/n, minYield)}
}

// SampleRows yields up to size rows, evenly spaced.
func (v *View) SampleRows(size int) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		size := min(v.Len(), size)
		for i := range size {
			if !yield(uint32(i * v.Len() / size)) {
				return
			}
		}
	}
}
