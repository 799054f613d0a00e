package lotusfilter_test

import (
	"math"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

// These tests hold data that one distance scale describes badly, or that drift.

func TestTwoSeparatePopulations(t *testing.T) {
	rng := oracle.Rand(1)
	all := oracle.Gaussian(rng, make([]float32, 64), 1, chooseSize(2000, 10_000)+40)
	for i := 0; i < len(all); i += 2 {
		for d := range all[i] {
			all[i][d] += 20
		}
	}
	queries, vectors := all[:40], all[40:]
	ix := build(t, vectors, lotusfilter.Config{})
	expect.Equal(t, ix.Info().Rows, len(vectors))
	checkPlainSearch(t, ix.Search, oracle.L2, vectors, queries, 10)
	for i, query := range queries {
		got := searchFunc(ix.Search).ids(t, query, lotusfilter.Query{K: 10})
		expect.True(t, !slices.ContainsFunc(got, func(id int64) bool { return int(id)%2 != i%2 }), "query %d: got %v", i, got)
	}
}

func TestEveryHitIsFromTheQuerysCity(t *testing.T) {
	skipIfShort(t)
	for _, cityCount := range []int{2, 5} {
		rng, citySize := oracle.Rand(2), chooseSize(1000, 5000)
		var vectors [][]float32
		for city := range cityCount {
			vectors = append(vectors, oracle.Gaussian(rng, []float32{50 * float32(city+1), 7}, 0.05, citySize)...)
		}
		eachInterface(t, vectors, noLearning, func(t *testing.T, search searchFunc) {
			for id := 0; id < len(vectors); id += 97 {
				got := search.ids(t, vectors[id], lotusfilter.Query{K: 10})
				isElsewhere := func(other int64) bool { return int(other)/citySize != id/citySize }
				expect.True(t, len(got) == 10 && !slices.ContainsFunc(got, isElsewhere), "query %d: got %v", id, got)
			}
		})
	}
}

func TestHitsOnALineStayNearTheQuery(t *testing.T) {
	for seed := range uint64(chooseSize(1, 4)) {
		rng, vectors := oracle.Rand(seed), make([][]float32, 16_000)
		for i := range vectors {
			vectors[i] = []float32{rng.Float32()}
		}
		search := searchFunc(build(t, vectors, noLearning).Search)
		for range chooseSize(5, 50) {
			query := []float32{rng.Float32()}
			top, _ := oracle.Nearest(oracle.L2, vectors, query, 100)
			got := search.ids(t, query, lotusfilter.Query{K: 10})
			expect.True(t, len(got) == 10 && len(slices.DeleteFunc(got, allowIDs(top...))) == 0, "seed %d: a hit is not among the top hundred", seed)
		}
	}
}

func TestAFewLongVectorsStayOutOfResults(t *testing.T) {
	skipIfShort(t)
	for _, c := range []struct {
		longCount int
		length    float32
	}{{7, 30}, {7, 5}, {40, 30}, {100, 1000}} {
		rng := oracle.Rand(3)
		var vectors [][]float32
		for _, topic := range oracle.Gaussian(rng, make([]float32, 48), 1, 20) {
			vectors = append(vectors, normalize(oracle.Gaussian(rng, topic, 0.7, 30))...)
		}
		isLong := func(id int64) bool { return id%6 == 0 && id/6 < int64(c.longCount) }
		for id, vector := range vectors {
			for d := range vector {
				if isLong(int64(id)) {
					vector[d] *= c.length
				}
			}
		}
		eachInterface(t, vectors, noLearning, func(t *testing.T, search searchFunc) {
			for id := 1; id < len(vectors); id += 18 {
				for _, rule := range []filter.Rule{{}, filter.Distinct(1)} {
					got := search.ids(t, vectors[id], lotusfilter.Query{K: 10, Rule: rule})
					expect.True(t, !slices.ContainsFunc(got, isLong), "%+v, query %d: got %v", c, id, got)
				}
			}
		})
	}
}

func TestVersionsAreRecognizedAfterAFirstBatchOfBoilerplate(t *testing.T) {
	skipIfShort(t)
	const boilerplateCount, documentCount, versionCount = 1500, 300, 4
	for _, c := range []struct {
		dim, batchSize int
		deviation      float64
	}{{32, 1200, 0.01}, {32, 1200, 0.1}, {64, 1200, 0.19}, {64, 100, 0.03}, {64, 100, 0.15}, {128, 4, 0.05}} {
		rng, ix := oracle.Rand(4), build(t, nil, lotusfilter.Config{Dim: c.dim})
		documents := oracle.Gaussian(rng, make([]float32, c.dim), 1, documentCount+1)
		expect.NoError(t, ix.Add(ctx, lotusfilter.Items{Vectors: oracle.Gaussian(rng, documents[documentCount], c.deviation, boilerplateCount)}))
		var versions [][]float32
		for _, document := range documents[:documentCount] {
			versions = append(versions, oracle.Gaussian(rng, document, c.deviation, versionCount)...)
		}
		for batch := range slices.Chunk(versions, c.batchSize) {
			expect.NoError(t, ix.Add(ctx, lotusfilter.Items{Vectors: batch}))
		}
		getDocument := func(id int64) int64 { return max(id-boilerplateCount+versionCount, 0) / versionCount }
		for _, query := range documents[:20] {
			got := searchFunc(ix.Search).ids(t, query, lotusfilter.Query{K: 10, Rule: filter.Distinct(0)})
			expect.True(t, distinctValues(got, getDocument) == 10, "%+v: got %v; %+v", c, got, ix.Info())
		}
	}
}

func TestRecallIsMeasuredAgainWhenTheDataGetHarder(t *testing.T) {
	skipIfShort(t)
	const dim, rank = 128, 8
	rng := oracle.Rand(5)
	basis, vectors := oracle.Gaussian(rng, make([]float32, dim), 1, rank), make([][]float32, 22_000)
	for i := range vectors {
		vectors[i] = make([]float32, dim)
		for _, axis := range basis {
			weight := float32(rng.NormFloat64())
			for d := range axis {
				vectors[i][d] += weight * axis[d]
			}
		}
	}
	ix := build(t, vectors, lotusfilter.Config{Metric: lotusfilter.Cosine, Epsilon: lotusfilter.Epsilon(0)})
	for batch := range slices.Chunk(oracle.Gaussian(rng, make([]float32, dim), 1, 20_000), 4000) {
		expect.NoError(t, ix.Add(ctx, lotusfilter.Items{Vectors: batch}))
		vectors = append(vectors, batch...)
		reported := ix.Info().SearchRecall
		recall := measureRecall(t, ix, oracle.Cosine, vectors, oracle.Gaussian(rng, make([]float32, dim), 1, 30))
		expect.True(t, recall >= 0.85 && math.Abs(recall-reported) < 0.08, "with %d vectors the recall is %v, reported as %v", len(vectors), recall, reported)
	}
}

// measureRecall returns the recall@10 of plain search, in an index whose ids are the indexes of vectors.
func measureRecall(t *testing.T, ix *lotusfilter.Index, distance oracle.Metric, vectors, queries [][]float32) float64 {
	missCount := 0
	for _, query := range queries {
		expected, _ := oracle.Nearest(distance, vectors, query, 10)
		got := searchFunc(ix.Search).ids(t, query, lotusfilter.Query{K: 10, Rule: filter.Adaptive(0)})
		missCount += len(slices.DeleteFunc(expected, allowIDs(got...)))
	}
	return 1 - float64(missCount)/float64(10*len(queries))
}

func TestADenserTopicDoesNotInflateTheFile(t *testing.T) {
	skipIfShort(t)
	for _, offset := range []float32{0, 1} {
		rng := oracle.Rand(6)
		vectors := oracle.Gaussian(rng, make([]float32, 32), 1, 3000)
		ix := build(t, vectors, lotusfilter.Config{})
		for batch := range slices.Chunk(oracle.Gaussian(rng, slices.Repeat([]float32{offset}, 32), 0.5, 2400), 400) {
			expect.NoError(t, ix.Add(ctx, lotusfilter.Items{Vectors: batch}))
			vectors = append(vectors, batch...)
			size, expected := fileSize(t, ix), fileSize(t, build(t, vectors, lotusfilter.Config{}))
			expect.True(t, 2*size <= 3*expected, "offset %v: %d vectors take %d bytes, and %d after a new build", offset, len(vectors), size, expected)
		}
	}
}
