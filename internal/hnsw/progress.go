package hnsw

import "sync"

// A build spends about these fractions of its time on linking and on repairs, and the rest on tuning.
const linkFraction, repairFraction = 0.6, 0.35

// A progressFunc is [Settings.Progress], which may be nil.
type progressFunc func(stage string, fraction float64)

func (p progressFunc) report(fraction float64) {
	if p != nil {
		p("building the graph", fraction)
	}
}

// startPhase returns a function to which workers report completed steps, for a
// phase of stepCount steps that takes the progress from start to start+fraction.
func (p progressFunc) startPhase(start, fraction float64, stepCount int) (advance func(steps int)) {
	var mu sync.Mutex
	completed := 0
	return func(steps int) {
		mu.Lock()
		defer mu.Unlock()
		completed += steps
		p.report(start + fraction*float64(completed)/float64(stepCount))
	}
}
