package filter_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/cutofftest"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// A recording is an input with the outputs of lotf.
type recording struct {
	Vectors, Queries [][]float32
	Epsilon          float32
	Neighbors        [][]int64
	K                int
	Lambda           float64
	Candidates       [][]int64 `json:"candidate_ids"`
	Results          [][]int64 `json:"result_ids"`
	// SafeguardFired says that lotf broke ε, without saying so, to give K results.
	SafeguardFired []bool `json:"safeguard_fired"`
	// Score is f, then its two terms unweighted.
	Score [][3]float64
}

func TestConformance(t *testing.T) {
	paths := expect.Must(filepath.Glob("../testdata/conformance/*.json"))
	expect.Equal(t, len(paths), 6)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var r recording
			expect.NoError(t, json.Unmarshal(expect.Must(os.ReadFile(path)), &r))
			for _, m := range []int{0, 32} {
				tab := build(r.Vectors, table.Config{Epsilon: r.Epsilon, Neighbors: &m})
				r.checkPairs(t, tab)
				for i := range r.Queries {
					r.checkQuery(t, tab, i)
				}
			}
		})
	}
}

func (r *recording) checkPairs(t *testing.T, tab *table.Table) {
	view := cutofftest.View(tab)
	for id, expected := range r.Neighbors {
		var got []int64
		row := view.Row(int64(id))
		for _, other := range append([]uint32{row}, view.Within(row)...) {
			got = slices.AppendSeq(got, view.IDs(other))
		}
		asSet := func(ids []int64) []int64 {
			return slices.Compact(slices.Sorted(slices.Values(append(ids, int64(id)))))
		}
		expect.Equal(t, asSet(got), asSet(expected))
	}
}

func (r *recording) checkQuery(t *testing.T, tab *table.Table, i int) {
	ids, report := selectIDs(t, tab, r.Candidates[i], nil, filter.Options{K: r.K})
	expect.Equal(t, report.Gap, r.Epsilon)
	if r.SafeguardFired[i] {
		expect.True(t, len(ids) <= r.K && oracle.MinPairwiseDistance(oracle.L2, oracle.Gather(r.Vectors, ids)) >= float64(r.Epsilon), "query %d breaks ε", i)
		expect.True(t, len(ids) < r.K && report.Dry, "query %d is not short", i)
		ids, report = selectIDs(t, tab, r.Candidates[i], nil, filter.Options{K: r.K, Fill: true})
		expect.Equal(t, len(slices.Compact(slices.Sorted(slices.Values(ids)))), r.K)
		expect.True(t, oracle.MinPairwiseDistance(oracle.L2, oracle.Gather(r.Vectors, ids)) >= float64(report.Gap), "query %d has a pair below Report.Gap", i)
	} else {
		expect.Equal(t, ids, r.Results[i])
	}
	score := expect.Must(filter.Cost(table.L2, r.Queries[i], oracle.Gather(r.Vectors, r.Results[i]), r.Lambda))
	for term, got := range []float64{score.F, score.Distance, -score.Gap} {
		expect.True(t, math.Abs(got-r.Score[i][term]) < 1e-4, "query %d: score %+v, expected %v", i, score, r.Score[i])
	}
}
