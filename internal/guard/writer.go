package guard

import (
	"context"
	"time"
)

const (
	// drainTimeout is how long a writer waits for readers, and so makes new ones wait.
	// It is far above the time of a search, and about that of copying 100,000 rows' links.
	drainTimeout = 10 * time.Millisecond
	// maxRetiredCount bounds the memory that readers which never return can retain.
	maxRetiredCount = 16
	// retryInterval is the pause of a writer that can neither commit in place nor copy.
	retryInterval = 10 * drainTimeout
)

// A Writer may read the value freely, since it is the only writer.
type Writer[T any] struct{ guard *Guard[T] }

// Write waits to become the only writer. The caller must call [Writer.Done].
func (g *Guard[T]) Write(ctx context.Context) (Writer[T], error) {
	if g.writing == nil {
		return Writer[T]{}, ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return Writer[T]{}, err
	}
	select {
	case g.writing <- struct{}{}:
	case <-ctx.Done():
		return Writer[T]{}, ctx.Err()
	}
	w := Writer[T]{g}
	if g.current.Load() == nil {
		w.Done()
		return Writer[T]{}, ErrClosed
	}
	return w, nil
}

// Done releases the write lock, and then the versions that it retired and that had no readers.
func (w Writer[T]) Done() {
	unused := w.guard.unused
	w.guard.unused = nil
	<-w.guard.writing
	for _, v := range unused {
		w.guard.releaseVersion(v)
	}
}

// Value returns the current value. What readers see of it may change only in [Writer.Publish].
func (w Writer[T]) Value() *T { return w.guard.current.Load().value }

// A Change is a prepared change to the current value.
type Change[T any] interface {
	// Commit returns the next value, and cannot fail. Unless Detach has succeeded, it may
	// overwrite the current value, whose resources the next one takes over.
	Commit() *T
	// Detach copies all that this commit or a later one could overwrite. It fails for lack of memory.
	Detach() error
}

// Publish commits a change. It fails only if ctx ends while there are both readers that
// stay and no memory for a copy. The change is then not committed.
func (w Writer[T]) Publish(ctx context.Context, change Change[T]) error {
	for !w.commitInPlace(change) {
		if w.guard.retiredCount.Load() < maxRetiredCount && change.Detach() == nil {
			w.Swap(change.Commit())
			return nil
		}
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// commitInPlace commits a change if the readers leave within drainTimeout.
func (w Writer[T]) commitInPlace(change Change[T]) bool {
	g, v := w.guard, w.guard.current.Load()
	if v.snapshotCount.Load() > 0 {
		return false
	}
	g.gate.Lock()
	defer g.gate.Unlock()
	v.state.Add(exclusiveFlag)
	defer v.state.Add(-exclusiveFlag)
	for timeout := time.After(drainTimeout); v.state.Load() != exclusiveFlag; {
		select {
		case <-g.drained:
		case <-timeout:
			return false
		}
	}
	v.value = change.Commit()
	return true
}

// Swap publishes a value that has nothing in common with the current one that a commit could overwrite.
func (w Writer[T]) Swap(next *T) {
	w.guard.unreleased.Add(1)
	w.retire(w.guard.current.Swap(&version[T]{value: next}))
}

func (w Writer[T]) retire(v *version[T]) {
	w.guard.retiredCount.Add(1)
	if v.state.Add(retiredFlag) == retiredFlag {
		w.guard.unused = append(w.guard.unused, v)
	}
}
