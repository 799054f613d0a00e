package collection_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/lotusfilter/lotusfilter/collection"
)

func Example() {
	ctx := context.Background()
	directory, err := os.MkdirTemp("", "manual")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(directory)
	docs, err := collection.Open(ctx, directory, collection.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer docs.Close()

	_, err = docs.Apply(ctx, collection.Batch{Upsert: []collection.Document{
		{ID: "install-1", Vector: []float32{1, 0}, Attributes: map[string]any{"tenant": "acme", "version": 1}},
		{ID: "install-2", Vector: []float32{1, 0.01}, Attributes: map[string]any{"tenant": "acme", "version": 2}},
		{ID: "upgrade-1", Vector: []float32{0.7, 0.7}, Attributes: map[string]any{"tenant": "acme", "version": 1}},
		{ID: "secret", Vector: []float32{0, 1}, Attributes: map[string]any{"tenant": "globex"}},
	}})
	if err != nil {
		log.Fatal(err)
	}

	hits, _, err := docs.Search(ctx, collection.Query{
		Vector: []float32{1, 0}, K: 2, Where: collection.Filter{"tenant": "acme"}, PreferBy: "version",
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(hits[0].ID, hits[1].ID)
	// Output: install-2 upgrade-1
}
