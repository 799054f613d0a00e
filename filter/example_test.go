package filter_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/table"
)

func ExampleSelect() {
	vectors := [][]float32{{0}, {0}, {3}, {3.5}, {6}, {9}} // 1 is a duplicate of 0, and 3 a near-duplicate of 2
	t, err := table.Build(context.Background(), vectors, table.Config{})
	if err != nil {
		log.Fatal(err)
	}

	ids := []int64{0, 1, 2, 3, 4, 5} // from any index, nearest first
	distances := []float32{1, 1, 16, 20.25, 49, 100}
	keep, _, err := filter.Select(nil, t, ids, distances, filter.Options{K: 3})
	fmt.Println(keep, err)

	keep, _, err = filter.Select(keep[:0], t, ids, distances, filter.Options{K: 3, Rule: filter.Distinct(1)})
	fmt.Println(keep, err)

	keep, _, err = filter.Select(keep[:0], t, ids, distances, filter.Options{K: 2, Rule: filter.Adaptive(0.6)})
	fmt.Println(keep, err)
	// Output:
	// [0 2 3] <nil>
	// [0 2 4] <nil>
	// [0 5] <nil>
}

func ExampleSearch() {
	ctx := context.Background()
	store := [][]float32{{0}, {0.1}, {0.2}, {3}, {3.1}, {6}, {9}} // in the order of a query
	scale, err := table.MeasureScale(ctx, store, table.L2)
	if err != nil {
		log.Fatal(err)
	}

	fetch := func(_ context.Context, n int) (filter.Candidates, error) {
		n = min(n, len(store))
		return filter.Candidates{Vectors: store[:n], Scale: scale, Complete: n == len(store)}, nil
	}
	keep, report, err := filter.Search(ctx, fetch, filter.Options{K: 3, Rule: filter.Distinct(1), Pool: 3})
	fmt.Println(keep, report.Hidden, report.Rounds, err)
	// Output: [0 3 5] 3 1 <nil>
}

func ExampleCost() {
	score, err := filter.Cost(table.L2, []float32{0}, [][]float32{{1}, {3}}, 0.5)
	fmt.Printf("%+v %v\n", score, err)
	// Output: {F:0.5 Distance:5 Gap:4} <nil>
}

func ExampleLearn() {
	var vectors [][]float32 // a grid of points, each with a near-duplicate
	for i := range 400 {
		x, y := float32(i%20), float32(i/20)
		vectors = append(vectors, []float32{x, y}, []float32{x + 0.01, y})
	}
	learned, err := filter.Learn(context.Background(), vectors, filter.Training{K: 4, Lambda: filter.Lambda(0.6)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(learned.Epsilon > 0.01, learned.Cost < learned.PlainCost)
	// Output: true true
}
