package bench

import (
	"fmt"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
)

// A searchStats holds the cost and the times of a whole search on the test queries.
type searchStats struct {
	f      float64
	micros samples // the mean of each repeat
	each   samples // each query asked alone
}

func (t *searchStats) add(repeat searchStats) {
	t.f = repeat.f
	t.micros = append(t.micros, repeat.micros...)
	t.each = append(t.each, repeat.each...)
}

// measureEndToEnd compares the ready-made index with lotf on FAISS's HNSW, on one
// thread. lotf has its exact table, and is timed in batches.
func (o *experiment) measureEndToEnd() {
	o.logf("%s: end to end", o.label)
	queries, n := o.saveFloats(o.test), len(o.test)
	ours := func(candidateCount, efSearch int) (t searchStats) {
		q := lotusfilter.Query{K: o.K, Pool: candidateCount, EfSearch: efSearch, Rule: filter.Adaptive(o.Lambda)}
		results := make([][]int64, n)
		for i := range results {
			hits, _ := o.search(i, q)
			results[i] = listHitIDs(hits)
		}
		one := func(i int) { o.search(i, q) }
		return searchStats{o.computeMeanCost(results, o.Lambda).F, samples{measureMeanMicros(n, one)}, measureLatencies(n, one)}
	}
	lotf := func(candidateCount, efSearch int) searchStats {
		answer, results := o.fetchPeerResults("search", request{"queries": queries, "k": o.K, "candidate_count": candidateCount, "ef_search": efSearch, "repeats": 1})
		return searchStats{o.computeMeanCost(results, o.Lambda).F, answer.Micros, answer.Latencies}
	}

	o.useHNSW(hnswM)
	var us, them searchStats
	for range o.chooseSize(5, 1) {
		us.add(ours(0, 0))
		them.add(lotf(o.CandidateCount, o.CandidateCount))
	}
	g := o.getTable("End to end, one thread, M=32", "", "Method", "f", "Mean µs", "Median µs", "p99 µs")
	add := func(method string, t searchStats) {
		g.add(o.label, method, t.f, t.micros, t.each.median(), t.each.quantile(0.99))
	}
	add("lotusfilter, Adaptive", us)
	add("lotf, efSearch=S", them)
	o.addTarget(o.label+": end to end, f less lotf's", us.f-them.f, lessOrEqual, 0)
	o.addTarget(o.label+": end to end, time over lotf's", us.micros.medianRatio(them.micros), lessOrEqual, 0.5)

	f := o.addPlot(figure{Name: fmt.Sprintf("latency-%s-k%d", o.name, o.K), Title: fmt.Sprintf("%s, K=%d", o.name, o.K), X: "mean µs a query", Y: "f", LogX: true})
	point := func(curve string, t searchStats) { f.add(curve, t.micros.median(), t.f) }
	for _, fraction := range []float64{0.25, 0.33, 0.5, 0.7, 1, 1.5} {
		candidateCount := min(max(o.K, int(fraction*float64(o.CandidateCount))), len(o.base))
		point("lotusfilter, by S = efSearch", ours(candidateCount, candidateCount))
		point("lotusfilter, by S = 3·efSearch", ours(candidateCount, candidateCount/3))
		point("lotf, by S = efSearch", lotf(candidateCount, candidateCount))
	}
	for _, fraction := range []int{8, 4, 2, 1} {
		point(fmt.Sprintf("lotf, S=%d, by efSearch", o.CandidateCount), lotf(o.CandidateCount, max(o.CandidateCount/fraction, 1)))
	}
	point("lotusfilter, Adaptive", us)
	if o.K < 100 {
		return // the paper's graph takes minutes to build, and is for its own setting
	}
	o.useHNSW(256)
	papers := lotf(o.CandidateCount, 16)
	add("lotf, M=256, efSearch=16", papers)
	point("lotf, M=256, efSearch=16", papers)
}
