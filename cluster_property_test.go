package lotusfilter_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/cutofftest"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// A groupCorpus has ordinary vectors, some that are similar to a group of near-duplicates,
// that group, and duplicates of a few of its members.
type groupCorpus struct {
	vectors  [][]float32
	center   []float32
	view     *cutoff.View
	searches []searchFunc // exact ones
	// listedIDs are those of the last query's Only.
	listedIDs []int64
}

func newGroupCorpus(t *testing.T, size int, deviation float64) groupCorpus {
	rng := oracle.Rand(uint64(size))
	c := groupCorpus{vectors: oracle.Gaussian(rng, make([]float32, 24), 1, max(500, size+size/4))}
	c.center = c.vectors[0]
	group := oracle.Gaussian(rng, c.center, deviation, size)
	c.vectors = slices.Concat(c.vectors[1:], oracle.Gaussian(rng, c.center, 0.6, 20), group, group[:20])

	// These rows are long enough to list every pair that the rules weigh.
	config := lotusfilter.Config{Epsilon: lotusfilter.Epsilon(0), Neighbors: table.Neighbors(150)}
	ix, path := build(t, c.vectors, config), filepath.Join(t.TempDir(), "index.lotus")
	expect.NoError(t, ix.Save(path))
	c.view, c.searches = cutofftest.View(expect.Must(table.Open(path))), []searchFunc{ix.Search}
	if buildWrappedSearch != nil {
		c.searches = append(c.searches, buildWrappedSearch(t, "Flat", c.vectors, config))
	}
	return c
}

// newSelection returns the oracle on the whole corpus.
func (c *groupCorpus) newSelection(query []float32, q lotusfilter.Query) *oracle.Selection {
	view := c.view
	s := &oracle.Selection{
		Distance: func(a, b int64) float64 {
			return float64(view.Distance(view.Buckets.Of(float32(oracle.L2(c.vectors[a], c.vectors[b])))))
		},
		Scale: float64(view.DistanceScale), NearDuplicate: float64(view.Distance(view.NearDuplicateBucket)),
		K: q.K, Shown: q.Shown, Group: q.Group, PerGroup: q.PerGroup,
	}
	ids, distances := oracle.Nearest(oracle.L2, c.vectors, query, len(c.vectors))
	for i, id := range ids {
		isListed := q.Only == nil || slices.Contains(c.listedIDs, id)
		if isListed && (q.Allow == nil || q.Allow(id)) && (q.MaxDistance == nil || distances[i] <= *q.MaxDistance) {
			s.IDs, s.Distances = append(s.IDs, id), append(s.Distances, distances[i])
		}
	}
	return s
}

func (c *groupCorpus) drawQuery(t *rapid.T) ([]float32, lotusfilter.Query) {
	rng := oracle.Rand(rapid.Uint64().Draw(t, "seed"))
	query := oracle.Gaussian(rng, c.center, rapid.SampledFrom([]float64{0.1, 0.3, 0.7}).Draw(t, "query deviation"), 1)[0]
	q := lotusfilter.Query{K: rapid.IntRange(1, 9).Draw(t, "k"), Hidden: rapid.Bool().Draw(t, "hidden")}
	c.listedIDs = nil
	switch rapid.IntRange(0, 5).Draw(t, "option") {
	case 0:
		q.Allow = func(id int64) bool { return id%3 != 0 }
	case 1:
		for id := rng.IntN(7); id < len(c.vectors); id += 7 {
			c.listedIDs = append(c.listedIDs, int64(id))
		}
		q.Only = lotusfilter.NewIDSet(c.listedIDs...)
	case 2:
		q.Group, q.PerGroup = func(id int64, _ string) string { return []string{"a", "b", "c", "d", "e", "f"}[id/200%6] }, 4
	case 3:
		_, distances := oracle.Nearest(oracle.L2, c.vectors, query, len(c.vectors))
		i := rng.IntN(len(distances) - 1)
		q.MaxDistance = filter.Within(distances[i]*1.00001 + 1e-6)
	}
	return query, q
}

// check compares two pages with the oracle. Identical vectors tie, so it compares vectors.
func (c *groupCorpus) check(t *rapid.T, query []float32, q lotusfilter.Query, selectExpected func(*oracle.Selection) []int) {
	for range 2 {
		s := c.newSelection(query, q)
		expected := oracle.Gather(s.IDs, selectExpected(s))
		for i, search := range c.searches {
			hits, report, err := search(ctx, query, q)
			expect.NoError(t, err)
			got := idsOf(hits)
			expect.True(t, len(got) == len(expected) || len(got) > len(expected) && report.Dry, "search %d: got %v, expected %v", i, got, expected)
			areEqual := func(a, b int64) bool { return slices.Equal(c.vectors[a], c.vectors[b]) }
			expect.True(t, slices.EqualFunc(got[:len(expected)], expected, areEqual), "search %d: got %v, expected %v; %+v", i, got, expected, q)
			minDistance := oracle.MinPairwiseDistance(oracle.L2, oracle.Gather(c.vectors, got))
			expect.True(t, !oracle.Below(minDistance, float64(report.Gap)), "search %d: results are %v apart: %+v", i, minDistance, report)
			for _, hit := range hits {
				for _, hidden := range hit.Hidden {
					expect.Equal(t, hidden.NearDuplicate, s.AreNearDuplicates(hit.ID, hidden.ID))
				}
			}
		}
		q.Shown = expected
	}
}

func TestBalancedAgreesWithBruteForceOnBothSidesOfTheClusterSize(t *testing.T) {
	for _, size := range []int{255, 300, 480} {
		if testing.Short() && size > 300 {
			continue
		}
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			c := newGroupCorpus(t, size, 0.08)
			expect.Equal(t, len(c.view.Clusters()) > 0, size > 255)
			duplicate := float64(c.view.Distance(c.view.Bucket(0.001 * c.view.DistanceScale)))
			expect.Property(t, func(t *rapid.T) {
				query, q := c.drawQuery(t)
				strength := rapid.SampledFrom([]float64{1, 1, 0, 2}).Draw(t, "strength")
				if strength != 1 {
					q.Rule = filter.Balanced(strength)
				}
				c.check(t, query, q, func(s *oracle.Selection) []int { return s.Select(duplicate, s.Balanced(strength, false)) })
			})
		})
	}
}

// Most members are too close to the first result, so the others come from far down the cluster.
func TestCutoffsReachBeyondTheNearestMembers(t *testing.T) {
	skipIfShort(t)
	c := newGroupCorpus(t, 1500, 0.12)
	expect.True(t, len(c.view.Clusters()) > 0, "the group is no cluster")
	expect.Property(t, func(t *rapid.T) {
		query, q := c.drawQuery(t)
		q.K = min(q.K, 4)
		distance := c.view.Distance(c.view.Bucket(rapid.SampledFrom([]float32{0, 0.7, 1.1, 1.4}).Draw(t, "distance")))
		q.Rule = filter.MinDistance(distance)
		c.check(t, query, q, func(s *oracle.Selection) []int { return s.Select(float64(distance), oracle.ByIndex) })
	})
}

func TestDuplicatesDoNotHideTheOtherMembersOfTheirCluster(t *testing.T) {
	rng := oracle.Rand(6)
	vectors := oracle.Gaussian(rng, make([]float32, 24), 1, 500)
	center := vectors[0]
	vectors = slices.Concat(vectors, oracle.Gaussian(rng, center, 0.001, 1500), oracle.Gaussian(rng, center, 0.1, 1600))
	eachInterface(t, vectors, lotusfilter.Config{Epsilon: lotusfilter.Epsilon(0)}, func(t *testing.T, search searchFunc) {
		got := search.ids(t, center, lotusfilter.Query{K: 7})
		expect.True(t, got[0] == 0 && slices.Min(got[1:5]) >= 2000 && slices.Max(got[5:]) < 500, "got %v", got)
	})
}

// The cluster is just far enough that penalties, not the limit of five, end its results.
func TestDemotedMembersNeedNoSecondRound(t *testing.T) {
	c := newGroupCorpus(t, 1500, 0.1)
	expect.True(t, len(c.view.Clusters()) > 0, "the group is no cluster")
	partialCount := 0
	for _, query := range oracle.Gaussian(oracle.Rand(7), c.center, 2, 40) {
		hits, report, err := c.searches[0](ctx, query, lotusfilter.Query{K: 10, Pool: 200})
		expect.NoError(t, err)
		members := slices.DeleteFunc(hits, func(hit lotusfilter.Hit) bool { return !c.view.IsCluster(c.view.Row(hit.ID)) })
		expect.True(t, report.Rounds == 0 || len(members) >= 5, "%d members took another round: %+v", len(members), report)
		if len(members) > 0 && len(members) < 5 {
			partialCount++
		}
	}
	expect.True(t, partialCount > 5, "only %d results have one to four members", partialCount)
}
