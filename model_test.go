package lotusfilter_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// An indexModel is an index beside a map of what it must hold.
type indexModel struct {
	ix       *lotusfilter.Index
	vectors  map[int64][]float32
	highest  int64 // of all ids that were ever used
	distance oracle.Metric

	rng    *rand.Rand
	supply [][]float32
}

const modelDim, modelEpsilon = 4, 0.1

var someID = rapid.OneOf(rapid.Int64Range(0, 40), rapid.Int64Range(1<<50, 1<<50+5))

func (m *indexModel) record(ids []int64, vectors [][]float32) {
	for i, id := range ids {
		m.vectors[id], m.highest = vectors[i], max(m.highest, id)
	}
}

func (m *indexModel) drawItems(t *rapid.T) lotusfilter.Items {
	items := lotusfilter.Items{IDs: rapid.SliceOfNDistinct(someID, 1, 4, rapid.ID).Draw(t, "ids")}
	for range items.IDs {
		items.Vectors = append(items.Vectors, m.supply[m.rng.IntN(len(m.supply))])
	}
	return items
}

func (m *indexModel) add(t *rapid.T) {
	items := m.drawItems(t)
	err := m.ix.Add(ctx, items)
	if slices.ContainsFunc(items.IDs, func(id int64) bool { return m.vectors[id] != nil }) {
		expect.ErrorContains(t, err, "already")
		return
	}
	expect.NoError(t, err)
	m.record(items.IDs, items.Vectors)
}

// apply makes a batch that may be cancelled at any point, or hold a bad vector.
func (m *indexModel) apply(t *rapid.T) {
	batch := lotusfilter.Batch{Items: m.drawItems(t), Delete: rapid.SliceOfN(someID, 0, 8).Draw(t, "delete")}
	hasNaN := m.rng.IntN(8) == 0
	if hasNaN {
		batch.Vectors[len(batch.Vectors)-1] = []float32{1, 2, 3, float32(math.NaN())}
	}
	_, err := m.ix.Apply(newCountdownContext(rapid.SampledFrom([]int{3, 9, 20, 1e6, 1e6}).Draw(t, "context checks")), batch)
	if hasNaN || errors.Is(err, context.Canceled) {
		expect.True(t, err != nil, "a NaN was taken")
		return
	}
	expect.NoError(t, err)
	for _, id := range batch.Delete {
		delete(m.vectors, id)
	}
	m.record(batch.IDs, batch.Vectors)
}

// addUnnumbered lets the index choose ids, for a few vectors or for a cluster.
func (m *indexModel) addUnnumbered(t *rapid.T) {
	n := 2
	if m.rng.IntN(12) == 0 {
		n = 270
	}
	vectors := oracle.Gaussian(m.rng, m.supply[m.rng.IntN(3)], 1e-4, n)
	ids := expect.Must(m.ix.Apply(ctx, lotusfilter.Batch{Items: lotusfilter.Items{Vectors: vectors}}))
	expect.True(t, slices.Min(ids) > m.highest, "id %d was given after %d", slices.Min(ids), m.highest)
	m.record(ids, vectors)
}

func (m *indexModel) delete(t *rapid.T) {
	id := someID.Draw(t, "id")
	if ids := slices.Sorted(maps.Keys(m.vectors)); len(ids) > 0 && m.rng.IntN(2) == 0 {
		id = ids[len(ids)-1]
	}
	expect.Equal(t, errors.Is(m.ix.Delete(id), table.ErrUnknownID), m.vectors[id] == nil)
	delete(m.vectors, id)
}

func (m *indexModel) check(t *rapid.T) {
	info := m.ix.Info()
	expect.Equal(t, info.IDs, len(m.vectors))
	expect.True(t, info.DeletedRows <= info.Rows/2+2, "it has not compacted itself: %+v", info)
	query, k := oracle.Gaussian(m.rng, m.supply[0], 1, 1)[0], 1+m.rng.IntN(8)
	for _, rule := range []filter.Rule{filter.Cutoff(), filter.Distinct(1)} {
		hits, report, err := m.ix.Search(ctx, query, lotusfilter.Query{K: k, Rule: rule})
		expect.NoError(t, err)
		var got [][]float32 // vectors, as duplicates tie
		for _, hit := range hits {
			got = append(got, m.vectors[hit.ID])
			expect.True(t, math.Abs(float64(hit.Distance)-m.distance(query, m.vectors[hit.ID])) < 1e-4, "hit %+v has a wrong distance", hit)
		}
		expect.True(t, !oracle.Below(oracle.MinPairwiseDistance(m.distance, got), float64(report.Gap)), "Report.Gap of %v is broken", report.Gap)
		if rule != filter.Cutoff() {
			expect.Equal(t, len(got), min(k, len(m.vectors)))
			continue
		}
		expected := m.cutoff(query, k)
		alike := func(x, y []float32) bool { return m.distance(x, y) < 1e-5 } // float32 cannot rank those
		expect.True(t, slices.EqualFunc(got, expected, alike), "got %v, expected %v", got, expected)
	}
}

func (m *indexModel) cutoff(query []float32, k int) [][]float32 {
	vectors := slices.Collect(maps.Values(m.vectors))
	order, _ := oracle.Nearest(m.distance, vectors, query, len(vectors))
	near := oracle.Gather(vectors, order)
	return oracle.Gather(near, oracle.Greedy(len(near), k, func(i, j int) bool { return m.distance(near[i], near[j]) < modelEpsilon }))
}

func TestIndexAgreesWithBruteForce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.lotus")
	expect.Property(t, func(t *rapid.T) {
		m := indexModel{vectors: map[int64][]float32{}, highest: -1, distance: oracle.L2, rng: oracle.Rand(rapid.Uint64().Draw(t, "seed"))}
		m.supply = oracle.Clustered(m.rng, 60, modelDim)
		config := lotusfilter.Config{Dim: modelDim, Epsilon: lotusfilter.Epsilon(modelEpsilon)}
		if rapid.Bool().Draw(t, "cosine") {
			config.Metric, m.distance = lotusfilter.Cosine, oracle.Cosine
		}
		start := liveCorpus(m.supply).items(0, rapid.IntRange(0, 25).Draw(t, "n"))
		m.ix = expect.Must(lotusfilter.Build(ctx, start.Vectors, config))
		defer func() { _ = m.ix.Close() }()
		m.record(start.IDs, start.Vectors)

		t.Repeat(map[string]func(*rapid.T){
			"add": m.add, "apply": m.apply, "add unnumbered": m.addUnnumbered, "delete": m.delete,
			"compact": func(t *rapid.T) {
				expect.NoError(t, m.ix.Compact(ctx))
				expect.Equal(t, m.ix.Info().DeletedRows, 0)
			},
			"reopen": func(t *rapid.T) { expect.NoError(t, errors.Join(m.ix.Save(path), m.ix.Reload(path))) },
			"":       m.check,
		})
	})
}

func TestApproximateTableIsConfirmed(t *testing.T) {
	const epsilon = 8
	vectors := oracle.Gaussian(oracle.Rand(1), make([]float32, 12), 1, 3000)
	ix := build(t, vectors, lotusfilter.Config{Epsilon: lotusfilter.Epsilon(epsilon), Method: table.Approximate, Recall: 0.3})
	expect.True(t, ix.Info().Recall < 0.9, "the table misses too few pairs to test: %+v", ix.Info())
	for _, q := range []lotusfilter.Query{{K: 40, Rule: filter.Distinct(1)}, {K: 20, Rule: filter.Adaptive(0.3)}, {K: 30, Rule: filter.Cutoff()}, {K: 20, Rule: filter.Cutoff(), Shown: []int64{5}}} {
		hits, reports, err := ix.SearchBatch(ctx, vectors[:100], q)
		expect.NoError(t, err)
		for i, r := range reports {
			minDistance := oracle.MinPairwiseDistance(oracle.L2, oracle.Gather(vectors, append(idsOf(hits[i]), q.Shown...)))
			expect.True(t, len(hits[i]) == q.K && !r.Approximate && !oracle.Below(minDistance, float64(r.Gap)), "query %d: minimum distance %v, report %+v", i, minDistance, r)
			expect.True(t, q.Rule != filter.Cutoff() || r.Gap == epsilon, "query %d: the cutoff gave way to %v", i, r.Gap)
		}
	}
}

func TestAdaptiveLowersTheCostForEveryK(t *testing.T) {
	all := oracle.Gaussian(oracle.Rand(2), make([]float32, 16), 1, 2050)
	vectors, queries := all[:2000], all[2000:]
	search := searchFunc(build(t, vectors, lotusfilter.Config{}).Search)
	for _, k := range []int{1, 5, 10, 50, 100} {
		var ours, plain float64
		for _, query := range queries {
			nearest, _ := oracle.Nearest(oracle.L2, vectors, query, k)
			ours += oracle.Cost(query, oracle.Gather(vectors, search.ids(t, query, lotusfilter.Query{K: k, Rule: filter.Adaptive(0.3)})), 0.3)
			plain += oracle.Cost(query, oracle.Gather(vectors, nearest), 0.3)
		}
		expect.True(t, ours < plain || k == 1 && ours < 1.01*plain, "K=%d: f is %v, and %v for plain search", k, ours, plain)
	}
}

func TestAnIndexThatStartsEmptyLearnsAsItGrows(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(3), 300, 8)
	ix := build(t, nil, lotusfilter.Config{Dim: 8})
	for i, v := range vectors {
		expect.NoError(t, ix.Add(ctx, lotusfilter.Items{Vectors: [][]float32{v}, Names: []string{string(rune('A' + i))}}))
	}
	expect.True(t, ix.Info().Epsilon > 0 && ix.Info().Floor > 0, "nothing was learned: %+v", ix.Info())
	hits, _, err := ix.Search(ctx, vectors[0], lotusfilter.Query{K: 1})
	expect.NoError(t, err)
	id, _ := ix.ID("A")
	expect.Equal(t, hits, []lotusfilter.Hit{{ID: id, Name: "A"}})
}

// So large an index compares a new vector only with the rows that its graph finds.
func TestAnAddToAnApproximateIndexFindsItsNearDuplicates(t *testing.T) {
	rng := oracle.Rand(4)
	vectors := oracle.Gaussian(rng, make([]float32, 8), 1, 10_000)
	ix := build(t, vectors, lotusfilter.Config{Epsilon: lotusfilter.Epsilon(0), Method: table.Approximate})
	for i, original := range vectors[:20] {
		expect.NoError(t, ix.Add(ctx, lotusfilter.Items{Vectors: oracle.Gaussian(rng, original, 0.01, 1)}))
		hits, _, err := ix.Search(ctx, original, lotusfilter.Query{K: 2, Hidden: true})
		expect.NoError(t, err)
		expect.True(t, hits[0].ID == int64(i) && slices.Contains(idsOf(hits[0].Hidden), int64(len(vectors)+i)), "got %v", hits)
	}
}
