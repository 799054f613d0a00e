//go:build cgo && !nofaiss

package lotusfilter_test

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"
	"pgregory.net/rapid"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

const (
	wrapModelDim     = 4
	wrapModelEpsilon = 0.1
	wrapClusterSize  = 600
)

// A wrapModel is a wrapped index beside a map of what it should hold. Its
// methods are the steps of the test.
type wrapModel struct {
	w        *lotusfilter.Wrapped
	vectors  map[int64][]float32
	nextID   int64
	clusters int // how many have arrived

	rng    *rand.Rand
	supply [][]float32
	path   string
	seen   *wrapCoverage
}

// wrapCoverage counts the states that the test exists to reach.
type wrapCoverage struct{ withClusters, compactions int }

func TestWrappedAgreesWithBruteForce(t *testing.T) {
	path, seen := filepath.Join(t.TempDir(), "model.lotus"), &wrapCoverage{}
	expect.Property(t, func(rt *rapid.T) {
		rng := oracle.Rand(rapid.Uint64().Draw(rt, "seed"))
		m := &wrapModel{vectors: map[int64][]float32{}, rng: rng, supply: oracle.Clustered(rng, 80, wrapModelDim), path: path, seen: seen}
		// A scan takes one path for dense ids and another for sparse ones.
		m.nextID = rapid.SampledFrom([]int64{0, 1 << 40}).Draw(rt, "first id")
		description := rapid.SampledFrom([]string{"IDMap,Flat", "IDMap2,Flat", "IVF1,Flat", "IVF1,FlatDedup"}).Draw(rt, "index")
		index := faissIndex(t, description, gofaiss.MetricL2, wrapModelDim, nil, nil)
		expect.NoError(rt, index.Train(slices.Concat(m.supply...)))
		config := lotusfilter.Config{Epsilon: lotusfilter.Epsilon(wrapModelEpsilon)}
		m.w = expect.Must(lotusfilter.Wrap(index, expect.Must(lotusfilter.BuildTable(ctx, index, config))))
		defer func() { m.w.Delete() }()

		m.put(rt, m.supply[:rapid.IntRange(0, 60).Draw(rt, "n")])
		rt.Repeat(map[string]func(*rapid.T){
			"add": m.add, "add a cluster": m.addCluster, "fail to add": m.failToAdd, "remove": m.remove,
			"compact": m.compact, "cancel": m.cancel, "reopen": m.reopen, "reload": m.reload, "": m.check,
		})
	})
	expect.True(t, seen.withClusters > 0 && seen.compactions > 0, "the steps reached too little: %+v", *seen)
}

func (m *wrapModel) ids() []int64 { return slices.Sorted(maps.Keys(m.vectors)) }

func (m *wrapModel) put(t *rapid.T, vectors [][]float32) {
	ids := idsFrom(m.nextID, len(vectors))
	expect.NoError(t, m.w.AddWithIDs(slices.Concat(vectors...), ids))
	for i, id := range ids {
		m.vectors[id] = vectors[i]
	}
	m.nextID += int64(len(ids))
}

func (m *wrapModel) add(t *rapid.T) {
	m.put(t, rapid.SliceOfN(rapid.SampledFrom(m.supply), 1, 4).Draw(t, "vectors"))
}

// addCluster puts a cluster far from all else, so that it is within ε of no other vector.
func (m *wrapModel) addCluster(t *rapid.T) {
	if m.clusters == 2 || len(m.vectors) < 20 || m.rng.IntN(10) > 0 {
		t.Skip()
	}
	m.clusters++
	m.put(t, oracle.Gaussian(m.rng, m.clusterCenter(m.clusters), 0.001, wrapClusterSize))
}

func (m *wrapModel) clusterCenter(cluster int) []float32 {
	return []float32{8 * float32(cluster), 8, 0, 0}
}

func (m *wrapModel) failToAdd(t *rapid.T) {
	before := observe(t, m.w, m.supply[:3])
	two := slices.Concat(m.supply[0], m.supply[1])
	expect.ErrorContains(t, m.w.AddWithIDs(two, []int64{m.nextID}), "1 ids")
	expect.ErrorContains(t, m.w.AddWithIDs(two, []int64{m.nextID, -1}), "negative")
	if ids := m.ids(); len(ids) > 0 {
		expect.ErrorContains(t, m.w.AddWithIDs(two, []int64{m.nextID, ids[0]}), "already")
	}
	// The table takes a vector this long, and FAISS does not.
	two[len(two)-1] = 4e18
	expect.True(t, m.w.AddWithIDs(two, idsFrom(m.nextID, 2)) != nil, "an overlong vector was added")
	expect.Equal(t, observe(t, m.w, m.supply[:3]), before)
}

func (m *wrapModel) remove(t *rapid.T) {
	fraction := rapid.SampledFrom([]float64{0.05, 0.2, 0.5}).Draw(t, "fraction")
	gone := slices.DeleteFunc(m.ids(), func(int64) bool { return m.rng.Float64() > fraction })
	rowsBefore := m.w.Info().Rows
	expect.Equal(t, expect.Must(removeIDs(m.w, append(gone, m.nextID)...)), len(gone))
	for _, id := range gone {
		delete(m.vectors, id)
	}
	if info := m.w.Info(); info.Rows < rowsBefore && info.DeletedRows == 0 {
		m.seen.compactions++
	}
}

func (m *wrapModel) compact(t *rapid.T) {
	expect.NoError(t, m.w.Compact(ctx))
	expect.Equal(t, m.w.Info().DeletedRows, 0)
}

// expiringContext is cancelled once it has been asked so many times.
type expiringContext struct {
	context.Context
	cancel    context.CancelFunc
	remaining atomic.Int64
}

func (c *expiringContext) Err() error {
	if c.remaining.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

func (m *wrapModel) cancel(t *rapid.T) {
	before := observe(t, m.w, m.supply[:3])
	expiring := &expiringContext{}
	expiring.Context, expiring.cancel = context.WithCancel(ctx)
	defer expiring.cancel()
	expiring.remaining.Store(rapid.Int64Range(0, 12).Draw(t, "checks"))
	if err := m.w.Compact(expiring); err != nil {
		expect.Is(t, err, context.Canceled)
		expect.Equal(t, observe(t, m.w, m.supply[:3]), before)
	}
}

func (m *wrapModel) reopen(t *rapid.T) {
	before := observe(t, m.w, m.supply[:3])
	expect.NoError(t, m.w.Save(m.path))
	m.w.Delete()
	m.w = expect.Must(lotusfilter.OpenWrapped(m.path))
	expect.Equal(t, observe(t, m.w, m.supply[:3]), before)
}

// reload goes back to a saved state.
func (m *wrapModel) reload(t *rapid.T) {
	saved := maps.Clone(m.vectors)
	expect.NoError(t, m.w.Save(m.path))
	m.add(t)
	expect.NoError(t, m.w.Reload(m.path))
	m.vectors = saved
}

func (m *wrapModel) check(t *rapid.T) {
	info := m.w.Info()
	expect.Equal(t, []int{info.IDs, int(m.w.Ntotal())}, []int{len(m.vectors), len(m.vectors)})
	expect.True(t, 3*info.DeletedRows <= info.Rows+3, "the table was not compacted: %+v", info)
	if info.Crowds > 0 {
		m.seen.withClusters++
	}

	near := m.supply[0]
	if m.clusters > 0 && m.rng.IntN(2) == 0 {
		near = m.clusterCenter(1)
	}
	query, allowed := oracle.Gaussian(m.rng, near, 1, 1)[0], m.ids()
	q := lotusfilter.Query{K: 1 + m.rng.IntN(8)}
	if m.rng.IntN(3) == 0 {
		allowed = slices.DeleteFunc(allowed, func(int64) bool { return m.rng.IntN(4) > 0 })
		q.Only = lotusfilter.NewIDSet(allowed...)
	}
	expected := m.greedy(query, allowed, q.K)
	for _, rule := range []filter.Rule{filter.Cutoff(), filter.Distinct(1), filter.Adaptive(0.3)} {
		q.Rule = rule
		hits, report, err := m.w.Find(ctx, query, q)
		expect.NoError(t, err)
		var got [][]float32
		for _, hit := range hits {
			expect.True(t, slices.Contains(allowed, hit.ID), "hit %+v is not allowed, or is gone", hit)
			expect.True(t, sameDistance(float64(hit.Distance), oracle.L2(query, m.vectors[hit.ID])), "hit %+v has a wrong distance", hit)
			got = append(got, m.vectors[hit.ID])
		}
		expect.True(t, !oracle.Below(oracle.MinPairwiseDistance(oracle.L2, got), float64(report.Gap)), "Report.Gap of %v is broken", report.Gap)
		if rule != filter.Cutoff() {
			expect.Equal(t, len(got), min(q.K, len(allowed)))
			continue
		}
		m.expectSameResults(t, query, got, expected)
	}
}

// expectSameResults lets ties go either way.
func (m *wrapModel) expectSameResults(t *rapid.T, query []float32, got, expected [][]float32) {
	expect.Equal(t, len(got), len(expected))
	for i := range got {
		tied := sameDistance(oracle.L2(query, got[i]), oracle.L2(query, expected[i]))
		expect.True(t, tied, "got %v, expected %v", got, expected)
	}
}

func sameDistance(a, b float64) bool { return math.Abs(a-b) <= 1e-5*(1+b) }

// greedy is the paper's rule by brute force.
func (m *wrapModel) greedy(query []float32, ids []int64, k int) [][]float32 {
	var vectors [][]float32
	for _, id := range ids {
		vectors = append(vectors, m.vectors[id])
	}
	order, _ := oracle.Nearest(oracle.L2, vectors, query, len(vectors))
	near := oracle.Gather(vectors, order)
	tooClose := func(i, j int) bool { return oracle.L2(near[i], near[j]) < wrapModelEpsilon }
	return oracle.Gather(near, oracle.Greedy(len(near), k, tooClose))
}

// Adds move the storage that Like reads, and give FAISS ids before the table has them.
func TestSearchesBesideWrappedAdds(t *testing.T) {
	const start, step = 200, 50
	vectors := oracle.Clustered(oracle.Rand(7), chooseSize(500, 1200), wrapDim)
	for _, description := range []string{"Flat", "HNSW8", "IVF4,Flat"} {
		w := wrapOwn(t, faissIndex(t, description, gofaiss.MetricL2, wrapDim, vectors[:start], nil))
		var done atomic.Bool
		var searchers sync.WaitGroup
		for range 2 {
			searchers.Go(func() {
				for id := int64(0); !done.Load(); id = (id + 1) % start {
					hits, _, err := w.Like(ctx, id, lotusfilter.Query{K: 5})
					if err != nil || len(hits) != 5 || !sameDistance(float64(hits[0].Distance), oracle.L2(vectors[id], vectors[hits[0].ID])) {
						t.Errorf("%s, like %d: %v, %v", description, id, hits, err)
						return
					}
				}
			})
		}
		for batch := range slices.Chunk(vectors[start:], step) {
			if err := w.Add(slices.Concat(batch...)); err != nil {
				t.Error(err)
			}
		}
		done.Store(true)
		searchers.Wait()
		expect.Equal(t, w.Info().IDs, len(vectors))
	}
}

func TestABlockedCallbackBlocksNoWrappedChange(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(8), make([]float32, wrapDim), 1, 300)
	w := wrapOwn(t, faissIndex(t, "IDMap,Flat", gofaiss.MetricL2, wrapDim, vectors, idsFrom(0, 300)))
	search, q := searchFunc(w.Find), lotusfilter.Query{K: 5}
	expected := search.ids(t, vectors[0], q)
	finish := startBlockedSearch(t, search, vectors[0], q)

	// FAISS has these before the blocked search reaches it, and that search's table does not.
	for i, vector := range oracle.Gaussian(oracle.Rand(9), vectors[0], 0.1, 2) {
		expect.NoError(t, w.AddWithIDs(vector, []int64{int64(1000 + i)}))
	}
	expect.Equal(t, expect.Must(removeIDs(w, 299)), 1)
	expect.True(t, slices.Contains(search.ids(t, vectors[0], q), 1000), "the added vector is not found")
	expect.Equal(t, finish(), expected)
}
