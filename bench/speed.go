package bench

import (
	_ "embed"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

//go:embed python/speed_peers.py
var speedPeersScript []byte

const (
	// The builds of SymphonyQG and DEG are too slow for a larger set, and the first takes no shorter vectors.
	fastPeersMaxRows, fastPeersMinDim = 250_000, 64
	// LangChain's MMR weighs nearness and diversity alike, here among 5·K candidates.
	langChainDiversity, langChainFetchFactor = 0.5, 5
)

// A speedFixture is one data set in our index, with default settings, and in the peers'.
type speedFixture struct {
	*run
	*dataset
	index *lotusfilter.Index
	// faissBytes is the memory of FAISS's index.
	faissBytes   float64
	hasFastPeers bool
}

// runSpeed compares a default, diverse index with plain searches at the same recall.
func (r *run) runSpeed() {
	for _, name := range r.Data {
		c := &speedFixture{run: r, dataset: r.load(name)}
		c.measureBuilds()
		c.reopen()
		c.measureQueries(10, 2.2)
		c.measureQueries(100, 1.7)
		c.measureAllowLists()
		c.checkSelfRecall()
		c.measureSingleAdds()
		r.release()
	}
	r.measureNames()
}

func (c *speedFixture) measureBuilds() {
	c.logf("%s: building", c.name)
	c.startPeers(speedPeersScript)
	c.callPeer("load", request{"vectors": c.getBaseFile(c.dataset)})
	c.callPeerOnAllCores("queries", request{"queries": c.saveFloats(c.test)})
	ours := measureSeconds(func() { c.index = must(lotusfilter.Build(c.ctx, c.base, lotusfilter.Config{})) })
	c.closeLater(c.index)
	theirs := c.callPeerOnAllCores("hnsw", request{"m": hnswM}).Seconds
	c.faissBytes = float64(c.callPeer("size", request{}).Bytes)
	c.addTarget(c.name+": the whole build, speed over FAISS's graph", theirs/ours, greaterOrEqual, 1.3)

	builds := c.getTable("Builds on all cores", "", "Method", "Seconds")
	builds.add(c.name, "lotusfilter, table included", ours)
	builds.add("", "FAISS's graph", theirs)
	c.getMemoryTable().add(c.name, "FAISS", c.faissBytes/mib, 1.0)
	c.hasFastPeers = len(c.base) <= fastPeersMaxRows && c.dim() >= fastPeersMinDim
	if c.hasFastPeers {
		c.callPeerOnAllCores("deg", request{"cache": c.getIndexCachePath("deg")})
		symphony := c.callPeerOnAllCores("symphony", request{"cache": c.getIndexCachePath("symphony")})
		c.getMemoryTable().add("", "SymphonyQG", float64(symphony.Bytes)/mib, float64(symphony.Bytes)/c.faissBytes)
	}
}

// getIndexCachePath returns the file for an index that takes longer to build than to measure.
func (d *dataset) getIndexCachePath(kind string) string {
	directory := filepath.Join(getCacheDir(), "indexes")
	check(os.MkdirAll(directory, 0o777))
	checksum := crc32.ChecksumIEEE(space.Bytes(slices.Concat(d.base[0], d.base[len(d.base)/2], d.base[len(d.base)-1])))
	return filepath.Join(directory, fmt.Sprintf("%s.%d.%08x.%s", d.name, len(d.base), checksum, kind))
}

func (c *speedFixture) getMemoryTable() *resultTable {
	return c.getTable("Memory of an open index", "", "Method", "MiB", "Over FAISS")
}

func (c *speedFixture) search(i int, q lotusfilter.Query) {
	_, _, err := c.index.Search(c.ctx, c.test[i%len(c.test)], q)
	check(err)
}

// newTimer returns a timer that times the test queries.
func (c *speedFixture) newTimer(q lotusfilter.Query) func() float64 {
	return func() float64 { return measureMeanMicros(len(c.test), func(i int) { c.search(i, q) }) }
}

// computeRecall returns the fraction of hits that are also hits with exact candidates. The
// search is the default one, but drops only duplicates, so that it compares with a plain one.
func (c *speedFixture) computeRecall(k int) float64 {
	q := lotusfilter.Query{K: k, Rule: filter.Balanced(0)}
	found, _, err := c.index.SearchBatch(c.ctx, c.test, q)
	check(err)
	q.EfSearch = len(c.base)
	exact, _, err := c.index.SearchBatch(c.ctx, c.test, q)
	check(err)
	same, all := 0, 0
	for i := range found {
		ids := listHitIDs(found[i])
		for _, hit := range exact[i] {
			if slices.Contains(ids, hit.ID) {
				same++
			}
			all++
		}
	}
	return float64(same) / float64(all)
}

// A peerSearch is a search that is timed beside ours.
type peerSearch struct {
	name string
	// setting is the smallest efSearch that has our recall, and the recall at that.
	setting reply
	time    func() float64
}

func (c *speedFixture) newPlainSearch(name, engine string, k int, recall float64) peerSearch {
	setting := c.callPeerOnAllCores("find_ef_search", request{"engine": engine, "k": k, "recall": recall})
	return peerSearch{name, setting, func() float64 {
		return c.callPeer("plain", request{"engine": engine, "k": k, "ef_search": setting.EfSearch}).Micros[0]
	}}
}

// newLangChainSearch has FAISS find more candidates at the same efSearch, and runs MMR on their vectors.
func (c *speedFixture) newLangChainSearch(k int, setting reply) peerSearch {
	return peerSearch{"FAISS, then MMR in Go", setting, func() float64 {
		search, candidates := c.fetchPeerResults("plain", request{"engine": "faiss", "k": langChainFetchFactor * k, "ef_search": setting.EfSearch})
		// FAISS gives the distances with the ids, so they are not timed.
		distances := make([][]float32, len(candidates))
		for i, ids := range candidates {
			for _, id := range ids {
				distances[i] = append(distances[i], simd.SquaredL2(c.test[i], c.base[id]))
			}
		}
		return search.Micros[0] + measureMeanMicros(len(candidates), func(i int) {
			mmr(langChainDiversity)(c.gatherVectors(candidates[i]), distances[i], k)
		})
	}}
}

// measureQueries times searches on one thread, and expects the given speed-up.
func (c *speedFixture) measureQueries(k int, overFAISS float64) {
	c.logf("%s: K=%d", c.name, k)
	recall := c.computeRecall(k)
	plain := c.newPlainSearch("FAISS, plain", "faiss", k, recall)
	peers := []peerSearch{plain, c.newLangChainSearch(k, plain.setting)}
	if c.hasFastPeers {
		peers = append(peers, c.newPlainSearch("DEG-QG, plain", "deg", k, recall), c.newPlainSearch("SymphonyQG, plain", "symphony", k, recall))
	}
	timers := []func() float64{c.newTimer(lotusfilter.Query{K: k})}
	for _, r := range peers {
		timers = append(timers, r.time)
	}
	times := measureInterleaved(c.chooseSize(5, 1), timers...)

	label := fmt.Sprintf("%s, K=%d", c.name, k)
	g := c.getTable("Queries on one thread, at the same recall", "", "Method", "Recall", "efSearch", "µs", "Over ours")
	g.add(label, "lotusfilter, diverse", recall, nil, times[0], nil)
	for i, r := range peers {
		g.add("", r.name, r.setting.Recall, r.setting.EfSearch, times[i+1], times[i+1].medianRatio(times[0]))
	}
	c.addTarget(label+": speed over plain FAISS", times[1].medianRatio(times[0]), greaterOrEqual, overFAISS)
	if c.hasFastPeers {
		c.addTarget(label+": speed over plain DEG-QG", times[3].medianRatio(times[0]), greaterOrEqual, 1)
		c.addTarget(label+": speed over plain SymphonyQG", times[4].medianRatio(times[0]), greaterOrEqual, 0.5)
	}
	latencies := measureLatencies(len(c.test), func(i int) { c.search(i, lotusfilter.Query{K: k}) })
	c.getTable("Latency of a default query, µs", "", "Median", "p99").add(label, latencies.median(), latencies.quantile(0.99))
	c.addTarget(label+": p99 over the median", latencies.quantile(0.99)/latencies.median(), lessOrEqual, 3)
}
