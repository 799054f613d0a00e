// Package storetest holds the tests that every engine must pass, and starts
// PostgreSQL for those that need it.
package storetest

import (
	"context"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/table"
)

// A Document is what the tests store. Its id is a number in decimal.
type Document struct {
	ID, Tenant string
	Vector     []float32
}

// A Collection is a table or an index with an HNSW graph, as another program
// that knows nothing of sketches sees it. Searches see a change when its call returns.
type Collection[F any] interface {
	// Write inserts documents, or sets the tenant and the vector of those that exist.
	Write(documents ...Document) error
	Delete(id string) error
	Open() (Store[F], error)
	Prepare(distanceScale float32, approve func(string) error) (Store[F], error)
}

// A Query is what both engines support.
type Query struct {
	Vector       []float32
	Like, Tenant string
	// Boost, if set, is a tenant whose documents the engine's own ranking puts first.
	Boost    string
	EfSearch int
}

// A Store is a module's searcher and worker.
type Store[F any] interface {
	Find(q Query, o remote.Options[F]) ([]remote.Hit[F], filter.Report, error)
	Fill(ctx context.Context, report func(remote.Progress)) (remote.Progress, error)
	GetTenant(hit remote.Hit[F]) string
}

// An Engine makes a collection that holds the documents until the test ends.
type Engine[F any] func(t testing.TB, metric table.Metric, dim int, documents []Document) Collection[F]

// RequireEnv returns the variable that names an engine. Without it a test skips, but fails in CI.
func RequireEnv(t testing.TB, name, advice string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		expect.True(t, os.Getenv("CI") == "", "CI must set %s", name)
		t.Skipf("%s is not set: %s", name, advice)
	}
	return value
}

// NewDocuments makes documents of vectors, with ids that count from first.
func NewDocuments(first int, tenant string, vectors [][]float32) []Document {
	documents := make([]Document, len(vectors))
	for i, vector := range vectors {
		documents[i] = Document{ID: strconv.Itoa(first + i), Tenant: tenant, Vector: vector}
	}
	return documents
}

// GetIDs returns the ids of hits.
func GetIDs[F any](hits []remote.Hit[F]) (ids []string) {
	for _, hit := range hits {
		ids = append(ids, hit.ID)
	}
	return ids
}

// Dim is that of the tests' vectors.
const Dim = 32

// exhaustiveEfSearch is an EfSearch that covers a small collection, for tests that expect
// certain ids. At lower values the engines occasionally miss a neighbour.
const exhaustiveEfSearch = 400

// GenerateUnrelated returns vectors that are all far apart.
func GenerateUnrelated(rng *rand.Rand, n int) [][]float32 {
	return oracle.Gaussian(rng, make([]float32, Dim), 1, n)
}

// GenerateNearDuplicates returns near-duplicates of a vector from [GenerateUnrelated].
// They are about 0.001 of the distance scale apart, so the default rule excludes some as duplicates.
func GenerateNearDuplicates(rng *rand.Rand, of []float32, n int) [][]float32 {
	return oracle.Gaussian(rng, of, 0.03, n)
}

// PrepareAndFill prepares a collection and fills in all its sketches.
func PrepareAndFill[F any](t testing.TB, c Collection[F]) Store[F] {
	t.Helper()
	store := expect.Must(c.Prepare(0, nil))
	expect.Equal(t, expect.Must(store.Fill(t.Context(), nil)).Left, 0)
	return store
}

// CountTenants returns the number of hits of each tenant.
func CountTenants[F any](store Store[F], hits []remote.Hit[F]) map[string]int {
	counts := map[string]int{}
	for _, hit := range hits {
		counts[store.GetTenant(hit)]++
	}
	return counts
}

// Run runs all the tests on an engine.
func Run[F any](t *testing.T, engine Engine[F]) {
	for metric := range metrics {
		t.Run(table.Metric(metric).String(), func(t *testing.T) { engine.testEveryStage(t, table.Metric(metric)) })
	}
	t.Run("a duplicate cluster with a deleted member", engine.testClusterWithDeletedMember)
	t.Run("duplicate clusters larger than any request", engine.testLargeClusters)
	RunDefaultRule(t, engine)
	t.Run("options", engine.testOptions)
	t.Run("look-ups obey the filter", engine.testLookUpsObeyFilter)
	t.Run("bad input", engine.testBadInput)
	t.Run("another program's changes", engine.testChanges)
	t.Run("a concurrent writer", engine.testConcurrentWriter)
	t.Run("preparing", engine.testPreparing)
	t.Run("workers", engine.testWorkers)
}
