// Package guard synchronizes a value that changes while it is searched.
//
// A reader pins the current version of the value, which then does not change. A single
// writer prepares a change concurrently with the readers, and commits it in place once
// they have left. If one stays, the writer commits to a copy instead, and the old version
// is released after its last reader. So a slow reader delays no other call for long.
package guard

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// ErrClosed is returned by every call on a guard that has been closed.
var ErrClosed = errors.New("closed")

// A Guard shares a value among readers and one writer. The zero Guard is closed.
type Guard[T any] struct {
	current atomic.Pointer[version[T]] // nil once closed
	// writing is a mutex whose wait a context can cancel.
	writing chan struct{}
	// New readers wait at gate while the current version is exclusive, and the last of
	// the earlier ones signals drained.
	gate    sync.RWMutex
	drained chan struct{}

	release      func(*T) error
	unused       []*version[T] // for the writer to release
	releaseErr   atomic.Pointer[error]
	unreleased   sync.WaitGroup // of versions
	retiredCount atomic.Int32   // of versions that are neither current nor released
}

type version[T any] struct {
	value *T
	// state is the reader count, plus the flags below.
	state         atomic.Int64
	snapshotCount atomic.Int32
	releaseOnce   sync.Once
}

// A reader that finds one of these flags leaves without using the value.
const (
	exclusiveFlag = 1 << (40 + iota) // the writer is about to commit in place
	retiredFlag                      // another version is current
)

// Init puts a value under a new guard. release frees a version that has no readers left.
func (g *Guard[T]) Init(value *T, release func(*T) error) {
	g.writing, g.drained, g.release = make(chan struct{}, 1), make(chan struct{}, 1), release
	g.unreleased.Add(1)
	g.current.Store(&version[T]{value: value})
}

// Read calls fn with the value, which does not change until fn returns.
func (g *Guard[T]) Read(fn func(*T) error) error {
	v := g.pin()
	if v == nil {
		return ErrClosed
	}
	defer g.unpin(v)
	return fn(v.value)
}

// Snapshot is [Guard.Read] for an fn that takes long. A writer does not wait for it at all.
func (g *Guard[T]) Snapshot(fn func(*T) error) error {
	v := g.pin()
	if v == nil {
		return ErrClosed
	}
	defer g.unpin(v)
	v.snapshotCount.Add(1)
	defer v.snapshotCount.Add(-1)
	return fn(v.value)
}

// Get returns what get computes from the guarded value, or zero if g is closed.
func Get[T, R any](g interface{ Read(func(*T) error) error }, get func(*T) R) (result R) {
	_ = g.Read(func(value *T) error {
		result = get(value)
		return nil
	})
	return result
}

// pin adds a reader to the current version. It returns nil if g is closed.
func (g *Guard[T]) pin() *version[T] {
	v, ok := g.tryPin()
	for !ok {
		g.gate.RLock()
		v, ok = g.tryPin()
		g.gate.RUnlock()
	}
	return v
}

func (g *Guard[T]) tryPin() (_ *version[T], ok bool) {
	v := g.current.Load()
	if v == nil || v.state.Add(1) < exclusiveFlag {
		return v, true
	}
	g.unpin(v)
	return nil, false
}

func (g *Guard[T]) unpin(v *version[T]) {
	switch v.state.Add(-1) {
	case exclusiveFlag:
		select {
		case g.drained <- struct{}{}:
		default:
		}
	case retiredFlag:
		go g.releaseVersion(v) // a search should not wait for gigabytes to be unmapped
	}
}

func (g *Guard[T]) releaseVersion(v *version[T]) {
	v.releaseOnce.Do(func() {
		if err := g.release(v.value); err != nil {
			g.releaseErr.CompareAndSwap(nil, &err)
		}
		g.retiredCount.Add(-1)
		g.unreleased.Done()
	})
}

// Close waits for calls in progress, and returns the first error of any release.
// Closing again does nothing.
func (g *Guard[T]) Close() error {
	w, err := g.Write(context.Background())
	if errors.Is(err, ErrClosed) {
		return nil
	}
	w.retire(g.current.Swap(nil))
	w.Done()
	g.unreleased.Wait()
	if err := g.releaseErr.Load(); err != nil {
		return *err
	}
	return nil
}
