package bench

import (
	"fmt"
	"slices"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/bench/internal/synthetic"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
	"github.com/lotusfilter/lotusfilter/table"
)

// runScale measures the approximate build.
func (r *run) runScale() {
	text := r.load("text")
	r.compareRecall(text, r.learnEpsilon(text, len(text.base)), []int{16, 32, 64, 128, 256})
	r.checkMinDistances(text)
	r.release()

	large := r.load(fmt.Sprintf("generated:%dx384", r.chooseSize(1_000_000, 30_000)))
	epsilon := r.learnEpsilon(large, len(large.base))
	r.measureGrowth(large)
	r.compareRecall(large, epsilon, []int{16, 32, 64, 128})
}

func (r *run) learnEpsilon(d *dataset, rows int) float32 {
	return must(filter.Learn(r.ctx, d.base[:rows], filter.Training{Queries: d.train})).Epsilon
}

// groundTruth holds the close pairs of a sample that no build has seen, by brute force.
type groundTruth struct {
	ids   []int64
	close [][]int64
}

func (r *run) findClosePairs(vectors [][]float32, epsilon float32) (t groundTruth) {
	for _, row := range space.Sample(len(vectors), 2000, 12) {
		t.ids = append(t.ids, int64(row))
	}
	t.close = make([][]int64, len(t.ids))
	check(parallel.Spans(r.ctx, 0, len(t.ids), 100, func(_ *parallel.None, from, to int) error {
		for other, v := range vectors {
			for i := from; i < to; i++ {
				if simd.SquaredL2(v, vectors[t.ids[i]]) < epsilon && int64(other) != t.ids[i] {
					t.close[i] = append(t.close[i], int64(other))
				}
			}
		}
		return nil
	}))
	return t
}

func (t groundTruth) computeRecall(lists [][]int64) float64 {
	found, all := 0, 0
	for i, expected := range t.close {
		all += len(expected)
		for _, id := range lists[i] {
			_, ok := slices.BinarySearch(expected, id)
			if ok {
				found++
			}
		}
	}
	return float64(found) / float64(max(all, 1))
}

// compareRecall compares with lotf's HNSW build, not counting the time of its graph.
func (r *run) compareRecall(d *dataset, epsilon float32, efSearches []int) {
	r.logf("%s: recall against time", d.name)
	t := r.findClosePairs(d.base, epsilon)
	g := r.getTable("Approximate table, all cores", "", "Method", "Seconds", "Pair recall", "Recall stored")
	f := r.addPlot(figure{Name: "recall-" + d.name, Title: d.name, X: "seconds", Y: "pair recall", LogX: true})
	ours := func(method string, order buildRequest) (seconds, recall float64) {
		order.Epsilon, order.Method = epsilon, table.Approximate
		b := r.build(d, order)
		recall = t.computeRecall(listIDsWithinEpsilon(b.table, t.ids))
		g.add(d.name, method, b.Seconds, recall, b.table.Info().Recall)
		return b.Seconds, recall
	}
	var ourSeconds, ourRecall float64
	for _, goal := range []float64{0.9, 0.99, 0.999} {
		seconds, recall := ours(fmt.Sprint("m=0, target ", goal), buildRequest{Neighbors: table.Neighbors(0), Recall: goal})
		f.add("lotusfilter, by target", seconds, recall)
		if goal == 0.99 {
			ourSeconds, ourRecall = seconds, recall
		}
	}
	seconds, recall := ours("defaults (m=32)", buildRequest{})
	f.add("lotusfilter, defaults (m=32)", seconds, recall)
	r.addTarget(d.name+": pair recall by default", min(recall, ourRecall), greaterOrEqual, 0.99)

	r.callPeer("load", request{"vectors": r.getBaseFile(d)})
	g.add(d.name, "lotf's graph, not counted", r.callPeerOnAllCores("hnsw", request{"m": hnswM}).Seconds, nil, nil)
	var lotf reply
	for _, ef := range efSearches {
		r.logf("%s: lotf at efSearch=%d", d.name, ef)
		var lists [][]int64
		lotf, lists = r.buildPeerTable(epsilon, ef, t.ids)
		recall := t.computeRecall(lists)
		g.add(d.name, fmt.Sprint("lotf, efSearch=", ef), lotf.Seconds, recall, nil)
		f.add("lotf, by efSearch", lotf.Seconds, recall)
		if recall >= ourRecall {
			break
		}
	}
	r.addTarget(d.name+": times as fast as lotf at our recall, or at its best", lotf.Seconds/ourSeconds, greaterOrEqual, 3)
}

// measureGrowth builds default tables of ever more vectors, each at its learned ε, and
// of all of them with a duplicate cluster.
func (r *run) measureGrowth(d *dataset) {
	n, clusterSize := len(d.base), r.chooseSize(10_000, 5000)
	g := r.getTable("Build time and memory by size, m=32", "Vectors", "Method", "Seconds", "Seconds learning ε", "Peak MiB", "Entries a row")
	f := r.addPlot(figure{Name: "build-time", Title: d.name, X: "vectors", Y: "seconds", LogX: true, LogY: true})
	learning := map[int]float64{}
	build := func(method string, order buildRequest) buildResult {
		r.logf("%s: %s, %d vectors", d.name, method, order.Rows)
		learning[order.Rows] = measureSeconds(func() { order.Epsilon = r.learnEpsilon(d, order.Rows) })
		b := r.build(d, order)
		info := b.table.Info()
		g.add(order.Rows, method, b.Seconds, learning[order.Rows], b.PeakBytes/mib, float64(info.Entries)/float64(info.Rows))
		f.add(method, float64(order.Rows), b.Seconds)
		return b
	}
	var builds []buildResult
	for _, rows := range []int{n / 10, n / 4, n / 2, n} {
		builds = append(builds, build("approximate", buildRequest{Rows: rows, Method: table.Approximate}))
	}
	for _, rows := range []int{n / 10, n / 4} {
		build("exact", buildRequest{Rows: rows, Method: table.Exact})
	}
	small, large := builds[0], builds[len(builds)-1]
	r.addTarget("Ten times the vectors, times the seconds", large.Seconds/small.Seconds, lessOrEqual, 15)
	r.addTarget("The same, learning included", (large.Seconds+learning[n])/(small.Seconds+learning[n/10]), lessOrEqual, 15)
	r.addTarget("Ten times the vectors, times the memory", large.PeakBytes/small.PeakBytes, lessOrEqual, 11)

	withCluster := build(fmt.Sprintf("approximate, %d near-duplicates", clusterSize), buildRequest{Rows: n, ClusterSize: clusterSize, Method: table.Approximate})
	r.addTarget("With the near-duplicates, times the seconds", withCluster.Seconds/large.Seconds, lessOrEqual, 1.5)
	r.addTarget("With the near-duplicates, times the memory", withCluster.PeakBytes/large.PeakBytes, lessOrEqual, 1.5)
	maxCount, ids := 0, makeSequentialIDs(clusterSize)
	for range 100 {
		synthetic.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
		keep, _, err := filter.Select(nil, withCluster.table, ids, nil, filter.Options{K: 10, Rule: filter.Cutoff()})
		check(err)
		maxCount = max(maxCount, len(keep))
	}
	r.addTarget("Maximum number of near-duplicates in one result", float64(maxCount), lessOrEqual, 1)
}

// checkMinDistances counts results of an approximate index that are closer than their report says.
func (r *run) checkMinDistances(d *dataset) {
	r.logf("%s: minimum distances on an approximate table", d.name)
	index := must(lotusfilter.Build(r.ctx, d.base, lotusfilter.Config{Method: table.Approximate}))
	r.closeLater(index)
	queries := slices.Concat(d.test, d.train, head(d.base, r.chooseSize(8000, 300)))
	violationCount := 0
	adaptive := filter.Adaptive(filter.DefaultLambda)
	kinds := []lotusfilter.Query{{K: 10}, {K: 10, Rule: adaptive}, {K: 100, Rule: adaptive}, {K: 100, Rule: filter.Cutoff()}}
	for _, q := range kinds {
		hits, reports, err := index.SearchBatch(r.ctx, queries, q)
		check(err)
		for i, found := range hits {
			minPairwiseDistance := must(filter.Cost(table.L2, queries[i], d.gatherVectors(listHitIDs(found)), 0)).Gap
			if len(found) > 1 && float32(minPairwiseDistance) < reports[i].Gap {
				violationCount++
			}
		}
	}
	r.addTarget(fmt.Sprintf("%s: violations of Report.Gap in %d × %d queries on an approximate table", d.name, len(kinds), len(queries)), float64(violationCount), lessOrEqual, 0)
}
