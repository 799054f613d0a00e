//go:build cgo && !nofaiss

package faiss_test

import (
	"fmt"
	"log"

	"github.com/lotusfilter/lotusfilter/faiss"
)

// Python's FAISS wrote this file.
func ExampleReadFile() {
	index, err := faiss.ReadFile("testdata/idmap_l2.faiss")
	if err != nil {
		log.Fatal(err)
	}
	defer index.Close()

	query, err := index.Vector(1007)
	if err != nil {
		log.Fatal(err)
	}
	distances, labels := make([]float32, 1), make([]int64, 1)
	if _, err := index.Search(query, faiss.Params{}, distances, labels); err != nil {
		log.Fatal(err)
	}
	fmt.Println(index.Len(), index.Traits().Dim, labels, distances)
	// Output: 300 8 [1007] [0]
}
