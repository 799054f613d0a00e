package lotusfilter

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/lotusfilter/lotusfilter/internal/build"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/guard"
)

// A rebuild builds a new index from a snapshot while writes continue, applies those writes
// to it, and publishes it. Until then it changes nothing, so its failure loses nothing.
type rebuild struct {
	// isAutomatic says that a write has made it due. Otherwise a call of Compact waits for it.
	isAutomatic bool
	cancel      context.CancelFunc
	// changedIDs holds the ids written or deleted since it last caught up. The write lock protects it.
	changedIDs []int64
	// done is closed once err is set.
	done chan struct{}
	err  error
}

// Compact rebuilds the index now, without its deleted vectors and with the same ε.
// Searches and changes continue meanwhile.
func (ix *Index) Compact(ctx context.Context) error {
	for {
		w, err := ix.guard.Write(ctx)
		if err != nil {
			return err
		}
		// Another call's rebuild may have started before the last change, so this one follows it.
		r, isOwn := ix.rebuild, ix.rebuild == nil || ix.rebuild.isAutomatic
		if isOwn {
			r = ix.startRebuild(ctx, w, false)
		}
		w.Done()
		if isOwn {
			<-r.done
			return r.err
		}
		select {
		case <-r.done:
		case <-ctx.Done():
		}
	}
}

// replace publishes other contents, which makes a rebuild of the old ones useless.
func (ix *Index) replace(w guard.Writer[index], next *index) {
	if ix.rebuild != nil {
		ix.rebuild.cancel()
		ix.rebuild = nil
	}
	w.Swap(next)
	next.view.SetRebuildStatus(cutoff.RebuildStatus{})
}

// startRebuild supersedes any rebuild in progress.
func (ix *Index) startRebuild(ctx context.Context, w guard.Writer[index], isAutomatic bool) *rebuild {
	if ix.rebuild != nil {
		ix.rebuild.cancel()
	}
	ctx, cancel := context.WithCancel(ctx)
	r := &rebuild{isAutomatic: isAutomatic, cancel: cancel, done: make(chan struct{})}
	ix.rebuild = r
	status := w.Value().view.RebuildStatus()
	status.Running = true
	w.Value().view.SetRebuildStatus(status)

	ix.background.Go(func() {
		defer close(r.done)
		defer cancel()
		defer context.AfterFunc(ix.lifetime, cancel)()
		if isAutomatic {
			ctx = withBackgroundWorkers(ctx)
		}
		ix.rebuilding.Lock()
		defer ix.rebuilding.Unlock()
		if r.err = ix.runRebuild(ctx, r); r.err != nil {
			r.err = ix.endFailedRebuild(r)
		}
	})
	return r
}

// runRebuild returns nil once it has published the new index.
func (ix *Index) runRebuild(ctx context.Context, r *rebuild) error {
	// The snapshot may already have some of r.changedIDs, which are safe to apply twice.
	var next *index
	var recentIDs []int64
	err := ix.guard.Snapshot(func(x *index) error {
		change, err := x.prepare(ctx, build.Request{Compact: true, Relearn: r.isAutomatic})
		if err == nil {
			next, recentIDs = change.Commit(), listRecentIDs(x.view)
		}
		return err
	})
	if err != nil {
		return err
	}
	if len(recentIDs) > 0 {
		err = next.retune(ctx, recentIDs)
	}
	if err == nil {
		err = ix.catchUp(ctx, r, next)
	}
	if err != nil {
		return errors.Join(err, next.close())
	}
	return nil
}

// catchUp applies the writes since the snapshot to next, and publishes it. Writes wait only for
// the last round: one with few changes or, if they arrive faster than they are applied, no fewer
// than the round before.
func (ix *Index) catchUp(ctx context.Context, r *rebuild, next *index) error {
	const maxLastCount = 8
	for previousCount, isLast := math.MaxInt, false; !isLast; {
		w, err := ix.guard.Write(ctx)
		if err != nil {
			return err
		}
		if ix.rebuild != r {
			w.Done()
			return context.Canceled
		}
		count := len(r.changedIDs)
		requests := w.Value().diffIndex(next, r.changedIDs)
		isLast = count <= maxLastCount && previousCount < math.MaxInt || count >= previousCount || count == 0
		r.changedIDs, previousCount = nil, count
		if isLast {
			defer w.Done()
		} else {
			w.Done()
		}
		for _, request := range requests {
			if err := next.applyUnshared(ctx, request); err != nil {
				return err
			}
		}
		if isLast {
			next.view.Succeed(w.Value().view)
			ix.rebuild = nil
			w.Swap(next)
			ix.continueRebuilds(w, cutoff.RebuildStatus{})
		}
	}
	return nil
}

// diffIndex returns the requests that give ids the state in other that they have in x.
// Deletions come first, since a name may have moved to another id.
func (x *index) diffIndex(other *index, ids []int64) [2]build.Request {
	deletion, upsert, seen := build.Request{}, build.Request{Replace: true}, make(map[int64]bool, len(ids))
	for _, id := range ids {
		if seen[id] {
			continue
		}
		seen[id] = true
		isLive, name := x.view.Row(id) != cutoff.NoRow, x.view.Name(id)
		if !isLive || name != other.view.Name(id) {
			deletion.Delete = append(deletion.Delete, id)
		}
		if isLive {
			upsert.IDs, upsert.Vectors = append(upsert.IDs, id), append(upsert.Vectors, slices.Clone(x.getVector(id)))
		}
		if name != "" {
			upsert.Names = append(upsert.Names, name)
		}
	}
	return [...]build.Request{deletion, upsert}
}

// applyUnshared writes to an index that has no readers.
func (x *index) applyUnshared(ctx context.Context, request build.Request) error {
	change, err := x.prepare(ctx, request)
	if err != nil {
		return err
	}
	if change.addition == nil {
		err = x.close()
	}
	*x = *change.Commit()
	return err
}

// endFailedRebuild records the failure of r, and returns the error for Compact.
func (ix *Index) endFailedRebuild(r *rebuild) error {
	w, err := ix.guard.Write(ix.lifetime)
	if err != nil {
		return ErrClosed
	}
	defer w.Done()
	if ix.rebuild != r {
		return nil // what superseded it has no deleted vectors either, or is another file
	}
	ix.rebuild = nil
	status := w.Value().view.RebuildStatus()
	if r.isAutomatic {
		status.Err, status.EndTime = r.err, time.Now()
	}
	ix.continueRebuilds(w, status)
	return r.err
}

// continueRebuilds records that a rebuild has ended, and starts the next if that is already due.
func (ix *Index) continueRebuilds(w guard.Writer[index], status cutoff.RebuildStatus) {
	view := w.Value().view
	status.Running = true // Info must not show a pause between the two
	view.SetRebuildStatus(status)
	if build.IsRebuildDue(view) {
		ix.startRebuild(ix.lifetime, w, true)
		return
	}
	status.Running = false
	view.SetRebuildStatus(status)
}
