package bench

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
)

// A scoreTable holds the measurements of the answers suite. Each slice has a value for each set.
type scoreTable struct {
	sets       []string
	methods    []method                   // in the order of their first score
	needsMet   map[method]map[int]samples // by K
	micros     map[method]samples         // at maxK
	redundancy map[int][]redundancyPair   // by K
}

type redundancyPair struct{ plain, byDefault redundancy }

func newScoreTable() *scoreTable {
	return &scoreTable{needsMet: map[method]map[int]samples{}, micros: map[method]samples{}, redundancy: map[int][]redundancyPair{}}
}

// record must be called once for each set, in the order of t.sets.
func (t *scoreTable) record(m method, k int, needsMet, micros float64) {
	if t.needsMet[m] == nil {
		t.methods = append(t.methods, m)
		t.needsMet[m] = map[int]samples{}
	}
	t.needsMet[m][k] = append(t.needsMet[m][k], needsMet)
	if k == maxK && micros > 0 {
		t.micros[m] = append(t.micros[m], micros)
	}
}

// computeOverallMean returns a method's mean over every set and K.
func (t *scoreTable) computeOverallMean(m method) float64 {
	var all samples
	for _, k := range answerKs {
		all = append(all, t.needsMet[m][k]...)
	}
	return all.mean()
}

// selectBestSettings returns each method at the one setting with the highest overall mean.
func (t *scoreTable) selectBestSettings() []method {
	var best []method
	for _, m := range t.methods {
		switch i := slices.IndexFunc(best, func(other method) bool { return other.name == m.name }); {
		case i < 0:
			best = append(best, m)
		case t.computeOverallMean(m) > t.computeOverallMean(best[i]):
			best[i] = m
		}
	}
	return best
}

// computeGains returns, for each set, a method's needs met less that of exact plain search.
func (t *scoreTable) computeGains(m method, k int) samples {
	return floats.SubTo(make(samples, len(t.sets)), t.needsMet[m][k], t.needsMet[exactPlain][k])
}

func formatScore(v float64) string { return fmt.Sprintf("%.3f", v) }

func (r *run) reportAnswers(t *scoreTable) {
	best := t.selectBestSettings()
	for _, k := range answerKs {
		table := r.getTable(fmt.Sprintf("Needs met, K=%d, each peer at its best single setting", k), "Set")
		for _, label := range slices.Concat(t.sets, []string{"Mean", "Worst change from plain search"}) {
			table.add(label)
		}
		for _, m := range best {
			table.Columns = append(table.Columns, m.String())
			scores := t.needsMet[m][k]
			for i, value := range slices.Concat(scores, samples{scores.mean(), slices.Min(t.computeGains(m, k))}) {
				table.Rows[i] = append(table.Rows[i], formatScore(value))
			}
		}
		r.addScoreTargets(t, k)
		r.reportRedundancy(t, k)
	}

	table := r.getTable("Every setting", "Method", "Needs met, K=5", "K=10", "µs a query, K=10")
	for _, m := range t.methods {
		if len(t.micros[m]) > 0 {
			table.add(m.String(), t.needsMet[m][answerKs[0]].mean(), t.needsMet[m][maxK].mean(), t.micros[m].median())
		}
	}
	f := r.addPlot(figure{
		Name: "answers", Title: fmt.Sprintf("%d results from %d candidates", maxK, answerCandidateCount),
		X: "µs a query", Y: "needs met, mean over the sets", LogX: true,
	})
	for _, m := range best {
		// A method below plain search would only compress the Y axis.
		if len(t.micros[m]) > 0 && t.computeOverallMean(m) > t.computeOverallMean(exactPlain) {
			f.add(m.String(), t.micros[m].median(), t.needsMet[m][maxK].mean())
		}
	}
	f.ReferenceLine = &referenceLine{Name: exactPlain.name, Y: t.needsMet[exactPlain][maxK].mean()}
}

// addScoreTargets compares the default with plain search, with Distinct and with
// the peers. The peers have exact candidates, while the default has its index's.
func (r *run) addScoreTargets(t *scoreTable, k int) {
	label := fmt.Sprintf("K=%d: ", k)
	gains := t.computeGains(indexDefault, k)
	r.addTarget(label+"the default less plain search, on the worst set", slices.Min(gains), greaterOrEqual, -0.05)
	r.addTarget(label+"the same, goal", slices.Min(gains), greaterOrEqual, -0.01)
	for i, set := range t.sets {
		if strings.HasPrefix(set, "versions") {
			r.addTarget(label+"the default's gain over Distinct's, on "+set, gains[i]/t.computeGains(indexDistinct, k)[i], greaterOrEqual, 2.0/3)
		}
	}
	var leads samples
	for _, peer := range t.selectBestSettings() {
		if peer.setting != "" {
			leads = append(leads, gains.mean()-t.computeGains(peer, k).mean())
			r.addTarget(fmt.Sprintf("%sthe default's mean less that of %v", label, peer), leads[len(leads)-1], greater, 0)
		}
	}
	r.addTarget(label+"the smallest of those, goal", slices.Min(leads), greaterOrEqual, 0.02)
	gains = t.computeGains(balancedOrderOnly, k)
	r.addTarget(label+"order only less plain search, on the worst set", slices.Min(gains), greaterOrEqual, -0.05)
	r.addTarget(label+"order only less plain search, in the mean", gains.mean(), greater, 0)
}

func (r *run) reportRedundancy(t *scoreTable, k int) {
	table := r.getTable(fmt.Sprintf("Near-duplicates in a result, by brute force, K=%d", k),
		"Set", "Mean, plain search", "Mean, default", "Largest group, plain search", "Largest group, default")
	plainSums, defaultSums, maxGroupSize := map[string]float64{}, map[string]float64{}, 0
	for i, pair := range t.redundancy[k] {
		table.add(t.sets[i], formatScore(pair.plain.meanCount), formatScore(pair.byDefault.meanCount), pair.plain.maxGroupSize, pair.byDefault.maxGroupSize)
		_, model, _ := strings.Cut(t.sets[i], ".")
		plainSums[model] += pair.plain.meanCount
		defaultSums[model] += pair.byDefault.meanCount
		maxGroupSize = max(maxGroupSize, pair.byDefault.maxGroupSize)
	}
	for _, model := range models {
		r.addTarget(fmt.Sprintf("K=%d: the default's near-duplicates over plain search's, all sets with %s", k, model),
			defaultSums[model]/plainSums[model], lessOrEqual, 0.6)
	}
	// Every set has documents outside any one group, so other candidates always remain.
	r.addTarget(fmt.Sprintf("K=%d: the largest group of near-duplicates in a default result", k), float64(maxGroupSize), lessOrEqual, 5)
}
