// Package cutoff holds a cutoff table's data: rows, distance buckets and ids. Package
// build writes them, the rules read them, and package table is their public API.
//
// A table has a row for each distinct vector. Exact duplicates have the same row,
// and so do the members of a duplicate cluster. A row lists, nearest first, every
// other row within its coverage radius, each with a bucket that bounds their distance
// from below. Two rows that do not list each other are therefore at least the larger
// of their coverage radii apart, so the table bounds the distance of any pair.
package cutoff

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/lotusfilter/lotusfilter/internal/guard"
)

// Errors that package table exports.
var (
	ErrUnknownID = errors.New("not in the table")
	ErrMismatch  = errors.New("table does not belong to these vectors")
	ErrTooBig    = errors.New("table would be too big")
	ErrReadOnly  = errors.New("table is part of an index file; open the index to change or save it")
	ErrConflict  = errors.New("another save has replaced the file since it was opened; reload it and repeat the changes, or save to another path")

	errNil = errors.New("table is nil")
)

// A Table is a [View] that is safe for concurrent use.
type Table struct {
	guard guard.Guard[View]
	// verifiers has the functions of [Table.Bind] for keys.
	verifiers sync.Map
}

// A Writer is a table's only writer.
type Writer = guard.Writer[View]

// New returns a table that owns v.
func New(v *View) *Table {
	t := new(Table)
	t.guard.Init(v, (*View).Close)
	return t
}

// Read calls fn with the table's contents. fn must not retain them.
func (t *Table) Read(fn func(*View) error) error {
	if t == nil {
		return errNil
	}
	return t.guard.Read(fn)
}

// Snapshot is [Table.Read] for an fn that takes long.
func (t *Table) Snapshot(fn func(*View) error) error {
	if t == nil {
		return errNil
	}
	return t.guard.Snapshot(fn)
}

// SaveTo writes the table's current version, unless it is read-only.
func (t *Table) SaveTo(destination Destination, writeIndex IndexWriter) error {
	return t.Snapshot(func(v *View) error {
		if v.readOnly {
			return ErrReadOnly
		}
		return destination(v, writeIndex)
	})
}

// Reload replaces the table's contents with those of a file, atomically.
func (t *Table) Reload(path string) error {
	w, err := t.lock(context.Background())
	if err != nil {
		return err
	}
	defer w.Done()
	next, err := Open(path, w.Value().mapping != nil, nil)
	if err != nil {
		return err
	}
	err = next.CheckReplaces(w.Value())
	for verify := range t.verifiers.Range {
		if err == nil {
			err = (*verify.(*func(*View) error))(next)
		}
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s: %w", path, err), next.Close())
	}
	w.Swap(next)
	return nil
}

// Bind calls verify with the table's contents. If it succeeds, [Table.Reload] rejects the
// files for which it fails, until unbind is called.
func (t *Table) Bind(verify func(*View) error) (unbind func(), err error) {
	w, err := t.lock(context.Background())
	if err != nil {
		return nil, err
	}
	defer w.Done()
	if err := verify(w.Value()); err != nil {
		return nil, err
	}
	t.verifiers.Store(&verify, nil)
	return func() { t.verifiers.Delete(&verify) }, nil
}

// CheckReplaces is [View.CheckReplaces] for tables.
func (t *Table) CheckReplaces(old *Table) error {
	return old.Read(func(old *View) error {
		return t.Read(func(v *View) error { return v.CheckReplaces(old) })
	})
}

// Write waits to become the table's only writer. A read-only table gives [ErrReadOnly].
func (t *Table) Write(ctx context.Context) (Writer, error) {
	w, err := t.lock(ctx)
	if err == nil && w.Value().readOnly {
		w.Done()
		return Writer{}, ErrReadOnly
	}
	return w, err
}

func (t *Table) lock(ctx context.Context) (Writer, error) {
	if t == nil {
		return Writer{}, errNil
	}
	return t.guard.Write(ctx)
}

// Close waits for calls in progress and releases the table.
func (t *Table) Close() error {
	if t == nil {
		return errNil
	}
	return t.guard.Close()
}
