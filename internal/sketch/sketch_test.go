package sketch_test

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/sketch"
)

// generatePair returns two random vectors, far from the origin, at a squared distance.
func generatePair(rng *rand.Rand, dim int, distance float64) (x, y []float32) {
	origin := make([]float32, dim)
	x, y = oracle.Gaussian(rng, origin, 50, 1)[0], oracle.Gaussian(rng, origin, 1, 1)[0]
	factor := float32(math.Sqrt(distance / oracle.Dot(y, y)))
	for i := range y {
		y[i] = x[i] + factor*y[i]
	}
	return x, y
}

func TestEstimatesFollowTrueDistances(t *testing.T) {
	const scale, pairCount = 3.0, 200
	for _, dim := range []int{1, 2, 24, 384, 1536} {
		for _, fraction := range []float64{0, 0.01, 0.08, 0.25, 0.45, 1, 1000} {
			t.Run(fmt.Sprint(dim, " dimensions at ", fraction), func(t *testing.T) {
				rng, s := oracle.Rand(1), sketch.New(dim, scale)
				expected, squaredError := fraction*scale, 0.0
				for range pairCount {
					x, y := generatePair(rng, dim, expected)
					got := s.Distance(s.Sketch(x, 1), s.Sketch(y, 1))
					expect.True(t, float64(s.GetLowerBound(got)) <= expected, "%v is no lower bound of %v", s.GetLowerBound(got), expected)
					if fraction > sketch.RangeFraction {
						expect.True(t, got > sketch.RangeFraction*scale, "a pair at %v seems to be at %v", expected, got)
						continue
					}
					squaredError += math.Pow(float64(got)-expected, 2)
				}
				typical := math.Sqrt(squaredError / pairCount)
				expect.True(t, typical <= 0.13*expected+0.003*scale, "estimates of %v are off by %v", expected, typical)
			})
		}
	}
}

// The default rule excludes pairs below 0.001 of the scale, where a coordinate differs by a tenth of a step.
func TestEstimatesOfVerySmallDistances(t *testing.T) {
	const scale, pairCount = 3.0, 400
	for _, dim := range []int{24, 384} {
		for _, c := range []struct{ fraction, minExcluded, maxExcluded float64 }{{0.0003, 0.95, 1}, {0.001, 0.35, 0.65}, {0.003, 0, 0.01}} {
			t.Run(fmt.Sprint(dim, " dimensions at ", c.fraction), func(t *testing.T) {
				rng, s := oracle.Rand(2), sketch.New(dim, scale)
				expected, mean, excluded := c.fraction*scale, 0.0, 0.0
				for range pairCount {
					x, y := generatePair(rng, dim, expected)
					got := s.Distance(s.Sketch(x, 1), s.Sketch(y, 1))
					expect.True(t, float64(s.GetLowerBound(got)) <= expected, "%v is no lower bound of %v", s.GetLowerBound(got), expected)
					mean += float64(got) / pairCount
					if got < 0.001*scale {
						excluded++
					}
				}
				excluded /= pairCount
				expect.True(t, math.Abs(mean/expected-1) < 0.2, "the mean estimate is %v, expected %v", mean, expected)
				expect.True(t, excluded >= c.minExcluded && excluded <= c.maxExcluded, "a fraction %v is below 0.001, expected %+v", excluded, c)
			})
		}
	}
}

// Stores hold these bytes, so they must never change.
func TestGoldenSketch(t *testing.T) {
	got := sketch.New(3, 2).Sketch([]float32{1, -2, 0.5}, 0.7)
	expect.Equal(t, hex.EncodeToString(got[:]), "af3390cdb27ff2f19712c8c4dc513423b3ff78a2df4df30d939223c9f02b81f3"+
		"ce82019b718eccdd0dddcdc914e1aa2c13d0cba229d9e04d5c1649063cc5901b")
}

func BenchmarkDistance(b *testing.B) {
	s := sketch.New(2, 1)
	x, y := s.Sketch([]float32{1, 2}, 1), s.Sketch([]float32{2, 1}, 1)
	for b.Loop() {
		s.Distance(x, y)
	}
}
