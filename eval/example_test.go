package eval_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/table"
)

func ExampleCompareExact() {
	ctx := context.Background()
	items := table.Items{
		Names:   []string{"install-v1", "install-v2", "upgrade", "licence"},
		Vectors: [][]float32{{1, 0, 0}, {1, 0.01, 0}, {0, 1, 0}, {0, 0, 1}},
	}
	t, err := table.Build(ctx, items.Vectors, table.Config{Metric: table.Cosine, Names: items.Names})
	if err != nil {
		log.Fatal(err)
	}
	// The query has two needs, and either version meets the first.
	labels, err := eval.ReadQrels(strings.NewReader(`
		setup 1 install-v1 1
		setup 1 install-v2 1
		setup 2 upgrade    1`))
	if err != nil {
		log.Fatal(err)
	}
	report, err := eval.CompareExact(ctx, t, items, eval.Config{
		K:        2,
		Queries:  [][]float32{{1, 0.5, 0}},
		QueryIDs: []string{"setup"},
		Labels:   labels,
		Settings: []eval.Setting{{Name: "distinct", Rule: filter.Distinct(1)}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, o := range report.Outcomes {
		fmt.Printf("%s: %v near-duplicates, %v of the needs met\n", o.Name, o.NearCopies, o.Scores.NeedsMet)
	}
	// Output:
	// plain search: 1 near-duplicates, 0.5 of the needs met
	// distinct: 0 near-duplicates, 1 of the needs met
}
