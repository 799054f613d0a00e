package table_test

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/cutofftest"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

var ctx = context.Background()

func build(vectors [][]float32, c table.Config) *table.Table {
	return expect.Must(table.Build(ctx, vectors, c))
}

func checkRows(t expect.T, tab *table.Table, model map[int64][]float32) {
	t.Helper()
	cutofftest.CheckExact(t, cutofftest.View(tab), model)
}

func saved(t *testing.T, tab *table.Table) []byte {
	path := filepath.Join(t.TempDir(), "t.lotus")
	expect.NoError(t, tab.Save(path))
	return expect.Must(os.ReadFile(path))
}

func TestSameBytesForAnyWorkerCount(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(3), 1500, 8)
	vectors = append(vectors, oracle.Gaussian(oracle.Rand(4), vectors[0], 0.01, 400)...) // a duplicate cluster
	for _, method := range []table.Method{table.Exact, table.Approximate} {
		serial := saved(t, build(vectors, table.Config{Epsilon: 0.5, Method: method, Workers: 1}))
		concurrent := saved(t, build(vectors, table.Config{Epsilon: 0.5, Method: method, Workers: 7}))
		expect.True(t, slices.Equal(serial, concurrent), "method %d: the files differ", method)
	}
}

func TestSizeDoesNotDependOnIDs(t *testing.T) {
	c := table.Config{Epsilon: 1, IDs: []int64{900, 7, 1 << 40, 12, 55, math.MaxInt64}}
	const maxDifference = 32 // the settings hold the next id in decimal
	sparseSize, denseSize := len(saved(t, build(oracle.SetB(), c))), len(saved(t, build(oracle.SetB(), table.Config{Epsilon: 1})))
	expect.True(t, sparseSize <= denseSize+maxDifference, "%d bytes with sparse ids, and %d with dense ones", sparseSize, denseSize)
}

func TestBadInput(t *testing.T) {
	replaceRow := func(row int, v ...float32) [][]float32 {
		return slices.Replace(oracle.SetB(), row, row+1, v)
	}
	nan, b := float32(math.NaN()), oracle.SetB()
	for message, in := range map[string]struct {
		vectors [][]float32
		table.Config
	}{
		"row 3: the vector contains NaN":        {vectors: replaceRow(3, nan)},
		"row 2: the vector contains NaN or Inf": {vectors: replaceRow(2, float32(math.Inf(-1)))},
		"norm above 1e37":                       {vectors: replaceRow(2, 1e19)},
		"row 0: the vector is zero":             {b, table.Config{Metric: table.Cosine}},
		"row 4: the vector has 2 dimensions":    {vectors: replaceRow(4, 1, 2)},
		"have 0 dimensions":                     {vectors: replaceRow(0)},
		"no vectors":                            {},
		"epsilon is -1":                         {b, table.Config{Epsilon: -1}},
		"epsilon is NaN":                        {b, table.Config{Epsilon: nan}},
		"neighbors is -1":                       {b, table.Config{Neighbors: table.Neighbors(-1)}},
		"unknown Metric(9)":                     {b, table.Config{Metric: 9}},
		"recall is 2":                           {b, table.Config{Recall: 2}},
		"2 ids for 6 vectors":                   {b, table.Config{IDs: []int64{1, 2}}},
		"negative id -4":                        {b, table.Config{IDs: []int64{0, 1, 2, 3, -4, 5}}},
		"1 and 4 both have id 1":                {b, table.Config{IDs: []int64{0, 1, 2, 3, 1, 5}}},
		`both named "a"`:                        {b, table.Config{Names: []string{"a", "b", "c", "d", "e", "a"}}},
		"row 1 has a name of 0":                 {b, table.Config{Names: []string{"a", "", "c", "d", "e", "f"}}},
		"table would be too big":                {b, table.Config{Epsilon: 100, MaxBytes: 50}},
	} {
		_, err := table.Build(ctx, in.vectors, in.Config)
		expect.ErrorContains(t, err, message)
	}
}

func TestProgressAndCancellation(t *testing.T) {
	vectors := oracle.Clustered(oracle.Rand(6), 1500, 4)
	lastFractions := map[string]float64{}
	build(vectors, table.Config{Progress: func(stage string, fraction float64) { lastFractions[stage] = fraction }})
	expect.Equal(t, lastFractions, map[string]float64{"clustering": 1, "joining clusters": 1, "joining all pairs": 1})
	for last := range lastFractions {
		cancellable, cancel := context.WithCancel(ctx)
		_, err := table.Build(cancellable, vectors, table.Config{Progress: func(stage string, _ float64) {
			if stage == last {
				cancel()
			}
		}})
		cancel()
		expect.Is(t, err, context.Canceled)
	}
}

func TestVerify(t *testing.T) {
	rng, ids := oracle.Rand(7), make([]int64, 400)
	for i := range ids {
		ids[i] = int64(i)
	}
	vectors := oracle.Clustered(rng, len(ids), 16)
	tab := build(vectors, table.Config{Metric: table.Cosine})
	var scaled, noisy [][]float32
	for _, v := range vectors {
		noisy = append(noisy, oracle.Gaussian(rng, v, 0.5, 1)[0])
		scaled = append(scaled, slices.Clone(v))
		for d := range v {
			scaled[len(scaled)-1][d] *= 3.3
		}
	}
	expect.NoError(t, cutofftest.View(tab).VerifyVectors(ids, scaled, false))
	expect.NoError(t, cutofftest.View(tab).VerifyVectors(ids, noisy, true))
	scaled[123] = noisy[123]
	expect.ErrorContains(t, cutofftest.View(tab).VerifyVectors(ids, scaled, false), "id 123")
	expect.Is(t, cutofftest.View(tab).VerifyVectors(ids, oracle.Clustered(rng, len(ids), 16), true), table.ErrMismatch)
	expect.Is(t, cutofftest.View(tab).VerifyIDs(ids[1:]), table.ErrMismatch)
}

func TestNearDuplicateGroups(t *testing.T) {
	vectors := [][]float32{{-900}, {-900}, {0.001}, {0.002}, {0}, {100}, {200}, {300}}
	view := cutofftest.View(build(vectors, table.Config{Epsilon: 1, Neighbors: table.Neighbors(0)}))
	expect.Equal(t, view.NearDuplicateGroups(), [][]int64{{2, 3, 4}, {0, 1}})
}
