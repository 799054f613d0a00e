package table_test

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/cutofftest"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

func newStoredFunc(model map[int64][]float32) func(int64) []float32 {
	return func(id int64) []float32 { return model[id] }
}

func TestChangesKeepTheTableExact(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.lotus")
	expect.Property(t, func(t *rapid.T) {
		vectorSupply := oracle.Clustered(oracle.Rand(rapid.Uint64().Draw(t, "seed")), 80, 5)
		start := vectorSupply[:rapid.IntRange(0, 30).Draw(t, "n")]
		model := cutofftest.MapByIndex(start)
		tab := build(start, table.Config{
			Dim: 5, Epsilon: 0.3, Metric: table.Metric(rapid.IntRange(0, 1).Draw(t, "metric")),
			Neighbors: table.Neighbors(rapid.SampledFrom([]int{0, 4}).Draw(t, "m")),
		})
		defer func() { _ = tab.Close() }()
		idGenerator := rapid.OneOf(rapid.Int64Range(0, 40), rapid.Int64Range(1<<50, 1<<50+5))
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				ids := rapid.SliceOfNDistinct(idGenerator, 1, 6, rapid.ID).Draw(t, "ids")
				vectors := rapid.SliceOfN(rapid.SampledFrom(vectorSupply), len(ids), len(ids)).Draw(t, "vectors")
				expect.NoError(t, apply(ctx, tab, table.Update{Items: table.Items{Vectors: vectors, IDs: ids}, Replace: true, Stored: newStoredFunc(model)}))
				for i, id := range ids {
					model[id] = vectors[i]
				}
			},
			"delete": func(t *rapid.T) {
				id := idGenerator.Draw(t, "id")
				expect.Equal(t, errors.Is(tab.Delete(id), table.ErrUnknownID), model[id] == nil)
				delete(model, id)
			},
			"compact": func(t *rapid.T) {
				expect.NoError(t, tab.Compact())
				expect.Equal(t, tab.Info().DeletedRows, 0)
			},
			"reopen": func(t *rapid.T) {
				info := tab.Info()
				expect.NoError(t, errors.Join(tab.Save(path), tab.Close()))
				tab = expect.Must(table.Open(path))
				expect.Equal(t, tab.Info(), info)
			},
			"": func(t *rapid.T) { checkRows(t, tab, model) },
		})
	})
}

func TestAFailedAddChangesNothing(t *testing.T) {
	model := cutofftest.MapByIndex(oracle.SetB())
	tab := build(oracle.SetB(), table.Config{Epsilon: 1})
	before := saved(t, tab)
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	valid := table.Update{Items: table.Items{Vectors: [][]float32{{0.2}, {8}}}, Stored: newStoredFunc(model)}
	for message, invalidate := range map[string]func(*table.Update){
		"id 5 is already":                    func(u *table.Update) { u.IDs = []int64{6, 5} },
		"row 1: the vector has 2 dimensions": func(u *table.Update) { u.Vectors = [][]float32{{1}, {1, 2}} },
		"has a name, or none":                func(u *table.Update) { u.Names = []string{"a", "b"} },
		"needs Update.Stored":                func(u *table.Update) { u.Stored = nil },
		"has 0 dimensions":                   func(u *table.Update) { u.Stored = newStoredFunc(nil) },
		"the vector differs":                 func(u *table.Update) { u.Stored = func(int64) []float32 { return []float32{4} } },
	} {
		u := valid
		invalidate(&u)
		expect.ErrorContains(t, apply(ctx, tab, u), message)
	}
	expect.Is(t, apply(cancelled, tab, valid), context.Canceled)
	expect.Is(t, tab.Delete(0, 77), table.ErrUnknownID)
	expect.Equal(t, saved(t, tab), before)

	expect.NoError(t, apply(ctx, tab, valid))
	maps.Copy(model, map[int64][]float32{6: {0.2}, 7: {8}})
	checkRows(t, tab, model)
}

func TestNames(t *testing.T) {
	vectors := oracle.SetB()
	model := cutofftest.MapByIndex(vectors)
	tab := build(vectors, table.Config{Epsilon: 1, Names: []string{"a", "b", "c", "d", "e", "f\x00é"}})
	u := table.Update{Items: table.Items{Vectors: [][]float32{{20}, {21}}, Names: []string{"g", "b"}}, Stored: newStoredFunc(model)}
	expect.ErrorContains(t, apply(ctx, tab, u), `name "b" is already`)
	u.Replace = true
	expect.NoError(t, errors.Join(apply(ctx, tab, u), tab.Delete(0), tab.Compact()))

	path := filepath.Join(t.TempDir(), "t.lotus")
	expect.NoError(t, tab.Save(path))
	tab = expect.Must(table.Open(path))
	defer tab.Close()
	ids := map[string]int64{}
	for _, name := range []string{"", "a", "b", "g", "f\x00é"} {
		if id, ok := tab.ID(name); ok {
			ids[name] = id
		}
	}
	expect.Equal(t, ids, map[string]int64{"b": 1, "g": 6, "f\x00é": 5})
	checkRows(t, tab, map[int64][]float32{1: {21}, 2: {3}, 3: {3.5}, 4: {6}, 5: {9}, 6: {20}})
}

func TestManySparseIDs(t *testing.T) {
	rng := oracle.Rand(8)
	tab, ids := build(nil, table.Config{Dim: 1}), []int64{}
	for range 20 {
		u := table.Update{Stored: func(int64) []float32 { return []float32{1} }}
		for range 300 {
			u.IDs, u.Vectors = append(u.IDs, rng.Int64()), append(u.Vectors, []float32{1})
		}
		expect.NoError(t, errors.Join(apply(ctx, tab, u), tab.Delete(u.IDs[:100]...)))
		ids = append(ids, u.IDs[100:]...)
	}
	view := cutofftest.View(tab)
	expect.Equal(t, slices.Collect(view.IDs(0)), ids)
	expect.True(t, view.Rows(make([]uint32, len(ids)), ids), "an id is lost")
	for _, unknownID := range []int64{-1, -2, 0, 5} {
		expect.True(t, !view.Rows(make([]uint32, 1), []int64{unknownID}) && view.Row(unknownID) == cutoff.NoRow, "found id %d", unknownID)
	}
}

// apply is [table.Table.Apply] without the ids.
func apply(ctx context.Context, tab *table.Table, u table.Update) error {
	_, err := tab.Apply(ctx, u)
	return err
}

func TestAFailedRebuildLeavesTheUpdateApplied(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(3), make([]float32, 4), 1, 1000)
	tab, model := build(vectors, table.Config{}), cutofftest.MapByIndex(vectors)
	// At this speed, a rebuild would take ten seconds.
	u := table.Update{Stored: func(id int64) []float32 {
		time.Sleep(10 * time.Millisecond)
		return vectors[id]
	}}
	for _, end := range []int64{300, 301} {
		for id := int64(len(u.Delete)); id < end; id++ {
			u.Delete = append(u.Delete, id)
			delete(model, id)
		}
		limited, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		expect.NoError(t, apply(limited, tab, u))
		cancel()
		checkRows(t, tab, model)
		expect.Is(t, tab.Info().RebuildErr, context.DeadlineExceeded)
		expect.True(t, tab.Info().DeletedRows <= 1 && !tab.Info().Rebuilding, "%+v", tab.Info())
	}
}

func TestAPanicInStoredReachesOnlyTheCaller(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(4), make([]float32, 2), 1, 2101)
	tab := build(vectors[:2100], table.Config{Neighbors: table.Neighbors(2)})
	u := table.Update{Items: table.Items{Vectors: vectors[2100:]}, Workers: 4}
	func() {
		defer func() { expect.Equal(t, recover(), any("failure")) }()
		var callCount atomic.Int32
		u.Stored = func(id int64) []float32 {
			if callCount.Add(1) > 500 {
				panic("failure")
			}
			return vectors[id]
		}
		_ = apply(ctx, tab, u)
	}()
	u.Stored = func(id int64) []float32 { return vectors[id] }
	expect.Equal(t, expect.Must(tab.Apply(ctx, u)), []int64{2100})
}
