package storetest

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/table"
)

// RunDefaultRule runs the tests of the default rule on an engine.
func RunDefaultRule[F any](t *testing.T, engine Engine[F]) {
	t.Run("near-duplicates that are different facts", engine.testDifferentFacts)
	t.Run("duplicate groups of any size", engine.testGroupSizes)
	t.Run("duplicates inside a duplicate group", engine.testNestedDuplicates)
}

// GenerateGroup returns n vectors around center, about the given fraction of [Scale] from each other.
func GenerateGroup(rng *rand.Rand, center []float32, fraction float64, n int) [][]float32 {
	return oracle.Gaussian(rng, center, math.Sqrt(fraction), n)
}

// RunOnVectorsAndSketches stores documents under squared L2 and [Scale], and runs a test before
// and after their sketches are filled in.
func (e Engine[F]) RunOnVectorsAndSketches(t *testing.T, documents []Document, test func(t *testing.T, store Store[F], fromSketches bool)) {
	store := expect.Must(e(t, table.L2, Dim, documents).Prepare(Scale, nil))
	t.Run("vectors", func(t *testing.T) { test(t, store, false) })
	expect.Equal(t, expect.Must(store.Fill(t.Context(), nil)).Left, 0)
	t.Run("sketches", func(t *testing.T) { test(t, store, true) })
}

func (e Engine[F]) testDifferentFacts(t *testing.T) {
	rng, c := oracle.Rand(10), Corpus{}
	query := GenerateUnrelated(rng, 1)[0]
	// Each vector is offset along its own axis, so the distance of a pair is the sum of their fractions.
	offsetQuery := func(axis int, fraction float64) []float32 {
		vector := slices.Clone(query)
		vector[axis] += float32(math.Sqrt(fraction * Scale))
		return vector
	}
	// Documents 10 to 13 are 0.012 to 0.05 apart, and 20 to 23 are their duplicates. Document 30 is
	// similar to them, but no near-duplicate.
	facts := [][]float32{offsetQuery(0, 0.002), offsetQuery(1, 0.01), offsetQuery(2, 0.02), offsetQuery(3, 0.03)}
	documents := c.Add(slices.Concat(
		NewDocuments(10, "fact", facts), NewDocuments(20, "fact", facts),
		NewDocuments(30, "similar", [][]float32{offsetQuery(4, 0.15)}),
		NewDocuments(100, "other", GenerateUnrelated(rng, 200)),
	)...)
	parseID := func(hit remote.Hit[F]) float64 { return expect.Must(strconv.ParseFloat(hit.ID, 64)) }

	e.RunOnVectorsAndSketches(t, documents, func(t *testing.T, store Store[F], fromSketches bool) {
		search := func(o remote.Options[F]) []remote.Hit[F] {
			hits, report := expectFullResult(t, store, c, table.L2, Query{Vector: query, EfSearch: exhaustiveEfSearch}, o)
			expect.Equal(t, report.Approximate, fromSketches)
			return hits
		}
		hits := search(remote.Options[F]{K: 8, Hidden: true})
		c.ExpectBalanced(t, query, nil, GetIDs(hits), fromSketches)
		best := slices.SortedFunc(slices.Values(hits[:5]), func(a, b remote.Hit[F]) int { return cmp.Compare(a.Distance, b.Distance) })
		for i, hit := range best[:4] {
			expect.Equal(t, GetIDs(append(hit.Hidden, hit)), []string{strconv.Itoa(20 + i), strconv.Itoa(10 + i)})
			expect.True(t, hit.Hidden[0].NearDuplicate && !hit.NearDuplicate, "got %+v", hit)
		}

		firstPage := GetIDs(search(remote.Options[F]{K: 2}))
		secondPage := GetIDs(search(remote.Options[F]{K: 6, Shown: firstPage}))
		expect.Equal(t, slices.Concat(firstPage, secondPage), GetIDs(hits))

		// Prefer makes Distinct the default, and does not override a rule that is set.
		expect.Equal(t, GetIDs(search(remote.Options[F]{K: 2, Prefer: parseID})), []string{"23", "30"})
		hits = search(remote.Options[F]{K: 5, Prefer: parseID, Rule: filter.Balanced(1)})
		expect.Equal(t, CountTenants(store, hits), map[string]int{"fact": 4, "similar": 1})

		isNearDuplicate := map[string]bool{}
		for _, hidden := range search(remote.Options[F]{K: 2, Rule: filter.Distinct(30), Hidden: true})[0].Hidden {
			isNearDuplicate[hidden.ID] = hidden.NearDuplicate
		}
		expect.Equal(t, isNearDuplicate, map[string]bool{"11": true, "12": true, "13": true, "20": true, "21": true, "22": true, "23": true, "30": false})
	})
}

func (e Engine[F]) testGroupSizes(t *testing.T) {
	const groupFraction = 0.02
	rng, c := oracle.Rand(11), Corpus{}
	sizes := []int{50, 255, 256, 2500}
	centers, documents := GenerateUnrelated(rng, len(sizes)), NewDocuments(0, "other", GenerateUnrelated(rng, 500))
	// A group has one query among its members, and one at a tenth of the distance scale from them.
	var queries [][][]float32
	for i, size := range sizes {
		documents = append(documents, NewDocuments(10_000*(i+1), strconv.Itoa(size), GenerateGroup(rng, centers[i], groupFraction, size))...)
		queries = append(queries, slices.Concat(GenerateGroup(rng, centers[i], groupFraction, 1), GenerateGroup(rng, centers[i], 0.2, 1)))
	}

	e.RunOnVectorsAndSketches(t, c.Add(documents...), func(t *testing.T, store Store[F], fromSketches bool) {
		for i, size := range sizes {
			t.Run(fmt.Sprint(size), func(t *testing.T) {
				for _, query := range queries[i] {
					expectGroupRanking(t, store, c, query, strconv.Itoa(size), fromSketches)
				}
			})
		}
	})
}

// expectGroupRanking checks searches for a query whose nearest documents are the duplicate group
// of a tenant. The results that follow the group are only counted, since an engine's
// index has a low recall once a filter removes the query's whole neighbourhood.
func expectGroupRanking[F any](t *testing.T, store Store[F], c Corpus, query []float32, tenant string, fromSketches bool) {
	const maxRounds = 5
	search := func(o remote.Options[F], expectedMemberCount int) []string {
		t.Helper()
		hits, report := expectFullResult(t, store, c, table.L2, Query{Vector: query, EfSearch: exhaustiveEfSearch}, o)
		expect.Equal(t, CountTenants(store, hits)[tenant], expectedMemberCount)
		c.ExpectBalanced(t, query, o.Shown, GetIDs(hits[:expectedMemberCount]), fromSketches)
		expect.True(t, report.Rounds <= maxRounds, "K=%d took %d rounds, expected at most %d", o.K, report.Rounds, maxRounds)
		return GetIDs(hits)
	}
	search(remote.Options[F]{K: 10}, 5)
	firstPage := search(remote.Options[F]{K: 3}, 3)
	secondPage := search(remote.Options[F]{K: 3, Shown: firstPage}, 2)
	search(remote.Options[F]{K: 3, Shown: slices.Concat(firstPage, secondPage)}, 0)

	hits, _ := expectFullResult(t, store, c, table.L2, Query{Vector: query, EfSearch: exhaustiveEfSearch}, remote.Options[F]{K: 10, Rule: filter.Adaptive(0)})
	expect.Equal(t, GetIDs(hits), c.findNearest(query, 10))
}

func (e Engine[F]) testNestedDuplicates(t *testing.T) {
	rng, c := oracle.Rand(12), Corpus{}
	query := GenerateUnrelated(rng, 1)[0]
	// The duplicates are nearer to the query than any other member, and more than any request holds.
	documents := c.Add(slices.Concat(
		NewDocuments(0, "other", GenerateUnrelated(rng, 500)),
		NewDocuments(10_000, "member", GenerateGroup(rng, query, 0.02, 2500)),
		NewDocuments(20_000, "duplicate", slices.Repeat(GenerateGroup(rng, query, 0.002, 1), 2100)),
	)...)
	e.RunOnVectorsAndSketches(t, documents, func(t *testing.T, store Store[F], fromSketches bool) {
		hits, _ := expectFullResult(t, store, c, table.L2, Query{Vector: query, EfSearch: exhaustiveEfSearch}, remote.Options[F]{K: 10})
		expect.Equal(t, CountTenants(store, hits), map[string]int{"duplicate": 1, "member": 4, "other": 5})
		c.ExpectBalanced(t, query, nil, GetIDs(hits[:5]), fromSketches)
	})
}
