package table

import (
	"context"

	"github.com/lotusfilter/lotusfilter/internal/build"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
)

// Items are Vectors with their IDs, or their Names, or both.
//
// IDs are distinct and not negative. If they are nil, a known name keeps its id,
// and other vectors count up from the highest id ever used. Names are for stores
// that key documents by string. They are distinct and not empty, and either every
// vector of a table has one or none does.
type Items = cutoff.Items

// An Update is one change to a table.
type Update struct {
	Items
	// Replace gives an existing id or name its new vector. Without it, such an item is an error.
	Replace bool
	// Delete and DeleteNames are removed, unless they are among the items. Unknown
	// ones are ignored, so that an update is safe to retry.
	Delete      []int64
	DeleteNames []string

	// Stored returns the vector of an id that the table already has, since the table
	// stores none. It is called concurrently: for every vector on a table's first update
	// and on every rebuild, and otherwise for those of the previous update and those near
	// the new ones. If each call would be a request to a store, use [Table.Sync].
	Stored func(id int64) []float32
	// Workers is the number of goroutines; 0 means all cores.
	Workers int
}

// Apply makes an update concurrently with readers, and returns the ids of its
// items. If it fails, nothing has changed.
//
// It compares the new vectors with all others, so batches of 32 or more are
// cheapest. When the table has doubled or drifted, or a quarter of it is deleted, the
// call then rebuilds it, within half of the time that ctx has left. If only that fails,
// the update has succeeded, and Info.RebuildErr has the cause.
func (t *Table) Apply(ctx context.Context, u Update) (ids []int64, err error) {
	request := build.Request{Items: u.Items, Replace: u.Replace, Delete: u.Delete, DeleteNames: u.DeleteNames}
	return t.write(ctx, request, build.Source{Vector: u.Stored, External: true, Workers: u.Workers})
}

// Delete removes ids. If one is not in the table, it removes none and returns
// [ErrUnknownID].
func (t *Table) Delete(ids ...int64) error {
	_, err := t.write(context.Background(), build.Request{Delete: ids, MustExist: true}, build.Source{})
	return err
}

// Compact reclaims the space of deleted vectors now, concurrently with readers.
// A table also does that automatically, once they are a quarter of it.
func (t *Table) Compact() error {
	_, err := t.write(context.Background(), build.Request{Compact: true}, build.Source{})
	return err
}

func (t *Table) write(ctx context.Context, request build.Request, source build.Source) (ids []int64, err error) {
	w, err := t.unwrap().Write(ctx)
	if err != nil {
		return nil, err
	}
	defer w.Done()
	return writeLocked(ctx, w, request, source)
}

// writeLocked runs the write protocol, and then a rebuild if one is due.
func writeLocked(ctx context.Context, w cutoff.Writer, request build.Request, source build.Source) (ids []int64, err error) {
	plan, err := build.Resolve(ctx, w.Value(), request)
	if err != nil {
		return nil, err
	}
	change, err := plan.Prepare(ctx, source)
	if err != nil {
		return nil, err
	}
	if err := change.Publish(ctx, w); err != nil {
		return nil, err
	}
	build.RebuildIfDue(ctx, w, source.Including(plan))
	return plan.IDs, nil
}
