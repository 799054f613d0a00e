package filter_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/cutofftest"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// newSelection returns the oracle for the candidates that the options admit. It takes from
// the table only its scale, its near-duplicate threshold and how it rounds distances.
func newSelection(tab *table.Table, vectors [][]float32, ids []int64, distances []float32, o filter.Options) *oracle.Selection {
	buckets := cutofftest.View(tab).Buckets
	s := &oracle.Selection{
		Distance: func(a, b int64) float64 {
			return float64(buckets[buckets.Of(float32(oracle.L2(vectors[a], vectors[b])))])
		},
		Scale: float64(tab.Info().Unit), NearDuplicate: float64(tab.Info().Floor),
		K: o.K, Shown: o.Shown, Group: o.Group, PerGroup: o.PerGroup, Prefer: o.Prefer,
	}
	for index, id := range ids {
		switch {
		case o.Allow != nil && !o.Allow(id):
		case o.MaxDistance != nil && distances[index] > *o.MaxDistance:
		case slices.ContainsFunc(o.Without, func(other int64) bool { return s.AreNearDuplicates(id, other) }):
		default:
			s.IDs, s.Distances = append(s.IDs, id), append(s.Distances, distances[index])
		}
	}
	return s
}

func drawOptions(t *rapid.T, n int, distances []float32) filter.Options {
	o := filter.Options{K: rapid.IntRange(1, 12).Draw(t, "k")}
	someIDs := rapid.SliceOfNDistinct(rapid.Int64Range(0, int64(n-1)), 1, 3, rapid.ID)
	if rapid.Bool().Draw(t, "allow") {
		o.Allow = func(id int64) bool { return id%3 != 0 }
	}
	if rapid.Bool().Draw(t, "pages") {
		o.Shown = someIDs.Draw(t, "shown")
	}
	if rapid.Bool().Draw(t, "like") {
		o.Without = someIDs.Draw(t, "without")
	}
	if rapid.Bool().Draw(t, "prefer") {
		o.Prefer = func(id int64, _ string) float64 { return float64(id * 7 % 4) }
	}
	if rapid.Bool().Draw(t, "groups") {
		o.Group = func(id int64, _ string) string { return []string{"", "a", "b", "c", "d"}[id%5] }
		o.PerGroup = rapid.IntRange(1, 3).Draw(t, "per group")
	}
	if rapid.Bool().Draw(t, "limit") {
		o.MaxDistance = filter.Within(rapid.SampledFrom(distances).Draw(t, "max distance"))
	}
	return o
}

// newVersions returns items in up to maxVersions versions each, some of them identical.
func newVersions(seed uint64, items, dim, maxVersions int) (vectors [][]float32) {
	rng := oracle.Rand(seed)
	for _, topic := range oracle.Gaussian(rng, make([]float32, dim), 1, items/4) {
		for _, item := range oracle.Gaussian(rng, topic, 0.55, 4) {
			vectors = append(vectors, oracle.Gaussian(rng, item, []float64{0, 0.02, 0.04, 0.08}[rng.IntN(4)], 1+rng.IntN(maxVersions))...)
		}
	}
	rng.Shuffle(len(vectors), func(i, j int) { vectors[i], vectors[j] = vectors[j], vectors[i] })
	return vectors
}

func TestOptionsAgreeWithBruteForce(t *testing.T) {
	names := []string{"cutoff", "filled", "adaptive", "distinct", "distinct by order", "balanced", "balanced by order"}
	compared := map[string]int{}
	expect.Property(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		vectors := newVersions(seed, 32, 24, 9)
		tab := build(vectors, table.Config{Epsilon: 12, Neighbors: table.Neighbors(200)})
		view := cutofftest.View(tab)
		query := oracle.Gaussian(oracle.Rand(seed), vectors[0], 0.5, 1)[0]
		ids, distances := oracle.Nearest(oracle.L2, vectors, query, 60)

		for _, name := range names {
			o, given := drawOptions(t, len(vectors), distances), distances
			orderOnly, isBalanced := strings.HasSuffix(name, "by order"), strings.HasPrefix(name, "balanced")
			if orderOnly {
				o.MaxDistance, given = nil, nil
			}
			// Shown duplicates count as one, which no earlier page of a rule contains.
			o.Shown = slices.CompactFunc(slices.SortedFunc(slices.Values(o.Shown), func(a, b int64) int {
				return slices.Compare(vectors[a], vectors[b])
			}), func(a, b int64) bool { return slices.Equal(vectors[a], vectors[b]) })
			s := newSelection(tab, vectors, ids, distances, o)
			isUnambiguous := s.ReorderByPriority()
			score, strength := oracle.ByIndex, rapid.SampledFrom([]float64{0, 1, 3}).Draw(t, "strength")
			switch {
			case name == "filled":
				o.Fill = true
			case name == "adaptive":
				o.Rule = filter.Adaptive(0.4)
			case isBalanced:
				o.Rule, score = filter.Balanced(strength), s.Balanced(strength, orderOnly)
			case name != "cutoff":
				o.Rule, score = filter.Distinct(strength), s.Distinct(strength, orderOnly)
			}
			hidden := map[int64]hiddenEntry{}
			o.Hide = func(result, index int) { hidden[ids[index]] = hiddenEntry{ids[result], true} }
			o.HideSimilar = func(result, index int) { hidden[ids[index]] = hiddenEntry{ids[result], false} }
			got, report := selectIDs(t, tab, ids, given, o)

			checkGuarantees(t, s, vectors, got, report)
			if o.Fill || name != "cutoff" && o.MaxDistance == nil {
				expect.Equal(t, len(got), len(s.Select(0, oracle.ByIndex)))
			}
			if isBalanced {
				checkHidden(t, s, got, s.NearDuplicate, hidden)
				expected := oracle.Gather(s.IDs, s.Select(float64(view.Distance(view.Bucket(0.001*view.DistanceScale))), score))
				if isUnambiguous {
					// Duplicates follow, to complete K.
					expect.True(t, slices.Equal(got[:min(len(got), len(expected))], expected), "%s: got %v, expected %v; %+v", name, got, expected, o)
					expect.True(t, len(got) == len(expected) || o.MaxDistance == nil && report.Dry, "duplicates complete %v: %+v", got, report)
					compared[name]++
				}
				continue
			}
			checkHidden(t, s, got, float64(report.Gap), hidden)
			expect.True(t, o.MaxDistance == nil || o.Fill || float64(report.Gap) >= s.NearDuplicate, "near-duplicates complete a limited result: %+v", report)
			isRelaxed := report.Dry && name != "cutoff" || float64(report.Gap) < s.NearDuplicate
			if isUnambiguous && !isRelaxed {
				expected := oracle.Gather(s.IDs, slices.Sorted(slices.Values(s.Select(float64(report.Gap), score))))
				expect.True(t, slices.Equal(got, expected), "%s: got %v, expected %v; %+v, %+v", name, got, expected, o, report)
				compared[name]++
			}
		}
	})
	for _, name := range names {
		expect.True(t, compared[name] >= 3, "%s was compared only %d times", name, compared[name])
	}
}

func checkGuarantees(t expect.T, s *oracle.Selection, vectors [][]float32, got []int64, report filter.Report) {
	t.Helper()
	for i, id := range got {
		earlier := slices.Concat(s.Shown, got[:i])
		expect.True(t, slices.Contains(s.IDs, id) && !s.IsGroupFull(id, earlier), "%d of %v is not admitted", id, got)
		for _, other := range earlier {
			d := oracle.L2(vectors[id], vectors[other])
			expect.True(t, id != other && !oracle.Below(d, float64(report.Gap)), "%d and %d are %v apart: %+v", id, other, d, report)
		}
	}
}

type hiddenEntry struct {
	result        int64
	nearDuplicate bool
}

// checkHidden expects every candidate below threshold from a result under its nearest result.
func checkHidden(t *rapid.T, s *oracle.Selection, got []int64, threshold float64, hidden map[int64]hiddenEntry) {
	for _, id := range s.IDs {
		entry, isHidden := hidden[id]
		if slices.Contains(got, id) || slices.Contains(s.Shown, id) || len(got) == 0 {
			expect.True(t, !isHidden, "%d is both shown and hidden", id)
			continue
		}
		nearest := slices.MinFunc(got, func(a, b int64) int { return cmp.Compare(s.Distance(id, a), s.Distance(id, b)) })
		expect.True(t, isHidden || s.Distance(id, nearest) >= threshold, "%d is close to %d, and is not listed", id, nearest)
		if isHidden {
			expect.True(t, s.Distance(id, entry.result) == s.Distance(id, nearest), "%d is listed under %d, not %d", id, entry.result, nearest)
			expect.Equal(t, entry.nearDuplicate, s.AreNearDuplicates(id, nearest))
		}
	}
}

func TestThePreferredDuplicateGetsTheRank(t *testing.T) {
	names := []string{"v1", "v2", "v3", "other"}
	tab := build([][]float32{{0}, {0}, {0.01}, {5}}, table.Config{Names: names})
	var hidden []string
	keep, report, err := filter.SelectNames(nil, tab, names, []float32{1, 1, 1.0201, 36}, filter.Options{
		K:      2,
		Prefer: func(_ int64, name string) float64 { return map[string]float64{"v3": 1}[name] },
		Hide:   func(result, index int) { hidden = append(hidden, fmt.Sprint(names[result], " for ", names[index])) },
	})
	expect.NoError(t, err)
	expect.Equal(t, oracle.Gather(names, keep), []string{"v3", "other"})
	expect.Equal(t, hidden, []string{"v3 for v1", "v3 for v2"})
	expect.Equal(t, report.Hidden, 2)
}

// Each is a near-duplicate of the next alone.
func TestPriorityDoesNotFollowAChainOfNearDuplicates(t *testing.T) {
	tab := build([][]float32{{0}, {0.8}, {1.6}, {10}, {20}, {30}}, table.Config{Epsilon: 1})
	got, _ := selectIDs(t, tab, []int64{0, 1, 2, 3}, nil, filter.Options{K: 1, Prefer: func(id int64, _ string) float64 { return float64(id) }})
	expect.Equal(t, got, []int64{1})
}

func TestThePreferredDuplicateWinsDespiteALargerPenalty(t *testing.T) {
	vectors, distances := [][]float32{{1, 0}, {0, 1.1}, {0.1, 1.1}}, []float32{1, 1.21, 1.22}
	newest := func(id int64, _ string) float64 { return float64(id) }
	keep, _, err := filter.SelectVectors(nil, table.Scale{Unit: 10}, nil, vectors, distances, filter.Options{K: 2, Prefer: newest})
	expect.NoError(t, err)
	expect.Equal(t, keep, []int{0, 2})
}

func TestTwoAGroup(t *testing.T) {
	names := []string{"A1", "A2", "A3", "B1", "C1"}
	tab := build([][]float32{{0}, {3}, {6}, {9}, {12}}, table.Config{Names: names})
	o := filter.Options{K: 3, PerGroup: 2, Group: func(_ int64, name string) string { return name[:1] }}
	keep, _, err := filter.SelectNames(nil, tab, names, []float32{1, 16, 49, 100, 169}, o)
	expect.NoError(t, err)
	expect.Equal(t, oracle.Gather(names, keep), []string{"A1", "A2", "B1"})

	o.ShownNames, o.AllowName = []string{"A1"}, func(name string) bool { return name != "B1" }
	keep, _, err = filter.SelectNames(nil, tab, names, nil, o)
	expect.NoError(t, err)
	expect.Equal(t, oracle.Gather(names, keep), []string{"A2", "C1"})
}
