package lotusfilter

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/lotusfilter/lotusfilter/internal/build"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/guard"
	"github.com/lotusfilter/lotusfilter/internal/hnsw"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
)

// The recall is measured again after each 1/recallCheckCount of the index has been
// written, but not more often than every minRecallInterval items.
const recallCheckCount, minRecallInterval = 256, 256

// An index is small if its id count times (dimension + smallOverhead) is at most
// maxSmallSize. A rebuild then takes a fraction of a second, and a write waits for it.
var maxSmallSize, smallOverhead = 1 << 20, 64

// maintenance is the state of an index's work in the background.
type maintenance struct {
	// lifetime ends when the index is closed.
	lifetime   context.Context
	stop       context.CancelFunc
	background sync.WaitGroup

	// rebuild is the one that will be published, if any. The write lock protects it.
	rebuild *rebuild
	// rebuilding admits one rebuild at a time, so that a cancelled one frees its memory
	// before the next starts. retuning does the same for measurements of the recall.
	rebuilding, retuning sync.Mutex
}

// withBackgroundWorkers leaves half of the cores to searches and writes.
func withBackgroundWorkers(ctx context.Context) context.Context {
	return parallel.WithWorkerLimit(ctx, max(runtime.GOMAXPROCS(0)/2, 1))
}

// maintain follows a published write, and starts the work that it has made due. It returns
// a channel that is closed when that ends, if it is short beside the write, and otherwise nil.
func (ix *Index) maintain(w guard.Writer[index], plan *build.Plan) <-chan struct{} {
	view := w.Value().view
	isSmall := view.IDCount()*(view.Dim+smallOverhead) <= maxSmallSize
	if ix.rebuild != nil {
		ix.rebuild.changedIDs = append(append(ix.rebuild.changedIDs, plan.Gone...), plan.IDs...)
	} else if build.IsRebuildDue(view) {
		if r := ix.startRebuild(ix.lifetime, w, true); isSmall {
			return r.done
		}
	}

	interval := getRecallInterval(view)
	isLarge := len(plan.IDs) >= interval
	if !hnsw.UsesFAISS || !isLarge && !build.PassesMultiple(view.WrittenIDs-len(plan.IDs), view.WrittenIDs, interval) {
		return nil
	}
	done, recentIDs := make(chan struct{}), slices.Concat(plan.IDs, listRecentIDs(view))
	ix.background.Go(func() {
		defer close(done)
		ix.retuning.Lock()
		defer ix.retuning.Unlock()
		// This fails only if the index is closed or memory is short, and the next one is soon due.
		_ = ix.guard.Snapshot(func(x *index) error { return x.retune(withBackgroundWorkers(ix.lifetime), recentIDs) })
	})
	if isLarge || isSmall {
		return done
	}
	return nil
}

func getRecallInterval(view *cutoff.View) int {
	return max(view.BuiltIDs/recallCheckCount, minRecallInterval)
}

// listRecentIDs returns an id of each row that was appended in the last interval.
func listRecentIDs(view *cutoff.View) (ids []int64) {
	for row := view.Len() - min(getRecallInterval(view), view.WrittenIDs, view.Len()); row < view.Len(); row++ {
		ids = append(ids, view.FirstID(uint32(row)))
	}
	return ids
}

// retune measures the recall of searches near those of recentIDs that the index has.
func (x *index) retune(ctx context.Context, recentIDs []int64) error {
	rows := make([]uint32, len(recentIDs))
	x.view.Rows(rows, recentIDs)
	slices.Sort(rows)
	return x.graph.Retune(ctx, slices.DeleteFunc(slices.Compact(rows), func(row uint32) bool { return row == cutoff.NoRow }))
}
