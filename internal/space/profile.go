package space

import (
	"math"
	"sort"
)

// A distanceProfile holds the sorted distances from one row to the others.
type distanceProfile struct {
	// Of the otherCount other rows, the nearest maxRank are considered.
	otherCount, maxRank int
	nearest             []Neighbor
	sampled             []float32
}

// distance returns the distance to the neighbour of a rank, which counts from 1.
func (p *distanceProfile) distance(rank int) float32 {
	if rank <= len(p.nearest) {
		return p.nearest[rank-1].Distance()
	}
	return p.sampled[p.getSampleIndex(rank)]
}

func (p *distanceProfile) getSampleIndex(rank int) int {
	return (rank - 1) * len(p.sampled) / p.otherCount
}

// countWithin returns how many of the considered rows are at most maxDistance away.
func (p *distanceProfile) countWithin(maxDistance float32) int {
	return sort.Search(p.maxRank, func(i int) bool { return p.distance(i+1) > maxDistance })
}

// getWeight returns the weight of this row's estimate. The rows of one dense group, such as
// a first batch of boilerplate, together count for at most a quarter of the rows.
func (p *distanceProfile) getWeight() float32 {
	groupSize := 1 + p.countWithin(NearDuplicateFraction*p.distance(p.maxRank-p.maxRank/100))
	return min(float32(p.otherCount+1)/4/float32(groupSize), 1)
}

// estimateScale returns this row's estimate of [ScaleEstimate.DistanceScale].
func (p *distanceProfile) estimateScale() float32 {
	before, after := p.findLastJump()
	randomPair := p.distance((after + p.maxRank) / 2)
	local := localFactor * p.distance(min(after-1+localRank, p.maxRank))
	if before >= minGroupSize {
		local = max(local, groupFactor*p.distance(before))
	}
	return min(randomPair, local)
}

// findLastJump returns the ranks on both sides of the last jump in distance, where
// the row's near-duplicates end. Without a jump they are 0 and 1.
func (p *distanceProfile) findLastJump() (before, after int) {
	const minSampledRows = 4
	// The farthest percent is ignored, or outliers would make all other rows near-duplicates.
	lastRank := p.maxRank - p.maxRank/100
	after = 1
	for rank := 1; rank < lastRank; {
		// Ranks grow by a quarter, and skip those that the sample cannot resolve.
		next := rank + 1 + rank/4
		if next > len(p.nearest) {
			next = max(next, minSampledRows*p.otherCount/len(p.sampled))
		}
		next = min(next, lastRank)
		if float64(p.distance(next)) > p.minJumpRatio(rank, next)*float64(p.distance(rank)) {
			geometricMean := Radius(p.distance(rank)) * Radius(p.distance(next))
			before = rank
			after = rank + 1 + sort.Search(next-rank-1, func(i int) bool { return p.distance(rank+1+i) > geometricMean })
		}
		rank = next
	}
	return before, after
}

// minJumpRatio returns the ratio of the distances at two ranks that smooth data do not reach.
//
// Distances grow fastest for points on a line: with the square of the rank. A large
// group needs a larger ratio, or a topic would count as near-duplicates. So does a
// group with few rows outside it, because the last distances have a high variance.
func (p *distanceProfile) minJumpRatio(from, to int) float64 {
	const smallGroupSize, minSizeFactor, maxSizeFactor, minOutsideCount = 100, 2, 500, 8
	lineRatio := math.Pow(float64(to)/float64(from), 2)
	sizeFactor := min(minSizeFactor*max(float64(from)/smallGroupSize, 1), maxSizeFactor)
	outsideFactor := max(minOutsideCount/float64(p.maxRank-from), 1)
	return lineRatio * max(sizeFactor, p.getNoiseRatio(from, to)) * outsideFactor
}

// getNoiseRatio returns the factor by which the sample may exaggerate the ratio of the distances at
// two ranks. A rank that rests on n sampled rows has a relative error of 1/√n, which matters
// as much as distance grows with rank: with its square on a line, and hardly at all in many dimensions.
func (p *distanceProfile) getNoiseRatio(from, to int) float64 {
	const standardErrors, maxExponent = 3.5, 2
	if to <= len(p.nearest) {
		return 1
	}
	getVariance := func(rank int) float64 { return 1 / float64(p.getSampleIndex(rank)+1) }
	variance := getVariance(to)
	if from > len(p.nearest) {
		variance = getVariance(from) - variance
	}
	exponent := math.Log(float64(p.distance(p.maxRank/2)/max(p.distance(p.maxRank/8), math.SmallestNonzeroFloat32))) / math.Log(4)
	return math.Exp(min(exponent, maxExponent) * standardErrors * math.Sqrt(variance))
}
