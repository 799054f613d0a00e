// Package oracle is the brute force that tests compare with, and their data.
// It works in float64 and imports nothing of the library.
package oracle

import (
	"math"
	"math/rand/v2"
)

// A Metric measures a pair of vectors.
type Metric func(x, y []float32) float64

// Dot is the inner product.
func Dot(x, y []float32) (sum float64) {
	for i := range x {
		sum += float64(x[i]) * float64(y[i])
	}
	return sum
}

// L2 is the squared Euclidean distance.
func L2(x, y []float32) (sum float64) {
	for i := range x {
		d := float64(x[i]) - float64(y[i])
		sum += d * d
	}
	return sum
}

// Cosine is 1 − cos.
func Cosine(x, y []float32) float64 { return max(0, 1-Dot(x, y)/math.Sqrt(Dot(x, x)*Dot(y, y))) }

// Below reports whether a is less than b by more than float32 rounding explains.
func Below(a, b float64) bool { return a < b-1e-5*b-1e-9 }

// MinPairwiseDistance returns the minimum distance between two of the vectors, or +Inf.
func MinPairwiseDistance(distance Metric, vectors [][]float32) float64 {
	minDistance := math.Inf(1)
	for i, x := range vectors {
		for _, y := range vectors[:i] {
			minDistance = min(minDistance, distance(x, y))
		}
	}
	return minDistance
}

// Greedy is the paper's rule: it returns the first k of the candidates 0 to
// n−1 that are not too close to one that it took before.
func Greedy(n, k int, tooClose func(earlier, later int) bool) []int {
	selected := []int{}
candidates:
	for i := 0; i < n && len(selected) < k; i++ {
		for _, earlier := range selected {
			if tooClose(earlier, i) {
				continue candidates
			}
		}
		selected = append(selected, i)
	}
	return selected
}

// Gather returns the values at the given positions.
func Gather[T any, I int | int64](values []T, positions []I) []T {
	gathered := make([]T, len(positions))
	for i, position := range positions {
		gathered[i] = values[position]
	}
	return gathered
}

// SetB is six points on a line. With ε = 1 its close pairs are 0–1 and 2–3, so
// the diverse order for [QueryB] is 0, 2, 4, 5, at distances 1, 16, 49 and 100.
func SetB() [][]float32 { return [][]float32{{0}, {0.5}, {3}, {3.5}, {6}, {9}} }

// QueryB is the query that goes with [SetB].
func QueryB() []float32 { return []float32{-1} }

// Rand returns a seeded generator.
func Rand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

// Gaussian returns n vectors that lie round center, each coordinate off by a normal of that spread.
func Gaussian(rng *rand.Rand, center []float32, spread float64, n int) [][]float32 {
	vectors := make([][]float32, n)
	for i := range vectors {
		vectors[i] = make([]float32, len(center))
		for d, v := range center {
			vectors[i][d] = v + float32(spread*rng.NormFloat64())
		}
	}
	return vectors
}

// Clustered returns n vectors in clusters of about 40, with a few duplicates and
// near-duplicates. Its centres are standard normal, and neighbours about 0.2·dim apart.
func Clustered(rng *rand.Rand, n, dim int) [][]float32 {
	centers := Gaussian(rng, make([]float32, dim), 1, n/40+1)
	vectors := make([][]float32, n)
	for i := range vectors {
		from, spread := centers[rng.IntN(len(centers))], 0.35
		if kind := rng.IntN(20); i > 0 && kind < 3 {
			from, spread = vectors[rng.IntN(i)], 0.01*float64(kind)
		}
		vectors[i] = Gaussian(rng, from, spread, 1)[0]
	}
	return vectors
}
