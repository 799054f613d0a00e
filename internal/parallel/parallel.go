// Package parallel runs numbered tasks on several goroutines.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// Workers resolves a worker count in which zero means every core.
func Workers(n int) int {
	if n > 0 {
		return n
	}
	return runtime.GOMAXPROCS(0)
}

type workerLimitKey struct{}

// WithWorkerLimit returns a context under which [For] runs at most limit workers.
func WithWorkerLimit(ctx context.Context, limit int) context.Context {
	return context.WithValue(ctx, workerLimitKey{}, limit)
}

// For runs task for 0 to n−1 on the given number of [Workers], each with a
// State of its own to keep buffers in. It stops early when ctx ends or a task
// fails, and returns the error of the lowest task, so that which one is
// reported does not depend on timing.
//
// A task may call a user's function. If it panics, For waits for the other
// workers and panics on the calling goroutine, where the user can recover.
func For[State any](ctx context.Context, workers, n int, task func(state *State, i int) error) error {
	var (
		next        atomic.Int64
		mu          sync.Mutex
		failedIndex = n
		failure     error
		panicValue  any
	)
	work := func() {
		state := new(State)
		for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
			err := ctx.Err()
			if err == nil {
				err = task(state, i)
			}
			if err != nil {
				next.Store(int64(n))
				mu.Lock()
				if i < failedIndex {
					failedIndex, failure = i, err
				}
				mu.Unlock()
			}
		}
	}
	workers = min(Workers(workers), n)
	if limit, ok := ctx.Value(workerLimitKey{}).(int); ok {
		workers = min(workers, limit)
	}
	var group sync.WaitGroup
	for range workers - 1 {
		group.Go(func() {
			defer func() {
				if value := recover(); value != nil {
					next.Store(int64(n))
					mu.Lock()
					defer mu.Unlock()
					panicValue = value
				}
			}()
			work()
		})
	}
	// These two stop and await the other workers if work panics on this goroutine.
	defer group.Wait()
	defer next.Store(int64(n))
	work()
	group.Wait()
	if panicValue != nil {
		panic(panicValue)
	}
	return failure
}

// Spans is [For] over consecutive spans of 0 to n−1, each at most size long.
func Spans[State any](ctx context.Context, workers, n, size int, task func(state *State, from, to int) error) error {
	return For(ctx, workers, (n+size-1)/size, func(state *State, i int) error {
		return task(state, i*size, min(n, (i+1)*size))
	})
}

// Each is [For] for short stateless tasks, which it schedules in spans.
func Each(ctx context.Context, workers, n int, task func(i int) error) error {
	return Spans(ctx, workers, n, 1024, func(_ *None, from, to int) (err error) {
		for i := from; i < to && err == nil; i++ {
			err = task(i)
		}
		return err
	})
}

// None is the State of stateless tasks.
type None struct{}

// MinScanBytes is the size from which a [Scan] uses a second goroutine. Half of it takes
// much longer to read than a goroutine takes to start.
const MinScanBytes = 4 << 20

// Scan calls scan on consecutive spans of n items of itemBytes each, concurrently if they are many.
func Scan(n, itemBytes int, scan func(from, to int)) {
	const bytesPerTask = 1 << 20
	if n*itemBytes < MinScanBytes {
		scan(0, n)
		return
	}
	// Neither the context nor a task can fail.
	_ = Spans(context.Background(), min(Workers(0), 2*n*itemBytes/MinScanBytes), n, bytesPerTask/itemBytes, func(_ *None, from, to int) error {
		scan(from, to)
		return nil
	})
}
