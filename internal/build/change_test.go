package build_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/build"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/cutofftest"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/learn"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

func newAdd(vectors [][]float32) build.Request {
	return build.Request{Items: cutoff.Items{Vectors: vectors}}
}

func newDelete(count int) (request build.Request) {
	for id := range int64(count) {
		request.Delete = append(request.Delete, id)
	}
	return request
}

func newSource(vectors [][]float32) build.Source {
	return build.Source{Vector: func(id int64) []float32 { return vectors[id] }}
}

func prepare(view *cutoff.View, request build.Request, source build.Source) (*build.Change, error) {
	return expect.Must(build.Resolve(ctx, view, request)).Prepare(ctx, source)
}

func write(view *cutoff.View, request build.Request, source build.Source) (*build.Change, error) {
	change, err := prepare(view, request, source)
	if err == nil {
		*view = *change.Commit()
	}
	return change, err
}

func TestOnlyALargeWriteRebuildsAtOnce(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(1), make([]float32, 4), 1, 200)
	for name, c := range map[string]struct {
		request              build.Request
		isRebuilt, isThenDue bool
	}{
		"add a quarter":              {newAdd(vectors[100:125]), false, false},
		"add more than a quarter":    {newAdd(vectors[100:126]), true, false},
		"add exact duplicates":       {newAdd(vectors[:99]), false, false},
		"double the ids":             {newAdd(vectors[:100]), true, false},
		"delete a quarter":           {newDelete(25), false, false},
		"delete more than a quarter": {newDelete(26), false, true},
		"compact":                    {build.Request{Compact: true}, true, false},
	} {
		view := mustBuild(vectors[:100], build.Config{Epsilon: 0.1})
		isRebuilt := expect.Must(write(view, c.request, newSource(vectors))).Replacement != nil
		expect.True(t, isRebuilt == c.isRebuilt && build.IsRebuildDue(view) == c.isThenDue, "%s: rebuilt is %v", name, isRebuilt)
	}
	view := mustBuild(vectors[:100], build.Config{Epsilon: 0.1})
	for batch := range slices.Chunk(vectors[100:], 10) {
		change := expect.Must(write(view, newAdd(batch), newSource(vectors)))
		expect.True(t, change.Replacement == nil && build.IsRebuildDue(view) == (view.IDCount() == 200), "%+v", view.Info())
		checkExact(t, view, vectors[:view.IDCount()])
	}
}

func TestWriteWithoutVectorsRenumbersRows(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(2), make([]float32, 4), 1, 100)
	view, model := mustBuild(vectors, build.Config{}), cutofftest.MapByIndex(vectors)
	for id := range int64(60) {
		delete(model, id)
	}
	for _, request := range []build.Request{newDelete(60), {Compact: true}} {
		expect.Must(write(view, request, build.Source{}))
		expect.Equal(t, build.IsRebuildDue(view), !request.Compact)
		cutofftest.CheckExact(t, view, model)
	}
}

func TestOnlyARebuildWithNewVectorsLearnsEpsilon(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(3), 200, 4)
	for _, addedCount := range []int{10, 100} {
		view, source := mustBuild(vectors[:100], build.Config{}), newSource(vectors)
		source.Training = &learn.Training{K: 5}
		expect.Must(write(view, build.Request{Compact: true, Relearn: true}, source))
		expect.Equal(t, view.Info().Epsilon, 0)
		expect.Must(write(view, newAdd(vectors[100:][:addedCount]), source))
		expect.Must(write(view, build.Request{Compact: true, Relearn: true}, source))
		expect.True(t, view.Info().Epsilon >= view.Info().Floor, "%+v", view.Info())
	}
}

func TestADetachedChangeLeavesTheOldVersionIntact(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(9), 130, 4)
	old, model := mustBuild(vectors[:100], build.Config{}), cutofftest.MapByIndex(vectors)
	change := expect.Must(prepare(old, newAdd(vectors[100:110]), newSource(vectors)))
	expect.NoError(t, change.Detach())
	next, request := change.Commit(), newAdd(vectors[110:])
	request.Delete = []int64{3}
	delete(model, 3)
	expect.Must(write(next, request, newSource(vectors)))
	cutofftest.CheckExact(t, next, model)
	checkExact(t, old, vectors[:100])
}

func TestAFirstAddResumesAfterACancellation(t *testing.T) {
	const rowCount, readsPerAttempt = 12_000, 9000
	vectors := oracle.Gaussian(oracle.Rand(10), make([]float32, 2), 1, rowCount+1)
	view := mustBuild(vectors[:rowCount], build.Config{Epsilon: 1e-4, Neighbors: new(int)})
	attemptCount := 0
	for view.IDCount() == rowCount && attemptCount < 5 {
		attemptCount++
		limited, cancel := context.WithCancel(ctx)
		var readCount atomic.Int64
		change, err := expect.Must(build.Resolve(ctx, view, newAdd(vectors[rowCount:]))).Prepare(limited, build.Source{Vector: func(id int64) []float32 {
			if readCount.Add(1) == readsPerAttempt {
				cancel()
			}
			return vectors[id]
		}})
		cancel()
		if err == nil {
			view = change.Commit()
		}
	}
	expect.True(t, attemptCount > 1 && view.IDCount() == rowCount+1, "%d attempts left %d ids", attemptCount, view.IDCount())
}

func TestAbandonedChangeHasNoEffect(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(4), 130, 4)
	view := mustBuild(vectors[:100], build.Config{})
	for _, end := range []int{110, 120, 130} {
		// This source has already dropped the vector of the newest id, which the request deletes.
		newestID, request := int64(end-11), newAdd(oracle.Clustered(oracle.Rand(5), 5, 4))
		request.Delete = []int64{newestID}
		expect.Must(prepare(view, request, build.Source{External: true, Vector: func(id int64) []float32 {
			if id == newestID {
				return nil
			}
			return vectors[id]
		}}))
		checkExact(t, view, vectors[:end-10])
		expect.Must(write(view, newAdd(vectors[end-10:end]), newSource(vectors)))
		checkExact(t, view, vectors[:end])
	}
}

func TestReplacementThatTheStoreAlreadyHasGetsANewRow(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(6), make([]float32, 2), 1, 100)
	view := mustBuild(vectors, build.Config{})
	source := newSource(vectors)
	source.External = true
	// One of these moves is orthogonal to the direction of the row's signature.
	for id, sign := range []float32{1, -1} {
		vectors[id] = []float32{vectors[id][0] + 1, vectors[id][1] + sign}
	}
	expect.Must(write(view, build.Request{Items: cutoff.Items{IDs: []int64{0, 1}, Vectors: vectors[:2]}, Replace: true}, source))
	checkExact(t, view, vectors)
}

func TestLaterAddsReadFewStoredVectors(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(7), make([]float32, 4), 1, 2002)
	view := mustBuild(vectors[:2000], build.Config{Epsilon: 0.1, Neighbors: new(int)})
	expect.Must(write(view, newAdd(vectors[2000:2001]), newSource(vectors)))
	var readCount atomic.Int64
	expect.Must(write(view, newAdd(vectors[2001:]), build.Source{Vector: func(id int64) []float32 {
		readCount.Add(1)
		return vectors[id]
	}}))
	expect.True(t, readCount.Load() < 200, "the second add read %d of 2001 vectors", readCount.Load())
}

func TestCandidatesRestrictTheComparedRows(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(8), make([]float32, 4), 1, 101)
	view, source := mustBuild(vectors[:100], build.Config{}), newSource(vectors)
	source.Candidates = []uint32{9, 3, 9}
	expect.Must(write(view, newAdd(vectors[100:]), source))
	expect.Equal(t, slices.Sorted(slices.Values(view.NeighborRows(view.Row(100)))), []uint32{3, 9})
}
