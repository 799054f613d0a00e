// Command collectionbench measures package collection and its server against their targets.
//
//	go run ./bench/cmd/collectionbench -vectors text.base.npy -queries text.test.npy
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/lotusfilter/lotusfilter/bench/internal/synthetic"
	"github.com/lotusfilter/lotusfilter/collection"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
)

const k = 10

var (
	ctx   = context.Background()
	quiet = collection.Config{Logger: slog.New(slog.DiscardHandler)}
)

// A benchmark has a collection of unit vectors, whose ids are their rows.
type benchmark struct {
	out              io.Writer
	directory        string
	vectors, queries [][]float32
	// ranks holds each document's attribute of that name, which is uniform from 0 to 999.
	ranks      []int
	collection *collection.Collection
}

func main() {
	vectorsPath := flag.String("vectors", "", "file of unit vectors (default: 100,000 × 384 generated ones)")
	queriesPath := flag.String("queries", "", "file of at least 300 queries")
	loadDuration := flag.Duration("load", 5*time.Minute, "duration of the load from 64 clients")
	flag.Parse()
	directory, err := os.MkdirTemp("", "collectionbench")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(directory)
	b := &benchmark{out: os.Stdout, directory: directory}
	if *vectorsPath == "" {
		b.vectors, b.queries = expect.Must(synthetic.Generate(ctx, 100_000, 384, 3)), expect.Must(synthetic.Generate(ctx, 300, 384, 2))
	} else {
		b.vectors, b.queries = expect.Must(vecfile.Open(*vectorsPath, "")).Rows, expect.Must(vecfile.Open(*queriesPath, "")).Rows[:300]
	}
	b.run(*loadDuration)
}

func (b *benchmark) run(loadDuration time.Duration) {
	rng := rand.New(rand.NewPCG(1, 1))
	documents := make([]collection.Document, len(b.vectors))
	for row := range documents {
		b.ranks = append(b.ranks, rng.IntN(1000))
		documents[row] = b.newDocument(row, b.vectors[row])
	}
	b.collection = expect.Must(collection.Open(ctx, b.directory+"/docs", quiet))
	elapsed := measure(func() { expect.Must(b.collection.Apply(ctx, collection.Batch{Upsert: documents})) })
	fmt.Fprintf(b.out, "%d × %d, upserted in %.1f s\n\n", len(b.vectors), len(b.vectors[0]), elapsed.Seconds())
	b.reopen()

	b.measureFilters()
	b.measureServer(loadDuration)
	b.measureWrites()
	b.measureRecovery()
	check(b.collection.Close())
}

func (b *benchmark) newDocument(row int, vector []float32) collection.Document {
	return collection.Document{ID: strconv.Itoa(row), Vector: vector, Attributes: map[string]any{
		"rank": b.ranks[row%len(b.ranks)], "tenant": "acme", "title": fmt.Sprint("The title of document ", row),
	}}
}

// reopen returns the time of a clean open.
func (b *benchmark) reopen() {
	check(b.collection.Close())
	b.collection = expect.Must(collection.Open(ctx, b.directory+"/docs", quiet))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func measure(call func()) time.Duration {
	start := time.Now()
	call()
	return time.Since(start)
}

// measureInTurns returns the median µs of each call. They take turns, with different
// indexes, so that a change in the machine's speed affects them equally.
func measureInTurns(count int, calls ...func(index int)) []float64 {
	const turnLength = 20
	samples := make([][]float64, len(calls))
	for start := 0; start < count; start += turnLength {
		for c, call := range calls {
			for i := start; i < min(start+turnLength, count); i++ {
				samples[c] = append(samples[c], float64(measure(func() { call(i + c*count/len(calls)) }))/1e3)
			}
		}
	}
	medians := make([]float64, len(calls))
	for c := range calls {
		medians[c] = slices.Sorted(slices.Values(samples[c]))[count/2]
	}
	return medians
}

func formatVerdict(isMet bool) string { return map[bool]string{true: "met", false: "MISSED"}[isMet] }
