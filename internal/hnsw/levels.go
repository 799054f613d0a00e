package hnsw

import "math"

// levelProbabilities returns, for each level that FAISS allows, the probability
// that it is a row's highest. The values are rounded as FAISS rounds them.
func (s Settings) levelProbabilities() (probabilities []float64) {
	const minProbability = 1e-9
	multiplier := float32(1 / math.Log(float64(s.M)))
	decay := func(level int) float64 { return math.Exp(float64(float32(-level) / multiplier)) }
	for level := 0; ; level++ {
		probability := float64(float32(decay(level) * (1 - decay(1))))
		if probability < minProbability {
			return probabilities
		}
		probabilities = append(probabilities, probability)
	}
}

// assignLevelCount promotes one of every M consecutive rows of a level to the next.
// Nearby vectors have nearby indexes, so that covers the data more evenly than random promotion.
func (s Settings) assignLevelCount(row uint32, maxLevelCount int) int32 {
	count, m := 1, uint32(s.M)
	for index := row; count < maxLevelCount && hashIndex(index/m, count)%m == index%m; index /= m {
		count++
	}
	return int32(count)
}

// hashIndex is a hash that is the same in every process.
func hashIndex(index uint32, salt int) uint32 {
	const goldenRatio = 0x9e3779b97f4a7c15
	mixed := (uint64(index)<<8 + uint64(salt)) * goldenRatio
	return uint32((mixed ^ mixed>>29) * goldenRatio >> 32)
}

// levelOffset returns the offset of a level's list within a row's links. The
// base level has 2·M slots, and the others M.
func (s Settings) levelOffset(level int) int {
	if level == 0 {
		return 0
	}
	return (level + 1) * s.M
}
