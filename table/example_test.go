package table_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lotusfilter/lotusfilter/table"
)

func ExampleBuild() {
	vectors := [][]float32{{0, 0}, {0, 0}, {0, 0.1}, {5, 5}}
	t, err := table.Build(context.Background(), vectors, table.Config{Epsilon: 0.5, Neighbors: table.Neighbors(0)})
	if err != nil {
		log.Fatal(err)
	}
	info := t.Info()
	fmt.Println(info.IDs, "ids,", info.Rows, "rows,", info.Entries, "entries")
	// Output: 4 ids, 3 rows, 2 entries
}

func ExampleTable_Apply() {
	ctx, store := context.Background(), [][]float32{{0, 0}, {5, 5}}
	t, err := table.Build(ctx, store, table.Config{Epsilon: 0.5})
	if err != nil {
		log.Fatal(err)
	}
	ids, err := t.Apply(ctx, table.Update{
		Items:  table.Items{IDs: []int64{70}, Vectors: [][]float32{{5, 5.1}}},
		Stored: func(id int64) []float32 { return store[id] },
	})
	fmt.Println(ids, t.Info().IDs, err)
	// Output: [70] 3 <nil>
}
