package storetest

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/table"
)

// testEveryStage searches before a store is prepared, before it is filled, and after.
func (e Engine[F]) testEveryStage(t *testing.T, metric table.Metric) {
	rng, c := oracle.Rand(1), Corpus{}
	vectors := GenerateUnrelated(rng, 300)
	collection := e(t, metric, Dim, c.Add(slices.Concat(
		NewDocuments(0, "many", vectors),
		NewDocuments(1000, "many", GenerateNearDuplicates(rng, vectors[0], 250)),
		NewDocuments(2000, "few", slices.Concat(GenerateUnrelated(rng, 6), [][]float32{vectors[1], vectors[1]})),
	)...))

	check := func(store Store[F]) {
		for _, query := range vectors[:5] {
			hits := expectDistinct(t, store, c, metric, Query{Vector: query}, remote.Options[F]{K: 5})
			expectDistances(t, hits, c, metric, query)
			hits, _ = expectFullResult(t, store, c, metric, Query{Vector: query}, remote.Options[F]{K: 8})
			expectDistances(t, hits, c, metric, query)
		}
		// This asks for more than there are, which takes a scan. Some inner products are negative.
		hits, report, err := store.Find(Query{Vector: vectors[2], Tenant: "few"}, remote.Options[F]{K: 10})
		expect.NoError(t, err)
		expect.True(t, len(hits) == 8 && report.Dry && report.Rounds <= 1, "got %v, %+v", GetIDs(hits), report)
		expectDistances(t, hits, c, metric, vectors[2])
	}
	check(expect.Must(collection.Open()))
	check(expect.Must(collection.Prepare(0, nil)))
	check(PrepareAndFill(t, collection))
}

func (e Engine[F]) testClusterWithDeletedMember(t *testing.T) {
	rng, c := oracle.Rand(2), Corpus{}
	vectors := GenerateUnrelated(rng, 10_001)
	query := vectors[10_000]
	collection := e(t, table.Cosine, Dim, c.Add(slices.Concat(
		NewDocuments(0, "other", vectors[:10_000]), NewDocuments(20_000, "member", GenerateNearDuplicates(rng, query, 150)))...))
	store := expect.Must(collection.Prepare(0, nil))
	expect.NoError(t, collection.Delete("20007"))

	hits := expectDistinct(t, store, c, table.Cosine, Query{Vector: query}, remote.Options[F]{K: 5})
	expect.Equal(t, store.GetTenant(hits[0]), "member")
}

func (e Engine[F]) testLargeClusters(t *testing.T) {
	rng, c := oracle.Rand(3), Corpus{}
	query := GenerateUnrelated(rng, 1)[0]
	centers := oracle.Gaussian(rng, query, 0.7, 3)
	collection := e(t, table.Cosine, Dim, c.Add(slices.Concat(
		NewDocuments(0, "other", GenerateUnrelated(rng, 3000)),
		NewDocuments(10_000, "first", GenerateNearDuplicates(rng, centers[0], 2500)),
		NewDocuments(20_000, "second", GenerateNearDuplicates(rng, centers[1], 2500)),
		NewDocuments(30_000, "exact", slices.Repeat(centers[2:], 2500)),
	)...))
	store := expect.Must(collection.Prepare(0, nil))

	// No request for five results is as large as one of these clusters.
	for _, q := range []Query{{Vector: query}, {Vector: centers[0]}, {Vector: centers[2]}, {Vector: query, Boost: "second"}} {
		expectDistinct(t, store, c, table.Cosine, q, remote.Options[F]{K: 5})
	}
	hits, _ := expectFullResult(t, store, c, table.Cosine, Query{Vector: query}, remote.Options[F]{K: 15})
	counts := CountTenants(store, hits)
	expect.True(t, counts["first"] <= 5 && counts["second"] <= 5 && counts["exact"] <= 1, "the default rule returned %v", counts)

	hits = expectDistinct(t, store, c, table.Cosine, Query{Vector: query}, remote.Options[F]{K: 5, Rule: filter.MinDistance(0.1)})
	expectDistinct(t, store, c, table.Cosine, Query{Vector: query}, remote.Options[F]{K: 5, Shown: GetIDs(hits)})
	hits = expectDistinct(t, store, c, table.Cosine, Query{Like: "10007"}, remote.Options[F]{K: 5})
	expect.True(t, store.GetTenant(hits[0]) != "first", "%s is a near-duplicate of what it is like", hits[0].ID)
}

func (e Engine[F]) testOptions(t *testing.T) {
	rng, c := oracle.Rand(4), Corpus{}
	query := GenerateUnrelated(rng, 1)[0]
	// Document i and its two newer versions, 100+i and 200+i, are the i-th nearest.
	// The items are too far apart for the rule to demote any.
	documents := NewDocuments(1000, "far", GenerateUnrelated(rng, 300))
	for i := range 6 {
		vector := slices.Clone(query)
		vector[i] += 4 + 0.3*float32(i)
		for version, v := range [][]float32{vector, vector, GenerateNearDuplicates(rng, vector, 1)[0]} {
			documents = append(documents, Document{ID: strconv.Itoa(100*version + i), Tenant: "near" + strconv.Itoa(i/3), Vector: v})
		}
	}
	store := PrepareAndFill(t, e(t, table.L2, Dim, c.Add(documents...)))
	parseID := func(hit remote.Hit[F]) int { return expect.Must(strconv.Atoi(hit.ID)) }
	searchItems := func(q Query, o remote.Options[F]) (items []int) {
		q.EfSearch = exhaustiveEfSearch
		for _, hit := range expectDistinct(t, store, c, table.L2, q, o) {
			items = append(items, parseID(hit)%100)
		}
		return items
	}
	q := Query{Vector: query, EfSearch: exhaustiveEfSearch}

	expect.Equal(t, searchItems(q, remote.Options[F]{K: 3}), []int{0, 1, 2})
	expect.Equal(t, searchItems(q, remote.Options[F]{K: 3, Shown: []string{"0", "201"}}), []int{2, 3, 4})
	expect.Equal(t, searchItems(q, remote.Options[F]{K: 3, Group: store.GetTenant, PerGroup: 2}), []int{0, 1, 3})
	expect.Equal(t, searchItems(Query{Vector: query, Tenant: "near1"}, remote.Options[F]{K: 3}), []int{3, 4, 5})
	expect.Equal(t, searchItems(Query{Like: "100"}, remote.Options[F]{K: 2}), []int{1, 2})
	expect.Equal(t, searchItems(Query{Vector: query, Boost: "near1"}, remote.Options[F]{K: 4}), []int{3, 4, 5, 0})
	expect.Equal(t, searchItems(Query{Vector: query, Boost: "near1", Tenant: "near0"}, remote.Options[F]{K: 2}), []int{0, 1})

	getVersion := func(hit remote.Hit[F]) float64 { return float64(parseID(hit)) }
	hits := expectDistinct(t, store, c, table.L2, q, remote.Options[F]{K: 2, Prefer: getVersion, Hidden: true})
	expect.Equal(t, GetIDs(hits), []string{"200", "201"})
	expect.Equal(t, GetIDs(hits[1].Hidden), []string{"1", "101"})

	hits, _, err := store.Find(q, remote.Options[F]{K: 10, Rule: filter.Distinct(1), MaxDistance: filter.Within(20), Shown: []string{"999999"}})
	expect.True(t, err == nil && len(hits) == 2, "got %v, %v", GetIDs(hits), err)

	// Documents 0 and 1 are 34.49 apart, which a sketch cannot tell from 35.5.
	for distance, second := range map[float32]int{33: 1, 35.5: 2} {
		hits, report, err := store.Find(q, remote.Options[F]{K: 2, Rule: filter.MinDistance(distance)})
		expect.NoError(t, err)
		expect.True(t, parseID(hits[1])%100 == second && !report.Approximate, "at %v got %v, %+v", distance, GetIDs(hits), report)
	}
}

func (e Engine[F]) testBadInput(t *testing.T) {
	vectors := GenerateUnrelated(oracle.Rand(5), 20)
	store := expect.Must(e(t, table.Cosine, Dim, NewDocuments(0, "a", vectors)).Open())
	for phrase, q := range map[string]Query{
		"has 2 dimensions": {Vector: []float32{1, 2}},
		"has 0 dimensions": {},
		"NaN":              {Vector: slices.Repeat([]float32{float32(math.NaN())}, Dim)},
		"is zero":          {Vector: make([]float32, Dim)},
		`"77"`:             {Like: "77"},
		"EfSearch is -1":   {Vector: vectors[0], EfSearch: -1},
		"both":             {Like: "1", Vector: vectors[0]},
	} {
		_, _, err := store.Find(q, remote.Options[F]{K: 3})
		expect.ErrorContains(t, err, phrase)
	}
	_, _, err := store.Find(Query{Vector: vectors[0]}, remote.Options[F]{})
	expect.ErrorContains(t, err, "k is 0")

	hits, _, err := store.Find(Query{Vector: vectors[0], Tenant: `a' OR "x"}`}, remote.Options[F]{K: 3})
	expect.True(t, err == nil && len(hits) == 0, "got %v, %v", GetIDs(hits), err)
}
