package remote_test

import (
	"context"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
	"github.com/lotusfilter/lotusfilter/table"
)

// A narrowStore misses its first document below a given EfSearch, as a graph may.
type narrowStore struct {
	*memoryStore
	requiredEfSearch int
}

func (s narrowStore) FindBest(ctx context.Context, r remote.Request) ([]document, error) {
	r.N++
	reply, err := s.memoryStore.FindBest(ctx, r)
	reply = slices.DeleteFunc(reply, func(d document) bool { return d.ID == "0" && r.EfSearch < s.requiredEfSearch })
	return reply[:r.N-1], err
}

func TestEfSearchRisesOnlyWhileAllCandidatesAreUnrelated(t *testing.T) {
	// In many dimensions, unrelated vectors are all about the distance scale apart.
	const dim = 400
	vectors := oracle.Gaussian(oracle.Rand(1), make([]float32, dim), 1, 200)
	store := memoryEngine(t, table.L2, dim, storetest.NewDocuments(0, "", vectors)).(*memoryStore)
	scheme := expect.Must(remote.MeasureScheme(t.Context(), remote.Settings{Dim: dim, Unit: 2 * dim}, nil, nil))
	for _, c := range []struct {
		required, given, initial int
		expected                 []int
	}{
		{0, 0, 0, []int{40}}, {100, 0, 0, []int{40, 300}}, {500, 0, 0, []int{40, 300, 1000}},
		{100, 0, 100, []int{100}}, {200, 0, 100, []int{100, 300}}, {500, 64, 100, []int{64}},
	} {
		store.requests = nil
		hits, _, err := remote.Search(t.Context(), scheme, narrowStore{store, c.required}, remote.Target{Vector: vectors[0], EfSearch: c.given, InitialEfSearch: c.initial}, options{K: 10})
		expect.NoError(t, err)
		var requested []int
		for _, r := range store.requests {
			requested = append(requested, r.EfSearch)
		}
		expect.Equal(t, requested, c.expected)
		expect.Equal(t, hits[0].ID == "0", c.given == 0)
	}
}
