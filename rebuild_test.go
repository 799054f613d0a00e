package lotusfilter_test

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

func waitForRebuild(t expect.T, ix *lotusfilter.Index) {
	t.Helper()
	for start := time.Now(); ix.Info().Rebuilding; time.Sleep(time.Millisecond) {
		expect.True(t, time.Since(start) < 5*time.Minute, "the rebuild does not end")
	}
}

// buildLargeIndex returns an index that is too large for a write to wait for its rebuild, with a quarter deleted.
func buildLargeIndex(t *testing.T, count int) (*lotusfilter.Index, liveCorpus) {
	c := liveCorpus(oracle.Gaussian(oracle.Rand(1), make([]float32, 8), 1, count))
	for i, vector := range c {
		c[i] = slices.Repeat(vector, max(2<<20/count/8, 1))
	}
	ix := build(t, c, noLearning)
	expect.NoError(t, ix.Delete(c.items(0, count/4).IDs...))
	expect.True(t, !ix.Info().Rebuilding, "a quarter has started a rebuild")
	return ix, c
}

func TestADueRebuildRunsInTheBackground(t *testing.T) {
	ix, c := buildLargeIndex(t, scaleSize(60_000, 20))
	first := int64(len(c) / 4)
	limited, cancel := context.WithTimeout(ctx, 2*time.Second)
	expect.Must(ix.Apply(limited, lotusfilter.Batch{Delete: []int64{first}}))
	cancel() // which must not stop the rebuild
	info := ix.Info()
	expect.True(t, info.Rebuilding && info.IDs == len(c)-int(first)-1, "%+v", info)

	// These arrive during the rebuild. The last id is deleted again, and stays used.
	added := expect.Must(ix.Apply(ctx, lotusfilter.Batch{Items: lotusfilter.Items{Vectors: c[:2]}}))
	expect.NoError(t, ix.Replace(ctx, lotusfilter.Items{IDs: []int64{first + 1}, Vectors: c[2:3]}))
	expect.NoError(t, ix.Delete(added[1], first+2))
	waitForRebuild(t, ix)

	after := ix.Info()
	expect.True(t, after.RebuildErr == nil && after.IDs == info.IDs && after.DeletedRows <= 3, "%+v", after)
	expect.Equal(t, searchFunc(ix.Search).ids(t, c[0], lotusfilter.Query{K: 1}), added[:1])
	expect.Equal(t, searchFunc(ix.Search).ids(t, c[2], lotusfilter.Query{K: 1}), []int64{first + 1})
	expect.Equal(t, expect.Must(ix.Apply(ctx, lotusfilter.Batch{Items: lotusfilter.Items{Vectors: c[3:4]}})), []int64{added[1] + 1})
}

func TestWhatSupersedesARebuild(t *testing.T) {
	skipIfShort(t)
	path := filepath.Join(t.TempDir(), "index.lotus")
	for name, supersede := range map[string]func(*lotusfilter.Index, liveCorpus) (idCount int, err error){
		"Close":   func(ix *lotusfilter.Index, _ liveCorpus) (int, error) { return 0, ix.Close() },
		"Reload":  func(ix *lotusfilter.Index, _ liveCorpus) (int, error) { return 1500, ix.Reload(path) },
		"Compact": func(ix *lotusfilter.Index, _ liveCorpus) (int, error) { return 1499, ix.Compact(ctx) },
		"a large add": func(ix *lotusfilter.Index, c liveCorpus) (int, error) {
			return 1999, ix.Add(ctx, c.items(0, 500))
		},
	} {
		t.Run(name, func(t *testing.T) {
			ix, c := buildLargeIndex(t, 2000)
			_ = os.Remove(path)
			goroutineCount := runtime.NumGoroutine()
			expect.NoError(t, errors.Join(ix.Save(path), ix.Delete(1999)))
			expect.True(t, ix.Info().Rebuilding, "no rebuild has started")
			idCount := expect.Must(supersede(ix, c))
			expect.True(t, !ix.Info().Rebuilding, "the rebuild continues")

			for start := time.Now(); runtime.NumGoroutine() > goroutineCount; time.Sleep(time.Millisecond) {
				expect.True(t, time.Since(start) < time.Minute, "a goroutine remains")
			}
			expect.True(t, ix.Info().IDs == idCount && ix.Info().RebuildErr == nil, "%+v", ix.Info())
		})
	}
}

func TestNamesMoveBetweenIDsDuringACompaction(t *testing.T) {
	ix := build(t, nil, lotusfilter.Config{Dim: 2, Epsilon: lotusfilter.Epsilon(0)})
	expect.NoError(t, ix.Add(ctx, newChunks("doc", 400)))
	var compactions errgroup.Group
	var finishedCount atomic.Int32
	for range 3 {
		compactions.Go(func() error { defer finishedCount.Add(1); return ix.Compact(ctx) })
	}
	moved := newChunks("doc", 3)
	for isLast := false; !isLast; {
		isLast = finishedCount.Load() == 3
		expect.Must(ix.Apply(ctx, lotusfilter.Batch{DeleteNames: moved.Names}))
		ids := expect.Must(ix.Apply(ctx, lotusfilter.Batch{Items: moved}))
		expect.Equal(t, searchFunc(ix.Search).ids(t, moved.Vectors[1], lotusfilter.Query{K: 1, Only: lotusfilter.NewNameSet(moved.Names...)}), ids[1:2])
		expect.Equal(t, ix.Info().IDs, 400)
	}
	expect.NoError(t, compactions.Wait())
}

func TestWritesContinueDuringASaveAndAnEvaluation(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(2), make([]float32, 8), 1, 500)
	ix := build(t, vectors, noLearning)
	reader, writer := io.Pipe()
	go func() {
		_, err := ix.WriteTo(writer)
		writer.CloseWithError(err)
	}()
	stream := bufio.NewReader(reader)
	expect.Must(stream.Peek(1)) // WriteTo has started, and blocks until the rest is read
	expect.NoError(t, errors.Join(ix.Delete(0), ix.Add(ctx, lotusfilter.Items{Vectors: oracle.Gaussian(oracle.Rand(3), vectors[1], 1, 50)})))
	saved := expect.Must(lotusfilter.Read(stream))
	defer saved.Close()
	expect.Equal(t, saved.Info().IDs, 500)
	expect.Equal(t, searchFunc(saved.Search).ids(t, vectors[0], lotusfilter.Query{K: 1}), []int64{0})

	// This context deletes the only relevant document when the evaluation first checks it.
	deleting := &hookContext{Context: ctx, hook: sync.OnceFunc(func() { expect.NoError(t, ix.Delete(1)) })}
	report := expect.Must(ix.Evaluate(deleting, eval.Config{K: 1, Queries: vectors[1:2], Labels: eval.Labels{"0": {{Document: "1", Grade: 1}}}}))
	expect.Equal(t, []float64{report.Outcomes[0].Scores.NeedsMet, float64(ix.Info().IDs)}, []float64{1, 548})
}

// A hookContext calls hook whenever it is checked.
type hookContext struct {
	context.Context
	hook func()
}

func (c *hookContext) Err() error {
	c.hook()
	return c.Context.Err()
}

func TestLikeNameDuringReloadsOfOtherIDs(t *testing.T) {
	vectors, names := [][]float32{{0}, {40}, {100}, {140}}, []string{"a", "near a", "b", "near b"}
	paths := []string{filepath.Join(t.TempDir(), "first"), filepath.Join(t.TempDir(), "second")}
	for i, ids := range [][]int64{{0, 1, 2, 3}, {2, 3, 0, 1}} {
		expect.NoError(t, build(t, vectors, lotusfilter.Config{IDs: ids, Names: names}).Save(paths[i]))
	}
	ix := openFile(t, paths[0])
	var searchers errgroup.Group
	for range 4 {
		searchers.Go(func() error {
			for {
				hits, _, err := ix.LikeName(ctx, "a", lotusfilter.Query{K: 1, Rule: filter.Adaptive(0)})
				if err != nil || hits[0].Name != "near a" {
					return cmp.Or(err, fmt.Errorf("got %v", hits))
				}
				runtime.Gosched()
			}
		})
	}
	for i := range chooseSize(100, 2000) {
		expect.NoError(t, ix.Reload(paths[i%2]))
	}
	expect.NoError(t, ix.Close())
	expect.Is(t, searchers.Wait(), lotusfilter.ErrClosed)
}
