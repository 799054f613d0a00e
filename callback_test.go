package lotusfilter_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

// startBlockedSearch returns once a search is inside its Allow. finish lets it go on, and returns its ids.
func startBlockedSearch(t *testing.T, search searchFunc, query []float32, q lotusfilter.Query) (finish func() []int64) {
	entered, result := make(chan struct{}), make(chan []int64)
	block := sync.OnceFunc(func() {
		entered <- struct{}{}
		entered <- struct{}{}
	})
	q.Allow = func(int64) bool { block(); return true }
	go func() {
		hits, _, err := search(ctx, query, q)
		if err != nil {
			t.Error(err)
		}
		result <- idsOf(hits)
	}()
	<-entered
	return func() []int64 {
		<-entered
		return <-result
	}
}

func TestABlockedCallbackBlocksNoOtherCall(t *testing.T) {
	c := newClusteredCorpus(600, 1, 300, 0.01)
	ix, path := build(t, c.vectors, noLearning), filepath.Join(t.TempDir(), "index.lotus")
	search, query, q := searchFunc(ix.Search), c.vectors[c.others], lotusfilter.Query{K: 10}
	var finishes []func() []int64
	var expected [][]int64
	for _, change := range []func(top []int64) error{
		func(top []int64) error { return ix.Delete(top...) },
		func([]int64) error {
			return ix.Add(ctx, lotusfilter.Items{Vectors: oracle.Gaussian(oracle.Rand(1), query, 0.3, 20)})
		},
		func(top []int64) error { return errors.Join(ix.Compact(ctx), ix.Delete(top[0]), ix.Save(path)) },
		func(top []int64) error { return errors.Join(ix.Reload(path), ix.Delete(top[0])) },
	} {
		top := search.ids(t, query, q)
		finishes, expected = append(finishes, startBlockedSearch(t, search, query, q)), append(expected, top)
		expect.NoError(t, change(top))
		expect.True(t, !slices.Equal(search.ids(t, query, q), top), "change %d has no effect", len(finishes))
	}
	// Each search answers from the index as it was at its start.
	for i, finish := range finishes {
		expect.Equal(t, finish(), expected[i])
	}
}

func TestACallbackMayCallTheIndex(t *testing.T) {
	ix := build(t, oracle.SetB(), configB)
	deleteFirst := sync.OnceValue(func() error { return ix.Delete(0) })
	allow := func(int64) bool { return deleteFirst() == nil && ix.Info().IDs == 5 }
	expect.Equal(t, searchFunc(ix.Search).ids(t, oracle.QueryB(), lotusfilter.Query{K: 2, Allow: allow}), []int64{0, 2})
}

// The context ends inside a callback, which stands for one that is slow.
func TestNoCallbackIsCalledAfterTheDeadline(t *testing.T) {
	const lastCall = 200
	c := newClusteredCorpus(chooseSize(2000, 14_000), 1, 2000, 0.01)
	eachInterface(t, c.vectors, noLearning, func(t *testing.T, search searchFunc) {
		var callCount int
		var cancel context.CancelFunc
		count := func() int {
			if callCount++; callCount == lastCall {
				cancel()
			}
			return callCount
		}
		for name, q := range map[string]lotusfilter.Query{
			"Allow":     {Allow: func(id int64) bool { return count() > 0 && id%1000 == 0 }},
			"AllowName": {AllowName: func(string) bool { return count() < 0 }},
			"Prefer":    {Prefer: func(int64, string) float64 { return float64(count()) }},
			"Group":     {Group: func(int64, string) string { count(); return "one" }, PerGroup: 1},
		} {
			var limited context.Context
			limited, cancel = context.WithCancel(ctx)
			callCount, q.K = 0, 10
			_, _, err := search(limited, c.vectors[c.others], q)
			cancel()
			expect.True(t, errors.Is(err, context.Canceled) && callCount == lastCall, "%s was called %d times: %v", name, callCount, err)
		}
	})
}

func expectPanic(t *testing.T, call func()) {
	t.Helper()
	defer func() { expect.Equal(t, recover(), any("failure")) }()
	call()
}

func TestAPanickingCallbackAffectsOnlyItsCaller(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(1), 500, 8)
	queries := []lotusfilter.Query{
		{K: 50, Prefer: func(int64, string) float64 { panic("failure") }},
		{K: 50, Allow: func(int64) bool { panic("failure") }},
		{K: 50, Group: func(int64, string) string { panic("failure") }, PerGroup: 1},
	}
	eachInterface(t, vectors, noLearning, func(t *testing.T, search searchFunc) {
		q := lotusfilter.Query{K: 50, Prefer: func(id int64, _ string) float64 { return float64(id) }}
		expected := search.ids(t, vectors[0], q)
		for _, failing := range queries {
			expectPanic(t, func() { search.ids(t, vectors[0], failing) })
			expect.Equal(t, search.ids(t, vectors[0], q), expected)
		}
	})

	// These run callbacks on goroutines of their own.
	ix := build(t, vectors, noLearning)
	expectPanic(t, func() { _, _, _ = ix.SearchBatch(ctx, vectors, queries[1]) })
	expect.NoError(t, ix.Delete(0))
	expectPanic(t, func() {
		_, _ = lotusfilter.Build(ctx, vectors, lotusfilter.Config{Progress: func(string, float64) { panic("failure") }})
	})
}
