package join

import (
	"context"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// A slackRange is the interval (from, to] of slack that one round of probing covers.
type slackRange struct{ from, to float32 }

func (r slackRange) contains(slack float32) bool { return slack > r.from && slack <= r.to }

const cellsPerTask = 64

// A cellScanner holds one worker's buffers for joining cells with their probes:
// the rows of other cells whose slack to the cell is in the round's range.
type cellScanner struct {
	scanner
	probes [cellsPerTask][]uint32

	probeCells []uint32 // the cells that the probes belong to
	cellIndex  []int    // by cell: its index in probeCells
	estimates  []float32
}

// toSlack returns the slack at which row probes a centroid at the given distance.
func (j *prober) toSlack(row uint32, distance float32) float32 {
	return (space.Radius(distance) - j.centroidDistances[row]) / j.baseRadii[row]
}

// probeCells joins every cell with its probes.
func (j *prober) probeCells(ctx context.Context, slack slackRange, progress Progress) error {
	cells := space.Range(len(j.cells))
	advance := progress.startStage("joining neighbouring clusters", len(cells))
	return parallel.Spans(ctx, j.space.Workers, len(cells), cellsPerTask, func(w *cellScanner, from, to int) error {
		j.findProbes(w, cells[from:to], slack)
		for i, cell := range j.cells[from:to] {
			for members := range slices.Chunk(cell, 2*blockRows) {
				if err := ctx.Err(); err != nil {
					return err
				}
				j.joinProbes(w, members, w.probes[i], slack)
			}
			advance(1)
		}
		return nil
	})
}

// findProbes sets w.probes[i] to the probes of cells[i].
func (j *prober) findProbes(w *cellScanner, cells []uint32, slack slackRange) {
	w.block.Pack(j.centroids.Codes, cells)
	for col := range cells {
		w.block.SetRadius(col, 0)
		w.probes[col] = w.probes[col][:0]
	}
	radius := func(row uint32) float32 { return j.centroidDistances[row] + slack.to*j.baseRadii[row] }
	w.block.Search(j.space.Codes, j.rows, radius, func(row uint32, col int, estimate float32) {
		if slack.contains(j.toSlack(row, estimate)) && j.cellOf[row] != cells[col] {
			w.probes[col] = append(w.probes[col], row)
		}
	})
}

// joinProbes joins consecutive members of a cell with its probes.
//
// Two rows may each probe the other's cell. To offer their pair only once, it computes
// the reverse slack too, with the same arithmetic as findProbes, so that they agree bitwise.
func (j *prober) joinProbes(w *cellScanner, members, probes []uint32, slack slackRange) {
	if w.cellIndex == nil {
		w.cellIndex = make([]int, len(j.cells))
	}
	cells := w.probeCells[:0]
	for _, probe := range probes { // sorted by cell
		if cell := j.cellOf[probe]; len(cells) == 0 || cells[len(cells)-1] != cell {
			w.cellIndex[cell], cells = len(cells), append(cells, cell)
		}
	}
	w.probeCells = cells
	w.estimates = slices.Grow(w.estimates[:0], len(members)*len(cells))[:len(members)*len(cells)]
	w.block.Pack(j.centroids.Codes, cells)
	w.block.Estimate(w.estimates, j.space.Codes, members, 0)

	j.scan(&w.scanner, members, probes, pairFilter{accept: func(probe, member uint32) bool {
		reverse := j.toSlack(member, w.estimates[int(member-members[0])*len(cells)+w.cellIndex[j.cellOf[probe]]])
		if slack.contains(reverse) {
			return probe < member
		}
		return reverse > slack.to
	}})
}
