package join

import (
	"context"
	"slices"
	"sync"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// An Extension joins added rows with each other and with the stored rows of a
// table. In all entries, the added rows are numbered after the stored ones.
type Extension struct {
	// Lists holds the lists of the added rows.
	*Lists
	// Incoming holds, by stored row, the added rows within its coverage.
	Incoming map[uint32][]cutoff.Entry

	view   *cutoff.View
	stored *space.Space
	mu     sync.Mutex // guards Incoming
}

// NewExtension starts an extension of view with empty lists. stored has the rows of
// view, with codes of the same center as those of the added rows.
func NewExtension(lists *Lists, view *cutoff.View, stored *space.Space) *Extension {
	lists.firstRow = uint32(view.Len())
	return &Extension{Lists: lists, Incoming: map[uint32][]cutoff.Entry{}, view: view, stored: stored}
}

// OfferStored is [Lists.OfferPair] for an added row and a stored row.
func (e *Extension) OfferStored(added, stored uint32, distance float32) {
	bucket := e.finder.Of(distance)
	e.offer(added, stored, bucket)
	if bucket < e.view.Coverage(stored) {
		e.mu.Lock()
		e.Incoming[stored] = append(e.Incoming[stored], cutoff.NewEntry(e.firstRow+added, bucket))
		e.mu.Unlock()
	}
}

// JoinStored joins the added rows with those candidates that include accepts.
// Candidates are distinct stored rows; nil means all of them.
func (e *Extension) JoinStored(ctx context.Context, candidates []uint32, include func(stored uint32) bool) error {
	type worker struct {
		block simd.Block
		rows  []uint32
	}
	added := slices.DeleteFunc(space.Range(e.space.Len()), func(row uint32) bool { return e.excluded[row] })
	count, getRow := e.view.Len(), func(i int) uint32 { return uint32(i) }
	if candidates != nil {
		count, getRow = len(candidates), func(i int) uint32 { return candidates[i] }
	}
	radius := func(stored uint32) float32 { return e.radii[e.view.Coverage(stored)] }

	const rowsPerTask = 4096
	return parallel.Spans(ctx, e.space.Workers, count, rowsPerTask, func(w *worker, from, to int) error {
		w.rows = w.rows[:0]
		for i := from; i < to; i++ {
			if row := getRow(i); include(row) {
				w.rows = append(w.rows, row)
			}
		}
		for columns := range slices.Chunk(added, blockRows) {
			if err := ctx.Err(); err != nil {
				return err
			}
			w.block.Pack(e.space.Codes, columns)
			for col, row := range columns {
				w.block.SetRadius(col, e.radius(row))
			}
			w.block.Search(e.stored.Codes, w.rows, radius, func(stored uint32, col int, _ float32) {
				e.OfferStored(columns[col], stored, e.space.Distance(columns[col], e.stored, stored))
				w.block.SetRadius(col, e.radius(columns[col]))
			})
		}
		return nil
	})
}
