package main

import (
	"fmt"
	"slices"

	"github.com/lotusfilter/lotusfilter/bench/internal/chromem"
	"github.com/lotusfilter/lotusfilter/collection"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/simd"
)

func (b *benchmark) search(index int, q collection.Query) []collection.Hit {
	q.Vector, q.K = b.queries[index%len(b.queries)], k
	hits, _, err := b.collection.Search(ctx, q)
	check(err)
	return hits
}

func (b *benchmark) measureFilters() {
	limits := []int{1000, 1, 10, 100, 500}
	var used, unused []func(int)
	newFilter := func(limit float64) any { return collection.Filter{"rank": collection.Filter{"$lt": limit}} }
	for _, limit := range limits {
		var where any
		if limit < 1000 {
			where = newFilter(float64(limit))
		}
		// The second filter admits the same documents, but has never been used.
		novelty := 0.0
		used, unused = append(used, func(i int) { b.search(i, collection.Query{Where: where}) }), append(unused, func(i int) {
			novelty += 1e-6
			b.search(i, collection.Query{Where: newFilter(float64(limit) - novelty)})
		})
	}
	micros, firstMicros := measureInTurns(3*len(b.queries), used...), measureInTurns(len(b.queries)/5, unused...)

	fmt.Fprintln(b.out, "| Filter admits | Median, µs | Over unfiltered | Recall | Target: 2× at 0.98 | A filter's first use, µs |\n|---|---|---|---|---|---|")
	for i, limit := range limits {
		ratio, recall := micros[i]/micros[0], b.measureRecall(limit, newFilter(float64(limit)))
		fmt.Fprintf(b.out, "| %g%% | %.0f | %.2f | %.3f | %s | %.0f |\n", float64(limit)/10, micros[i], ratio, recall, formatVerdict(ratio <= 2 && recall >= 0.98), firstMicros[i])
	}

	// One filter's codes stay in the CPU's cache between queries, and those of ten do not.
	micros = measureInTurns(3*len(b.queries), used[0], func(i int) {
		b.search(i, collection.Query{Where: collection.Filter{"rank": collection.Filter{"$gte": i % 10 * 100, "$lt": i%10*100 + 100}}})
	})
	fmt.Fprintf(b.out, "\nTen disjoint filters of 10%%, in turn, take %.0f µs, %.2f times an unfiltered query.\n", micros[1], micros[1]/micros[0])

	searchPeer := expect.Must(chromem.NewSearch(ctx, b.vectors, k))
	micros = measureInTurns(min(100, len(b.queries)), used[0], func(i int) { expect.Must(searchPeer(b.queries[i%len(b.queries)])) })
	fmt.Fprintf(b.out, "chromem-go takes %.0f µs, %.0f times our %.0f: target ≥ 100, %s\n", micros[1], micros[1]/micros[0], micros[0], formatVerdict(micros[1] >= 100*micros[0]))
}

// measureRecall returns the fraction of plain results that are among the k nearest documents with a rank below limit.
func (b *benchmark) measureRecall(limit int, where any) float64 {
	foundCount, expectedCount := 0, 0
	for i, query := range b.queries {
		var distances []float32
		for row, vector := range b.vectors {
			if b.ranks[row] < limit {
				distances = append(distances, simd.SquaredL2(query, vector)/2) // 1 − cos
			}
		}
		slices.Sort(distances)
		distances = distances[:min(k, len(distances))]
		hits := b.search(i, collection.Query{Where: where, Rule: filter.Adaptive(0)})
		foundCount += len(slices.DeleteFunc(hits, func(hit collection.Hit) bool { return hit.Distance > distances[len(distances)-1]+1e-5 }))
		expectedCount += len(distances)
	}
	return float64(foundCount) / float64(max(expectedCount, 1))
}
