package space

import (
	"fmt"
	"math"

	"github.com/lotusfilter/lotusfilter/simd"
)

// A Metric says how vectors are ranked and how far apart they are.
type Metric uint8

// The metrics. Package table documents them.
const (
	L2 Metric = iota
	Cosine
	InnerProduct
)

// String returns "l2", "cosine" or "ip".
func (m Metric) String() string {
	if m > InnerProduct {
		return fmt.Sprintf("Metric(%d)", uint8(m))
	}
	return [...]string{"l2", "cosine", "ip"}[m]
}

// CheckMetric rejects a value that is not one of the metrics.
func CheckMetric(m Metric) error {
	if m > InnerProduct {
		return fmt.Errorf("unknown %v", m)
	}
	return nil
}

// AsDistance returns a query's score as a number that is lower for better
// results, and that can be weighed against distances between results.
//
// Only an inner product is converted: −2 times it differs from squared L2 by a
// constant when all vectors have equal length.
func AsDistance(m Metric, score float32) float32 {
	if m == InnerProduct {
		return -2 * score
	}
	return score
}

// ComputeScore returns a vector's score for a query. Under cosine both must be scaled.
func ComputeScore(m Metric, query, vector []float32) float32 {
	if m == InnerProduct {
		return simd.Dot(query, vector)
	}
	return simd.SquaredL2(query, vector)
}

// Radius converts a squared distance, or an estimate slightly below zero, to a Euclidean one.
func Radius(distance float32) float32 { return float32(math.Sqrt(float64(max(distance, 0)))) }

// DistanceLowerBound returns the minimum squared distance between points of two balls,
// given the squared distance between their centres and the sum of their radii.
func DistanceLowerBound(distance, radiusSum float32) float32 {
	separation := max(Radius(distance)-radiusSum, 0)
	return separation * separation
}

// GetScoreConversion returns the factor and the offset that take a query's scores under
// one metric to another. To or from Cosine, the vectors must have the length 1, and the query queryLength.
func GetScoreConversion(from, to Metric, queryLength float32) (factor, offset float32) {
	switch {
	case from == to:
		return 1, 0
	case from == Cosine:
		factor, offset = GetScoreConversion(to, Cosine, queryLength)
		return 1 / factor, -offset / factor
	case to != Cosine:
		return AsDistance(from, 1) / AsDistance(to, 1), 0
	case from == InnerProduct: // the score is queryLength·cos
		return -1 / queryLength, 1
	default: // the score is queryLength² + 1 − 2·queryLength·cos
		return 1 / (2 * queryLength), -(queryLength - 1) * (queryLength - 1) / (2 * queryLength)
	}
}
