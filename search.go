package lotusfilter

import (
	"context"
	"fmt"
	"runtime"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/search"
)

// A semaphore is a channel, because golang.org/x/sync's takes a lock on every call.
type semaphore chan struct{}

// newSearchSlots admits a few more searches than there are cores. A goroutine in C
// holds an OS thread, so a burst of requests would otherwise start one each.
func newSearchSlots() semaphore { return make(semaphore, 2*runtime.NumCPU()) }

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) release() { <-s }

// newRequest returns the part of a request that is the same for both kinds of index.
// without holds ids that are not to be results, nor their near-duplicates.
func newRequest(view *cutoff.View, q *Query, without []int64) search.Request {
	request := search.Request{
		Options: filter.Options{
			K: q.K, Rule: q.Rule, Fill: q.Fill, Allow: q.Allow, AllowName: q.AllowName,
			Shown: q.Shown, ShownNames: q.ShownNames, Without: without, PassUnknown: q.PassUnknown,
			Prefer: q.Prefer, Group: q.Group, PerGroup: q.PerGroup, MaxDistance: q.MaxDistance, Pool: q.Pool,
		},
		Hidden: q.Hidden, EfSearch: q.EfSearch, NProbe: q.NProbe, View: view, ScoreFactor: 1,
	}
	if q.Only != nil {
		request.Only = q.Only.resolve(view)
	}
	return request
}

// runSearch answers a request, and releases t.
func runSearch(ctx context.Context, t *search.TableSearch, r *search.Request) (hits []Hit, report Report, err error) {
	selection, candidateCount, err := t.Run(ctx, r)
	if err == nil {
		newHit := func(index int) Hit {
			m := t.GetMatch(index)
			return Hit{ID: m.ID, Name: r.View.Name(m.ID), Distance: m.Score}
		}
		hits = search.CollectHits(selection, newHit, func(result *Hit, hidden Hit, nearDuplicate bool) {
			hidden.NearDuplicate = nearDuplicate
			result.Hidden = append(result.Hidden, hidden)
		})
		report = Report{selection.Output.Report, candidateCount}
	}
	selection.Release()
	t.Release()
	return hits, report, err
}

// forEachQuery calls answer for the queries 0 to n−1, on all cores.
func forEachQuery(ctx context.Context, n int, answer func(i int) error) error {
	// While every P is in C, Go's scheduler keeps passing them between threads,
	// which leaves the cores idle at times. Another worker uses that time.
	workers := runtime.GOMAXPROCS(0)
	if workers > 1 {
		workers++
	}
	return parallel.For(ctx, workers, n, func(_ *parallel.None, i int) error {
		if err := answer(i); err != nil {
			return fmt.Errorf("query %d: %w", i, err)
		}
		return nil
	})
}
