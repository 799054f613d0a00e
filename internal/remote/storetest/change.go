package storetest

import (
	"context"
	"errors"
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

func (e Engine[F]) testChanges(t *testing.T) {
	rng, c := oracle.Rand(6), Corpus{}
	vectors := GenerateUnrelated(rng, 300)
	collection := e(t, table.Cosine, Dim, c.Add(NewDocuments(0, "old", slices.Concat(vectors, GenerateNearDuplicates(rng, vectors[2], 1)))...))
	store := PrepareAndFill(t, collection)
	search := func(query []float32) []string {
		return GetIDs(expectDistinct(t, store, c, table.Cosine, Query{Vector: query, EfSearch: exhaustiveEfSearch}, remote.Options[F]{K: 5}))
	}

	// New documents and changed ones become near-duplicates, and document 300 stops being one.
	expect.NoError(t, collection.Write(c.Add(NewDocuments(1000, "new", GenerateNearDuplicates(rng, vectors[0], 20))...)...))
	expect.NoError(t, collection.Write(c.Add(NewDocuments(10, "moved", [][]float32{vectors[1], vectors[1]})...)...))
	expect.NoError(t, collection.Write(c.Add(NewDocuments(300, "moved", oracle.Gaussian(rng, vectors[2], 0.9, 1))...)...))
	// A change to anything but the vector leaves the sketch current.
	expect.NoError(t, collection.Write(Document{ID: "20", Tenant: "renamed", Vector: vectors[20]}))
	expect.NoError(t, collection.Delete("3"))

	for _, written := range []int{23, 0} {
		search(vectors[0])
		search(vectors[1])
		expect.Equal(t, search(vectors[2])[:2], []string{"2", "300"})
		expect.True(t, !slices.Contains(search(vectors[3]), "3"), "a deleted document came back")
		expect.Equal(t, expect.Must(store.Fill(t.Context(), nil)), remote.Progress{Written: written})
	}
}

// testConcurrentWriter keeps every document a near-duplicate of one of a few items.
// Its tenant names the item, so a reply shows what was true when it was made.
func (e Engine[F]) testConcurrentWriter(t *testing.T) {
	const items, documents, k = 120, 600, 8
	rng := oracle.Rand(7)
	centers := GenerateUnrelated(rng, items)
	newVersion := func(id, item int) Document {
		return Document{ID: strconv.Itoa(id), Tenant: strconv.Itoa(item), Vector: GenerateNearDuplicates(rng, centers[item], 1)[0]}
	}
	var first []Document
	for id := range documents {
		first = append(first, newVersion(id, id%items))
	}
	collection := e(t, table.Cosine, Dim, first)
	store := PrepareAndFill(t, collection)

	const hotItems, rounds = 5, 40
	ctx, stop := context.WithCancel(t.Context())
	var group sync.WaitGroup
	defer group.Wait()
	defer stop()
	halfway := make(chan struct{})
	group.Go(func() {
		defer stop()
		for round := range rounds {
			if round == rounds/2 {
				close(halfway)
			}
			inserted, updated := newVersion(documents+round, rng.IntN(hotItems)), newVersion(rng.IntN(documents), rng.IntN(hotItems))
			if err := errors.Join(collection.Write(inserted, updated), collection.Delete(strconv.Itoa(round))); err != nil {
				t.Error(err)
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
	// The worker is stopped for the first half, and behind for the second.
	group.Go(func() {
		<-halfway
		for ctx.Err() == nil {
			if _, err := store.Fill(ctx, nil); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		}
	})

	for i := 0; ctx.Err() == nil; i++ {
		hits, _, err := store.Find(Query{Vector: centers[i%hotItems]}, remote.Options[F]{K: k, Rule: filter.Distinct(1)})
		expect.NoError(t, err)
		found := map[string]bool{}
		for _, hit := range hits {
			found[store.GetTenant(hit)] = true
		}
		expect.True(t, len(found) == k, "%v are of only %d items", GetIDs(hits), len(found))
	}
}

func (e Engine[F]) testPreparing(t *testing.T) {
	rng, c := oracle.Rand(8), Corpus{}
	vectors := GenerateUnrelated(rng, 200)
	collection := e(t, table.Cosine, Dim, nil)
	_, err := collection.Prepare(0, nil)
	expect.ErrorContains(t, err, "too few", "Config.Unit")
	expect.NoError(t, collection.Write(c.Add(NewDocuments(0, "a", vectors[:10])...)...))
	_, err = collection.Prepare(0, nil)
	expect.ErrorContains(t, err, "10 vectors", "Config.Unit")
	expect.NoError(t, collection.Write(c.Add(NewDocuments(10, "a", vectors[10:])...)...))

	rejected := errors.New("rejected")
	_, err = collection.Prepare(0, func(string) error { return rejected })
	expect.Is(t, err, rejected)
	_, err = expect.Must(collection.Open()).Fill(t.Context(), nil)
	expect.Is(t, err, remote.ErrNotPrepared)

	// Another program prepares the store, with another distance scale, while this one waits
	// for approval. Sketches on two scales would not be comparable.
	var winner Store[F]
	loser := expect.Must(collection.Prepare(0.5, func(string) (err error) {
		winner, err = collection.Prepare(1, nil)
		return err
	}))
	expect.Must(winner.Fill(t.Context(), nil))
	expect.NoError(t, collection.Write(c.Add(NewDocuments(1000, "a", GenerateNearDuplicates(rng, vectors[0], 3))...)...))
	expect.Must(loser.Fill(t.Context(), nil))
	expectDistinct(t, loser, c, table.Cosine, Query{Vector: vectors[0]}, remote.Options[F]{K: 5})
	expect.Must(collection.Prepare(0, func(string) error { return rejected }))
}

func (e Engine[F]) testWorkers(t *testing.T) {
	const n = 2000
	collection := e(t, table.L2, Dim, NewDocuments(0, "a", GenerateUnrelated(oracle.Rand(9), n)))
	store := expect.Must(collection.Prepare(0, nil))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stopped, err := store.Fill(ctx, func(p remote.Progress) {
		if p.Written > 0 {
			cancel()
		}
	})
	expect.Is(t, err, context.Canceled)
	expect.True(t, stopped.Written > 0 && stopped.Written+stopped.Left == n, "got %+v", stopped)

	var written [2]int
	var group sync.WaitGroup
	for i := range written {
		group.Go(func() { written[i] = expect.Must(store.Fill(t.Context(), nil)).Written })
	}
	group.Wait()
	expect.Equal(t, stopped.Written+written[0]+written[1], n)
	expect.Equal(t, expect.Must(store.Fill(t.Context(), nil)), remote.Progress{})
}
