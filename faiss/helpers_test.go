//go:build cgo && !nofaiss

package faiss

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter/internal/faisstest"
)

func init() { faisstest.RestartWithPassiveWaiting() }

// chooseSize returns short with -short, and full otherwise.
func chooseSize(short, full int) int {
	if testing.Short() {
		return short
	}
	return full
}

const (
	testDim = 8
	testLen = 700
)

// A metricCode is go-faiss's number for a metric.
type metricCode = int

const l2, innerProduct = gofaiss.MetricL2, gofaiss.MetricInnerProduct

var metrics = []metricCode{l2, innerProduct}

func metricOf(ix *Index) metricCode {
	if ix.Traits().InnerProduct {
		return innerProduct
	}
	return l2
}

func takesIDs(ix *Index) bool { return bool(ix.traits.custom_ids) }

func randomVectors(seed uint64, n, dim int) []float32 {
	rng := rand.New(rand.NewPCG(seed, 0))
	flat := make([]float32, n*dim)
	for i := range flat {
		flat[i] = float32(rng.NormFloat64())
	}
	return flat
}

func row(flat []float32, i int) []float32 { return flat[i*testDim : (i+1)*testDim] }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, expected one with %q", err, text)
	}
}

// newEmptyIndex adopts a new index of the given factory description.
func newEmptyIndex(t testing.TB, description string, metric metricCode) *Index {
	t.Helper()
	raw, err := gofaiss.IndexFactory(testDim, description, metric)
	must(t, err)
	return mustAdopt(t, raw)
}

// corpus is what an index was given.
type corpus struct {
	flat []float32
	ids  []int64
}

// newFilledIndex returns an index of testLen vectors, under custom ids if it takes them.
func newFilledIndex(t testing.TB, description string, metric metricCode) (*Index, corpus) {
	t.Helper()
	ix := newEmptyIndex(t, description, metric)
	c := corpus{flat: randomVectors(1, testLen, testDim), ids: labelsOf(testLen, takesIDs(ix))}
	must(t, ix.Train(c.flat))
	must(t, c.addTo(ix, 0, testLen))
	return ix, c
}

func labelsOf(n int, custom bool) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = int64(i)
		if custom {
			ids[i] = 1000 + 7*int64(i)
		}
	}
	return ids
}

// nearest ranks the whole corpus by brute force.
func (c corpus) nearest(query []float32, metric metricCode) []int64 {
	cost := make(map[int64]float64)
	for i, id := range c.ids {
		for j, x := range row(c.flat, i) {
			x, q := float64(x), float64(query[j])
			if metric == l2 {
				cost[id] += (x - q) * (x - q)
			} else {
				cost[id] -= x * q
			}
		}
	}
	return slices.SortedFunc(slices.Values(c.ids), func(a, b int64) int { return cmp.Compare(cost[a], cost[b]) })
}

func search(t testing.TB, ix *Index, query []float32, k int, p Params) ([]float32, []int64) {
	t.Helper()
	distances, labels := make([]float32, k), make([]int64, k)
	found, err := ix.Search(query, p, distances, labels)
	must(t, err)
	return distances[:found], labels[:found]
}

func countCommon(a, b []int64) (n int) {
	for _, id := range a {
		if slices.Contains(b, id) {
			n++
		}
	}
	return n
}
