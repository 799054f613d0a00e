package bench

import (
	"fmt"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
)

// runRules times the rules alone on the text set, at the candidate count that an
// index starts with and at the paper's.
func (r *run) runRules() {
	m := r.newFixture(r.load("text"))
	many := r.findManyCandidates(m.dataset, 500)
	for _, target := range []struct {
		k, candidateCount       int
		maxMicros, cutoffMicros float64 // Distinct's limit, on a machine where Cutoff takes cutoffMicros
	}{
		{k: 10, candidateCount: 100, maxMicros: 3, cutoffMicros: 1},
		{k: 100, candidateCount: 500, maxMicros: 15, cutoffMicros: 3.5},
	} {
		m.compareRules(many.top(m.getMedianCandidateCount(lotusfilter.Query{K: target.k})), target.k)
		distinct, cutoff, mmr := m.compareRules(many.top(target.candidateCount), target.k)
		label := fmt.Sprintf("K=%d of %d: Distinct, ", target.k, target.candidateCount)
		scaled := target.cutoffMicros * distinct.medianRatio(cutoff)
		r.addTarget(label+fmt.Sprintf("µs where the cutoff takes %v", target.cutoffMicros), scaled, lessOrEqual, target.maxMicros)
		if target.k == 100 {
			r.addTarget(label+"times as fast as MMR in Go", mmr.medianRatio(distinct), greaterOrEqual, 50)
		}
	}
}

// compareRules times every rule on the same candidates, and returns the microseconds of three.
func (m *fixture) compareRules(c candidates, k int) (distinctMicros, cutoffMicros, mmrMicros samples) {
	const mmrQueryCount = 100 // MMR is too slow to run on all the queries.
	newTimer := func(c candidates, rule filter.Rule) func() float64 {
		return newFilterTimer(m.table, c, filter.Options{K: k, Rule: rule})
	}
	times := measureInterleaved(filterRounds,
		newTimer(c, filter.Balanced(1)), newTimer(c, filter.Distinct(1)),
		newTimer(c.orderOnly(), filter.Balanced(1)), newTimer(c.orderOnly(), filter.Distinct(1)),
		newTimer(c, filter.Cutoff()),
		func() float64 { return c.first(mmrQueryCount).applyBaseline(m.dataset, k, mmr(0.2)).micros },
	)
	m.getTable("The rule alone on text, µs a query, one thread",
		"K", "Candidates", "Balanced", "Distinct", "Balanced, order only", "Distinct, order only", "Cutoff", "MMR in Go").
		add(k, len(c.ids[0]), times[0], times[1], times[2], times[3], times[4], times[5])
	label := fmt.Sprintf("K=%d of %d: Balanced's time over Distinct's, ", k, len(c.ids[0]))
	m.addTarget(label+"with distances", times[0].medianRatio(times[1]), lessOrEqual, 1)
	m.addTarget(label+"order only", times[2].medianRatio(times[3]), lessOrEqual, 1)
	return times[1], times[4], times[5]
}
