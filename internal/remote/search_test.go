package remote_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
	"github.com/lotusfilter/lotusfilter/table"
)

func TestDefaultRule(t *testing.T) { storetest.RunDefaultRule(t, memoryEngine) }

// A groupCase has 300 unrelated documents, and a duplicate group around its query.
type groupCase struct {
	*memoryStore
	corpus       storetest.Corpus
	query        []float32
	fromSketches bool
}

// runGroupCase runs a test on a group whose members are the given fraction of the distance scale apart.
func runGroupCase(t *testing.T, size int, fraction float64, test func(*testing.T, groupCase)) {
	rng, corpus := oracle.Rand(1), storetest.Corpus{}
	center := storetest.GenerateUnrelated(rng, 1)[0]
	group := storetest.GenerateGroup(rng, center, fraction, size+1)
	documents := corpus.Add(slices.Concat(
		storetest.NewDocuments(0, "other", storetest.GenerateUnrelated(rng, 300)),
		storetest.NewDocuments(1000, "member", group[:size]),
	)...)
	memoryEngine.RunOnVectorsAndSketches(t, documents, func(t *testing.T, store storetest.Store[string], fromSketches bool) {
		test(t, groupCase{store.(*memoryStore), corpus, group[size], fromSketches})
	})
}

// search returns the ids of a full result, and the number of group members in it.
func (c groupCase) search(t *testing.T, o options, maxRequestCount int) (ids []string, memberCount int) {
	t.Helper()
	hits, report, err := c.Find(storetest.Query{Vector: c.query}, o)
	expect.True(t, err == nil && len(hits) == o.K && !report.Dry, "got %v, %+v, %v", storetest.GetIDs(hits), report, err)
	expect.True(t, len(c.requests) <= maxRequestCount, "got %d requests, expected at most %d", len(c.requests), maxRequestCount)
	return storetest.GetIDs(hits), storetest.CountTenants(c, hits)["member"]
}

func TestUnrelatedDocumentsTakeOneRequest(t *testing.T) {
	runGroupCase(t, 0, 0, func(t *testing.T, c groupCase) {
		ids, _ := c.search(t, options{K: 10}, 1)
		c.corpus.ExpectBalanced(t, c.query, nil, ids, c.fromSketches)
		expect.Equal(t, c.lookUpCount, 0)
	})
}

func TestGroupSizeChangesNoResult(t *testing.T) {
	for _, size := range []int{50, 255, 256, 2500} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			runGroupCase(t, size, 0.02, func(t *testing.T, c groupCase) {
				for k, maxRequestCount := range map[int]int{1: 2, 3: 4, 10: 3, 40: 2} {
					ids, memberCount := c.search(t, options{K: k}, maxRequestCount)
					c.corpus.ExpectBalanced(t, c.query, nil, ids[:min(k, 10)], c.fromSketches)
					expect.Equal(t, memberCount, min(k, 5))
					expect.True(t, c.lookUpCount <= 1, "K=%d took %d look-ups", k, c.lookUpCount)
				}
				_, memberCount := c.search(t, options{K: 10, Rule: filter.Distinct(1)}, 3)
				expect.Equal(t, memberCount, 1)
				_, memberCount = c.search(t, options{K: 10, Rule: filter.Adaptive(0)}, 2)
				expect.Equal(t, memberCount, 10)
			})
		})
	}
}

// Near 0.001 and 0.08, a sketch and the store disagree about which members are inside a ball.
func TestGroupsOfAnySpreadArePassed(t *testing.T) {
	// At 0.06, many members are not near-duplicates of each other, so the rule does not defer them.
	for fraction, expectedMemberCount := range map[float64]int{0: 1, 0.0001: 1, 0.0007: 5, 0.001: 5, 0.002: 5, 0.04: 5, 0.06: 10} {
		t.Run(fmt.Sprint(fraction), func(t *testing.T) {
			runGroupCase(t, 5000, fraction, func(t *testing.T, c groupCase) {
				_, memberCount := c.search(t, options{K: 10}, 5)
				expect.Equal(t, memberCount, expectedMemberCount)
			})
		})
	}
}

func TestDeferredMembersCompleteAResult(t *testing.T) {
	runGroupCase(t, 2500, 0.02, func(t *testing.T, c groupCase) {
		hits, report, err := c.Find(storetest.Query{Vector: c.query}, options{K: 320})
		expect.True(t, err == nil && report.Dry, "got %+v, %v", report, err)
		expect.Equal(t, storetest.CountTenants(c, hits), map[string]int{"member": 20, "other": 300})
	})
}

func TestFullGroupsDoNotSuppressOtherMembers(t *testing.T) {
	runGroupCase(t, 2500, 0.02, func(t *testing.T, c groupCase) {
		nearest, _ := c.search(t, options{K: 500, Rule: filter.Adaptive(0)}, 2)
		getGroup := func(hit remote.Hit[string]) string {
			if slices.Contains(nearest, hit.ID) {
				return "nearest"
			}
			return hit.ID
		}
		_, memberCount := c.search(t, options{K: 10, Group: getGroup, PerGroup: 1}, 4)
		expect.Equal(t, memberCount, 5)

		// If one group holds all members, the search still reaches the other documents.
		_, memberCount = c.search(t, options{K: 4, Group: c.GetTenant, PerGroup: 2}, 8)
		expect.Equal(t, memberCount, 2)
	})
}

func TestShortReplyIsFollowedByAScan(t *testing.T) {
	runGroupCase(t, 2500, 0.02, func(t *testing.T, c groupCase) {
		c.maxIndexResults = 20
		ids, _ := c.search(t, options{K: 10}, 3)
		c.corpus.ExpectBalanced(t, c.query, nil, ids, c.fromSketches)
		expect.True(t, !c.requests[0].Exact && c.requests[1].Exact, "got %+v", c.requests)
	})
}

func TestBallCenterIsDeletedDuringASearch(t *testing.T) {
	runGroupCase(t, 2500, 0.02, func(t *testing.T, c groupCase) {
		expected, _ := c.search(t, options{K: 10, Rule: filter.Distinct(1)}, 3)
		c.deletedID = expected[0]
		ids, _ := c.search(t, options{K: 10, Rule: filter.Distinct(1)}, 3)
		expect.Equal(t, ids, expected)
	})
}

// A fixedReply is a store that always returns the same documents.
type fixedReply []document

func (r fixedReply) FindBest(context.Context, remote.Request) ([]document, error) {
	return slices.Clone(r), nil
}

func (fixedReply) LookUp(context.Context, []string, bool) ([]document, error) { return nil, nil }

func BenchmarkSearch(b *testing.B) {
	scheme, query := expect.Must(remote.LoadScheme(savedSettings, "s", "v", 0)), make([]float32, 64)
	var store fixedReply
	for i, vector := range oracle.Gaussian(oracle.Rand(1), query, 0.7, 40) {
		hit := remote.Hit[string]{ID: strconv.Itoa(i), Distance: float32(i)}
		store = append(store, document{Hit: hit, Sketch: scheme.ComputeSketch(vector)})
	}
	for b.Loop() {
		_, _, err := remote.Search(b.Context(), scheme, store, remote.Target{Vector: query}, options{K: 10})
		expect.NoError(b, err)
	}
}

// createGroups returns a store of 110 groups of near-duplicates in 384 dimensions, and a query.
func createGroups(t testing.TB, groupSize int) (*memoryStore, []float32) {
	const dim = 384
	rng := oracle.Rand(1)
	centers := oracle.Gaussian(rng, make([]float32, dim), 1, 111)
	var vectors [][]float32
	for _, center := range centers[1:] {
		vectors = append(vectors, oracle.Gaussian(rng, center, 0.1, groupSize)...)
	}
	store := memoryEngine(t, table.L2, dim, storetest.NewDocuments(0, "", vectors)).(*memoryStore)
	store.scheme = expect.Must(remote.MeasureScheme(t.Context(), remote.Settings{Dim: dim, Unit: 2 * dim}, nil, nil))
	return store, centers[0]
}

func TestCancelStopsASearchAmongManyGroups(t *testing.T) {
	store, query := createGroups(t, 90)
	hits, _, err := store.Find(storetest.Query{Vector: query}, options{K: 100, Rule: filter.Distinct(1)})
	expect.True(t, err == nil && len(hits) == 100 && len(store.requests) <= 6, "got %d hits in %d requests, %v", len(hits), len(store.requests), err)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	store.requests = nil
	cancelOnFirstCall := func(remote.Hit[string]) float64 {
		cancel()
		return 0
	}
	_, _, err = remote.Search(ctx, store.scheme, store, remote.Target{Vector: query, EfSearch: 40}, options{K: 100, Prefer: cancelOnFirstCall})
	expect.Is(t, err, context.Canceled)
	expect.Equal(t, len(store.requests), 1)
}

// The time should grow in proportion to the size of the groups.
func BenchmarkManyGroups(b *testing.B) {
	for _, groupSize := range []int{12, 90} {
		for name, rule := range map[string]filter.Rule{"Balanced": filter.Balanced(1), "Distinct": filter.Distinct(1)} {
			b.Run(fmt.Sprint(name, groupSize), func(b *testing.B) {
				store, query := createGroups(b, groupSize)
				for b.Loop() {
					_, _, err := store.Find(storetest.Query{Vector: query}, options{K: 100, Rule: rule})
					expect.NoError(b, err)
				}
			})
		}
	}
}
