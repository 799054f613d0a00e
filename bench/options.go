package bench

import (
	"fmt"
	"math"
	"strconv"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
)

// runOptions is that part of the service suite which takes only seconds.
func (r *run) runOptions() {
	for _, name := range r.Data {
		r.newFixture(r.load(name)).measureOptions()
		r.release()
	}
}

// measureOptions times each way to shape a result against a query without it, at one candidate count.
func (m *fixture) measureOptions() {
	m.logf("%s: options", m.name)
	// A document is eight chunks, and its name is looked up as a service would.
	documents := make([]string, len(m.base))
	for id := range documents {
		documents[id] = strconv.Itoa(id / 8)
	}
	options := []struct {
		name string
		set  func(*lotusfilter.Query)
	}{
		{"None", func(*lotusfilter.Query) {}},
		{"Prefer", func(q *lotusfilter.Query) { q.Prefer = func(id int64, _ string) float64 { return float64(id) } }},
		{"PerGroup", func(q *lotusfilter.Query) {
			q.Group = func(id int64, _ string) string { return documents[id] }
			q.PerGroup = 2
		}},
		{"MaxDistance", func(q *lotusfilter.Query) { q.MaxDistance = filter.Within(math.MaxFloat32) }},
		{"Hidden", func(q *lotusfilter.Query) { q.Hidden = true }},
	}
	queries := min(len(m.test), 300)
	for _, k := range []int{10, 100} {
		candidateCount := m.getMedianCandidateCount(lotusfilter.Query{K: k})
		columns := []string{""}
		var timers []func() float64
		for _, option := range options {
			q := lotusfilter.Query{K: k, Pool: candidateCount}
			option.set(&q)
			columns = append(columns, option.name)
			timers = append(timers, func() float64 { return measureMeanMicros(queries, func(i int) { m.search(i, q) }) })
		}
		times := measureInterleaved(m.chooseSize(11, 3), timers...)

		label := fmt.Sprintf("%s, K=%d, %d candidates", m.name, k, candidateCount)
		row := []any{label}
		for i, option := range options {
			row = append(row, times[i])
			if i > 0 {
				m.addTarget(fmt.Sprintf("%s: time with %s over that without", label, option.name), times[i].medianRatio(times[0]), lessOrEqual, 1.3)
			}
		}
		m.getTable("A search with one option on, µs a query", columns...).add(row...)
	}
}
