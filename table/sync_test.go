package table_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/cutofftest"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// iterateBatches yields a store's vectors, a hundred at a time, and counts the batches.
func iterateBatches(store map[int64][]float32, count *int) iter.Seq2[table.Items, error] {
	return func(yield func(table.Items, error) bool) {
		for ids := range slices.Chunk(slices.Sorted(maps.Keys(store)), 100) {
			batch := table.Items{IDs: ids}
			for _, id := range ids {
				batch.Vectors = append(batch.Vectors, store[id])
			}
			*count++
			if !yield(batch, nil) {
				return
			}
		}
	}
}

func TestSyncFollowsAStoreInOnePass(t *testing.T) {
	rng := oracle.Rand(1)
	vectorSupply := oracle.Clustered(rng, 700, 6)
	store := cutofftest.MapByIndex(vectorSupply[:300])
	tab := build(vectorSupply[:300], table.Config{Epsilon: 0.5})
	for _, changes := range []int{0, 1, 10, 150} {
		for range changes {
			delete(store, rng.Int64N(400))
			store[rng.Int64N(400)] = vectorSupply[rng.IntN(len(vectorSupply))]
		}
		if id := int64(7); changes > 0 && store[id] != nil { // a change that no signature would show
			store[id] = slices.Clone(store[id])
			store[id][0], store[id][1] = store[id][0]+1, store[id][1]+1
		}
		before, batches := tab.Info(), 0
		expect.NoError(t, tab.Sync(ctx, iterateBatches(store, &batches)))
		expect.Equal(t, batches, (len(store)+99)/100)
		expect.True(t, changes > 0 || tab.Info() == before, "a sync with nothing to do changed the table")
		checkRows(t, tab, store)
	}
}

func TestSyncByName(t *testing.T) {
	tab := build([][]float32{{1, 0}, {0, 1}, {1, 1}}, table.Config{Metric: table.Cosine, Names: []string{"a", "b", "c"}})
	expect.NoError(t, tab.Sync(ctx, func(yield func(table.Items, error) bool) {
		yield(table.Items{Names: []string{"c", "d", "zero"}, Vectors: [][]float32{{1, 1}, {5, 5}, {0, 0}}}, nil)
		yield(table.Items{Names: []string{"b", "d"}, Vectors: [][]float32{{-1, 1}, {2, 1}}}, nil)
	}))
	expect.Equal(t, tab.Names(""), []string{"b", "c", "d"})
	checkRows(t, tab, map[int64][]float32{1: {-1, 1}, 2: {1, 1}, 3: {2, 1}})
}

func TestAFailedSyncChangesNothing(t *testing.T) {
	tab := build(oracle.SetB(), table.Config{})
	before := saved(t, tab)
	cancellable, cancel := context.WithCancel(ctx)
	defer cancel()
	for message, second := range map[string]func() (table.Items, error){
		"connection lost": func() (table.Items, error) { return table.Items{}, errors.New("connection lost") },
		"neither ids nor": func() (table.Items, error) { return table.Items{Vectors: [][]float32{{1}}}, nil },
		"id 9: the vector contains NaN": func() (table.Items, error) {
			return table.Items{IDs: []int64{9}, Vectors: [][]float32{{float32(math.NaN())}}}, nil
		},
	} {
		expect.ErrorContains(t, tab.Sync(ctx, func(yield func(table.Items, error) bool) {
			_ = yield(table.Items{IDs: []int64{8}, Vectors: [][]float32{{1}}}, nil) && yield(second())
		}), message)
	}
	expect.Is(t, tab.Sync(cancellable, func(yield func(table.Items, error) bool) {
		cancel()
		yield(table.Items{}, nil)
	}), context.Canceled)
	expect.Equal(t, saved(t, tab), before)
}

// The store has already replaced one vector and lost another, as it has when the table follows it.
func TestApplyNeedsNoOutgoingVector(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(2), 200, 4)
	store, tab := cutofftest.MapByIndex(vectors), build(vectors, table.Config{})
	store[3] = []float32{9, 9, 9, 9}
	delete(store, 4)
	u := table.Update{Items: table.Items{IDs: []int64{3}, Vectors: [][]float32{store[3]}}, Replace: true, Delete: []int64{4, 999}, Stored: newStoredFunc(store)}
	for range 2 {
		expect.Equal(t, expect.Must(tab.Apply(ctx, u)), []int64{3})
		checkRows(t, tab, store)
	}
}

func ExampleTable_Sync() {
	ctx := context.Background()
	t, _ := table.Build(ctx, [][]float32{{0, 0}, {5, 5}}, table.Config{Names: []string{"a", "b"}})
	err := t.Sync(ctx, func(yield func(table.Items, error) bool) { // each page of the store in turn
		yield(table.Items{Names: []string{"b", "c"}, Vectors: [][]float32{{5, 5}, {9, 9}}}, nil)
	})
	fmt.Println(t.Names(""), err)
	// Output: [b c] <nil>
}
