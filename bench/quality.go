package bench

import (
	"fmt"
	"math"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/table"
)

func (o *experiment) applyPlain(n int) outcome {
	return outcome{results: head(o.candidates.top(o.K).ids, n)}
}

func (o *experiment) applyBaseline(n int, b baseline) outcome {
	return o.candidates.first(n).applyBaseline(o.dataset, o.K, b)
}

func (o *experiment) applyRule(n int, t *table.Table, rule filter.Rule) outcome {
	return o.candidates.first(n).applyRule(t, o.K, rule)
}

func (o *experiment) applyPeer(n int, op string, arguments request) outcome {
	return o.run.applyPeer(o.candidates.first(n), o.K, op, arguments)
}

var mmrSettings = []float32{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9}

// findBest returns the index of the outcome with the lowest f, and that f.
func (o *experiment) findBest(outcomes []outcome, lambda float64) (index int, f float64) {
	f = math.Inf(1)
	for i, out := range outcomes {
		own := o.computeMeanCost(out.results, lambda).F
		if own < f {
			index, f = i, own
		}
	}
	return index, f
}

func (o *experiment) applyMMRSettings(n int) (outcomes []outcome) {
	for _, diversity := range mmrSettings {
		outcomes = append(outcomes, o.applyBaseline(n, mmr(diversity)))
	}
	return outcomes
}

// addRow adds a method to the paper's table, and returns its f.
func (o *experiment) addRow(method string, out outcome, extraBytes int) float64 {
	s := o.computeMeanCost(out.results, o.Lambda)
	title := fmt.Sprintf("%s, λ=%v, the same candidates", o.label, o.Lambda)
	o.getTable(title, "Method", "Mean distance", "Min pairwise distance", "f", "Search µs", "Filter µs", "Total µs", "Extra MiB").
		add(method, s.Distance, s.Gap, s.F, o.searchMicros, out.micros, o.searchMicros+out.micros, float64(extraBytes)/mib)
	o.costs[method] = s.F
	return s.F
}

func estimateTableBytes(t *table.Table) int {
	info := t.Info()
	return 5*info.Entries + 12*info.Rows
}

// The methods that other rows are compared with.
const (
	plainMethod    = "Search only"
	cutoffMethod   = "Cutoff with Fill, our ε"
	adaptiveMethod = "Adaptive"
)

// addPaperRows adds the rows of the paper's table that need no peer.
func (o *experiment) addPaperRows(cutoffTable *table.Table) {
	o.logf("%s: baselines", o.label)
	n, vectorBytes := len(o.test), 4*len(o.base)*o.dim()
	o.addRow(plainMethod, o.applyPlain(n), 0)
	tried := o.applyMMRSettings(n)
	index, _ := o.findBest(tried, o.Lambda)
	peers := min(
		o.addRow("k-means", o.applyBaseline(n, kMeans), vectorBytes),
		o.addRow("GMM", o.applyBaseline(n, mmr(1)), vectorBytes),
		o.addRow(fmt.Sprintf("MMR at its best, %v", mmrSettings[index]), tried[index], vectorBytes),
	)
	o.addRow(cutoffMethod, o.applyRule(n, cutoffTable, filter.Cutoff()), estimateTableBytes(cutoffTable))
	adaptive := o.addRow(adaptiveMethod, o.applyRule(n, o.table, filter.Adaptive(o.Lambda)), estimateTableBytes(o.table))
	o.addTarget(o.label+": f less the lowest of k-means, GMM and MMR", adaptive-peers, lessOrEqual, 0)
}

// gainTargets are how many times lotf's drop in f the adaptive rule should give.
var gainTargets = map[string]float64{"text": 1.15, "images": 1.8}

func (o *experiment) addLotfRow() {
	lotf := o.addRow("lotf, its ε, exact table", o.applyPeer(len(o.test), "filter", request{}), o.lotfBytes)
	plain := o.costs[plainMethod]
	o.addTarget(o.label+": held-out f at our ε over lotf's at its own", o.costs[cutoffMethod]/lotf, lessOrEqual, 1.01)
	o.addTarget(o.label+": drop in f, times lotf's", (plain-o.costs[adaptiveMethod])/(plain-lotf), greaterOrEqual, max(1, gainTargets[o.name]))
}

// compareOtherLambdas scores every method at three λ, each at the best of its own
// settings for that λ. The slow ones limit it to a part of the queries.
func (o *experiment) compareOtherLambdas() {
	o.logf("%s: other λ, and pyversity", o.label)
	n, lambdas := o.chooseSize(200, 20), []float64{0.1, 0.3, 0.5}
	g := o.getTable(fmt.Sprintf("%s, %d queries: f, each method at its best setting", o.label, min(n, len(o.test))),
		"Method", "λ=0.1", "λ=0.3", "λ=0.5", "Filter µs")
	add := func(method string, outcomes ...outcome) {
		row, micros := []any{method}, samples{}
		for _, lambda := range lambdas {
			index, f := o.findBest(outcomes, lambda)
			row = append(row, f)
			micros = append(micros, outcomes[index].micros)
		}
		g.add(append(row, micros.median())...)
	}
	var adaptive, lotf []outcome
	for _, lambda := range lambdas {
		adaptive = append(adaptive, o.applyRule(n, o.table, filter.Adaptive(lambda)))
		o.sendPeerTable(o.buildCutoffTable(lambda))
		lotf = append(lotf, o.applyPeer(n, "filter", request{}))
	}
	add(plainMethod, o.applyPlain(n))
	add(adaptiveMethod, adaptive...)
	add("lotf, our ε for each λ", lotf...)
	add("MMR", o.applyMMRSettings(n)...)
	add("GMM", o.applyBaseline(n, mmr(1)))
	add("k-means", o.applyBaseline(n, kMeans))
	for _, strategy := range []string{"mmr", "msd", "dpp", "cover", "ssd"} {
		var outcomes []outcome
		for _, diversity := range []float64{0.2, 0.5, 0.8} {
			outcomes = append(outcomes, o.applyPeer(n, "pyversity", request{"strategy": strategy, "diversity": diversity}))
		}
		add("pyversity "+strategy, outcomes...)
	}
}

// buildCutoffTable returns the paper's table at the ε that we learn for λ.
func (o *experiment) buildCutoffTable(lambda float64) *table.Table {
	return o.build(o.dataset, buildRequest{Epsilon: o.learn(lambda).Epsilon, Neighbors: table.Neighbors(0)}).table
}

// runPaper gives the paper's table at the paper's size, on generated vectors.
func (r *run) runPaper() {
	m := r.newFixture(r.load(fmt.Sprintf("generated:%dx1536", r.chooseSize(900_000, 5000))))
	m.test = head(m.test, r.chooseSize(queryCount, 20))
	info := m.table.Info()
	r.getTable("Building the ready-made index", "", "Seconds", "ε", "Entries a row", "Recall", "Peak GiB").
		add(m.name, m.buildSeconds, info.Epsilon,
			float64(info.Entries)/float64(info.Rows), info.Recall, m.peakBytes/(1<<30))
	for _, s := range m.stages {
		r.getTable("Its stages", "Stage", "Begins at second").add(s.name, s.start)
	}
	o := m.newExperiment(Setting{K: 100, CandidateCount: 500, Lambda: filter.DefaultLambda})
	o.addPaperRows(m.table)
	m.measureEveryK()
}
