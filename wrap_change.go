//go:build cgo && !nofaiss

package lotusfilter

import (
	"context"
	"errors"
	"slices"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter/internal/build"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
)

// A wrapperWriter holds the write locks of a wrapper and of its table.
type wrapperWriter struct {
	*wrapper
	tableWriter cutoff.Writer
}

// write runs fn as the wrapper's only writer, and then rebuilds the table if that is due.
func (w *Wrapped) write(ctx context.Context, fn func(wrapperWriter) error) error {
	writer, err := w.guard.Write(ctx)
	if err != nil {
		return err
	}
	defer writer.Done()
	tableWriter, err := writer.Value().table.Write(ctx)
	if err != nil {
		return err
	}
	defer tableWriter.Done()
	x := wrapperWriter{writer.Value(), tableWriter}
	if err := fn(x); err != nil {
		return err
	}
	build.RebuildIfDue(ctx, tableWriter, x.getSource())
	return nil
}

// getSource returns the index's vectors for the table.
func (x wrapperWriter) getSource() build.Source {
	traits := x.index.Traits()
	return build.Source{Lossy: !traits.Lossless, CoarseCodes: traits.Coarse, Vector: func(id int64) []float32 {
		vector, _ := x.index.Vector(id) // Prepare reports a missing vector
		return vector
	}}
}

// prepare runs the first two stages of the write protocol of package build.
func (x wrapperWriter) prepare(ctx context.Context, request build.Request) (*build.Change, error) {
	plan, err := build.Resolve(ctx, x.tableWriter.Value(), request)
	if err != nil {
		return nil, err
	}
	return plan.Prepare(ctx, x.getSource())
}

// Train is FAISS's own.
func (w *Wrapped) Train(vectors []float32) error {
	return w.write(context.Background(), func(x wrapperWriter) error { return x.index.Train(vectors) })
}

// Add adds vectors to the index and its table. Their labels count up from Ntotal or, in an
// IVF, from Info().NextID, so that none is used twice. An add that fails changes nothing.
func (w *Wrapped) Add(vectors []float32) error {
	return w.write(context.Background(), func(x wrapperWriter) error { return x.add(vectors, nil) })
}

// AddWithIDs is like [Wrapped.Add], with a new id for each vector.
func (w *Wrapped) AddWithIDs(vectors []float32, ids []int64) error {
	if ids == nil {
		ids = []int64{} // nil would make FAISS assign them
	}
	return w.write(context.Background(), func(x wrapperWriter) error { return x.add(vectors, ids) })
}

// add prepares the table's change, adds the vectors to FAISS, and then publishes.
// If givenIDs is nil, the labels count up.
func (x wrapperWriter) add(flat []float32, givenIDs []int64) error {
	view, traits := x.tableWriter.Value(), x.index.Traits()
	originals, err := splitVectors(flat, traits.Dim)
	if err != nil {
		return err
	}
	ids := givenIDs
	if ids == nil {
		size := int64(x.index.Len())
		first := size
		if traits.StoresLabels {
			first = view.Info().NextID
		}
		if ids = countFrom(first, len(originals)); first != size {
			givenIDs = ids // FAISS itself would count from size
		}
	}
	// The table gets the vectors as the index will hold them, so that a copy of a stored one is its duplicate.
	decoded, err := x.index.RoundTrip(flat)
	if err != nil {
		return err
	}
	vectors := slices.Collect(slices.Chunk(decoded, traits.Dim))
	change, err := x.prepare(context.Background(), build.Request{Items: Items{Vectors: vectors, IDs: ids}})
	if err != nil {
		return err
	}
	if needsUnitVectors(view.Metric, traits) {
		if err := checkLengths(ids, originals, false); err != nil {
			return err
		}
	}

	record, pending := x.nextAdd.Load(), cutoff.Set(ids)
	record.next.Store(new(addRecord))
	record.ids.Store(&pending)
	defer x.nextAdd.Store(record.next.Load())
	if err := x.index.Add(flat, givenIDs); err != nil {
		return err
	}
	return change.Publish(context.Background(), x.tableWriter)
}

func countFrom(first int64, count int) []int64 {
	ids := make([]int64, count)
	for i := range ids {
		ids[i] = first + int64(i)
	}
	return ids
}

// RemoveIDs removes vectors from the index and its table. It rejects an index
// that would renumber the rest, such as a Flat one outside an IDMap.
func (w *Wrapped) RemoveIDs(sel *gofaiss.IDSelector) (removed int, err error) {
	ctx := context.Background()
	err = w.write(ctx, func(x wrapperWriter) error {
		if x.index.Traits().Renumbers {
			return errors.New("removing from this index would shift the ids that follow; put it in an IDMap")
		}
		return x.remove(func() (change *build.Change, err error) {
			removed, err = x.index.Remove(sel, func(labels []int64) (err error) {
				change, err = x.prepare(ctx, build.Request{Delete: labels})
				return err
			})
			return change, err
		})
	})
	return removed, err
}

// Reset removes all vectors from the index and its table. Labels then count from 0 again.
func (w *Wrapped) Reset() error {
	ctx := context.Background()
	return w.write(ctx, func(x wrapperWriter) error {
		return x.remove(func() (*build.Change, error) {
			change, err := build.PrepareReset(ctx, x.tableWriter.Value())
			if err != nil {
				return nil, err
			}
			return change, x.index.Reset()
		})
	})
}

// remove runs removeFromIndex, and publishes the table's change that it has prepared. In
// between, the table has ids that the index lacks.
func (x wrapperWriter) remove(removeFromIndex func() (*build.Change, error)) error {
	x.removalSteps.Add(1)
	defer x.removalSteps.Add(1)
	change, err := removeFromIndex()
	if err != nil {
		return err
	}
	return change.Publish(context.Background(), x.tableWriter)
}

// Compact reclaims the space of the table's deleted vectors now, and keeps its ε.
// The wrapper also does that automatically, once they are a quarter of the table.
func (w *Wrapped) Compact(ctx context.Context) error {
	return w.write(ctx, func(x wrapperWriter) error {
		change, err := x.prepare(ctx, build.Request{Compact: true})
		if err != nil {
			return err
		}
		return change.Publish(ctx, x.tableWriter)
	})
}
