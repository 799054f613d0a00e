package lotusfilter_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

var full = flag.Bool("full", false, "run the tests of large indexes at their full size")

func reopened(t *testing.T, ix *lotusfilter.Index) *lotusfilter.Index {
	path := filepath.Join(t.TempDir(), "index.lotus")
	expect.NoError(t, ix.Save(path))
	loaded := expect.Must(lotusfilter.Open(path))
	t.Cleanup(func() { expect.NoError(t, loaded.Close()) })
	return loaded
}

func searchAll(t *testing.T, ix *lotusfilter.Index, queries [][]float32, q lotusfilter.Query) ([][]lotusfilter.Hit, []lotusfilter.Report) {
	t.Helper()
	hits, reports, err := ix.SearchBatch(ctx, queries, q)
	expect.NoError(t, err)
	return hits, reports
}

func TestVectorsOfSeparateTopicsAreReachable(t *testing.T) {
	skipIfShort(t)
	rng, origin := oracle.Rand(1), make([]float32, 24)
	vectors := oracle.Gaussian(rng, origin, 1, 20_000)
	vectors = append(vectors, oracle.Gaussian(rng, oracle.Gaussian(rng, origin, 3, 1)[0], 0.4, 12_000)...)
	var queries [][]float32
	for i := 0; i < len(vectors); i += 8 {
		queries = append(queries, vectors[i])
	}
	hits, _ := searchAll(t, build(t, vectors, lotusfilter.Config{Epsilon: lotusfilter.Epsilon(0)}), queries, lotusfilter.Query{K: 1})
	missed := slices.DeleteFunc(hits, func(found []lotusfilter.Hit) bool { return found[0].Distance == 0 })
	expect.True(t, 200*len(missed) <= len(queries), "%d of %d were not found", len(missed), len(queries))
}

func TestInnerProductsOfVariedLength(t *testing.T) {
	skipIfShort(t)
	const k = 400
	rng := oracle.Rand(2)
	all := oracle.Gaussian(rng, slices.Repeat([]float32{3}, 32), 1, 8010)
	for _, v := range all {
		length := float32(math.Exp(0.5 * rng.NormFloat64()))
		for d := range v {
			v[d] *= length
		}
	}
	vectors, queries := all[:8000], all[8000:]
	ix := build(t, vectors, lotusfilter.Config{Metric: lotusfilter.InnerProduct})
	hits, _ := searchAll(t, ix, queries, lotusfilter.Query{K: k, Rule: filter.Adaptive(0)})
	for i, query := range queries {
		expected, _ := oracle.Nearest(func(x, y []float32) float64 { return -oracle.Dot(x, y) }, vectors, query, k)
		missed := slices.DeleteFunc(expected, allowIDs(idsOf(hits[i])...))
		expect.True(t, len(missed) <= k/20, "query %d misses %d of %d", i, len(missed), k)
	}
}

func TestAnIDIsNeverReassigned(t *testing.T) {
	for name, rebuild := range map[string]func(*lotusfilter.Index) error{
		"compact": func(ix *lotusfilter.Index) error { return ix.Compact(ctx) },
		"replace": func(ix *lotusfilter.Index) error {
			return ix.Replace(ctx, lotusfilter.Items{Vectors: [][]float32{{7}, {8}}, Names: []string{"A/1", "A/2"}})
		},
	} {
		ix := build(t, [][]float32{{1}, {2}, {3}}, lotusfilter.Config{Names: []string{"A/1", "A/2", "A/3"}})
		expect.NoError(t, errors.Join(ix.Delete(2), rebuild(ix)))
		for _, ix := range []*lotusfilter.Index{reopened(t, ix), ix} {
			ids := expect.Must(ix.Apply(ctx, lotusfilter.Batch{Items: lotusfilter.Items{Vectors: [][]float32{{3}}, Names: []string{"B/1"}}}))
			actual := searchFunc(ix.Search).ids(t, []float32{0}, lotusfilter.Query{K: 3, Allow: allowIDs(0, 1, 2)})
			expect.True(t, ids[0] == 3 && slices.Equal(actual, []int64{0, 1}), "%s: B/1 got id %d, and the old list admits %v", name, ids[0], actual)
		}
	}
}

func TestAReopenedIndexAnswersAsTheLiveOne(t *testing.T) {
	for _, n := range []int{20, 400} {
		rng := oracle.Rand(3)
		vectors := oracle.Gaussian(rng, make([]float32, 4), 1, n)
		ix := build(t, vectors, lotusfilter.Config{})
		expect.NoError(t, ix.Add(ctx, lotusfilter.Items{Vectors: oracle.Gaussian(rng, vectors[0], 0.01, 10)}))
		loaded, queries := reopened(t, ix), oracle.Gaussian(rng, make([]float32, 4), 1, 200)
		expect.Equal(t, loaded.Info(), ix.Info())
		for _, r := range []filter.Rule{{}, filter.Cutoff(), filter.Adaptive(0.3)} {
			expectedHits, expectedReports := searchAll(t, ix, queries, lotusfilter.Query{K: 5, Rule: r})
			hits, reports := searchAll(t, loaded, queries, lotusfilter.Query{K: 5, Rule: r})
			expect.Equal(t, hits, expectedHits)
			expect.Equal(t, reports, expectedReports)
		}
	}
}

// meanCandidateCount is a proxy for the time of a query, which a test cannot measure reliably.
func meanCandidateCount(t *testing.T, ix *lotusfilter.Index, queries [][]float32) (mean float64) {
	_, reports := searchAll(t, ix, queries, lotusfilter.Query{K: 10})
	info := ix.Info()
	for _, report := range reports {
		mean += float64(report.Pool*(info.Rows+info.DeletedRows)) / float64(info.Rows*len(reports))
	}
	return mean
}

func TestChurnNeedsNoExplicitCompaction(t *testing.T) {
	rng := oracle.Rand(4)
	vectors := oracle.Gaussian(rng, make([]float32, 16), 1, 2000)
	ix := build(t, vectors, lotusfilter.Config{Epsilon: lotusfilter.Epsilon(0)})
	size, candidateCount := fileSize(t, ix), meanCandidateCount(t, ix, vectors[:100])
	roundCount := scaleSize(100, 4)
	if testing.Short() {
		roundCount = 8 // enough for one rebuild
	}
	for round := range roundCount {
		items := liveCorpus(vectors).items(0, 100)
		expect.NoError(t, errors.Join(ix.Delete(items.IDs...), ix.Add(ctx, items)))
		// Deleted duplicates of these queries accumulate, so a few of them need a second round.
		expect.True(t, 2*fileSize(t, ix) < 3*size && meanCandidateCount(t, ix, vectors[:100]) < 2*candidateCount, "round %d: %+v", round, ix.Info())
	}
}

func TestDriftUpdatesTheDistanceScale(t *testing.T) {
	skipIfShort(t)
	rng := oracle.Rand(5)
	first := oracle.Gaussian(rng, make([]float32, 16), 1, scaleSize(3000, 10))
	denser := oracle.Gaussian(rng, slices.Repeat([]float32{3}, 16), 0.2, 10*len(first))
	incremental, builtAtOnce := build(t, first, lotusfilter.Config{}), build(t, slices.Concat(first, denser), lotusfilter.Config{})
	for batch := range slices.Chunk(denser, len(first)/10) {
		expect.NoError(t, incremental.Add(ctx, lotusfilter.Items{Vectors: batch}))
	}
	waitForRebuild(t, incremental)
	candidateCount, expected := meanCandidateCount(t, incremental, denser[:100]), meanCandidateCount(t, builtAtOnce, denser[:100])
	expect.True(t, candidateCount < 1.5*expected && 2*incremental.Info().Entries < 3*builtAtOnce.Info().Entries, "candidate counts of %v, against %v; %+v", candidateCount, expected, incremental.Info())
}

// A countdownContext is a context that ends after a number of calls to Err.
type countdownContext struct {
	context.Context
	mu        sync.Mutex
	remaining int
	cancel    context.CancelFunc
}

func newCountdownContext(count int) *countdownContext {
	inner, cancel := context.WithCancel(ctx)
	return &countdownContext{Context: inner, remaining: count, cancel: cancel}
}

func (c *countdownContext) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remaining--
	if c.remaining < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

func TestACancelledWriteHasNoEffect(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(6), 900, 8)
	for _, batch := range []int{40, 400} { // the first extends the index, and the second rebuilds it
		ix := build(t, vectors[:500], lotusfilter.Config{})
		info := ix.Info()
		expected, _ := searchAll(t, ix, vectors[490:510], lotusfilter.Query{K: 5})
		cancelCount := 0
		stepDivisor := 4
		if testing.Short() {
			stepDivisor = 1
		}
		for count := 0; ; count += 1 + count/stepDivisor {
			err := ix.Add(newCountdownContext(count), lotusfilter.Items{Vectors: vectors[500:][:batch]})
			if err == nil {
				break
			}
			cancelCount++
			expect.Is(t, err, context.Canceled)
			actual, _ := searchAll(t, ix, vectors[490:510], lotusfilter.Query{K: 5})
			expect.Equal(t, ix.Info(), info)
			expect.Equal(t, actual, expected)
		}
		expect.True(t, cancelCount > 3 && ix.Info().IDs == 500+batch, "%d cancellations, and then %+v", cancelCount, ix.Info())
	}
}

func TestAnEmptyStartKeepsItsTraining(t *testing.T) {
	_, err := lotusfilter.Build(ctx, nil, lotusfilter.Config{Dim: 8, Training: filter.Training{Lambda: filter.Lambda(7)}})
	expect.ErrorContains(t, err, "λ is 7")

	rng := oracle.Rand(7)
	vectors := oracle.Clustered(rng, 400, 8)
	training := filter.Training{K: 5, Queries: oracle.Gaussian(rng, make([]float32, 8), 3, 30)}
	ix := reopened(t, build(t, nil, lotusfilter.Config{Dim: 8, Training: training}))
	expect.NoError(t, ix.Add(ctx, lotusfilter.Items{Vectors: vectors}))
	expect.Equal(t, ix.Info().Epsilon, expect.Must(filter.Learn(ctx, vectors, training)).Epsilon)
	expect.True(t, ix.Info().Epsilon != expect.Must(filter.Learn(ctx, vectors, filter.Training{K: 5})).Epsilon, "the queries make no difference")
}

// A document's chunks are named DOCUMENT/NUMBER, and lie at their number on a line.
func newChunks(document string, n int) (items lotusfilter.Items) {
	for i := range n {
		items.Names = append(items.Names, fmt.Sprintf("%s/%02d", document, i))
		items.Vectors = append(items.Vectors, []float32{float32(i), float32(n)})
	}
	return items
}

func TestABatchIsAtomicAndIdempotent(t *testing.T) {
	ix := build(t, nil, lotusfilter.Config{Dim: 2})
	expect.NoError(t, errors.Join(ix.Add(ctx, newChunks("other", 300)), ix.Add(ctx, newChunks("doc", 31))))
	var readers errgroup.Group
	done, stop := context.WithCancel(ctx)
	readers.Go(func() error {
		q := lotusfilter.Query{K: 99, Rule: filter.Adaptive(0), Only: lotusfilter.NewNameSet(newChunks("doc", 31).Names...)}
		for done.Err() == nil {
			if hits, _, err := ix.Search(ctx, []float32{0, 0}, q); err != nil || len(hits) != 15 && len(hits) != 31 {
				return errors.Join(fmt.Errorf("a search saw %d chunks", len(hits)), err)
			}
		}
		return nil
	})
	for _, n := range []int{15, 31, 15, 31, 15} {
		batch := lotusfilter.Batch{Items: newChunks("doc", n), DeleteNames: ix.Names("doc/")}
		ids := expect.Must(ix.Apply(ctx, batch))
		info := ix.Info()
		expect.Equal(t, expect.Must(ix.Apply(ctx, batch)), ids)
		expect.Equal(t, ix.Info(), info)
		expect.Equal(t, ix.Names("doc/"), batch.Names)
	}
	stop()
	expect.NoError(t, readers.Wait())
}

func TestReloadFailsNoSearch(t *testing.T) {
	c := liveCorpus(oracle.Clustered(oracle.Rand(1), 600, 8))
	path := filepath.Join(t.TempDir(), "live.lotus")
	expect.NoError(t, build(t, c, lotusfilter.Config{}).Save(path))
	ix := build(t, c[:300], lotusfilter.Config{})
	wait := c.serve(ix.Search)
	for range 5 {
		expect.NoError(t, ix.Reload(path))
	}
	expect.NoError(t, os.WriteFile(path, []byte("as cp does"), 0o666))
	expect.Is(t, ix.Reload(path), table.ErrForeign)
	expect.Is(t, ix.Reload(goldenIndex), table.ErrMismatch)
	expect.Equal(t, ix.Info().IDs, len(c))
	expect.NoError(t, errors.Join(ix.Close(), wait()))
}
