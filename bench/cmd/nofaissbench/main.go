// Command nofaissbench compares the index without FAISS with chromem-go, on
// generated vectors. Both may use every core.
//
//	CGO_ENABLED=0 go run ./bench/cmd/nofaissbench
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/bench/internal/chromem"
	"github.com/lotusfilter/lotusfilter/bench/internal/synthetic"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/simd"
	"github.com/lotusfilter/lotusfilter/table"
)

const (
	k             = 10
	roundCount    = 5
	targetSpeedup = 10
)

func main() {
	rowCount := flag.Int("rows", 100_000, "number of vectors")
	dim := flag.Int("dim", 384, "number of dimensions")
	queryCount := flag.Int("queries", 100, "number of queries")
	flag.Parse()
	if info, ok := debug.ReadBuildInfo(); !ok || !slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"}) {
		log.Fatal("this benchmark measures the build without FAISS: set CGO_ENABLED=0")
	}
	if *rowCount < k || *dim < 1 || *queryCount < 1 {
		log.Fatalf("-rows is %d, -dim %d and -queries %d; expected at least %d, 1 and 1", *rowCount, *dim, *queryCount, k)
	}
	methods, err := measureMethods(context.Background(), *rowCount, *dim, *queryCount)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d × %d generated vectors, cosine, K=%d, %d threads, %s kernels\n\n", *rowCount, *dim, k, runtime.GOMAXPROCS(0), simd.Kernel())
	printReport(os.Stdout, methods)
}

// A method is one search with its measurements.
type method struct {
	name     string
	search   func(query []float32) ([]int64, error)
	expected [][]int64 // each query's result on brute-force candidates

	recall float64
	micros []float64 // the mean of each round
}

// measureMethods returns the default query first, and chromem-go last.
func measureMethods(ctx context.Context, rowCount, dim, queryCount int) ([]method, error) {
	vectors, vectorErr := synthetic.Generate(ctx, rowCount, dim, 3)
	queries, queryErr := synthetic.Generate(ctx, queryCount, dim, 2)
	if err := errors.Join(vectorErr, queryErr); err != nil {
		return nil, err
	}
	index, err := lotusfilter.Build(ctx, vectors, lotusfilter.Config{Metric: lotusfilter.Cosine})
	if err != nil {
		return nil, err
	}
	defer index.Close()
	nearest, diverse, err := findExpectedResults(index, vectors, queries)
	if err != nil {
		return nil, err
	}
	searchChromem, err := chromem.NewSearch(ctx, vectors, k)
	if err != nil {
		return nil, err
	}
	methods := []method{
		{name: "lotusfilter, default", search: newIndexSearch(ctx, index, filter.Rule{}), expected: diverse},
		{name: "lotusfilter, plain", search: newIndexSearch(ctx, index, filter.Adaptive(0)), expected: nearest},
		{name: "chromem-go, plain", search: searchChromem, expected: nearest},
	}
	for range roundCount {
		for i := range methods {
			if err := methods[i].runRound(queries); err != nil {
				return nil, err
			}
		}
	}
	return methods, nil
}

func (m *method) runRound(queries [][]float32) error {
	foundCount, expectedCount := 0, 0
	start := time.Now()
	for i, query := range queries {
		ids, err := m.search(query)
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		for _, id := range m.expected[i] {
			if expectedCount++; slices.Contains(ids, id) {
				foundCount++
			}
		}
	}
	m.micros = append(m.micros, 1e6*time.Since(start).Seconds()/float64(len(queries)))
	m.recall = float64(foundCount) / float64(expectedCount)
	return nil
}

func newIndexSearch(ctx context.Context, index *lotusfilter.Index, rule filter.Rule) func([]float32) ([]int64, error) {
	return func(query []float32) (ids []int64, err error) {
		hits, _, err := index.Search(ctx, query, lotusfilter.Query{K: k, Rule: rule})
		for _, hit := range hits {
			ids = append(ids, hit.ID)
		}
		return ids, err
	}
}

// findExpectedResults ranks all vectors for each query. It returns the k nearest,
// and the k that the default rule selects from that ranking with the index's table.
func findExpectedResults(index *lotusfilter.Index, vectors, queries [][]float32) (nearest, diverse [][]int64, err error) {
	directory, err := os.MkdirTemp("", "nofaissbench")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(directory)
	path := filepath.Join(directory, "index.lotus")
	if err := index.Save(path); err != nil {
		return nil, nil, err
	}
	t, err := table.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer t.Close()

	ids, distanceByID := make([]int64, len(vectors)), make([]float32, len(vectors))
	for _, query := range queries {
		for id, vector := range vectors {
			ids[id], distanceByID[id] = int64(id), simd.SquaredL2(query, vector)/2 // 1 − cos
		}
		slices.SortFunc(ids, func(a, b int64) int { return cmp.Compare(distanceByID[a], distanceByID[b]) })
		distances := make([]float32, min(len(ids), 1000))
		for i := range distances {
			distances[i] = distanceByID[ids[i]]
		}
		selected, _, err := filter.Select(nil, t, ids[:len(distances)], distances, filter.Options{K: k})
		if err != nil {
			return nil, nil, err
		}
		var selectedIDs []int64
		for _, i := range selected {
			selectedIDs = append(selectedIDs, ids[i])
		}
		nearest, diverse = append(nearest, slices.Clone(ids[:k])), append(diverse, selectedIDs)
	}
	return nearest, diverse, nil
}

func printReport(out io.Writer, methods []method) {
	medianMicros := func(m method) float64 { return slices.Sorted(slices.Values(m.micros))[len(m.micros)/2] }
	fmt.Fprintln(out, "| Method | µs a query | Recall against brute force |\n|---|---|---|")
	for _, m := range methods {
		fmt.Fprintf(out, "| %s | %.0f | %.4f |\n", m.name, medianMicros(m), m.recall)
	}
	verdicts := map[bool]string{true: "met", false: "MISSED"}
	speedup := medianMicros(methods[len(methods)-1]) / medianMicros(methods[0])
	fmt.Fprintf(out, "\nThe default query's speed over chromem-go's: %.1f, target ≥ %d, %s\n", speedup, targetSpeedup, verdicts[speedup >= targetSpeedup])
	fmt.Fprintf(out, "Its recall: %.4f, target 1, %s\n", methods[0].recall, verdicts[methods[0].recall == 1])
}
