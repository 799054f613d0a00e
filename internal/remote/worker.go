package remote

import (
	"context"
	"errors"
	"time"
)

// ErrNotPrepared says that a store has no column or field for sketches yet.
var ErrNotPrepared = errors.New("the store has no column or field for sketches: call Prepare")

// Progress is the state of one call of [Fill].
type Progress struct {
	// Written counts the sketches that this call wrote.
	Written int
	// Left counts the documents that still lack a current sketch. While the call
	// runs it ignores the writes of other workers.
	Left int
}

// A Backlog is a store's documents that lack a current sketch.
type Backlog interface {
	CountDocuments(ctx context.Context) (int, error)
	// FillOnce makes one pass over them, and calls onWritten after each batch.
	// It skips those that another program is changing.
	FillOnce(ctx context.Context, onWritten func(count int)) error
}

// Fill repeats passes until the backlog is empty or has stopped shrinking, as it does
// when other workers hold the rest, or when writers add as much as it clears.
func Fill(ctx context.Context, scheme *Scheme, backlog Backlog, report func(Progress)) (Progress, error) {
	const maxStalls, backoffStep = 3, 300 * time.Millisecond
	if !scheme.Saved {
		return Progress{}, ErrNotPrepared
	}
	var progress Progress
	onWritten := func(count int) {
		progress.Written += count
		progress.Left = max(0, progress.Left-count)
		if report != nil {
			report(progress)
		}
	}

	minRemaining, stallCount := 0, 0
	for {
		remaining, err := backlog.CountDocuments(ctx)
		if err != nil {
			return progress, err
		}
		progress.Left = remaining
		onWritten(0)
		if minRemaining == 0 || remaining < minRemaining {
			minRemaining = remaining
		} else {
			stallCount++
		}
		if remaining == 0 || stallCount == maxStalls {
			return progress, nil
		}
		if err := Sleep(ctx, time.Duration(stallCount)*backoffStep); err != nil {
			return progress, err
		}
		if err := backlog.FillOnce(ctx, onWritten); err != nil {
			return progress, err
		}
	}
}

// Sleep waits for the duration, or until ctx ends.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
