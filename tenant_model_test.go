package lotusfilter_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

const tenantDim = 16

// tenantShapes draws a vector of each tenant, around that tenant's center.
var tenantShapes = map[string]func(rng *rand.Rand, center []float32) []float32{
	"wide":        func(rng *rand.Rand, center []float32) []float32 { return oracle.Gaussian(rng, center, 1, 1)[0] },
	"tight":       func(rng *rand.Rand, center []float32) []float32 { return oracle.Gaussian(rng, center, 0.12, 1)[0] },
	"boilerplate": func(rng *rand.Rand, center []float32) []float32 { return oracle.Gaussian(rng, center, 0.01, 1)[0] },
	"distant": func(rng *rand.Rand, _ []float32) []float32 {
		return oracle.Gaussian(rng, slices.Repeat([]float32{20}, tenantDim), 1, 1)[0]
	},
	"line": func(rng *rand.Rand, center []float32) []float32 {
		return append([]float32{10 * rng.Float32()}, center[1:]...)
	},
	"long": func(rng *rand.Rand, _ []float32) []float32 {
		return oracle.Gaussian(rng, make([]float32, tenantDim), []float64{30, 1, 1, 1}[rng.IntN(4)], 1)[0]
	},
	"versions": func(rng *rand.Rand, center []float32) []float32 {
		document := oracle.Gaussian(oracle.Rand(rng.Uint64N(40)), center, 1, 1)[0]
		return oracle.Gaussian(rng, document, 0.05*float64(rng.IntN(2)), 1)[0]
	},
}

// A tenantModel is an index of several tenants beside a map of what it must hold.
// Saves, compactions and the index's own rebuilds run beside its steps.
type tenantModel struct {
	ix        *lotusfilter.Index
	vectors   map[string][]float32 // by name, which starts with the tenant
	highestID int64
	nameCount int

	rng       *rand.Rand
	tenants   []string
	batchSize int
	path      string

	// states holds a digest of the contents after each change.
	states     []uint64
	saves      []func(expect.T) // each checks a save once background has ended
	background errgroup.Group
	// concurrentWriteCount counts the writes that a rebuild overlapped.
	concurrentWriteCount int
}

func newTenantModel(seed uint64, batchSize int, directory string) *tenantModel {
	m := &tenantModel{vectors: map[string][]float32{}, highestID: -1, rng: oracle.Rand(seed), batchSize: batchSize, states: []uint64{0}}
	m.tenants, m.path = slices.Sorted(maps.Keys(tenantShapes)), filepath.Join(directory, fmt.Sprint(seed))
	m.rng.Shuffle(len(m.tenants), func(i, j int) { m.tenants[i], m.tenants[j] = m.tenants[j], m.tenants[i] })
	m.tenants = m.tenants[:4]
	m.ix = expect.Must(lotusfilter.Build(ctx, nil, lotusfilter.Config{Dim: tenantDim, Training: filter.Training{K: 3}}))
	return m
}

func (m *tenantModel) drawVector(tenant string) []float32 {
	center := oracle.Gaussian(oracle.Rand(uint64(crc32.ChecksumIEEE([]byte(tenant)))), make([]float32, tenantDim), 1, 1)[0]
	return tenantShapes[tenant](m.rng, center)
}

func (m *tenantModel) listNames(tenant string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.vectors)), func(name string) bool { return !strings.HasPrefix(name, tenant) })
}

func digestItem(name string, vector []float32) uint64 {
	return uint64(crc32.ChecksumIEEE([]byte(name))) * uint64(math.Float32bits(vector[0]))
}

func digestIndex(ix *lotusfilter.Index) (digest uint64) {
	for _, name := range ix.Names("") {
		id, _ := ix.ID(name)
		digest += digestItem(name, expect.Must(ix.Vector(id)))
	}
	return digest
}

// write adds, replaces and deletes some of one tenant's items, at times under a deadline that it may miss.
func (m *tenantModel) write(t expect.T) {
	tenant := m.tenants[m.rng.IntN(len(m.tenants))]
	var batch lotusfilter.Batch
	deletedFraction := []float64{0, 0, 0.05, 0.9}[m.rng.IntN(4)]
	for _, name := range m.listNames(tenant) {
		if draw := m.rng.Float64(); draw < deletedFraction {
			batch.DeleteNames = append(batch.DeleteNames, name)
		} else if draw > 0.99 {
			batch.Names = append(batch.Names, name)
		}
	}
	replacedCount := len(batch.Names)
	for range []int{0, 1, m.batchSize / 8, m.batchSize}[m.rng.IntN(4)] {
		m.nameCount++
		batch.Names = append(batch.Names, fmt.Sprint(tenant, "/", m.nameCount))
	}
	for range batch.Names {
		batch.Vectors = append(batch.Vectors, m.drawVector(tenant))
	}

	limited, cancel := context.WithTimeout(ctx, []time.Duration{200 * time.Microsecond, 3 * time.Millisecond, time.Hour, time.Hour}[m.rng.IntN(4)])
	defer cancel()
	wasRebuilding := m.ix.Info().Rebuilding
	ids, err := m.ix.Apply(limited, batch)
	if errors.Is(err, context.DeadlineExceeded) {
		return
	}
	expect.NoError(t, err)
	if wasRebuilding {
		m.concurrentWriteCount++
	}
	for _, id := range ids[replacedCount:] {
		expect.True(t, id > m.highestID, "id %d was given after %d", id, m.highestID)
		m.highestID = id
	}
	for _, name := range batch.DeleteNames {
		delete(m.vectors, name)
	}
	for i, name := range batch.Names {
		m.vectors[name] = batch.Vectors[i]
	}
	var digest uint64
	for name, vector := range m.vectors {
		digest += digestItem(name, vector)
	}
	m.states = append(m.states, digest)
}

// startSave expects the file to hold the contents at some moment from now on.
func (m *tenantModel) startSave(expect.T) {
	path, first := fmt.Sprint(m.path, ".", len(m.saves)), len(m.states)-1
	m.background.Go(func() error { return m.ix.Save(path) })
	m.saves = append(m.saves, func(t expect.T) {
		saved := expect.Must(lotusfilter.Open(path))
		defer saved.Close()
		expect.True(t, slices.Contains(m.states[first:], digestIndex(saved)), "%s holds no state that the index had", path)
	})
}

func (m *tenantModel) startCompaction(expect.T) {
	m.background.Go(func() error { return m.ix.Compact(ctx) })
}

// check compares the contents, and each tenant's recall with and without its allow-list.
func (m *tenantModel) check(t expect.T) {
	const k, queryCount, minRecall = 10, 3, 0.9
	expect.Equal(t, digestIndex(m.ix), m.states[len(m.states)-1])
	all := slices.Collect(maps.Values(m.vectors))
	for _, tenant := range m.tenants {
		var own [][]float32
		names := m.listNames(tenant)
		for _, name := range names {
			own = append(own, m.vectors[name])
		}
		restricted := lotusfilter.Query{K: k, Only: lotusfilter.NewNameSet(names...)}
		for _, c := range []struct {
			lotusfilter.Query
			vectors [][]float32
		}{{lotusfilter.Query{K: k}, all}, {restricted, own}} {
			missCount := 0
			for range queryCount {
				query := m.drawVector(tenant)
				c.Rule = filter.Adaptive(0)
				hits, _, err := m.ix.Search(ctx, query, c.Query)
				_, distances := oracle.Nearest(oracle.L2, c.vectors, query, k)
				expect.True(t, err == nil && len(hits) == len(distances), "%s: got %v, %v", tenant, hits, err)
				for _, hit := range hits {
					if oracle.Below(float64(distances[len(hits)-1]), oracle.L2(query, m.vectors[hit.Name])) {
						missCount++
					}
				}
			}
			expect.True(t, float64(missCount) <= (1-minRecall)*k*queryCount, "%s misses %d of %d; %+v", tenant, missCount, k*queryCount, m.ix.Info())
		}
		hits, _, err := m.ix.Search(ctx, m.drawVector(m.tenants[0]), restricted)
		isForeign := func(hit lotusfilter.Hit) bool { return !strings.HasPrefix(hit.Name, tenant) }
		expect.True(t, err == nil && len(hits) == min(k, len(own)) && !slices.ContainsFunc(hits, isForeign), "%s: got %v, %v", tenant, hits, err)
	}
}

// run takes stepCount random steps, and checks the index after every checkInterval of them.
func (m *tenantModel) run(t expect.T, stepCount, checkInterval int) {
	defer m.ix.Close()
	steps := slices.Concat(slices.Repeat([]func(expect.T){m.write}, 12), []func(expect.T){m.startSave, m.startCompaction})
	for i := range stepCount {
		steps[m.rng.IntN(len(steps))](t)
		if i%checkInterval == 0 {
			m.check(t)
		}
	}
	expect.NoError(t, m.background.Wait())
	waitForRebuild(t, m.ix)
	m.check(t)
	info := m.ix.Info()
	expect.True(t, info.RebuildErr == nil && 3*info.DeletedRows <= info.Rows, "%+v", info)
	for _, checkSave := range m.saves {
		checkSave(t)
	}
}

func TestTenantsAgreeWithBruteForceDuringRebuilds(t *testing.T) {
	lotusfilter.RebuildInBackground(t)
	concurrentWriteCount := 0
	for seed := range uint64(chooseSize(2, scaleSize(120, 10))) {
		m := newTenantModel(seed, 300, t.TempDir())
		t.Run(fmt.Sprint(m.tenants), func(t *testing.T) { m.run(t, chooseSize(30, 50), 4) })
		concurrentWriteCount += m.concurrentWriteCount
	}
	expect.True(t, concurrentWriteCount > 0, "no write overlapped a rebuild")
}

// A smaller index is scanned, and so has a recall of 1.
func TestTenantsKeepTheirRecallInATraversedGraph(t *testing.T) {
	skipIfShort(t)
	for seed := range uint64(scaleSize(4, 4)) {
		m := newTenantModel(seed, 2000, t.TempDir())
		m.tenants = append(m.tenants[:3], "wide")
		var items lotusfilter.Items
		for i := range 50_000 {
			name, vector := fmt.Sprint("background/", i), m.drawVector("wide")
			items.Names, items.Vectors, m.vectors[name] = append(items.Names, name), append(items.Vectors, vector), vector
			m.states[0] += digestItem(name, vector)
		}
		expect.NoError(t, m.ix.Add(ctx, items))
		m.run(t, 24, 12)
	}
}
