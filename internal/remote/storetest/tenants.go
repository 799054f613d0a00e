package storetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/table"
)

func (e Engine[F]) testLookUpsObeyFilter(t *testing.T) {
	vectors := GenerateUnrelated(oracle.Rand(13), 200)
	store := PrepareAndFill(t, e(t, table.L2, Dim, slices.Concat(NewDocuments(0, "own", vectors), NewDocuments(1000, "other", vectors[:1]))))
	for _, boost := range []string{"", "own"} {
		// Document 1000 is another tenant's duplicate of document 0, and there is no document 2000.
		for _, id := range []string{"1000", "2000"} {
			hits, _, err := store.Find(Query{Vector: vectors[0], Tenant: "own", Boost: boost}, remote.Options[F]{K: 1, Shown: []string{id}})
			expect.NoError(t, err)
			expect.Equal(t, GetIDs(hits), []string{"0"})
		}
	}
	for _, id := range []string{"1000", "2000"} {
		_, _, err := store.Find(Query{Like: id, Tenant: "own"}, remote.Options[F]{K: 1})
		expect.Is(t, err, table.ErrUnknownID)
	}
}

// A tenantModel is the state of one tenant. Each of its documents is a near-duplicate of one
// item. All tenants have the same items and the same ids, so any leak changes a result.
type tenantModel[F any] struct {
	name       string
	rng        *rand.Rand
	centers    [][]float32
	vectors    Corpus
	items      map[string]int
	collection Collection[F]
	remove     func(tenant, id string) error
	store      Store[F]
}

const tenantIDCount = 60

// RunTenantModel checks that each tenant gets the results of a brute-force search of its own documents,
// while the others write theirs and a worker lags. The collection is empty, has the metric L2,
// and identifies a document by its tenant and id.
func RunTenantModel[F any](t *testing.T, collection Collection[F], tenants []string, remove func(tenant, id string) error) {
	const itemCount, roundCount = 25, 25
	store := expect.Must(collection.Prepare(Scale, nil))
	centers := GenerateUnrelated(oracle.Rand(14), itemCount)

	ctx, stopWorker := context.WithCancel(t.Context())
	var worker, writers sync.WaitGroup
	worker.Go(func() {
		for remote.Sleep(ctx, 150*time.Millisecond) == nil {
			if _, err := store.Fill(ctx, nil); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		}
	})
	for i, name := range tenants {
		m := &tenantModel[F]{name, oracle.Rand(uint64(20 + i)), centers, Corpus{}, map[string]int{}, collection, remove, store}
		writers.Go(func() {
			err := m.write(tenantIDCount)
			for round := 0; err == nil && round < roundCount; round++ {
				err = errors.Join(m.write(3), m.checkSearch(), m.checkSearch(), m.checkSearch())
			}
			if err != nil {
				t.Errorf("tenant %s: %v", name, err)
			}
		})
	}
	writers.Wait()
	stopWorker()
	worker.Wait()
	expect.Equal(t, expect.Must(store.Fill(t.Context(), nil)).Left, 0)

	// Without a filter, documents that share an id are distinct hits, and cannot be named by it.
	var documents []Document
	far := oracle.Gaussian(oracle.Rand(15), slices.Repeat([]float32{50}, Dim), 1, len(tenants))
	for i, name := range tenants {
		documents = append(documents, Document{ID: "999", Tenant: name, Vector: far[i]})
	}
	expect.NoError(t, collection.Write(documents...))
	hits, _, err := store.Find(Query{Vector: far[0], EfSearch: exhaustiveEfSearch}, remote.Options[F]{K: len(tenants)})
	expect.NoError(t, err)
	expect.Equal(t, GetIDs(hits), slices.Repeat([]string{"999"}, len(tenants)))
	expect.True(t, len(CountTenants(store, hits)) == len(tenants) && store.GetTenant(hits[0]) == tenants[0], "got %+v", hits)
	_, _, err = store.Find(Query{Like: "999"}, remote.Options[F]{K: 1})
	expect.ErrorContains(t, err, "ambiguous")
}

func (m *tenantModel[F]) chooseID() string { return strconv.Itoa(m.rng.IntN(tenantIDCount)) }

// write sets the vectors of count random ids, and deletes another.
func (m *tenantModel[F]) write(count int) error {
	var documents []Document
	for range count {
		id, item := m.chooseID(), m.rng.IntN(len(m.centers))
		m.vectors[id], m.items[id] = GenerateNearDuplicates(m.rng, m.centers[item], 1)[0], item
		documents = append(documents, Document{ID: id, Tenant: m.name, Vector: m.vectors[id]})
	}
	id := m.chooseID()
	delete(m.vectors, id)
	delete(m.items, id)
	return cmp.Or(m.collection.Write(documents...), m.remove(m.name, id))
}

// checkSearch compares the hits, distances and suppressed documents of a random query with the model's.
func (m *tenantModel[F]) checkSearch() error {
	query := oracle.Gaussian(m.rng, m.centers[m.rng.IntN(len(m.centers))], 0.5, 1)[0]
	q := Query{Vector: query, Tenant: m.name, EfSearch: exhaustiveEfSearch}
	o := remote.Options[F]{K: 4, Rule: filter.Distinct(0), Hidden: true, Shown: []string{m.chooseID(), m.chooseID()}}
	switch m.rng.IntN(3) {
	case 0:
		q.Vector, q.Like = nil, m.chooseID()
		query = m.vectors[q.Like]
	case 1:
		q.Boost = m.name
	}
	hits, _, err := m.store.Find(q, o)
	switch {
	case query == nil && errors.Is(err, table.ErrUnknownID):
		return nil
	case query == nil || err != nil:
		return fmt.Errorf("the query is like %q, whose vector is %v, and the error is %w", q.Like, query, err)
	}

	// The results are the nearest documents of the nearest items that are not shown.
	isTaken := map[int]bool{}
	for _, id := range append(o.Shown, q.Like) {
		if item, exists := m.items[id]; exists {
			isTaken[item] = true
		}
	}
	var expected []string
	for _, id := range m.vectors.findNearest(query, len(m.vectors)) {
		if !isTaken[m.items[id]] && len(expected) < o.K {
			expected, isTaken[m.items[id]] = append(expected, id), true
		}
	}
	// A ranking's scores may be too coarse to order the documents of one item.
	if !slices.EqualFunc(GetIDs(hits), expected, func(a, b string) bool { return a == b || q.Boost != "" && m.items[a] == m.items[b] }) {
		return fmt.Errorf("got %v, expected %v; Like is %q and Boost %q", GetIDs(hits), expected, q.Like, q.Boost)
	}
	for _, result := range hits {
		for _, hit := range append(result.Hidden, result) {
			vector := m.vectors[hit.ID]
			if m.store.GetTenant(hit) != m.name || vector == nil || m.items[hit.ID] != m.items[result.ID] ||
				q.Boost == "" && math.Abs(float64(hit.Distance)/oracle.L2(query, vector)-1) > 1e-3 {
				return fmt.Errorf("%+v under result %s does not match the tenant's own document", hit, result.ID)
			}
		}
	}
	return nil
}
