package lotusfilter_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

// A clusteredCorpus has some ordinary vectors, and then clusters of one size.
type clusteredCorpus struct {
	vectors      [][]float32
	others, size int
}

func newClusteredCorpus(others, clusters, size int, spread float64) clusteredCorpus {
	rng, origin := oracle.Rand(1), make([]float32, 8)
	c := clusteredCorpus{oracle.Gaussian(rng, origin, 1, others), others, size}
	for _, center := range oracle.Gaussian(rng, origin, 1, clusters) {
		c.vectors = append(c.vectors, oracle.Gaussian(rng, center, spread, size)...)
	}
	return c
}

// item returns the same number for all members of a cluster.
func (c clusteredCorpus) item(id int64) int64 {
	if id < int64(c.others) {
		return id
	}
	return -1 - (id-int64(c.others))/int64(c.size)
}

// check searches for some members, each of which must come first among ten distinct results.
func (c clusteredCorpus) check(t *testing.T, search searchFunc, stride int) {
	t.Helper()
	for id := c.others; id < len(c.vectors); id += stride {
		hits, report, err := search(ctx, c.vectors[id], lotusfilter.Query{K: 10})
		expect.NoError(t, err)
		got := idsOf(hits)
		expect.True(t, distinctValues(got, c.item) == 10 && hits[0].Distance == 0, "query %d: got %v", id, hits)
		expect.True(t, report.Gap > 0 && !oracle.Below(oracle.MinPairwiseDistance(oracle.L2, oracle.Gather(c.vectors, got)), float64(report.Gap)), "query %d: %+v", id, report)
	}
}

func fileSize(t *testing.T, ix *lotusfilter.Index) int64 {
	path := filepath.Join(t.TempDir(), "index.lotus")
	expect.NoError(t, ix.Save(path))
	return expect.Must(os.Stat(path)).Size()
}

// scaleSize returns a size that a plain run can afford, or the full one under -full.
func scaleSize(size, divisor int) int {
	if *full {
		return size
	}
	return size / divisor
}

func TestManyLargeClusters(t *testing.T) {
	skipIfShort(t)
	c := newClusteredCorpus(scaleSize(80_000, 20), 12, 5000, 0.001)
	built := build(t, c.vectors, lotusfilter.Config{})
	grown := build(t, c.vectors[:c.others], lotusfilter.Config{})
	for cluster := range slices.Chunk(c.vectors[c.others:], c.size) {
		expect.NoError(t, grown.Add(ctx, lotusfilter.Items{Vectors: cluster}))
	}
	c.check(t, grown.Search, 499)
	expect.NoError(t, grown.Compact(ctx))
	for _, ix := range []*lotusfilter.Index{built, grown} {
		c.check(t, ix.Search, 499)
		info := ix.Info()
		expect.True(t, info.Crowds == 12 && info.Entries < 100*c.others, "%+v", info)
	}

	path := filepath.Join(t.TempDir(), "clusters.lotus")
	expect.NoError(t, built.Save(path))
	expect.NoError(t, built.Reload(path))
	c.check(t, built.Search, 499)
}

func TestACutoffGivesOneOfEachCluster(t *testing.T) {
	skipIfShort(t)
	for _, spread := range []float64{0.001, 0.03} {
		rng, c := oracle.Rand(2), clusteredCorpus{size: 5000}
		for _, center := range oracle.Gaussian(rng, make([]float32, 8), 3, 5) {
			c.vectors = append(c.vectors, oracle.Gaussian(rng, center, spread, c.size)...)
		}
		eachInterface(t, c.vectors, configB, func(t *testing.T, search searchFunc) {
			got := search.ids(t, make([]float32, 8), lotusfilter.Query{K: 10})
			expect.True(t, len(got) == 5 && distinctValues(got, c.item) == 5, "spread %v: got %v", spread, got)
		})
	}
}

func TestAClusterLargerThanAnyPool(t *testing.T) {
	skipIfShort(t)
	for spread, size := range map[float64]int{0.001: 66_000, 0: 70_000} {
		c := newClusteredCorpus(5000, 1, size, spread)
		c.check(t, build(t, c.vectors, lotusfilter.Config{}).Search, 9973)
		if buildWrappedSearch != nil {
			c.check(t, buildWrappedSearch(t, "Flat", c.vectors, lotusfilter.Config{}), 9973)
		}
	}
}

func TestClustersStayWithinTheSizeLimit(t *testing.T) {
	skipIfShort(t)
	const maxBytes, entryBytes = 16 << 20, 5
	c := newClusteredCorpus(2000, 4, 3000, 0.001)
	ix := build(t, c.vectors[:c.others], lotusfilter.Config{MaxBytes: maxBytes})
	for cluster := range slices.Chunk(c.vectors[c.others:], c.size) {
		expect.NoError(t, ix.Add(ctx, lotusfilter.Items{Vectors: cluster}))
		expect.True(t, ix.Info().Entries*entryBytes <= maxBytes, "%+v", ix.Info())
	}
	expect.NoError(t, ix.Compact(ctx))
	c.check(t, ix.Search, 499)
}

func TestOptionsReachIntoACluster(t *testing.T) {
	skipIfShort(t)
	for _, spread := range []float64{0, 0.001} {
		c := newClusteredCorpus(500, 1, 3000, spread)
		const member, preferred = 600, 3333
		eachInterface(t, c.vectors, lotusfilter.Config{}, func(t *testing.T, search searchFunc) {
			query := c.vectors[member]
			prefer := func(id int64, _ string) float64 { return map[int64]float64{preferred: 1}[id] }
			expect.Equal(t, search.ids(t, query, lotusfilter.Query{K: 3, Prefer: prefer})[0], preferred)
			expect.Equal(t, search.ids(t, query, lotusfilter.Query{K: 3, Only: lotusfilter.NewIDSet(7, preferred)}), []int64{preferred, 7})
			expect.Equal(t, search.ids(t, query, lotusfilter.Query{K: 3, Allow: allowIDs(7, preferred)}), []int64{preferred, 7})

			nearest, _ := oracle.Nearest(oracle.L2, c.vectors, query, 1)
			plain := search.ids(t, query, lotusfilter.Query{K: 40, Rule: filter.Adaptive(0)})
			expect.True(t, len(plain) == 40 && plain[0] == nearest[0] && distinctValues(plain, c.item) == 1, "plain search gave %v", plain)
		})
	}
}
