package bench

import (
	"fmt"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// samples are repeated measurements.
type samples []float64

func (s samples) quantile(q float64) float64 {
	return stat.Quantile(q, stat.Empirical, slices.Sorted(slices.Values(s)), nil)
}

func (s samples) median() float64 { return s.quantile(0.5) }

func (s samples) mean() float64 { return stat.Mean(s, nil) }

// medianRatio returns the median ratio to others that were measured in the same rounds.
func (s samples) medianRatio(others samples) float64 {
	return samples(floats.DivTo(make([]float64, len(s)), s, others)).median()
}

// String gives the median and, as the spread, half the interquartile range.
func (s samples) String() string {
	if len(s) < 3 {
		return formatNumber(s.median())
	}
	return fmt.Sprintf("%s ±%.0f%%", formatNumber(s.median()), 50*(s.quantile(0.75)-s.quantile(0.25))/s.median())
}

func measureSeconds(fn func()) float64 {
	start := time.Now()
	fn()
	return time.Since(start).Seconds()
}

// measureMeanMicros returns the mean microseconds of fn for 0 to n−1.
func measureMeanMicros(n int, fn func(i int)) float64 {
	return 1e6 / float64(n) * measureSeconds(func() {
		for i := range n {
			fn(i)
		}
	})
}

// measureLatencies returns the microseconds of each call of fn for 0 to n−1.
func measureLatencies(n int, fn func(i int)) samples {
	micros := make(samples, n)
	for i := range micros {
		micros[i] = 1e6 * measureSeconds(func() { fn(i) })
	}
	return micros
}

// measureInterleaved runs the timers one after the other, round after round, so that
// a change in the machine's speed affects them equally.
func measureInterleaved(rounds int, timers ...func() float64) []samples {
	results := make([]samples, len(timers))
	for range rounds {
		for i, measure := range timers {
			results[i] = append(results[i], measure())
		}
	}
	return results
}

// newWarmTimer returns a timer that times fn for 0 to n−1 after an untimed pass.
func newWarmTimer(n int, fn func(i int)) func() float64 {
	return func() float64 {
		measureMeanMicros(n, fn)
		return measureMeanMicros(n, fn)
	}
}
