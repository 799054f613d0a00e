// Package chromem drives chromem-go, the usual embedded vector store in Go.
package chromem

import (
	"context"
	"errors"
	"strconv"

	"github.com/philippgille/chromem-go"
)

// NewSearch stores vectors, and returns a function that finds the rows of the k nearest, on all cores.
func NewSearch(ctx context.Context, vectors [][]float32, k int) (func([]float32) ([]int64, error), error) {
	collection, err := chromem.NewDB().CreateCollection("bench", nil, func(context.Context, string) ([]float32, error) {
		return nil, errors.New("the benchmark supplies every embedding")
	})
	for id := 0; id < len(vectors) && err == nil; id++ {
		err = collection.AddDocument(ctx, chromem.Document{ID: strconv.Itoa(id), Embedding: vectors[id]})
	}
	return func(query []float32) (ids []int64, err error) {
		results, err := collection.QueryEmbedding(ctx, query, k, nil, nil)
		for _, result := range results {
			id, _ := strconv.ParseInt(result.ID, 10, 64) // It was formatted above.
			ids = append(ids, id)
		}
		return ids, err
	}, err
}
