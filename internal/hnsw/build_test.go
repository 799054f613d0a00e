package hnsw

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

func TestSettingsAreChecked(t *testing.T) {
	for phrase, s := range map[string]Settings{
		"dimension 0":       {},
		"M=1":               {Dim: 1, M: 1},
		"M=5000":            {Dim: 1, M: 5000},
		"efConstruction -1": {Dim: 1, EfConstruction: -1},
	} {
		_, err := Build(t.Context(), s, nil, nil, nil)
		expect.ErrorContains(t, err, phrase)
	}
}

func TestBuildScalesRowsAndReportsProgress(t *testing.T) {
	var fractions []float64
	s := Settings{Dim: 2, Progress: func(_ string, fraction float64) { fractions = append(fractions, fraction) }}
	g := expect.Must(Build(t.Context(), s, [][]float32{{1, 2}, {3, 4}}, []float32{1, 0.5}, nil))
	defer g.Close()
	expect.Equal(t, [][]float32{g.Vector(0), g.Vector(1)}, [][]float32{{1, 2}, {1.5, 2}})
	expect.True(t, slices.IsSorted(fractions) && fractions[len(fractions)-1] == 1, "progress was %v", fractions)
}

func TestTheGraphDoesNotDependOnTheNumberOfCores(t *testing.T) {
	vectors := generateSeparateClusters(newRand(1), chooseSize(900, 3000))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	one := saveGraph(t, buildGraph(t, Settings{M: 4}, vectors, nil))
	runtime.GOMAXPROCS(5)
	expect.True(t, slices.Equal(one, saveGraph(t, buildGraph(t, Settings{M: 4}, vectors, nil))), "the graphs differ")
}

// A countdownContext is a context that ends after it has been checked a number of times.
type countdownContext struct {
	context.Context
	remaining atomic.Int64
}

func (c *countdownContext) Err() error {
	if c.remaining.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func cancelAfter(t *testing.T, calls int) context.Context {
	c := &countdownContext{Context: t.Context()}
	c.remaining.Store(int64(calls))
	return c
}

func TestAnAdditionChangesNothingUntilItsCommit(t *testing.T) {
	for _, extra := range []int{30, 1100} { // within the graph's capacity, and past it
		vectors := generateNoise(newRand(1), 500+extra, 8, 1)
		g, reference := buildGraph(t, Settings{M: 4}, vectors[:500], nil), buildGraph(t, Settings{M: 4}, vectors[:500], nil)
		before := saveGraph(t, g)
		for calls := 0; ; calls += calls/2 + 1 {
			addition, err := g.Prepare(cancelAfter(t, calls), generateNoise(newRand(calls), extra, 8, 2), nil)
			expect.True(t, slices.Equal(saveGraph(t, g), before), "preparing changed the graph")
			if err == nil {
				addition.Discard()
				break
			}
			expect.Is(t, err, context.Canceled)
		}
		addRows(t, g, vectors[500:], nil)
		addRows(t, reference, vectors[500:], nil)
		expect.True(t, slices.Equal(saveGraph(t, g), saveGraph(t, reference)), "failed additions changed the graph")
		expectRowsFindThemselves(t, g)
	}
}

func TestADetachedAdditionLeavesTheOldGraphIntact(t *testing.T) {
	for _, extra := range []int{30, 1100} { // within the graph's capacity, and past it
		vectors := generateNoise(newRand(1), 520+extra, 8, 1)
		old, reference := buildGraph(t, Settings{M: 4}, vectors[:500], nil), buildGraph(t, Settings{M: 4}, vectors[:500], nil)
		before := saveGraph(t, old)
		addition := expect.Must(old.Prepare(t.Context(), vectors[500:][:extra], nil))
		expect.NoError(t, addition.Detach())
		next := addition.Commit()
		addRows(t, next, vectors[500+extra:], nil)
		expect.True(t, slices.Equal(saveGraph(t, old), before), "the old graph changed")
		expect.NoError(t, old.Close())

		addRows(t, reference, vectors[500:][:extra], nil)
		addRows(t, reference, vectors[500+extra:], nil)
		expect.True(t, slices.Equal(saveGraph(t, next), saveGraph(t, reference)), "detaching changed the new graph")
		expectRowsFindThemselves(t, next)
		expect.NoError(t, next.Close())
	}
}

func TestSearchesRunDuringAdditions(t *testing.T) {
	vectors := generateNoise(newRand(1), 2500, 8, 1)
	g := buildGraph(t, Settings{}, vectors[:1000], nil)
	var lock sync.RWMutex
	var searchers sync.WaitGroup
	var done atomic.Bool
	for range 2 {
		searchers.Go(func() {
			for i := 0; !done.Load(); i++ {
				lock.RLock()
				found := searchLarge(g, vectors[i%len(vectors)], 10)
				if len(found.Rows) != 10 || int(slices.Max(found.Rows)) >= g.Len() {
					t.Errorf("found %v among %d rows", found.Rows, g.Len())
				}
				lock.RUnlock()
			}
		})
	}
	for batch := range slices.Chunk(vectors[1000:], 100) {
		addition := expect.Must(g.Prepare(t.Context(), batch, nil))
		lock.Lock()
		*g = *addition.Commit()
		lock.Unlock()
	}
	done.Store(true)
	searchers.Wait()
}
