package lotusfilter_test

import (
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

var (
	versions     = [][]float32{{0}, {0}, {0.01}, {5}}
	versionNames = []string{"v1", "v2", "v3", "other"}
	everyRule    = []filter.Rule{filter.Distinct(1), filter.MinDistance(1), filter.Adaptive(0.1)}
)

func namesOf(hits []lotusfilter.Hit) (names []string) {
	for _, hit := range hits {
		names = append(names, hit.Name)
	}
	return names
}

func (search searchFunc) names(t *testing.T, query []float32, q lotusfilter.Query) []string {
	t.Helper()
	hits, _, err := search(ctx, query, q)
	expect.NoError(t, err)
	return namesOf(hits)
}

func TestWhichDuplicateSurvives(t *testing.T) {
	eachInterface(t, versions, lotusfilter.Config{Names: versionNames}, func(t *testing.T, search searchFunc) {
		for _, r := range everyRule {
			expect.Equal(t, search.names(t, oracle.QueryB(), lotusfilter.Query{K: 2, Rule: r}), []string{"v1", "other"})
			prefer := func(_ int64, name string) float64 { return map[string]float64{"v3": 1}[name] }
			hits, report, err := search(ctx, oracle.QueryB(), lotusfilter.Query{K: 2, Rule: r, Prefer: prefer, Hidden: true})
			expect.NoError(t, err)
			expect.Equal(t, [][]string{namesOf(hits), namesOf(hits[0].Hidden), namesOf(hits[1].Hidden)}, [][]string{{"v3", "other"}, {"v1", "v2"}, nil})
			expect.Equal(t, []float32{hits[0].Distance, hits[0].Hidden[0].Distance}, []float32{1.01 * 1.01, 1})
			expect.Equal(t, report.Hidden, 2)
		}
	})
}

func TestAPreferredDuplicateBeyondThePool(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(1), make([]float32, 16), 1, 300)
	vectors = append(vectors, oracle.Gaussian(oracle.Rand(2), vectors[0], 0.01, 100)...)
	order, _ := oracle.Nearest(oracle.L2, vectors, vectors[0], 101)
	prefer := func(id int64, _ string) float64 { return map[int64]float64{order[100]: 1}[id] }
	eachInterface(t, vectors, lotusfilter.Config{}, func(t *testing.T, search searchFunc) {
		expect.Equal(t, search.ids(t, vectors[0], lotusfilter.Query{K: 1, Pool: 5, Prefer: prefer}), order[100:])
	})
}

func TestThePoolWidensToMeetTheCapForEachGroup(t *testing.T) {
	config := lotusfilter.Config{Names: []string{"A1", "A2", "A3", "B1", "C1"}}
	eachInterface(t, [][]float32{{0}, {3}, {6}, {9}, {12}}, config, func(t *testing.T, search searchFunc) {
		for _, r := range everyRule {
			q := lotusfilter.Query{K: 3, Rule: r, Pool: 3, PerGroup: 2, Group: func(_ int64, name string) string { return name[:1] }}
			hits, report, err := search(ctx, oracle.QueryB(), q)
			expect.NoError(t, err)
			expect.Equal(t, namesOf(hits), []string{"A1", "A2", "B1"})
			expect.Equal(t, report.Rounds, 1)

			q.ShownNames, q.AllowName = []string{"A1", "gone"}, func(name string) bool { return name != "B1" }
			expect.Equal(t, search.names(t, oracle.QueryB(), q), []string{"A2", "C1"})
			q.Only = lotusfilter.NewNameSet("A3", "B1", "gone")
			expect.Equal(t, search.names(t, oracle.QueryB(), q), []string{"A3"})
			q.Only = lotusfilter.NewNameSet()
			expect.Equal(t, search.names(t, oracle.QueryB(), q), nil)
		}
	})
}

func TestALimitOnTheDistance(t *testing.T) {
	eachInterface(t, oracle.SetB(), lotusfilter.Config{}, func(t *testing.T, search searchFunc) {
		for _, r := range everyRule {
			hits, report, err := search(ctx, oracle.QueryB(), lotusfilter.Query{K: 5, Rule: r, MaxDistance: filter.Within(49)})
			expect.NoError(t, err)
			expect.True(t, slices.Equal(idsOf(hits), []int64{0, 2, 4}) && !report.Dry, "got %v, %+v", hits, report)
		}
	})
	innerProducts := searchFunc(build(t, oracle.SetB(), lotusfilter.Config{Metric: lotusfilter.InnerProduct}).Search)
	expect.Equal(t, innerProducts.ids(t, []float32{1}, lotusfilter.Query{K: 5, MaxDistance: filter.Within(5)}), []int64{5, 4})
}

func TestMoreLikeThis(t *testing.T) {
	ix := build(t, append(slices.Clone(versions), []float32{9}), lotusfilter.Config{Names: append(slices.Clone(versionNames), "far")})
	for _, r := range append(everyRule, filter.Rule{}, filter.Adaptive(0)) {
		hits, _, err := ix.LikeName(ctx, "v2", lotusfilter.Query{K: 5, Rule: r})
		expect.NoError(t, err)
		expect.Equal(t, namesOf(hits), []string{"other", "far"})
	}
	_, _, err := ix.LikeName(ctx, "v4", lotusfilter.Query{K: 1})
	expect.Is(t, err, table.ErrUnknownID)
	_, err = ix.Vector(99)
	expect.Is(t, err, table.ErrUnknownID)
	_, _, err = ix.Like(ctx, 99, lotusfilter.Query{K: 1})
	expect.Is(t, err, table.ErrUnknownID)
}

func TestAllowListsOfEverySize(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(3), make([]float32, 8), 1, 6000)
	eachInterface(t, vectors, lotusfilter.Config{Epsilon: lotusfilter.Epsilon(1e-6)}, func(t *testing.T, search searchFunc) {
		for _, stride := range []int{2, 10, 100, 1000} {
			var only []int64
			for id := 0; id < len(vectors); id += stride {
				only = append(only, int64(id))
			}
			nearest, _ := oracle.Nearest(oracle.L2, oracle.Gather(vectors, only), vectors[1], 5)
			for _, q := range []lotusfilter.Query{{K: 5, Only: lotusfilter.NewIDSet(only...)}, {K: 5, Allow: allowIDs(only...)}} {
				expect.Equal(t, search.ids(t, vectors[1], q), oracle.Gather(only, nearest))
			}
		}
	})
}
