// Package table builds, changes, saves and opens cutoff tables.
//
// A cutoff table lists the close pairs among a set of vectors, and bounds the
// distance of all other pairs from below. Package filter uses it to tell which
// results of a search are too alike, without their vectors.
//
// A Table is safe for concurrent use, and needs no cgo.
package table

import (
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/format"
	"github.com/lotusfilter/lotusfilter/internal/guard"
	"github.com/lotusfilter/lotusfilter/internal/memory"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// A Metric says how vectors are ranked and how far apart they are. It prints as
// "l2", "cosine" or "ip".
type Metric = space.Metric

// The metrics. Every distance, ε included, is in the metric's own terms.
const (
	L2           = space.L2           // squared Euclidean distance
	Cosine       = space.Cosine       // 1 − cos
	InnerProduct = space.InnerProduct // ranks by the inner product, separates by squared L2
)

// Limits of a table.
const (
	MaxDim       = space.MaxDim
	MaxRows      = space.MaxRows
	MaxNeighbors = cutoff.MaxNeighbors
	MaxRowLength = cutoff.MaxRowLength
)

// Errors that callers can test for with [errors.Is].
var (
	// ErrClosed is returned by every call on a table or an index that has been closed.
	ErrClosed = guard.ErrClosed
	// ErrUnknownID is returned for an id or a name that the table does not have.
	ErrUnknownID = cutoff.ErrUnknownID
	// ErrMismatch is returned when a table does not belong to the vectors that come with it.
	ErrMismatch = cutoff.ErrMismatch
	// ErrTooBig is returned when a table would pass the MaxBytes of its [Config].
	ErrTooBig = cutoff.ErrTooBig
	// ErrReadOnly is returned for changes to the table of an index file.
	ErrReadOnly = cutoff.ErrReadOnly
	// ErrConflict is returned by a save that would overwrite another program's save.
	ErrConflict = cutoff.ErrConflict
	// ErrOutOfMemory is returned when a call needs more memory than the process can get.
	ErrOutOfMemory = memory.ErrOutOfMemory

	// ErrForeign is returned for a file that lotusfilter did not write.
	ErrForeign = format.ErrForeign
	// ErrVersion is returned for a file in a newer format.
	ErrVersion = format.ErrVersion
	// ErrDamaged is returned for a file that has changed since it was saved.
	ErrDamaged = format.ErrDamaged
)

// A Table is a cutoff table. Make one with [Build] or [Open].
type Table cutoff.Table

func (t *Table) unwrap() *cutoff.Table { return (*cutoff.Table)(t) }

// Close waits for calls in progress and releases the table. Later calls
// return [ErrClosed], except that closing again does nothing.
func (t *Table) Close() error { return t.unwrap().Close() }

// Info describes a table: its metric, counts, thresholds and recall.
type Info = cutoff.Info

// Info describes the table. It is zero after Close.
func (t *Table) Info() Info { return guard.Get(t.unwrap(), (*cutoff.View).Info) }

// ID returns the id of a name.
func (t *Table) ID(name string) (id int64, ok bool) {
	_ = t.unwrap().Read(func(v *cutoff.View) error {
		id, ok = v.ID(name)
		return nil
	})
	return id, ok
}

// Names returns the names that start with prefix, sorted.
func (t *Table) Names(prefix string) []string {
	return guard.Get(t.unwrap(), func(v *cutoff.View) []string { return v.Names(prefix) })
}
