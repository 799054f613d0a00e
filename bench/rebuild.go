package bench

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lotusfilter/lotusfilter"
)

// runRebuild times single adds and searches while the index does other work.
func (r *run) runRebuild() {
	liveCount := r.chooseSize(100_000, 6000)
	d := r.load(fmt.Sprintf("generated:%dx384", liveCount*3/2))
	// Deleting the last quarter of these makes a rebuild of the others due.
	builtCount := liveCount*4/3 + 1000
	index := must(lotusfilter.Build(r.ctx, d.base[:builtCount], lotusfilter.Config{}))
	defer index.Close()

	supply := d.base[builtCount:]
	// measureWhile alternates adds and searches, with a pause as between requests.
	measureWhile := func(condition func(count int) bool) (adds, searches samples) {
		for len(supply) > 0 && (len(adds) == 0 || condition(len(adds))) {
			batch := lotusfilter.Batch{Items: lotusfilter.Items{Vectors: supply[:1]}}
			supply = supply[1:]
			adds = append(adds, 1e3*measureSeconds(func() { must(index.Apply(r.ctx, batch)) }))
			searches = append(searches, 1e3*measureSeconds(func() {
				_, _, err := index.Search(r.ctx, d.test[len(adds)%len(d.test)], lotusfilter.Query{K: 10})
				check(err)
			}))
			time.Sleep(5 * time.Millisecond)
		}
		return adds, searches
	}
	measureDuring := func(work func() error) (adds, searches samples) {
		var isDone atomic.Bool
		var group errgroup.Group
		group.Go(func() error { defer isDone.Store(true); return work() })
		adds, searches = measureWhile(func(int) bool { return !isDone.Load() })
		check(group.Wait())
		return adds, searches
	}
	table := r.getTable(fmt.Sprintf("One add and one search on %d × 384, ms", liveCount),
		"Beside", "Adds", "Add, median", "p99", "Slowest", "Search, median", "p99", "Slowest")
	addRow := func(name string, adds, searches samples) {
		table.add(name, len(adds), adds.median(), adds.quantile(0.99), slices.Max(adds), searches.median(), searches.quantile(0.99), slices.Max(searches))
	}

	measureWhile(func(int) bool { return false }) // the first add reads every vector
	check(index.Delete(makeSequentialIDs(builtCount)[liveCount:]...))
	busy, searches := measureWhile(func(int) bool { return index.Info().Rebuilding })
	check(index.Info().RebuildErr)
	addRow("An automatic rebuild", busy, searches)

	idle, searches := measureWhile(func(count int) bool { return count < r.chooseSize(1000, 100) })
	addRow("Nothing", idle, searches)
	r.addTarget("An add during a rebuild, p99 over the idle median", busy.quantile(0.99)/idle.median(), lessOrEqual, 10)

	busy, searches = measureDuring(func() error { return index.Compact(r.ctx) })
	addRow("Compact", busy, searches)
	r.addTarget("An add during Compact, p99 over the idle median", busy.quantile(0.99)/idle.median(), lessOrEqual, 10)

	busy, searches = measureDuring(func() error { return index.Save(r.newTempPath(".lotus")) })
	addRow("Save", busy, searches)

	busy, searches = measureDuring(func() error {
		block := sync.OnceFunc(func() { time.Sleep(time.Second) })
		_, _, err := index.Search(r.ctx, d.test[0], lotusfilter.Query{K: 10, Allow: func(int64) bool { block(); return true }})
		return err
	})
	addRow("A search whose Allow takes a second", busy, searches)
}
