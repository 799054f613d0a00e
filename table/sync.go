package table

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/build"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// Sync synchronizes the table with a store, in one pass over its vectors.
// It adds what is new, replaces what has changed and deletes what is missing,
// all in one change. If it fails, nothing has changed.
//
// batches yields every vector of the store with its id or its name, in any order,
// and may reuse its slices. If one appears twice, as it can during concurrent writes
// to the store, the last wins. A zero vector under [Cosine] is skipped, as stores
// skip it. Sync holds a copy of all the vectors while it runs.
func (t *Table) Sync(ctx context.Context, batches iter.Seq2[Items, error]) error {
	w, err := t.unwrap().Write(ctx)
	if err != nil {
		return err
	}
	defer w.Done()
	store := snapshot{vectors: map[key][]float32{}}
	for batch, err := range batches {
		if err == nil {
			err = store.addBatch(w.Value(), batch)
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	request, unchanged := store.diffTable(w.Value())
	_, err = writeLocked(ctx, w, request, build.Source{Vector: func(id int64) []float32 { return unchanged[id] }, External: true})
	return err
}

// A key identifies a document of a store. It has no id if it has only a name.
type key struct {
	id   int64
	name string
}

const noID = -1

// A snapshot holds the vectors of a store, in order of first appearance.
type snapshot struct {
	keys    []key
	vectors map[key][]float32
}

func (s *snapshot) addBatch(v *cutoff.View, batch Items) error {
	n := len(batch.Vectors)
	switch {
	case n > 0 && batch.IDs == nil && batch.Names == nil:
		return errors.New("a batch has neither ids nor names")
	case batch.IDs != nil && len(batch.IDs) != n:
		return fmt.Errorf("a batch has %d ids for %d vectors", len(batch.IDs), n)
	case batch.Names != nil && len(batch.Names) != n:
		return fmt.Errorf("a batch has %d names for %d vectors", len(batch.Names), n)
	}
	for i, vector := range batch.Vectors {
		k := key{id: noID}
		if batch.IDs != nil {
			k.id = batch.IDs[i]
		}
		if batch.Names != nil {
			k.name = batch.Names[i]
		}
		_, err := space.Scale(vector, v.Dim, v.Metric == Cosine)
		if errors.Is(err, space.ErrZero) {
			continue
		}
		if err != nil {
			return fmt.Errorf("%v: %w", k, err)
		}
		if s.vectors[k] == nil {
			s.keys = append(s.keys, k)
		}
		s.vectors[k] = slices.Clone(vector)
	}
	return nil
}

func (k key) String() string {
	if k.name != "" {
		return fmt.Sprintf("%q", k.name)
	}
	return fmt.Sprint("id ", k.id)
}

// diffTable returns the request that makes v equal to s, and the vectors that it leaves unchanged.
func (s *snapshot) diffTable(v *cutoff.View) (request build.Request, unchanged map[int64][]float32) {
	request, unchanged = build.Request{Replace: true}, map[int64][]float32{}
	signer := v.Signer()
	for _, k := range s.keys {
		vector, id := s.vectors[k], k.id
		if known, ok := v.ID(k.name); ok && id == noID {
			id = known
		}
		scale, _ := space.Scale(vector, v.Dim, v.Metric == Cosine)
		known := v.Row(id) != cutoff.NoRow && v.Name(id) == k.name
		if known && signer.Unchanged(v.Row(id), vector, scale) {
			unchanged[id] = vector
			continue
		}
		request.Vectors = append(request.Vectors, vector)
		if k.id != noID {
			request.IDs = append(request.IDs, k.id)
		}
		if k.name != "" {
			request.Names = append(request.Names, k.name)
		}
	}
	for id := range v.All() {
		if unchanged[id] == nil {
			request.Delete = append(request.Delete, id)
		}
	}
	return request, unchanged
}
