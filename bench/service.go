package bench

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"
	"golang.org/x/sync/errgroup"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/faiss"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/table"
)

// runService measures what a live service pays: wrapping, custom ids, options, concurrency and adds.
func (r *run) runService() {
	for _, name := range r.Data {
		m := r.newFixture(r.load(name))
		m.measureOverheads()
		m.measureCustomIDs()
		m.measureOptions()
		m.measureConcurrency()
		m.measureBatchAdd()
		r.release()
	}
}

// measureOverheads compares our layers with go-faiss called bare, on one HNSW index.
func (m *fixture) measureOverheads() {
	const k, candidateCount = 10, 100
	m.logf("%s: overheads", m.name)
	bare := must(gofaiss.IndexFactory(m.dim(), fmt.Sprint("HNSW", hnswM), gofaiss.MetricL2))
	check(bare.Add(slices.Concat(m.base...)))
	graph := must(faiss.Adopt(bare))
	m.closeLater(graph)
	parameters := must(gofaiss.NewParameterSpace())
	defer parameters.Delete()
	check(parameters.SetIndexParameter(bare, "efSearch", candidateCount))
	wrapped := must(lotusfilter.Wrap(bare, m.table)).With(lotusfilter.Query{Pool: candidateCount, Rule: filter.Cutoff()})

	// A query that fetches more candidates is not the same search.
	var queries [][]float32
	for _, q := range m.test {
		_, report, err := wrapped.Find(m.ctx, q, lotusfilter.Query{K: k, Pool: candidateCount, Rule: filter.Cutoff()})
		check(err)
		if report.Pool == candidateCount {
			queries = append(queries, q)
		}
	}
	distances, labels := make([]float32, candidateCount), make([]int64, candidateCount)
	through := func(index gofaiss.Index, k int64) func(int) {
		return func(i int) {
			_, _, err := index.Search(queries[i], k)
			check(err)
		}
	}
	layer := func(i int) { must(graph.Search(queries[i], faiss.Params{}, distances, labels)) }
	var timers []func() float64
	for _, one := range []func(int){through(bare, candidateCount), layer, through(wrapped, k)} {
		timers = append(timers, func() float64 { return measureMeanMicros(len(queries), one) })
	}
	times := measureInterleaved(m.chooseSize(31, 3), timers...)
	m.getTable("HNSW search of 100 candidates, µs a query", "", "go-faiss, bare", "Package faiss", "Wrap, K=10, cutoff").
		add(m.name, times[0], times[1], times[2])
	m.addTarget(m.name+": package faiss, time over bare", times[1].medianRatio(times[0]), lessOrEqual, 1.03)
	m.addTarget(m.name+": Wrap, time over bare", times[2].medianRatio(times[0]), lessOrEqual, 1.05)
}

func (m *fixture) measureCustomIDs() {
	m.logf("%s: custom ids", m.name)
	rng, ids := rand.New(rand.NewPCG(5, 5)), make([]int64, len(m.base))
	for i := range ids {
		ids[i] = rng.Int64()
	}
	config := table.Config{Epsilon: m.table.Info().Epsilon}
	dense := must(table.Build(m.ctx, m.base, config))
	config.IDs = ids
	sparse := must(table.Build(m.ctx, m.base, config))
	many := m.findManyCandidates(m.dataset, 500)
	for _, s := range []Setting{{K: 100, CandidateCount: 500}, {K: 10, CandidateCount: 100}} {
		custom := many.top(s.CandidateCount)
		for _, list := range custom.ids {
			for i, id := range list {
				list[i] = ids[id]
			}
		}
		o := filter.Options{K: s.K, Rule: filter.Cutoff()}
		label := m.name + ", " + s.String()
		times := measureInterleaved(filterRounds, newFilterTimer(dense, many.top(s.CandidateCount), o), newFilterTimer(sparse, custom, o))
		m.getTable("Cutoff filter by kind of id, µs a query", "", "0 to N−1", "Random 63-bit").add(label, times[0], times[1])
		m.addTarget(label+": filter time, custom ids over dense", times[1].medianRatio(times[0]), lessOrEqual, 2)
	}
}

func (m *fixture) measureConcurrency() {
	m.logf("%s: concurrency", m.name)
	total := int64(m.chooseSize(10_000, 1000))
	perSecond := func(goroutines int) func() float64 {
		return func() float64 {
			var next atomic.Int64
			var group errgroup.Group
			return float64(total) / measureSeconds(func() {
				for range goroutines {
					group.Go(func() (err error) {
						defer catch(&err)
						for i := next.Add(1); i <= total; i = next.Add(1) {
							m.search(int(i)%len(m.test), lotusfilter.Query{K: 10})
						}
						return nil
					})
				}
				check(group.Wait())
			})
		}
	}
	withExtraP := func() float64 {
		usual := runtime.GOMAXPROCS(0)
		runtime.GOMAXPROCS(usual + 1)
		defer runtime.GOMAXPROCS(usual)
		return perSecond(2)()
	}
	rates := measureInterleaved(7, perSecond(1), perSecond(2), perSecond(64), withExtraP)
	m.getTable("Queries a second by goroutines, K=10", "", "1", "2", "64", "2, GOMAXPROCS one higher").add(m.name, rates[0], rates[1], rates[2], rates[3])
	if runtime.GOMAXPROCS(0) > 1 {
		m.addTarget(m.name+": two goroutines over one", rates[1].medianRatio(rates[0]), greaterOrEqual, 1.8)
		m.addTarget(m.name+": the same, GOMAXPROCS one higher", rates[3].medianRatio(rates[0]), greaterOrEqual, 1.8)
		m.addTarget(m.name+": 64 goroutines over the better two", min(rates[2].medianRatio(rates[1]), rates[2].medianRatio(rates[3])), greaterOrEqual, 0.9)
	}
}

// measureBatchAdd times one batch alone, and then searches beside a second.
func (m *fixture) measureBatchAdd() {
	m.logf("%s: adding", m.name)
	n := min(len(m.train), max(len(m.base)/100, 1))
	add := func(vectors [][]float32) error {
		return m.index.Add(m.ctx, lotusfilter.Items{Vectors: head(vectors, n)})
	}
	one := func(i int) { m.search(i%len(m.test), lotusfilter.Query{K: 10}) }
	alone := measureSeconds(func() { check(add(m.train)) })
	idle := measureLatencies(len(m.test), one)

	done := make(chan error, 1)
	go func() { done <- add(m.test) }()
	var busy samples
	for i := 0; i == 0 || len(done) == 0; i++ {
		busy = append(busy, 1e6*measureSeconds(func() { one(i) }))
	}
	check(<-done)
	m.getTable("Adding 1% more vectors", "", "Vectors", "Seconds", "Rebuild seconds", "Search p99 µs, idle", "During adds", "Slowest").
		add(m.name, n, alone, m.buildSeconds, idle.quantile(0.99), busy.quantile(0.99), slices.Max(busy))
	m.addTarget(m.name+": adding 1% over a rebuild", alone/m.buildSeconds, lessOrEqual, 0.05)
}
