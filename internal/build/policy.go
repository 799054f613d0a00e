package build

import (
	"context"
	"time"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
)

// A table is rebuilt after a fixed fraction of it has changed, so the amortized cost
// for each item is constant. It is also rebuilt when its distance scale, its buckets or a
// learned ε no longer describe its data: when it has doubled, or new vectors are different.
const (
	// Adding more than this fraction takes about as long as a rebuild.
	maxAddedFraction = 0.25
	// More than this fraction of deleted rows slows searches noticeably.
	maxDeletedFraction = 0.25
	// Rows grow by more than this factor when a new topic is dense for the learned ε.
	maxRowGrowth = 1.5

	// retryInterval separates a failed rebuild from the next.
	retryInterval = time.Minute
)

// isLarge reports whether adding count items takes about as long as a rebuild.
func (p *Plan) isLarge(count int) bool {
	return float64(count) > maxAddedFraction*float64(p.view.IDCount())
}

// doublesTable reports whether a large write takes the id count to twice that of the last
// build. Rows alone do not show that, since a dense new topic can be a cluster at first.
func (p *Plan) doublesTable() bool {
	newIDCount := 0
	for _, id := range p.IDs {
		if p.view.Row(id) == cutoff.NoRow {
			newIDCount++
		}
	}
	return p.isLarge(newIDCount) && p.view.IDCount()+newIDCount-len(p.Gone) >= 2*p.view.BuiltIDs
}

func getMeanRowLength(view *cutoff.View) float32 {
	return float32(view.Entries()) / float32(max(view.Len(), 1))
}

func isCompactionDue(view *cutoff.View) bool {
	return float64(view.DeletedRows()) > maxDeletedFraction*float64(view.Len())
}

// isOutdated reports whether writes have made a table's settings unfit for its data.
func isOutdated(view *cutoff.View) bool {
	hasDoubled := view.IDCount() >= 2*view.BuiltIDs || view.Len()-view.DeletedRows() >= 2*view.BuiltRows
	// A rebuild does not shorten rows that a given ε has made long.
	hasLongRows := !view.EpsilonGiven && view.NeighborCount > 0 &&
		getMeanRowLength(view) > maxRowGrowth*max(view.BuiltRowLength, float32(view.NeighborCount))
	return view.WrittenIDs > 0 && (hasDoubled || hasLongRows || view.ScaleDrifted)
}

// IsRebuildDue reports whether a table should be rebuilt, and no rebuild has failed recently.
func IsRebuildDue(view *cutoff.View) bool {
	if status := view.RebuildStatus(); status.Err != nil && time.Since(status.EndTime) < retryInterval {
		return false
	}
	return isCompactionDue(view) || isOutdated(view)
}

// WithHalfDeadline returns a context that ends when half of the time to ctx's deadline has passed.
func WithHalfDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithTimeout(ctx, time.Until(deadline)/2)
	}
	return context.WithCancel(ctx)
}

// RebuildIfDue follows a write to a table whose vectors can be read only during that write.
// A failure is recorded in the table's status, and leaves the write applied.
func RebuildIfDue(ctx context.Context, w cutoff.Writer, source Source) {
	replace := func(ctx context.Context, source Source) error {
		change, err := (&Plan{view: w.Value(), compact: true, relearn: true}).Prepare(ctx, source)
		if err != nil {
			return err
		}
		return change.Publish(ctx, w)
	}
	if source.Vector != nil && IsRebuildDue(w.Value()) && (!source.Lossy || isOutdated(w.Value())) {
		ctx, cancel := WithHalfDeadline(ctx)
		defer cancel()
		status := w.Value().RebuildStatus()
		defer func() { w.Value().SetRebuildStatus(status) }()
		w.Value().SetRebuildStatus(cutoff.RebuildStatus{Running: true, Err: status.Err})
		status.Err = replace(ctx, source)
		status.EndTime = time.Now()
	}
	if isCompactionDue(w.Value()) {
		_ = replace(ctx, Source{}) // It lacked memory, and the next write retries.
	}
}
