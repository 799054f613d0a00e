package parallel

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

func TestAPanicReachesTheCallerAfterEveryWorkerHasStopped(t *testing.T) {
	for failing := range 8 {
		var runningCount atomic.Int32
		func() {
			defer func() { expect.Equal(t, recover(), any("failure")) }()
			_ = For(t.Context(), 4, 100, func(_ *None, i int) error {
				runningCount.Add(1)
				defer runningCount.Add(-1)
				time.Sleep(time.Millisecond)
				if i == failing {
					panic("failure")
				}
				return nil
			})
		}()
		expect.Equal(t, runningCount.Load(), 0)
	}
}

func TestAContextLimitsTheWorkers(t *testing.T) {
	var workerCount atomic.Int32
	expect.NoError(t, For(WithWorkerLimit(t.Context(), 2), 8, 40, func(started *bool, _ int) error {
		if !*started {
			*started = true
			workerCount.Add(1)
		}
		time.Sleep(time.Millisecond)
		return nil
	}))
	expect.True(t, workerCount.Load() <= 2, "%d workers ran, expected at most 2", workerCount.Load())
}
