package bench

import (
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/simd"
)

// A baseline returns the indexes of k of a query's candidates, which come
// nearest first, from their vectors and their distances to the query.
type baseline func(vectors [][]float32, distances []float32, k int) []int

var infinity = float32(math.Inf(1))

// mmr is maximal marginal relevance: after the top hit, it keeps taking the
// candidate with the best mix of nearness to the query and distance from the
// selected ones. At diversity 1 that is GMM, the greedy max-min selection.
func mmr(diversity float32) baseline {
	return func(vectors [][]float32, distances []float32, k int) []int {
		selected := []int{0}
		distanceToSelected := slices.Repeat([]float32{infinity}, len(vectors))
		taken := make([]bool, len(vectors))
		for len(selected) < min(k, len(vectors)) {
			last := selected[len(selected)-1]
			taken[last] = true
			best, highest := 0, -infinity
			for i, v := range vectors {
				if taken[i] {
					continue
				}
				distanceToSelected[i] = min(distanceToSelected[i], simd.SquaredL2(v, vectors[last]))
				gain := diversity*distanceToSelected[i] - (1-diversity)*distances[i]
				if gain > highest {
					best, highest = i, gain
				}
			}
			selected = append(selected, best)
		}
		return selected
	}
}

// threshold skips each candidate that is within a squared distance of a selected one.
// If that leaves too few, the nearest of the skipped ones come last.
func threshold(distance float32) baseline {
	return func(vectors [][]float32, _ []float32, k int) []int {
		var selected, skipped []int
		for i := 0; i < len(vectors) && len(selected) < k; i++ {
			tooClose := func(other int) bool { return simd.SquaredL2(vectors[i], vectors[other]) < distance }
			if slices.ContainsFunc(selected, tooClose) {
				skipped = append(skipped, i)
			} else {
				selected = append(selected, i)
			}
		}
		return append(selected, head(skipped, k-len(selected))...)
	}
}

// kMeans clusters the candidates into k groups by Lloyd's algorithm, and selects
// the candidate nearest to each centre.
func kMeans(vectors [][]float32, _ []float32, k int) []int {
	const maxRounds = 10
	centers := make([][]float32, min(k, len(vectors)))
	for c := range centers {
		centers[c] = slices.Clone(vectors[c*len(vectors)/len(centers)])
	}
	cluster := make([]int, len(vectors))
	for range maxRounds {
		moved := false
		sizes := make([]float32, len(centers))
		for i, v := range vectors {
			c := findNearest(centers, v, nil)
			moved = moved || c != cluster[i]
			cluster[i] = c
			sizes[c]++
		}
		for c, size := range sizes {
			if size > 0 {
				clear(centers[c])
			}
		}
		for i, v := range vectors {
			center, weight := centers[cluster[i]][:len(v)], 1/sizes[cluster[i]]
			for d := range v {
				center[d] += weight * v[d]
			}
		}
		if !moved {
			break
		}
	}
	selected, taken := make([]int, len(centers)), make([]bool, len(vectors))
	for c, center := range centers {
		selected[c] = findNearest(vectors, center, taken)
		taken[selected[c]] = true
	}
	return selected
}

func findNearest(vectors [][]float32, to []float32, skip []bool) (nearest int) {
	minDistance := infinity
	for i, v := range vectors {
		if skip != nil && skip[i] {
			continue
		}
		d := simd.SquaredL2(v, to)
		if d < minDistance {
			nearest, minDistance = i, d
		}
	}
	return nearest
}
