//go:build cgo

package storebench

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
	"github.com/lotusfilter/lotusfilter/simd"
	"github.com/lotusfilter/lotusfilter/table"
)

// A Variant is one method of getting ten results.
type Variant struct {
	Name   string
	Search func(query []float32) error
}

// MeasureSpeed times one worker on the text set, and then the variants, of which the first is the
// plain search. That and the peers get the lowest efSearch that has the recall of the default settings.
func MeasureSpeed[F any](b *testing.B, engine storetest.Engine[F], variants func(c storetest.Collection[F], efSearch int) []Variant) {
	const queryCount = 300
	base, queries := readVectors(b, "text.base"), readVectors(b, "text.test")[:queryCount]
	run := func(base, queries [][]float32) {
		b.Run(fmt.Sprintf("%dx%d", len(base), len(base[0])), func(b *testing.B) {
			collection, store := loadCollection(b, engine, base)
			timeVariants(b, queries, variants(collection, matchRecall(b, store, base, queries)))
			timeDuplicateCluster(b, collection, store, queries[0])
		})
	}
	small := base[:len(base)/10]
	run(base, queries)
	run(repeatDimensions(small), repeatDimensions(queries))
}

// matchRecall returns the lowest EfSearch at which the ten nearest are found as often as by default.
func matchRecall[F any](b *testing.B, store storetest.Store[F], base, queries [][]float32) int {
	const k = 10
	tenthDistances := make([]float32, len(queries))
	distances := make([]float32, len(base))
	for i, query := range queries {
		for row, vector := range base {
			distances[row] = 1 - simd.Dot(query, vector)/float32(math.Sqrt(float64(simd.Dot(query, query)*simd.Dot(vector, vector))))
		}
		slices.Sort(distances)
		tenthDistances[i] = distances[k-1]
	}
	measureRecall := func(efSearch int) float64 {
		found := 0
		for i, query := range queries {
			hits, _, err := store.Find(storetest.Query{Vector: query, EfSearch: efSearch}, remote.Options[F]{K: k, Rule: filter.Adaptive(0)})
			expect.NoError(b, err)
			found += len(slices.DeleteFunc(hits, func(hit remote.Hit[F]) bool { return hit.Distance > tenthDistances[i]+1e-5 }))
		}
		return float64(found) / float64(k*len(queries))
	}
	const maxEfSearch = 1000
	recall := measureRecall(0)
	efSearch := k + sort.Search(maxEfSearch-k, func(offset int) bool { return measureRecall(k+offset) >= recall })
	fmt.Printf("The default settings have a recall of %.3f, which takes a fixed EfSearch of %d.\n", recall, efSearch)
	return efSearch
}

// repeatDimensions repeats each vector four times over, which keeps their cosines.
func repeatDimensions(vectors [][]float32) (repeated [][]float32) {
	for _, vector := range vectors {
		repeated = append(repeated, slices.Repeat(vector, 4))
	}
	return repeated
}

func measureSeconds(call func()) float64 {
	start := time.Now()
	call()
	return time.Since(start).Seconds()
}

func loadCollection[F any](b *testing.B, engine storetest.Engine[F], base [][]float32) (collection storetest.Collection[F], store storetest.Store[F]) {
	loading := measureSeconds(func() { collection = engine(b, table.Cosine, len(base[0]), storetest.NewDocuments(0, "", base)) })
	filling := measureSeconds(func() { store = storetest.PrepareAndFill(b, collection) })
	polling := measureSeconds(func() { expect.Must(store.Fill(b.Context(), nil)) })
	n := float64(len(base))
	fmt.Printf("\n%d x %d: loaded and indexed at %.0f a second, and sketched at %.0f; finding nothing to do takes %.3f s.\n",
		len(base), len(base[0]), n/loading, n/filling, polling)
	return collection, store
}

// timeDuplicateCluster adds near-duplicates of a query, and times searches for it.
func timeDuplicateCluster[F any](b *testing.B, collection storetest.Collection[F], store storetest.Store[F], query []float32) {
	const size, firstID, searches = 2500, 1_000_000, 11
	members := oracle.Gaussian(oracle.Rand(1), query, 0.003, size)
	expect.NoError(b, collection.Write(storetest.NewDocuments(firstID, "cluster", members)...))
	expect.Must(store.Fill(b.Context(), nil))

	times := make([]float64, searches)
	for i := range times {
		times[i] = measureSeconds(func() {
			hits, _, err := store.Find(storetest.Query{Vector: query}, remote.Options[F]{K: 10})
			expect.NoError(b, err)
			memberCount := storetest.CountTenants(store, hits)["cluster"]
			expect.True(b, len(hits) == 10 && memberCount <= 5, "got %v", storetest.GetIDs(hits))
		})
	}
	fmt.Printf("A search among %d near-duplicates takes %.0f ms.\n", size, 1000*getMedian(times))
}

// timeVariants interleaves the variants, so that a change in the machine's speed
// affects them equally. At each turn they have different queries, so that none
// warms the caches for the next.
func timeVariants(b *testing.B, queries [][]float32, variants []Variant) {
	const rounds = 3 // the first lets the engine warm up
	micros := make([][]float64, len(variants))
	for i := range micros {
		micros[i] = make([]float64, (rounds-1)*len(queries))
	}
	for round := range rounds {
		for turn := range queries {
			for offset := range variants {
				i := (offset + turn) % len(variants)
				query := (turn + i*len(queries)/len(variants)) % len(queries)
				elapsed := measureSeconds(func() { expect.NoError(b, variants[i].Search(queries[query])) })
				micros[i][max(0, round-1)*len(queries)+query] = 1e6 * elapsed
			}
		}
	}

	fmt.Print("| | Median, µs | Mean, µs | Median added to plain, µs |\n|---|---|---|---|\n")
	for i, variant := range variants {
		added, total := slices.Clone(micros[i]), 0.0
		for index, plain := range micros[0] {
			total += added[index]
			added[index] -= plain
		}
		fmt.Printf("| %s | %.0f | %.0f | %.0f |\n", variant.Name, getMedian(micros[i]), total/float64(len(added)), getMedian(added))
	}
}

func getMedian(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
