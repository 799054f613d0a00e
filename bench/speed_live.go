package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/table"
)

// reopen saves the index, and goes on with the one that opening the file gives.
func (c *speedFixture) reopen() {
	c.logf("%s: reopening", c.name)
	path := c.newTempPath(".lotus")
	check(c.index.Save(path))
	check(c.index.Close())
	resident := func() float64 {
		debug.FreeOSMemory()
		return readProcessMemory("RssAnon")
	}
	before := resident()
	c.index = must(lotusfilter.Open(path))
	c.closeLater(c.index)
	c.newTimer(lotusfilter.Query{K: 10})()
	bytes := resident() - before
	check(os.Remove(path))
	if before > 0 { // only Linux tells
		c.getMemoryTable().add("", "lotusfilter, table included", bytes/mib, bytes/c.faissBytes)
		c.addTarget(c.name+": memory over FAISS's", bytes/c.faissBytes, lessOrEqual, 1.45)
	}
}

// measureAllowLists times queries that each admit a few ids, drawn at random.
func (c *speedFixture) measureAllowLists() {
	c.logf("%s: allow-lists", c.name)
	rng := rand.New(rand.NewPCG(6, 6))
	only := func(size int) func() float64 {
		const tenants = 100 // enough for their vectors not to stay in a cache
		lists := make([][]int64, tenants)
		for i := range lists {
			for range size {
				lists[i] = append(lists[i], rng.Int64N(int64(len(c.base))))
			}
		}
		return func() float64 {
			return measureMeanMicros(len(c.test), func(i int) { c.search(i, lotusfilter.Query{K: 10, Only: lotusfilter.NewIDSet(lists[i%tenants]...)}) })
		}
	}
	times := measureInterleaved(c.chooseSize(5, 1), c.newTimer(lotusfilter.Query{K: 10}), only(len(c.base)/100+1), only(5))
	c.getTable("Allow-lists at K=10, µs a query", "", "None", "1% of the ids", "Five ids").add(c.name, times[0], times[1], times[2])
	c.addTarget(c.name+": 1% allowed, time over unfiltered", times[1].medianRatio(times[0]), lessOrEqual, 3)
	c.addTarget(c.name+": five ids allowed, time over unfiltered", times[2].medianRatio(times[0]), lessOrEqual, 1)
}

// measureSingleAdds times adds of one vector, at two sizes, and searches beside them.
func (c *speedFixture) measureSingleAdds() {
	c.logf("%s: single adds", c.name)
	alone, beside := c.train[:len(c.train)/4], c.train[len(c.train)/4:]
	small := must(lotusfilter.Build(c.ctx, c.base[:len(c.base)/10+1], lotusfilter.Config{}))
	c.closeLater(small)
	for _, index := range []*lotusfilter.Index{small, c.index} {
		size := index.Info().IDs
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		micros := measureLatencies(len(alone), func(i int) { check(index.Add(c.ctx, lotusfilter.Items{Vectors: alone[i : i+1]})) })
		runtime.ReadMemStats(&after)
		kibibytes := float64(after.TotalAlloc-before.TotalAlloc) / 1024 / float64(len(alone))
		c.getTable("Adding one vector", "", "Vectors", "First µs", "Median µs", "Mean KiB allocated").
			add(c.name, size, micros[0], micros.median(), kibibytes)
		if index == c.index {
			theirs := c.callPeer("add", request{"vectors": c.saveFloats(alone)}).Latencies
			c.getTable("Adding one vector").add("FAISS", size, theirs[0], theirs.median(), nil)
			c.addTarget(c.name+": one add, speed over FAISS's", theirs.median()/micros.median(), greaterOrEqual, 1)
		}
	}

	one := func(i int) { c.search(i, lotusfilter.Query{K: 10}) }
	idle := measureLatencies(5*len(c.test), one)
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < len(beside) && err == nil; i++ {
			err = c.index.Add(c.ctx, lotusfilter.Items{Vectors: beside[i : i+1]})
		}
		done <- err
	}()
	var busy samples
	for i := 0; i == 0 || len(done) == 0; i++ {
		busy = append(busy, 1e6*measureSeconds(func() { one(i) }))
	}
	check(<-done)
	c.getTable("Searches beside a stream of single adds, µs", "", "p99, idle", "p99, during adds", "Slowest").
		add(c.name, idle.quantile(0.99), busy.quantile(0.99), busy.quantile(1))
	c.addTarget(c.name+": p99 during adds over idle", busy.quantile(0.99)/idle.quantile(0.99), lessOrEqual, 5)
}

// measureNames times the listing of one document's ten chunks, in tables of two sizes.
func (r *run) measureNames() {
	const chunkCount, queryCount = 10, 1000
	newTimer := func(size int) func() float64 {
		vectors, names := make([][]float32, size), make([]string, size)
		for i := range names {
			vectors[i], names[i] = []float32{float32(i % 100)}, fmt.Sprintf("manual/%d#%d", i/chunkCount, i%chunkCount)
		}
		t, prefixes := must(table.Build(r.ctx, vectors, table.Config{Names: names})), make([]string, queryCount)
		for i := range prefixes {
			prefixes[i] = fmt.Sprintf("manual/%d#", rand.IntN(size/chunkCount))
		}
		return newWarmTimer(queryCount, func(i int) { t.Names(prefixes[i]) })
	}
	size := r.chooseSize(100_000, 10_000)
	times := measureInterleaved(9, newTimer(size), newTimer(10*size))
	r.getTable("Names(prefix) of ten names, µs", "", fmt.Sprint("Among ", size), fmt.Sprint("Among ", 10*size)).add("", times[0], times[1])
	r.addTarget("Names(prefix), time at ten times the size", times[1].medianRatio(times[0]), lessOrEqual, 2)
}
