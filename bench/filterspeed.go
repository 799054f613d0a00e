package bench

import (
	"fmt"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/table"
)

const filterRounds = 21

// newSelector returns a function that filters one of the queries in c.
func newSelector(t *table.Table, c candidates, o filter.Options) func(query int) {
	keep := make([]int, 0, o.K)
	return func(i int) {
		_, _, err := filter.Select(keep, t, c.ids[i], c.distances[i], o)
		check(err)
	}
}

func newFilterTimer(t *table.Table, c candidates, o filter.Options) func() float64 {
	return newWarmTimer(len(c.ids), newSelector(t, c, o))
}

// compareFilters times the cutoff rule on both tables against lotf on its own,
// and then any other timers, whose times it returns after lotf's.
func (r *run) compareFilters(label string, c candidates, k int, paper, full *table.Table, bound float64, others ...func() float64) []samples {
	r.logf("%s: filter speed", label)
	batch := request{"ids": r.saveInts(c.ids...), "distances": r.saveFloats(c.distances), "k": k, "repeats": 1}
	o := filter.Options{K: k, Rule: filter.Cutoff()}
	times := measureInterleaved(filterRounds, append([]func() float64{
		newFilterTimer(paper, c, o), newFilterTimer(full, c, o),
		func() float64 { return r.callPeer("filter", batch).Micros[0] },
	}, others...)...)
	ours, withDefault, lotf := times[0], times[1], times[2]
	r.getTable("Cutoff filter, µs a query, one thread", "", "Paper's table", "Default table", "lotf", "Ratio").
		add(label, ours, withDefault, lotf, lotf.medianRatio(ours))
	r.addTarget(label+": filter, times as fast as lotf", lotf.medianRatio(ours), greaterOrEqual, bound)
	r.addTarget(label+": filter time, default table over the paper's", withDefault.medianRatio(ours), lessOrEqual, 1.2)
	one := newSelector(paper, c, o)
	r.addTarget(label+": allocations a query", testing.AllocsPerRun(100, func() { one(0) }), lessOrEqual, 0)
	return times[2:]
}

func (o *experiment) measureFilterSpeed() {
	rule := filter.Adaptive(o.Lambda)
	candidateCount := o.getMedianCandidateCount(lotusfilter.Query{K: o.K, Rule: rule})
	many := o.findManyCandidates(o.dataset, max(o.CandidateCount, candidateCount))
	times := o.compareFilters(o.label, many.top(o.CandidateCount), o.K, o.paperTable.table, o.defaultTable.table, 5,
		newFilterTimer(o.table, many.top(candidateCount), filter.Options{K: o.K, Rule: rule}))
	o.getTable("Adaptive filter at the default candidate count, µs a query, one thread", "", "Candidates", "Adaptive", "lotf at S").
		add(o.label, candidateCount, times[1], times[0])
	o.addTarget(o.label+": adaptive filter's time over lotf's", times[1].medianRatio(times[0]), lessOrEqual, 1)
}

// runLarge times the filter on a table of the paper's size and row length.
// The filter never sees the vectors, so they have few dimensions.
func (r *run) runLarge() {
	const papersRowLength = 20
	s := Setting{K: 100, CandidateCount: 500}
	d := r.load(fmt.Sprintf("generated:%dx64", r.chooseSize(900_000, 20_000)))
	c := r.findManyCandidates(d, s.CandidateCount)
	epsilon := estimateEpsilon(c, papersRowLength)
	paper := r.build(d, buildRequest{Epsilon: epsilon, Neighbors: table.Neighbors(0)}).table
	info := paper.Info()
	r.sendPeerTable(paper)
	label := fmt.Sprintf("%s, %v, %.0f entries a row", d.name, s, float64(info.Entries)/float64(info.Rows))
	r.compareFilters(label, c, s.K, paper, r.build(d, buildRequest{Epsilon: epsilon}).table, 4)
}

// estimateEpsilon returns the ε within which queries have length candidates on average.
func estimateEpsilon(c candidates, length int) float32 {
	var all samples
	for _, distances := range c.distances {
		for _, d := range distances {
			all = append(all, float64(d))
		}
	}
	return float32(all.quantile(float64((length+1)*len(c.ids)) / float64(len(all))))
}
