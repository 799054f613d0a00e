package bench

import (
	"fmt"
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/bench/internal/synthetic"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
	"github.com/lotusfilter/lotusfilter/table"
)

const (
	// tightSigma is the noise in each dimension of a tight cluster's members. At 384
	// dimensions they are about 0.0004 of the distance scale apart, and so duplicates.
	tightSigma = 0.001
	clusterK   = 10
)

// runClusters is the suite crowds: it measures what duplicate clusters cost a ready-made index.
func (r *run) runClusters() {
	memberCount := r.chooseSize(100_000, 5000)
	d := r.load(fmt.Sprintf("generated:%dx384", memberCount*3/2))
	r.measureClusterBuilds(d, memberCount)
	ordinary := r.newFixture(&dataset{name: "no clusters", base: head(d.base, memberCount/5), test: d.test})
	ordinary.measureClusterQueries(memberCount)

	// Two members are 2·dim·σ² apart. The cluster changes the scale, so σ is computed twice.
	var looseSigma float32
	for _, sampleCount := range []int{0, memberCount} {
		vectors := slices.Concat(d.base, synthetic.DrawAround(d.test[0], looseSigma, sampleCount, 5))
		scale := must(table.MeasureScale(r.ctx, vectors, table.L2))
		looseSigma = float32(math.Sqrt(0.03 * float64(scale.Unit) / float64(2*d.dim())))
	}
	r.compareWithScan(d, "tight", tightSigma, memberCount)
	r.compareWithScan(d, "loose", looseSigma, memberCount)
}

// measureClusterBuilds uses few ordinary vectors, so that the cluster dominates the cost.
func (r *run) measureClusterBuilds(d *dataset, memberCount int) {
	ordinaryCount := memberCount / 20
	sizes := []int{memberCount / 10, memberCount}
	builds := make([]buildResult, len(sizes))
	var timers []func() float64
	for i, size := range sizes {
		timers = append(timers, func() float64 {
			r.logf("building with a duplicate cluster of %d", size)
			builds[i] = r.build(d, buildRequest{Rows: ordinaryCount + size, ClusterSize: size, Index: true})
			return builds[i].Seconds
		})
	}
	times := measureInterleaved(r.chooseSize(3, 1), timers...)
	title := fmt.Sprintf("Building an index of %d ordinary vectors and one duplicate cluster", ordinaryCount)
	for i, size := range sizes {
		r.getTable(title, "Members", "Seconds", "Peak MiB", "File MiB").add(size, times[i], builds[i].PeakBytes/mib, builds[i].FileBytes/mib)
	}
	r.addTarget("Ten times the members, times the seconds", times[1].medianRatio(times[0]), lessOrEqual, 12)
	r.addTarget("Ten times the members, times the memory", builds[1].PeakBytes/builds[0].PeakBytes, lessOrEqual, 12)
}

// newQueryTimer times default queries of m's index.
func (m *fixture) newQueryTimer(queries [][]float32) func() float64 {
	return newWarmTimer(len(queries), func(i int) {
		_, _, err := m.index.Search(m.ctx, queries[i], lotusfilter.Query{K: clusterK})
		check(err)
	})
}

// measureClusterQueries runs the same queries on m and on a copy in which their
// nearest hits have become duplicate clusters.
func (m *fixture) measureClusterQueries(memberCount int) {
	const clusterCount = 5
	queryCount := m.chooseSize(50, 20)
	centers := m.gatherVectors(m.findExactCandidates(m.dataset, m.test[:1], clusterCount).ids[0])
	base := slices.Clone(m.base)
	for _, center := range centers {
		base = append(base, synthetic.DrawAround(center, tightSigma, memberCount/clusterCount, 4)...)
	}
	outside := synthetic.DrawAround(m.test[0], tightSigma, queryCount, 4)
	inside := synthetic.DrawAround(base[len(m.base)], tightSigma, queryCount, 4)
	clustered := m.newFixture(&dataset{name: "five clusters", base: base, test: slices.Concat(outside, inside)})
	defer clustered.index.Close()

	times := measureInterleaved(m.chooseSize(11, 3), m.newQueryTimer(outside), clustered.newQueryTimer(outside), clustered.newQueryTimer(inside),
		newScanTimer(centers[0], base[len(m.base):], outside))
	title := fmt.Sprintf("A query among %d duplicate clusters of %d, µs, K=%d", clusterCount, memberCount/clusterCount, clusterK)
	m.getTable(title, "Without the clusters", "Beside them", "Inside one", "Scan of their codes").add(times[0], times[1], times[2], times[3])

	// The clusters lower the scale, so not all their members are duplicates of each other.
	invalidCount, duplicateThreshold := 0, 0.001*float64(clustered.table.Info().Unit)
	for i, ids := range clustered.searchIndex(lotusfilter.Query{K: clusterK}).results {
		if len(ids) < clusterK || must(filter.Cost(table.L2, clustered.test[i], clustered.gatherVectors(ids), 0)).Gap < duplicateThreshold {
			invalidCount++
		}
	}
	m.addTarget("A query beside the clusters, time over a scan of their codes", times[1].medianRatio(times[3]), lessOrEqual, 1)
	m.addTarget("Results that are short or hold two duplicates", float64(invalidCount), lessOrEqual, 0)
}

// compareWithScan adds one cluster to d's vectors, and times a default query inside it
// against a scan of as many codes. d must outnumber the members, whose distances would
// otherwise become the distance scale.
func (r *run) compareWithScan(d *dataset, name string, sigma float32, memberCount int) {
	center := d.test[0]
	members, queries := synthetic.DrawAround(center, sigma, memberCount, 5), synthetic.DrawAround(center, sigma, 50, 6)
	clustered := r.newFixture(&dataset{name: "one " + name + " cluster", base: slices.Concat(d.base, members)})
	defer clustered.index.Close()
	times := measureInterleaved(r.chooseSize(11, 3), clustered.newQueryTimer(queries), newScanTimer(center, members, queries))

	info := clustered.table.Info()
	title := fmt.Sprintf("A query inside one duplicate cluster of %d × %d, µs, K=%d", memberCount, d.dim(), clusterK)
	r.getTable(title, "", "Member distance over the scale", "Clusters found", "Default query", "Scan of the codes").
		add(name, simd.SquaredL2(members[0], members[1])/info.Unit, info.Crowds, times[0], times[1])
	r.addTarget("A query inside a "+name+" cluster, time over a scan of its codes", times[0].medianRatio(times[1]), lessOrEqual, 1)
}

// newScanTimer times the baseline: it ranks as many codes by their estimates, on as many
// threads as a query, and rescores none.
func newScanTimer(center []float32, members, queries [][]float32) func() float64 {
	codes, estimates := simd.NewSevenBitCodes(center, len(members)), make([]float32, len(members))
	for i, member := range members {
		codes.Set(i, member, 1)
	}
	var query simd.Query
	return newWarmTimer(len(queries), func(i int) {
		query.Set(codes, queries[i], false)
		parallel.Scan(len(members), len(center), func(from, to int) { query.Estimate(estimates[from:to], from) })
		space.SelectLowest(nil, estimates, clusterK)
	})
}
