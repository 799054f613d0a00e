package filter_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// A workload is a table and the candidates of some queries. docs/benchmarks.md
// has the figures on real data; these are for working on the code.
type workload struct {
	vectors   [][]float32
	table     *table.Table
	ids       [][]int64
	distances [][]float32
}

var newWorkload = sync.OnceValue(func() workload {
	w := workload{vectors: newVersions(1, 8000, 32, 4)}
	w.table = expect.Must(filter.LearnTable(ctx, w.vectors, table.Config{}, filter.Training{}))
	for _, query := range oracle.Gaussian(oracle.Rand(2), make([]float32, 32), 1, 200) {
		ids, distances := oracle.Nearest(oracle.L2, w.vectors, query, 500)
		w.ids, w.distances = append(w.ids, ids), append(w.distances, distances)
	}
	return w
})

func BenchmarkSelect(b *testing.B) {
	w, groups := newWorkload(), []string{"a", "b", "c", "d", "e", "f", "g"}
	for _, c := range []struct {
		name string
		filter.Options
	}{
		{"balanced", filter.Options{}},
		{"distinct", filter.Options{Rule: filter.Distinct(1)}},
		{"cutoff", filter.Options{Rule: filter.Cutoff()}},
		{"adaptive", filter.Options{Rule: filter.Adaptive(0.3)}},
		{"prefer", filter.Options{Prefer: func(id int64, _ string) float64 { return float64(id) }}},
		{"groups", filter.Options{PerGroup: 20, Group: func(id int64, _ string) string { return groups[id%7] }}},
		{"hide", filter.Options{Hide: func(int, int) {}}},
	} {
		for _, k := range []int{10, 100} {
			b.Run(fmt.Sprintf("%s/K=%d", c.name, k), func(b *testing.B) {
				b.ReportAllocs()
				c.K = k
				keep := make([]int, 0, k)
				for i := 0; b.Loop(); i = (i + 1) % len(w.ids) {
					if _, _, err := filter.Select(keep, w.table, w.ids[i][:5*k], w.distances[i][:5*k], c.Options); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func BenchmarkSelectVectors(b *testing.B) {
	w := newWorkload()
	scale := table.Scale{Unit: w.table.Info().Unit}
	for _, k := range []int{10, 100} {
		b.Run(fmt.Sprint("K=", k), func(b *testing.B) {
			b.ReportAllocs()
			vectors := oracle.Gather(w.vectors, w.ids[0][:5*k])
			for b.Loop() {
				if _, _, err := filter.SelectVectors(nil, scale, nil, vectors, w.distances[0][:5*k], filter.Options{K: k}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
