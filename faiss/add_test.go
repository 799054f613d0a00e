//go:build cgo && !nofaiss

package faiss

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

func TestRejectedAddChangesNothing(t *testing.T) {
	for _, description := range []string{"IDMap,Flat", "IDMap2,HNSW8"} {
		ix, c := newFilledIndex(t, description, l2)
		before := serialize(t, ix)
		expectError(t, ix.Add(row(c.flat, 0), nil), "use AddWithIDs")
		if !slices.Equal(serialize(t, ix), before) {
			t.Errorf("%s has changed", description)
		}
	}
}

func (c corpus) addTo(ix *Index, from, to int) error {
	flat := c.flat[from*testDim : to*testDim]
	if takesIDs(ix) {
		return ix.Add(flat, c.ids[from:to])
	}
	return ix.Add(flat, nil)
}

// Single adds take a path of their own, which must give the graph that FAISS's gives.
func TestSingleAddsBuildFAISSsOwnGraph(t *testing.T) {
	for _, description := range []string{"HNSW4", "IDMap,HNSW4", "IDMap2,HNSW4"} {
		for _, metric := range metrics {
			ours, theirs := newEmptyIndex(t, description, metric), newEmptyIndex(t, description, metric)
			c := corpus{randomVectors(1, chooseSize(100, 300), testDim), labelsOf(chooseSize(100, 300), takesIDs(ours))}
			for i := range c.ids {
				must(t, c.addTo(ours, i, i+1))
				if takesIDs(ours) {
					must(t, theirs.inner.AddWithIDs(row(c.flat, i), c.ids[i:i+1]))
				} else {
					must(t, theirs.inner.Add(row(c.flat, i)))
				}
			}
			if !slices.Equal(serialize(t, ours), serialize(t, theirs)) {
				t.Errorf("%s, metric %d: the files differ", description, metric)
			}
		}
	}
}

// A topic that arrives in one add must be as easy to find as if FAISS had added it.
func TestLargeAddHasTheRecallOfFAISSsOwn(t *testing.T) {
	const topics, each = 8, 500
	for _, description := range []string{"HNSW8", "HNSW8,SQfp16", "RR8,HNSW8"} {
		var ourMisses, theirMisses int
		seedCount := chooseSize(1, 3)
		for seed := range uint64(seedCount) {
			flat, centers := randomVectors(seed, topics*each, testDim), randomVectors(10+seed, topics, testDim)
			for i := range flat {
				flat[i] += 30 * row(centers, i/testDim/each)[i%testDim]
			}
			first, rest := flat[:each*testDim], flat[each*testDim:]
			ours, theirs := newEmptyIndex(t, description, l2), newEmptyIndex(t, description, l2)
			must(t, errors.Join(ours.Train(first), theirs.Train(first)))
			must(t, errors.Join(ours.Add(first, nil), ours.Add(rest, nil), theirs.inner.Add(first), theirs.inner.Add(rest)))
			ourMisses += countMisses(t, ours, flat)
			theirMisses += countMisses(t, theirs, flat)
		}
		if slack := seedCount * topics * each / 100; ourMisses > theirMisses+slack {
			t.Errorf("%s: %d vectors do not find themselves, and %d after FAISS's add", description, ourMisses, theirMisses)
		}
	}
}

// The last vector passes the checks, and the transform then makes it too large. That fails
// an add as late as a lack of memory can.
func TestAddThatFailsHalfwayIsUndone(t *testing.T) {
	for _, inner := range []string{"Flat", "HNSW8", "HNSW8,SQ8", "IVF8,Flat", "IVF8,PQ4x4fs", "PQ4x4fs", "IVF8,SQ8,RFlat"} {
		for _, prefix := range []string{"", "IDMap2,"} {
			ix := newEmptyIndex(t, prefix+"PCAW8,"+inner, l2)
			c := corpus{randomVectors(1, testLen, testDim), labelsOf(testLen, takesIDs(ix))}
			for i := range c.flat {
				c.flat[i] /= 100
			}
			must(t, errors.Join(ix.Train(c.flat), c.addTo(ix, 0, 300)))
			before := serialize(t, ix)
			c.flat[len(c.flat)-1] = 1e18
			expectError(t, c.addTo(ix, 300, testLen), "too large")
			if !slices.Equal(serialize(t, ix), before) {
				t.Errorf("%s has changed", prefix+inner)
			}
			must(t, c.addTo(ix, 300, testLen-1))
			if _, found := search(t, ix, row(c.flat, 0), testLen, Params{Exhaustive: true}); len(found) != testLen-1 {
				t.Errorf("%s has %d vectors", prefix+inner, len(found))
			}
		}
	}
}

func TestSearchOnCodesFollowsChanges(t *testing.T) {
	const count = 6000 // a smaller index is scanned
	for _, description := range []string{"HNSW8", "IDMap,L2norm,HNSW8"} {
		for _, metric := range metrics {
			ix := newEmptyIndex(t, description, metric)
			ix.UseCodes()
			c := corpus{randomVectors(1, count+1, testDim), labelsOf(count+1, takesIDs(ix))}
			expectFAISSsResults := func(usesCodes bool) {
				sameCount := 0
				for query := range slices.Chunk(randomVectors(2, 50, testDim), testDim) {
					expectedScores, expected, err := ix.inner.Search(query, 5)
					must(t, err)
					if scores, got := search(t, ix, query, 5, Params{}); slices.Equal(got, expected) && isClose(scores, expectedScores) {
						sameCount++
					}
				}
				if sameCount < 42 || ix.canSearchCodes(Params{}) != usesCodes {
					t.Errorf("%s, metric %d, %d vectors: %d of 50 results are FAISS's; codes %t", description, metric, ix.Len(), sameCount, !usesCodes)
				}
			}
			for _, end := range []int{10, 11, count / 2, count} {
				must(t, c.addTo(ix, ix.Len(), end))
				expectFAISSsResults(true)
			}
			if !takesIDs(ix) {
				must(t, ix.inner.Add(row(c.flat, count)))
				expectFAISSsResults(false)
			}
			must(t, errors.Join(ix.Reset(), c.addTo(ix, 100, 200)))
			expectFAISSsResults(true)
		}
	}
}

func countMisses(t *testing.T, ix *Index, flat []float32) (n int) {
	for vector := range slices.Chunk(flat, testDim) {
		if distances, _ := search(t, ix, vector, 1, Params{EfSearch: 32}); distances[0] > 0.01 {
			n++
		}
	}
	return n
}

func TestVectorFollowsChanges(t *testing.T) {
	for _, description := range []string{"Flat", "HNSW8", "IDMap,Flat", "IDMap,HNSW8", "IVF8,Flat", "IDMap,IVF8,Flat", "IVF8,PQ4x4fs", "IDMap,PQ4x4fs"} {
		t.Run(description, func(t *testing.T) {
			ix := newEmptyIndex(t, description, l2)
			c := corpus{randomVectors(1, testLen, testDim), labelsOf(testLen, takesIDs(ix))}
			must(t, ix.Train(c.flat))
			for _, end := range []int{20, 21, 50, 400} {
				must(t, c.addTo(ix, ix.Len(), end))
				expectContents(t, ix, corpus{c.flat[:end*testDim], c.ids[:end]})
				_, err := ix.Vector(c.ids[end])
				expectError(t, err, fmt.Sprint("no vector has the label ", c.ids[end]))
			}
			// The count ends as it was, so it cannot show that vectors have moved.
			if !ix.Traits().Renumbers {
				if _, err := remove(t, ix, c.ids[0]); err == nil {
					must(t, c.addTo(ix, 400, 401))
					expectContents(t, ix, corpus{c.flat[testDim : 401*testDim], c.ids[1:401]})
				}
			}
			must(t, ix.Reset())
			other := corpus{randomVectors(2, 400, testDim), c.ids[:400]}
			must(t, other.addTo(ix, 0, 400))
			expectContents(t, ix, other)
		})
	}
}

// BenchmarkSingleAdd shows how the cost of one add grows with the index.
func BenchmarkSingleAdd(b *testing.B) {
	for _, n := range []int{20_000, 200_000} {
		ix, more := newEmptyIndex(b, "HNSW4", l2), randomVectors(2, 100_000, testDim)
		must(b, ix.Add(randomVectors(1, n, testDim), nil))
		added := 0
		checked := func(vector []float32) error { return ix.Add(vector, nil) }
		for name, add := range map[string]func([]float32) error{"checked": checked, "go-faiss": ix.inner.Add} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					must(b, add(row(more, added%100_000)))
					added++
				}
			})
		}
	}
}
