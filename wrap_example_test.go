//go:build cgo && !nofaiss

package lotusfilter_test

import (
	"context"
	"fmt"
	"log"

	faiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter"
)

func ExampleWrap() {
	index, err := faiss.NewIndexFlatL2(1)
	if err != nil {
		log.Fatal(err)
	}
	if err := index.Add([]float32{0, 0.5, 3, 3.5, 6, 9}); err != nil {
		log.Fatal(err)
	}

	t, err := lotusfilter.BuildTable(context.Background(), index, lotusfilter.Config{Epsilon: lotusfilter.Epsilon(1)})
	if err != nil {
		log.Fatal(err)
	}
	diverse, err := lotusfilter.Wrap(index, t)
	if err != nil {
		log.Fatal(err)
	}
	defer diverse.Delete()

	fmt.Println(diverse.Search([]float32{-1}, 3))
	// Output: [1 16 49] [0 2 4] <nil>
}
