package lotusfilter_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

var ctx = context.Background()

func build(t *testing.T, vectors [][]float32, c lotusfilter.Config) *lotusfilter.Index {
	ix := expect.Must(lotusfilter.Build(ctx, vectors, c))
	t.Cleanup(func() { expect.NoError(t, ix.Close()) })
	return ix
}

type searchFunc func(context.Context, []float32, lotusfilter.Query) ([]lotusfilter.Hit, lotusfilter.Report, error)

func (search searchFunc) ids(t expect.T, query []float32, q lotusfilter.Query) []int64 {
	t.Helper()
	hits, _, err := search(ctx, query, q)
	expect.NoError(t, err)
	return idsOf(hits)
}

func idsOf(hits []lotusfilter.Hit) (ids []int64) {
	for _, hit := range hits {
		ids = append(ids, hit.ID)
	}
	return ids
}

// eachInterface runs test on a ready-made index of the vectors, and on wrapped ones.
func eachInterface(t *testing.T, vectors [][]float32, c lotusfilter.Config, test func(*testing.T, searchFunc)) {
	t.Run("ready-made", func(t *testing.T) { test(t, build(t, vectors, c).Search) })
	for _, description := range wrappedDescriptions {
		t.Run(description, func(t *testing.T) { test(t, buildWrappedSearch(t, description, vectors, c)) })
	}
}

// These are set only in a build with FAISS.
var (
	wrappedDescriptions []string
	buildWrappedSearch  func(t *testing.T, description string, vectors [][]float32, c lotusfilter.Config) searchFunc
)

var noLearning = lotusfilter.Config{Epsilon: lotusfilter.Epsilon(0)}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("builds a large index, or many")
	}
}

// chooseSize returns short with -short, and full otherwise.
func chooseSize(short, full int) int {
	if testing.Short() {
		return short
	}
	return full
}

var configB = lotusfilter.Config{Epsilon: lotusfilter.Epsilon(1)}

func TestSetB(t *testing.T) {
	type query = lotusfilter.Query
	eachInterface(t, oracle.SetB(), configB, func(t *testing.T, search searchFunc) {
		for name, c := range map[string]struct {
			query
			expected []int64
		}{
			"pool above N":      {query{K: 8, Pool: 10}, []int64{0, 2, 4, 5}},
			"filled":            {query{K: 8, Pool: 10, Fill: true}, []int64{0, 1, 2, 3, 4, 5}},
			"pool below K":      {query{K: 4, Pool: 2}, []int64{0, 2, 4, 5}},
			"widens, not fills": {query{K: 4, Pool: 4, Fill: true}, []int64{0, 2, 4, 5}},
			"first page":        {query{K: 2}, []int64{0, 2}},
			"second page":       {query{K: 2, Pool: 1, Shown: []int64{0, 2}}, []int64{4, 5}},
			"third page":        {query{K: 2, Shown: []int64{0, 2, 4, 5}}, nil},
			"allow-list":        {query{K: 3, Pool: 1, Allow: allowIDs(1, 3, 5)}, []int64{1, 3, 5}},
			"allow one":         {query{K: 1, Allow: allowIDs(5)}, []int64{5}},
			"allow none":        {query{K: 1, Allow: allowIDs()}, nil},
			"zero distance":     {query{K: 3, Rule: filter.MinDistance(0)}, []int64{0, 1, 2}},
			"zero λ":            {query{K: 3, Rule: filter.Adaptive(0)}, []int64{0, 1, 2}},
			"huge K":            {query{K: math.MaxInt, EfSearch: math.MaxInt}, []int64{0, 2, 4, 5}},
		} {
			t.Run(name, func(t *testing.T) {
				if c.Rule == (filter.Rule{}) {
					c.Rule = filter.Cutoff()
				}
				expect.Equal(t, search.ids(t, oracle.QueryB(), c.query), c.expected)
			})
		}
		hits, report, _ := search(ctx, oracle.QueryB(), query{K: 2, Pool: 3, Rule: filter.Cutoff()})
		expect.Equal(t, hits, []lotusfilter.Hit{{ID: 0, Distance: 1}, {ID: 2, Distance: 16}})
		expect.Equal(t, report, lotusfilter.Report{Report: filter.Report{Gap: 1, Hidden: 1}, Pool: 3})

		for phrase, bad := range map[string]struct {
			vector []float32
			query
		}{
			"query: the vector contains NaN":     {[]float32{float32(math.NaN())}, query{K: 1}},
			"query: the vector has 2 dimensions": {[]float32{1, 2}, query{K: 1}},
			"k is 0":                             {oracle.QueryB(), query{}},
			"pool is -1":                         {oracle.QueryB(), query{K: 1, Pool: -1}},
			"λ is -1":                            {oracle.QueryB(), query{K: 1, Rule: filter.Adaptive(-1)}},
		} {
			_, _, err := search(ctx, bad.vector, bad.query)
			expect.ErrorContains(t, err, phrase)
		}
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		_, _, err := search(cancelled, oracle.QueryB(), query{K: 1})
		expect.Is(t, err, context.Canceled)
	})
}

func TestSmallCases(t *testing.T) {
	var far [][]float32
	for _, v := range append(oracle.SetB(), oracle.QueryB()) {
		far = append(far, slices.Repeat([]float32{10_000}, 256))
		far[len(far)-1][0] += v[0]
	}
	for name, c := range map[string]struct {
		vectors [][]float32
		lotusfilter.Config
		query    []float32
		k        int
		expected []int64
	}{
		"empty":           {nil, lotusfilter.Config{Dim: 1}, oracle.QueryB(), 3, nil},
		"one vector":      {[][]float32{{4}}, lotusfilter.Config{}, oracle.QueryB(), 3, []int64{0}},
		"nothing to drop": {[][]float32{{0}, {100}, {200}}, lotusfilter.Config{}, oracle.QueryB(), 3, []int64{0, 1, 2}},
		"zero ε":          {oracle.SetB(), lotusfilter.Config{Epsilon: lotusfilter.Epsilon(0)}, oracle.QueryB(), 3, []int64{0, 1, 2}},
		"far from origin": {far[:6], configB, far[6], 6, []int64{0, 2, 4, 5}},
		"custom ids": {
			oracle.SetB(), lotusfilter.Config{Epsilon: configB.Epsilon, IDs: []int64{900, 7, 1 << 40, 12, 55, 3}},
			oracle.QueryB(), 6, []int64{900, 1 << 40, 55, 3},
		},
		"close to an earlier result": {
			[][]float32{{1, 0}, {0, 1.1}, {1.2, 0}, {-2, 0}}, lotusfilter.Config{Epsilon: lotusfilter.Epsilon(0.25)},
			[]float32{0, 0}, 3, []int64{0, 1, 3},
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachInterface(t, c.vectors, c.Config, func(t *testing.T, search searchFunc) {
				expect.Equal(t, search.ids(t, c.query, lotusfilter.Query{K: c.k, Rule: filter.Cutoff()}), c.expected)
			})
		})
	}
}

func TestManyDuplicates(t *testing.T) {
	skipIfShort(t)
	rng := oracle.Rand(1)
	vectors := oracle.Gaussian(rng, make([]float32, 16), 1, 5000)
	vectors = slices.Concat(vectors, slices.Repeat(vectors[:1], 600), oracle.Gaussian(rng, vectors[0], 0.01, 600))
	eachInterface(t, vectors, lotusfilter.Config{}, func(t *testing.T, search searchFunc) {
		for _, rule := range []filter.Rule{{}, filter.Adaptive(0.01)} {
			ids := search.ids(t, vectors[0], lotusfilter.Query{K: 10, Rule: rule})
			expect.Equal(t, len(ids), 10)
			expect.Equal(t, len(slices.DeleteFunc(ids, func(id int64) bool { return id == 0 || id >= 5000 })), 9)
		}
	})
	plain := searchFunc(build(t, vectors, lotusfilter.Config{}).Search).ids(t, vectors[0], lotusfilter.Query{K: 3, Pool: 700, Rule: filter.Adaptive(0)})
	expect.Equal(t, plain, []int64{0, 5000, 5001})
}

func TestFewAllowedAmongMany(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(2), make([]float32, 8), 1, 4000)
	for _, stride := range []int64{1, 1 << 33} { // the second is too sparse for a bitmap
		config := lotusfilter.Config{Epsilon: lotusfilter.Epsilon(0.01)}
		for i := range vectors {
			config.IDs = append(config.IDs, int64(i)*stride)
		}
		expected, _ := oracle.Nearest(oracle.L2, vectors[:12], vectors[99], 10)
		eachInterface(t, vectors, config, func(t *testing.T, search searchFunc) {
			got := search.ids(t, vectors[99], lotusfilter.Query{K: 10, Rule: filter.Cutoff(), Allow: allowIDs(config.IDs[:12]...)})
			expect.Equal(t, got, oracle.Gather(config.IDs, expected))
		})
	}
}

func TestBadVectors(t *testing.T) {
	vectors := oracle.SetB()
	_, err := lotusfilter.Build(ctx, vectors, lotusfilter.Config{Metric: lotusfilter.Cosine})
	expect.ErrorContains(t, err, "row 0: the vector is zero")
	_, err = lotusfilter.Build(ctx, vectors, lotusfilter.Config{M: 1})
	expect.ErrorContains(t, err, "M=1")
	ix := build(t, vectors, configB)
	vectors[3][0] = float32(math.NaN())
	_, err = lotusfilter.Build(ctx, vectors, configB)
	expect.ErrorContains(t, err, "row 3", "NaN")
	expect.ErrorContains(t, ix.Add(ctx, lotusfilter.Items{Vectors: vectors[2:4]}), "row 1", "NaN")
	expect.Equal(t, ix.Info().IDs, 6)
}

// checkDeletion checks searches of set B after remove deletes id 0, and after add adds {0.1} as id 6.
func checkDeletion(t *testing.T, search searchFunc, remove, add func() error) {
	q := lotusfilter.Query{K: 4, Rule: filter.Cutoff()}
	expect.NoError(t, remove())
	expect.Equal(t, search.ids(t, oracle.QueryB(), q), []int64{1, 2, 4, 5})
	expect.NoError(t, add())
	expect.Equal(t, search.ids(t, oracle.QueryB(), q), []int64{6, 2, 4, 5})
}

func TestDeletion(t *testing.T) {
	ix := build(t, oracle.SetB(), configB)
	checkDeletion(t, ix.Search, func() error { return ix.Delete(0) }, func() error { return ix.Add(ctx, lotusfilter.Items{Vectors: [][]float32{{0.1}}}) })
}

func TestAdaptiveDoesNotWidenOnATableWithNoEntries(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(3), make([]float32, 8), 1, 500)
	ix := build(t, vectors, lotusfilter.Config{Epsilon: lotusfilter.Epsilon(0), Neighbors: table.Neighbors(0)})
	hits, report, err := ix.Search(ctx, vectors[0], lotusfilter.Query{K: 5, Pool: 10})
	expect.True(t, err == nil && len(hits) == 5 && report.Pool == 10 && !report.Dry, "%v, %+v, %v", hits, report, err)
}

// allowIDs returns a Query.Allow that admits just the given ids.
func allowIDs(ids ...int64) func(id int64) bool {
	allowed := map[int64]bool{}
	for _, id := range ids {
		allowed[id] = true
	}
	return func(id int64) bool { return allowed[id] }
}
