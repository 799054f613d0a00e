//go:build cgo

// Package storebench measures an engine on the sets that bench/setup.sh makes,
// and prints the figures as Markdown tables.
package storebench

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
	"github.com/lotusfilter/lotusfilter/table"
)

func findDataFile(b *testing.B, name string) string {
	cache := os.Getenv("LOTUS_CACHE")
	if cache == "" {
		cache = filepath.Join(expect.Must(os.UserCacheDir()), "lotusfilter")
	}
	path := filepath.Join(cache, "data", name)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		b.Skipf("%s is missing: docs/benchmarks.md says how to make it", path)
	}
	return path
}

func readVectors(b *testing.B, name string) [][]float32 {
	file := expect.Must(vecfile.Open(findDataFile(b, name+".npy"), ""))
	b.Cleanup(func() { file.Close() })
	return file.Rows
}

// maxQueryCount limits the time that a set takes.
const maxQueryCount = 600

// MeasureAnswers compares the needs that an engine meets under the default settings with those of
// the ready-made index, and with those that it meets at a fixed EfSearch of 40.
// clean, unless nil, removes the old versions of the documents that the worker has written.
func MeasureAnswers[F any](b *testing.B, engine storetest.Engine[F], clean func(storetest.Collection[F])) {
	rows := "| Set | Index, K=5 | Default | Index, K=10 | Default | EfSearch 40 |\n|---|---|---|---|---|---|\n"
	for _, model := range []string{"minilm", "e5"} {
		for _, set := range strings.Fields("xquad overlapping versions perspectrum condaqa ramdocs abt-buy amazon-google django records") {
			b.Run(set+"."+model, func(b *testing.B) { rows += measureSet(b, engine, clean, set, model) })
		}
	}
	fmt.Print(rows)
}

func measureSet[F any](b *testing.B, engine storetest.Engine[F], clean func(storetest.Collection[F]), set, model string) (row string) {
	base, queries := readVectors(b, set+"."+model+".base"), readVectors(b, set+"."+model+".queries")
	qrels := expect.Must(os.Open(findDataFile(b, set+".qrels")))
	defer qrels.Close()
	labels := expect.Must(eval.ReadQrels(qrels))

	index := expect.Must(lotusfilter.Build(b.Context(), base, lotusfilter.Config{Metric: table.Cosine}))
	defer index.Close()
	fromIndex := func(query []float32, k int) (ids []string) {
		hits, _, err := index.Search(b.Context(), query, lotusfilter.Query{K: k})
		expect.NoError(b, err)
		for _, hit := range hits {
			ids = append(ids, strconv.FormatInt(hit.ID, 10))
		}
		return ids
	}
	from := func(store storetest.Store[F], efSearch int) func([]float32, int) []string {
		return func(query []float32, k int) []string {
			hits, _, err := store.Find(storetest.Query{Vector: query, EfSearch: efSearch}, remote.Options[F]{K: k})
			expect.NoError(b, err)
			return storetest.GetIDs(hits)
		}
	}
	collection := engine(b, table.Cosine, len(base[0]), storetest.NewDocuments(0, "", base))
	withSketches := storetest.PrepareAndFill(b, collection)
	if clean != nil {
		clean(collection)
	}

	row = fmt.Sprintf("| %s, %s |", set, model)
	addColumn := func(k int, search func([]float32, int) []string) {
		needsMet, count := 0.0, min(len(queries), maxQueryCount)
		for sample := range count {
			i := sample * len(queries) / count
			needsMet += labels.Score(strconv.Itoa(i), search(queries[i], k), k).NeedsMet
		}
		row += fmt.Sprintf(" %.3f |", needsMet/float64(count))
	}
	for _, k := range []int{5, 10} {
		addColumn(k, fromIndex)
		addColumn(k, from(withSketches, 0))
	}
	addColumn(10, from(withSketches, remote.InitialEfSearch))
	return row + "\n"
}
