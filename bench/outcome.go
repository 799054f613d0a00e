package bench

import (
	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/table"
)

// An outcome is what a method returned for each query, and the mean time of its selection.
type outcome struct {
	results [][]int64
	micros  float64
}

// apply runs selectIndexes on each query's candidates.
func (c candidates) apply(selectIndexes func(ids []int64, distances []float32) []int) outcome {
	out := outcome{results: make([][]int64, len(c.ids))}
	selected := make([][]int, len(c.ids))
	out.micros = measureMeanMicros(len(selected), func(i int) { selected[i] = selectIndexes(c.ids[i], c.distances[i]) })
	for i, positions := range selected {
		for _, index := range positions {
			out.results[i] = append(out.results[i], c.ids[i][index])
		}
	}
	return out
}

func (c candidates) applyBaseline(d *dataset, k int, b baseline) outcome {
	return c.apply(func(ids []int64, distances []float32) []int { return b(d.gatherVectors(ids), distances, k) })
}

func (c candidates) applyRule(t *table.Table, k int, rule filter.Rule) outcome {
	options := filter.Options{K: k, Rule: rule, Fill: true}
	out := c.apply(func(ids []int64, distances []float32) []int {
		keep, _, err := filter.Select(nil, t, ids, distances, options)
		check(err)
		return keep
	})
	out.micros = newFilterTimer(t, c, options)() // without the allocations
	return out
}

func (r *run) applyPeer(c candidates, k int, op string, arguments request) outcome {
	arguments["ids"] = r.saveInts(c.ids...)
	arguments["distances"] = r.saveFloats(c.distances)
	arguments["k"] = k
	answer, results := r.fetchPeerResults(op, arguments)
	return outcome{results, answer.Micros.median()}
}

// searchIndex is not timed, as its search cannot be separated from its selection.
func (m *fixture) searchIndex(query lotusfilter.Query) outcome {
	out := outcome{results: make([][]int64, len(m.test))}
	for i := range m.test {
		hits, _ := m.search(i, query)
		out.results[i] = listHitIDs(hits)
	}
	return out
}
