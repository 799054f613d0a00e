package eval

import (
	"cmp"
	"math"

	"github.com/lotusfilter/lotusfilter/filter"
)

// A Recommendation is the setting with the highest NeedsMet on every second
// labelled query. Its scores are from the remaining, held-out queries, so they
// estimate the scores of new queries without bias.
type Recommendation struct {
	Name string      `json:"name"`
	Rule filter.Rule `json:"-"`
	// Queries is the number of held-out queries.
	Queries int `json:"queries"`
	// Scores are the setting's, and Plain those of plain search.
	Scores Scores `json:"scores"`
	Plain  Scores `json:"plain"`
	// StandardError is that of the difference between the two in NeedsMet. A
	// difference of less than twice this may be chance.
	StandardError float64 `json:"standard_error"`
}

func (c *comparison) recommendSetting() *Recommendation {
	var halves [2][]int
	for i, query := range c.labels.scoredQueries {
		halves[i%2] = append(halves[i%2], query)
	}
	training, heldOut := halves[0], halves[1]
	if len(heldOut) < 2 {
		return nil // There is no standard error.
	}
	best := 0
	for setting := range c.Settings {
		if compareOutcomes(c.summarizeSetting(setting, training), c.summarizeSetting(best, training)) < 0 {
			best = setting
		}
	}
	r := &Recommendation{
		Name: c.Settings[best].Name, Rule: c.Settings[best].Rule, Queries: len(heldOut),
		Scores: c.averageScores(best, heldOut), Plain: c.averageScores(0, heldOut),
	}
	meanGain, sumOfSquares := r.Scores.NeedsMet-r.Plain.NeedsMet, 0.0
	for _, query := range heldOut {
		gain := c.measurements[query][best].scores.NeedsMet - c.measurements[query][0].scores.NeedsMet
		sumOfSquares += (gain - meanGain) * (gain - meanGain)
	}
	r.StandardError = math.Sqrt(sumOfSquares / float64(r.Queries-1) / float64(r.Queries))
	return r
}

// compareOutcomes orders by descending NeedsMet, and ties by ascending
// Discarded, NearCopies and Displaced.
func compareOutcomes(a, b Outcome) int {
	const roundingTolerance = 1e-9
	if math.Abs(a.Scores.NeedsMet-b.Scores.NeedsMet) > roundingTolerance {
		return cmp.Compare(b.Scores.NeedsMet, a.Scores.NeedsMet)
	}
	return cmp.Or(cmp.Compare(a.Discarded, b.Discarded), cmp.Compare(a.NearCopies, b.NearCopies), cmp.Compare(a.Displaced, b.Displaced))
}
