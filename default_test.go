package lotusfilter_test

import (
	"math"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// distinctValues counts the different values of key among ids.
func distinctValues(ids []int64, key func(id int64) int64) int {
	keys := map[int64]bool{}
	for _, id := range ids {
		keys[key(id)] = true
	}
	return len(keys)
}

func normalize(vectors [][]float32) [][]float32 {
	for _, v := range vectors {
		norm := float32(math.Sqrt(oracle.Dot(v, v)))
		for d := range v {
			v[d] /= norm
		}
	}
	return vectors
}

func TestTheDefaultWhenEverythingHasNearDuplicates(t *testing.T) {
	var line [][]float32
	for i := range 33 {
		line = append(line, []float32{10*float32(i/11) + 0.001*float32(i%11)})
	}
	eachInterface(t, line, lotusfilter.Config{}, func(t *testing.T, search searchFunc) {
		expect.Equal(t, search.ids(t, []float32{-1}, lotusfilter.Query{K: 3}), []int64{0, 11, 22})
	})

	axes := make([][]float32, 20)
	for i := range axes {
		axes[i] = make([]float32, 20)
		axes[i][i] = map[bool]float32{true: 0.1, false: 1}[i < 12]
	}
	eachInterface(t, axes, lotusfilter.Config{}, func(t *testing.T, search searchFunc) {
		got := search.ids(t, axes[0], lotusfilter.Query{K: 3, Rule: filter.Distinct(1)})
		expect.True(t, len(got) == 3 && got[0] == 0 && got[1] >= 12 && got[2] >= 12, "got %v", got)
	})
}

func TestDistinctOnGroupsOfVersions(t *testing.T) {
	skipIfShort(t)
	const dim, size = 64, 12
	// The last case has cosines of 0.7 to 0.9 throughout, as some models give.
	for _, c := range []struct{ groups, singles, offset int }{{46, 448, 0}, {100, 0, 0}, {100, 0, 2}} {
		rng := oracle.Rand(uint64(c.groups))
		center := slices.Repeat([]float32{float32(c.offset)}, dim)
		var vectors [][]float32
		for i, item := range oracle.Gaussian(rng, center, 1, c.groups) {
			vectors = append(vectors, oracle.Gaussian(rng, item, 0.1+0.02*float64(i%5), size)...) // 0.01 to 0.06 apart
		}
		vectors = normalize(append(vectors, oracle.Gaussian(rng, center, 1, c.singles)...))
		group := func(id int64) int64 {
			if id < int64(size*c.groups) {
				return -1 - id/size
			}
			return id
		}
		eachInterface(t, vectors, lotusfilter.Config{Metric: lotusfilter.Cosine}, func(t *testing.T, search searchFunc) {
			for i := 0; i < len(vectors); i += 25 {
				got := search.ids(t, vectors[i], lotusfilter.Query{K: 5, Rule: filter.Distinct(1)})
				expect.True(t, distinctValues(got, group) == 5, "%+v, query %d: got %v", c, i, got)
			}
		})
	}
}

func TestTheDefaultStaysNearOnSmoothData(t *testing.T) {
	skipIfShort(t)
	for _, dim := range []int{2, 8} {
		rng, points := oracle.Rand(1), make([][]float32, 10_050)
		for i := range points {
			for range dim {
				points[i] = append(points[i], rng.Float32())
			}
		}
		vectors, queries := points[:10_000], points[10_000:]
		search := searchFunc(build(t, vectors, lotusfilter.Config{}).Search)
		for _, query := range queries {
			top, _ := oracle.Nearest(oracle.L2, vectors, query, 50)
			got := search.ids(t, query, lotusfilter.Query{K: 10})
			outside := slices.ContainsFunc(got, func(id int64) bool { return !slices.Contains(top, id) })
			expect.True(t, len(got) == 10 && !outside, "%d-d: got %v, and the top fifty are %v", dim, got, top)
		}
	}
}

func TestPagesRepeatNothingWhileAnythingElseIsLeft(t *testing.T) {
	rng := oracle.Rand(2)
	var vectors [][]float32
	for _, item := range oracle.Gaussian(rng, make([]float32, 16), 1, 45) {
		vectors = append(vectors, oracle.Gaussian(rng, item, 0.05, 3)...)
	}
	eachInterface(t, vectors, lotusfilter.Config{}, func(t *testing.T, search searchFunc) {
		q := lotusfilter.Query{K: 10, Rule: filter.Distinct(1)}
		for page := 1; page <= 5; page++ {
			q.Shown = append(q.Shown, search.ids(t, vectors[0], q)...)
			expect.Equal(t, len(q.Shown), 10*page)
			expect.Equal(t, distinctValues(q.Shown, func(id int64) int64 { return id / 3 }), min(10*page, 45))
		}
	})
}

func TestEveryInterfaceSelectsAlike(t *testing.T) {
	rng := oracle.Rand(3)
	vectors := slices.CompactFunc(slices.SortedFunc(slices.Values(oracle.Clustered(rng, 800, 12)), slices.Compare), slices.Equal)
	tab := expect.Must(table.Build(ctx, vectors, table.Config{}))
	searches := []searchFunc{build(t, vectors, lotusfilter.Config{}).Search}
	if buildWrappedSearch != nil {
		searches = append(searches, buildWrappedSearch(t, "Flat", vectors, lotusfilter.Config{}))
	}
	for i, query := range oracle.Gaussian(rng, make([]float32, 12), 1, 40) {
		q := lotusfilter.Query{K: 6, Pool: 200}
		if i%2 == 0 {
			q.Prefer = func(id int64, _ string) float64 { return float64(id % 3) }
			q.Group, q.PerGroup = func(id int64, _ string) string { return string(rune('a' + id%4)) }, 2
			q.Allow = func(id int64) bool { return id%5 > 0 }
		}
		ids, distances := oracle.Nearest(oracle.L2, vectors, query, len(vectors))
		keep, _, err := filter.Select(nil, tab, ids, distances, filter.Options{K: q.K, Prefer: q.Prefer, Group: q.Group, PerGroup: q.PerGroup, Allow: q.Allow})
		expect.NoError(t, err)
		for _, search := range searches {
			expect.Equal(t, search.ids(t, query, q), oracle.Gather(ids, keep))
		}
	}
}
