package lotusfilter_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
)

func ExampleBuild() {
	ctx := context.Background()
	vectors := [][]float32{{1, 0}, {1, 0.01}, {1, 0.02}, {0.7, 0.7}, {0, 1}}
	ix, err := lotusfilter.Build(ctx, vectors, lotusfilter.Config{
		Metric: lotusfilter.Cosine,
		Names:  []string{"original", "duplicate", "another duplicate", "related", "different"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer ix.Close()

	hits, _, err := ix.Search(ctx, []float32{1, 0}, lotusfilter.Query{K: 2})
	fmt.Println(hits[0].Name, hits[1].Name, err)
	// Output: original related <nil>
}

func ExampleQuery_pages() {
	ctx := context.Background()
	ix, err := lotusfilter.Build(ctx, [][]float32{{0}, {0.5}, {3}, {3.5}, {6}, {9}}, lotusfilter.Config{Epsilon: lotusfilter.Epsilon(1)})
	if err != nil {
		log.Fatal(err)
	}
	defer ix.Close()

	q := lotusfilter.Query{K: 2, Rule: filter.Cutoff()}
	for range 2 {
		hits, _, _ := ix.Search(ctx, []float32{-1}, q)
		for _, hit := range hits {
			q.Shown = append(q.Shown, hit.ID)
		}
		fmt.Println(q.Shown)
	}
	// Output:
	// [0 2]
	// [0 2 4 5]
}

func ExampleQuery_versions() {
	ctx := context.Background()
	ix, err := lotusfilter.Build(ctx, [][]float32{{0}, {0}, {0.01}, {5}}, lotusfilter.Config{Names: []string{"v1", "v2", "v3", "other"}})
	if err != nil {
		log.Fatal(err)
	}
	defer ix.Close()

	release := map[string]float64{"v1": 1, "v2": 2, "v3": 3}
	newest := func(_ int64, name string) float64 { return release[name] }
	hits, _, _ := ix.Search(ctx, []float32{-1}, lotusfilter.Query{K: 2, Prefer: newest, Hidden: true})
	for _, hit := range hits {
		fmt.Println(hit.Name, "and", len(hit.Hidden), "like it")
	}
	// Output:
	// v3 and 2 like it
	// other and 0 like it
}

func ExampleIndex_Apply() {
	ctx := context.Background()
	ix, err := lotusfilter.Build(ctx, [][]float32{{1}, {2}, {3}, {9}}, lotusfilter.Config{Names: []string{"a#1", "a#2", "a#3", "b#1"}})
	if err != nil {
		log.Fatal(err)
	}
	defer ix.Close()

	// Document a has shrunk to one chunk, and c is new.
	ids, err := ix.Apply(ctx, lotusfilter.Batch{
		DeleteNames: ix.Names("a#"),
		Items:       lotusfilter.Items{Names: []string{"a#1", "c#1"}, Vectors: [][]float32{{1.5}, {5}}},
	})
	fmt.Println(ids, ix.Names(""), err)
	// Output: [0 4] [a#1 b#1 c#1] <nil>
}

func ExampleNewNameSet() {
	ctx := context.Background()
	ix, err := lotusfilter.Build(ctx, [][]float32{{1}, {2}, {9}}, lotusfilter.Config{Names: []string{"acme/1", "initech/1", "acme/2"}})
	if err != nil {
		log.Fatal(err)
	}
	defer ix.Close()

	for _, tenant := range []string{"acme/", "globex/"} {
		hits, _, _ := ix.Search(ctx, []float32{0}, lotusfilter.Query{K: 3, Only: lotusfilter.NewNameSet(ix.Names(tenant)...)})
		fmt.Println(tenant, len(hits))
	}
	// Output:
	// acme/ 2
	// globex/ 0
}

func ExampleRead() {
	ix, err := lotusfilter.Build(context.Background(), [][]float32{{3, 4}, {0, 1}}, lotusfilter.Config{Metric: lotusfilter.Cosine})
	if err != nil {
		log.Fatal(err)
	}
	defer ix.Close()

	var stream bytes.Buffer
	if _, err := ix.WriteTo(&stream); err != nil {
		log.Fatal(err)
	}
	restored, err := lotusfilter.Read(&stream)
	if err != nil {
		log.Fatal(err)
	}
	defer restored.Close()

	vector, err := restored.Vector(0)
	fmt.Printf("%.2f %v\n", vector, err)
	// Output: [0.60 0.80] <nil>
}
