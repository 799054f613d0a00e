//go:build cgo && !nofaiss

package lotusfilter_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

func TestNamesOfAnIVFWithItsOwnIDs(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(1), make([]float32, wrapDim), 1, 400)
	ascending, names := make([]int64, len(vectors)), make([]string, len(vectors))
	for i := range vectors {
		ascending[i], names[i] = 1000+7*int64(i), fmt.Sprint("row ", i)
	}
	descending := slices.Clone(ascending)
	slices.Reverse(descending)
	expectPaired := func(index gofaiss.Index, config lotusfilter.Config) {
		w := wrap(t, index, expect.Must(lotusfilter.BuildTable(ctx, index, config)))
		for i, vector := range vectors {
			expect.Equal(t, expect.Must(dropReport(w.Find(ctx, vector, lotusfilter.Query{K: 1})))[0].Name, names[i])
		}
		id, _ := w.ID("row 3")
		q := lotusfilter.Query{K: 3}
		expect.Equal(t, expect.Must(dropReport(w.LikeName(ctx, "row 3", q))), expect.Must(dropReport(w.Like(ctx, id, q))))
	}
	expectPaired(faissIndex(t, "IVF8,Flat", gofaiss.MetricL2, wrapDim, vectors, ascending), lotusfilter.Config{Names: names})

	index := faissIndex(t, "IVF8,Flat", gofaiss.MetricL2, wrapDim, vectors, descending)
	_, err := lotusfilter.BuildTable(ctx, index, lotusfilter.Config{Names: names})
	expect.Is(t, err, lotusfilter.ErrUnpairedNames)
	_, err = lotusfilter.BuildTable(ctx, index, lotusfilter.Config{Names: names, IDs: idsFrom(0, len(names))})
	expect.ErrorContains(t, err, "id 1000 of the index has no name")
	expectPaired(index, lotusfilter.Config{Names: names, IDs: descending})
}

func TestReloadOfAnotherTableUnderAWrapper(t *testing.T) {
	for _, description := range []string{"Flat", "IVF4,SQ8"} {
		vectors, path := oracle.Clustered(oracle.Rand(1), 300, wrapDim), filepath.Join(t.TempDir(), "table.lotus")
		index := faissIndex(t, description, gofaiss.MetricL2, wrapDim, vectors, nil)
		tab := expect.Must(lotusfilter.BuildTable(ctx, index, lotusfilter.Config{}))
		w := wrap(t, index, tab)
		expect.NoError(t, expect.Must(table.Build(ctx, vectors, table.Config{Epsilon: 0.5})).Save(path))
		expect.NoError(t, tab.Reload(path))

		before := observe(t, w, vectors[:5])
		expect.NoError(t, expect.Must(table.Build(ctx, oracle.Clustered(oracle.Rand(2), 300, wrapDim), table.Config{})).Save(path))
		expect.Is(t, tab.Reload(path), table.ErrMismatch)
		expect.Equal(t, observe(t, w, vectors[:5]), before)
		w.Delete()
		expect.NoError(t, tab.Reload(path))
	}
}

// Each query is nearest to one vector outside the cluster, so the cluster comes second.
func TestWrappedClusterGivesItsNearestMember(t *testing.T) {
	const dim, otherCount = 16, 2000
	rng := oracle.Rand(3)
	vectors := oracle.Gaussian(rng, make([]float32, dim), 1, otherCount)
	vectors[0] = slices.Repeat([]float32{3}, dim)
	center := slices.Repeat([]float32{3}, dim)
	center[0] += 4
	vectors = append(vectors, oracle.Gaussian(rng, center, 0.03, 1500)...)
	for _, description := range []string{"Flat", "HNSW16", "IVF8,Flat", "IVF8,SQfp16"} {
		w := wrapOwn(t, faissIndex(t, description, gofaiss.MetricL2, dim, vectors, nil))
		expect.Equal(t, w.Info().Crowds, 1)
		for _, query := range oracle.Gaussian(rng, vectors[0], 0.05, 10) {
			nearest, _ := oracle.Nearest(oracle.L2, vectors, query, 2)
			for _, rule := range []filter.Rule{filter.Balanced(1), filter.Distinct(1)} {
				ids := searchFunc(w.Find).ids(t, query, lotusfilter.Query{K: 10, Rule: rule, NProbe: 8, EfSearch: 200})
				expect.Equal(t, ids[:2], []int64{0, nearest[1]})
			}
		}
	}
}

// The time is a target of the benchmark's dropin suite.
func TestDuplicatesInAnIVFNeedNoSecondRound(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(4), make([]float32, 32), 1, 2000)
	vectors = append(vectors, slices.Repeat(vectors[:1], len(vectors))...)
	w := wrapOwn(t, faissIndex(t, "IVF8,Flat", gofaiss.MetricL2, 32, vectors, nil))
	for _, oldest := range []int64{0, 2000} {
		hits, report, err := w.Find(ctx, vectors[0], lotusfilter.Query{K: 10, NProbe: 4})
		expect.True(t, err == nil && len(hits) == 10 && hits[0].ID == oldest && hits[1].Distance > 0 && report.Rounds == 0, "%v, %+v, %v", hits, report, err)
		expect.Equal(t, expect.Must(removeIDs(w, oldest)), 1)
	}
}

func TestARemovalHidesNoOtherCopyFromARunningSearch(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(5), make([]float32, wrapDim), 1, 300)
	w := wrapOwn(t, faissIndex(t, "IVF1,Flat", gofaiss.MetricL2, wrapDim, append(vectors, vectors[0]), nil))
	finish := startBlockedSearch(t, w.Find, vectors[0], lotusfilter.Query{K: 3})
	expect.Equal(t, expect.Must(removeIDs(w, 0)), 1)
	expect.True(t, slices.Contains([]int64{0, 300}, finish()[0]), "neither copy was found")
}

func TestWrappedHNSWHasTheSameResultsWithoutCodes(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(6), 6020, wrapDim)
	index, path := faissIndex(t, "HNSW16", gofaiss.MetricL2, wrapDim, vectors[20:], nil), filepath.Join(t.TempDir(), "w.lotus")
	w := wrapOwn(t, index)
	expect.NoError(t, w.Save(path))
	onFloats := expect.Must(lotusfilter.OpenWrapped(path, lotusfilter.WithoutCodes()))
	defer onFloats.Delete()
	var reports []string
	for _, w := range []*lotusfilter.Wrapped{w, onFloats} {
		config := eval.Config{K: 10, Queries: vectors[:20], Settings: []eval.Setting{{Name: "default"}}}
		report := expect.Must(w.With(lotusfilter.Query{EfSearch: 200}).Evaluate(ctx, config))
		reports = append(reports, string(expect.Must(json.Marshal(report))))
	}
	expect.Equal(t, reports[0], reports[1])
}

// Three different vectors get one code. Balanced may demote two of them, but not discard them.
func TestEqualCoarseCodesAreNoDuplicates(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(7), make([]float32, 32), 1, 1000)
	vectors = append(vectors, oracle.Gaussian(oracle.Rand(8), vectors[0], 1e-4, 2)...)
	vectors = append(vectors, slices.Repeat(vectors[1:2], 50)...)
	w := wrapOwn(t, faissIndex(t, "PQ8x4np", gofaiss.MetricL2, 32, vectors, nil))
	countHits := func(id int64, rule filter.Rule) (count int) {
		for _, hit := range expect.Must(dropReport(w.Find(ctx, vectors[id], lotusfilter.Query{K: 10, Rule: rule}))) {
			if oracle.L2(vectors[hit.ID], vectors[id]) < 1e-3 {
				count++
			}
		}
		return count
	}
	expect.Equal(t, []int{countHits(0, filter.Balanced(1)), countHits(0, filter.Balanced(0)), countHits(0, filter.Distinct(1))}, []int{3, 1, 1})
	expect.True(t, countHits(1, filter.Balanced(1)) <= 5, "over five hits have one code")
}
