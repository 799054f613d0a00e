package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/faiss"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/simd"
)

// runDropIn times a wrapped index beside the same index called bare, through go-faiss.
func (r *run) runDropIn() {
	for _, name := range r.Data {
		d := r.load(name)
		r.measureWrappedHNSW(d)
		r.measureWrappedIVFPQ(d)
		r.release()
	}
	r.measureWrappedIVFCases()
}

// loadFAISSIndex is newFAISSIndex with a cache, since training takes longer than the measurements.
func (d *dataset) loadFAISSIndex(description string) gofaiss.Index {
	path := d.getIndexCachePath(description)
	if _, err := os.Stat(path); err != nil {
		index := newFAISSIndex(description, d.base)
		defer index.Delete()
		check(gofaiss.WriteIndex(index, path+".partial"))
		check(os.Rename(path+".partial", path))
	}
	return must(gofaiss.ReadIndex(path, 0))
}

// newFAISSIndex returns an index of the vectors, which is trained on a sample of them.
func newFAISSIndex(description string, vectors [][]float32) gofaiss.Index {
	const maxTrainingCount = 25_000
	index := must(gofaiss.IndexFactory(len(vectors[0]), description, gofaiss.MetricL2))
	var sample []float32
	for i := 0; i < len(vectors); i += len(vectors)/maxTrainingCount + 1 {
		sample = append(sample, vectors[i]...)
	}
	check(index.Train(sample))
	check(index.Add(slices.Concat(vectors...)))
	return index
}

func setParameter(index gofaiss.Index, name string, value int) {
	parameters := must(gofaiss.NewParameterSpace())
	defer parameters.Delete()
	check(parameters.SetIndexParameter(index, name, float64(value)))
}

// wrapWithOwnTable returns the wrapped index, and the seconds that its table took.
func (r *run) wrapWithOwnTable(index gofaiss.Index) (wrapped *lotusfilter.Wrapped, seconds float64) {
	seconds = measureSeconds(func() {
		wrapped = must(lotusfilter.Wrap(index, must(lotusfilter.BuildTable(r.ctx, index, lotusfilter.Config{}))))
	})
	r.cleanup = append(r.cleanup, wrapped.Delete)
	return wrapped, seconds
}

// newSearchTimer times one call of Search for each query. A bare index gets one OpenMP thread, which is its fastest.
func newSearchTimer(index gofaiss.Index, queries [][]float32, k int) func() float64 {
	return func() float64 {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer useOneOpenMPThread()()
		return measureMeanMicros(len(queries), func(i int) {
			_, _, err := index.Search(queries[i], int64(k))
			check(err)
		})
	}
}

// measureIndexRecall counts a hit by its distance, since any of several exact copies will do.
func (d *dataset) measureIndexRecall(index gofaiss.Index, exact candidates, k int) float64 {
	_, labels, err := index.Search(slices.Concat(d.test...), int64(k))
	check(err)
	foundCount := 0
	for i, label := range labels {
		if label >= 0 && simd.SquaredL2(d.test[i/k], d.base[label]) <= exact.distances[i/k][k-1] {
			foundCount++
		}
	}
	return float64(foundCount) / float64(len(labels))
}

func (r *run) measureWrappedHNSW(d *dataset) {
	r.logf("%s: wrapped HNSW", d.name)
	bare := d.loadFAISSIndex(fmt.Sprint("HNSW", hnswM))
	wrapped, _ := r.wrapWithOwnTable(bare)
	exact := r.findExactCandidates(d, d.test, 100)
	for _, setting := range []struct{ k, efSearch int }{{10, 16}, {10, 64}, {10, 256}, {100, 256}} {
		// The recall is that of the candidates of a default query, which a plain rule then takes in order.
		q := lotusfilter.Query{K: setting.k, EfSearch: setting.efSearch}
		_, report, err := wrapped.Find(r.ctx, d.test[0], lotusfilter.Query{K: setting.k, Rule: filter.Balanced(0)})
		check(err)
		plain := wrapped.With(lotusfilter.Query{EfSearch: q.EfSearch, Pool: report.Pool, Rule: filter.Adaptive(0)})
		recall := d.measureIndexRecall(plain, exact, q.K)
		bareEfSearch := q.K
		for setParameter(bare, "efSearch", bareEfSearch); d.measureIndexRecall(bare, exact, q.K) < recall && bareEfSearch < 2*setting.efSearch+report.Pool; {
			bareEfSearch += 1 + bareEfSearch/10
			setParameter(bare, "efSearch", bareEfSearch)
		}
		times := measureInterleaved(r.chooseSize(5, 1), newSearchTimer(bare, d.test, q.K), newSearchTimer(wrapped.With(q), d.test, q.K))
		label, speedUp := fmt.Sprintf("%s, K=%d, efSearch %d", d.name, q.K, q.EfSearch), times[0].medianRatio(times[1])
		r.getTable("A wrapped HNSW, µs a query", "", "Recall", "Bare efSearch", "Bare, plain", "Wrapped, diverse", "Speed-up").
			add(label, recall, bareEfSearch, times[0], times[1], speedUp)
		r.addTarget(label+": speed of a wrapped HNSW over the bare one", speedUp, greaterOrEqual, 1.5)
	}
}

func (r *run) measureWrappedIVFPQ(d *dataset) {
	const k = 10
	r.logf("%s: wrapped IVFPQ", d.name)
	bare := d.loadFAISSIndex(fmt.Sprintf("IVF%d,PQ%dnp", r.chooseSize(512, 64), d.dim()/8))
	wrapped, seconds := r.wrapWithOwnTable(bare)
	for _, nprobe := range []int{1, 8, 32} {
		setParameter(bare, "nprobe", nprobe)
		times := measureInterleaved(r.chooseSize(5, 1), newSearchTimer(bare, d.test, k), newSearchTimer(wrapped, d.test, k))
		label, ratio := fmt.Sprintf("%s, K=%d, nprobe %d", d.name, k, nprobe), times[1].medianRatio(times[0])
		r.getTable("A wrapped IVFPQ, µs a query", "", "Bare, plain", "Wrapped, diverse", "Over bare", "Table, seconds").add(label, times[0], times[1], ratio, seconds)
		r.addTarget(label+": time of a wrapped IVFPQ over the bare one", ratio, lessOrEqual, 1.25)
	}
}

// measureWrappedIVFCases times the removal of one id, and a query among half an index of duplicates.
func (r *run) measureWrappedIVFCases() {
	const dim, k = 32, 10
	rng, count := rand.New(rand.NewPCG(7, 7)), r.chooseSize(100_000, 10_000)
	addNoise := func(center []float32, deviation float64, n int) (vectors [][]float32) {
		for range n {
			vector := slices.Clone(center)
			for i := range vector {
				vector[i] += float32(deviation * rng.NormFloat64())
			}
			vectors = append(vectors, vector)
		}
		return vectors
	}
	record := func(label string, times []samples) {
		r.getTable("A wrapped IVF of generated vectors, µs", "", "Bare", "Wrapped").add(label, times[0], times[1])
		r.addTarget(label+": time over the bare IVF", times[1].medianRatio(times[0]), lessOrEqual, 2)
	}

	others := addNoise(make([]float32, dim), 1, count)
	bare := must(faiss.Adopt(newFAISSIndex("IVF256,Flat", others)))
	r.closeLater(bare)
	wrapped, _ := r.wrapWithOwnTable(newFAISSIndex("IVF256,Flat", others))
	newRemovalTimer := func(index gofaiss.Index) func() float64 {
		var id int64
		return func() float64 {
			return measureMeanMicros(20, func(int) {
				id++
				selector := must(gofaiss.NewIDSelectorBatch([]int64{id}))
				defer selector.Delete()
				must(index.RemoveIDs(selector))
			})
		}
	}
	record("Remove one id", measureInterleaved(9, newRemovalTimer(bare.Raw()), newRemovalTimer(wrapped)))

	for _, deviation := range []float64{0, 0.005} {
		index := newFAISSIndex("IVF256,Flat", others[:count/2])
		check(index.Add(slices.Concat(addNoise(others[0], deviation, count/2)...)))
		setParameter(index, "nprobe", 8)
		wrapped, _ := r.wrapWithOwnTable(index)
		queries := addNoise(others[0], 0.1, 50)
		record(fmt.Sprintf("Search where half are duplicates, with a noise of %v", deviation), measureInterleaved(9, newSearchTimer(index, queries, k), newSearchTimer(wrapped, queries, k)))
	}
}
