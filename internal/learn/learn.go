// Package learn finds the paper's ε: the cutoff with the lowest mean cost f.
package learn

import (
	"context"
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// Learned is the result of learning ε.
type Learned struct {
	Epsilon float32
	// Cost is the mean f of the training queries at Epsilon, and PlainCost
	// that of plain search. Distances between candidates are estimated, to about 1%.
	Cost, PlainCost float64
	// Floor is the near-duplicate threshold. For λ > 0 it is a lower bound on Epsilon.
	Floor float32
	// Curve holds the mean f from ε = 0 up, most densely near Epsilon.
	Curve []Point
}

// A Point is the mean f at one ε.
type Point struct {
	Epsilon float32
	Cost    float64
	// Dry is the fraction of queries whose candidates were exhausted.
	Dry float64
}

// The bracketing rounds are the paper's. The coarse rounds only narrow the range to an
// eighth, for which a sample of the queries is enough. The last round also evaluates a
// few points across the whole range, for the curve.
const (
	coarseRounds, coarsePoints, coarseQueries = 4, 10, 128
	finePoints, curvePoints                   = 100, 16
)

// Without Training.Queries, one row in rowsPerQuery is a query, within these bounds.
const rowsPerQuery, minQueries, maxQueries = 50, 64, 1000

// FindEpsilon learns ε for base by bracketing: each round evaluates a grid, and halves
// the range around the best point. For λ > 0 the range starts at nearDuplicateThreshold.
// training must come from [Resolve].
func FindEpsilon(ctx context.Context, base *space.Space, nearDuplicateThreshold float32, training Training) (Learned, error) {
	t := &trainer{Training: training, base: base}
	t.reportProgress(0)
	if err := t.findCandidates(ctx); err != nil || len(t.candidates) == 0 {
		return Learned{}, err
	}
	curveEnd := max(nearDuplicateThreshold, t.meanCandidateDistance())
	var minEpsilon, maxEpsilon float32
	if *t.Lambda > 0 {
		minEpsilon, maxEpsilon = nearDuplicateThreshold, curveEnd
	}
	center, radius := (minEpsilon+maxEpsilon)/2, (maxEpsilon-minEpsilon)/2
	bracket := func(pointCount int) []float32 {
		return makeGrid(max(minEpsilon, center-radius), min(maxEpsilon, center+radius), pointCount)
	}
	for round := range coarseRounds {
		t.reportProgress(round + 1)
		curve, err := t.computeCurve(ctx, bracket(coarsePoints), coarseQueries)
		if err != nil {
			return Learned{}, err
		}
		center, radius = findMinCost(curve, minEpsilon, maxEpsilon).Epsilon, radius/2
	}
	curve, err := t.computeCurve(ctx, append(bracket(finePoints), makeGrid(0, curveEnd, curvePoints)...), len(t.candidates))
	if err != nil {
		return Learned{}, err
	}
	t.reportProgress(coarseRounds + 2)
	best := findMinCost(curve, minEpsilon, maxEpsilon)
	return Learned{Epsilon: best.Epsilon, Cost: best.Cost, PlainCost: curve[0].Cost, Floor: nearDuplicateThreshold, Curve: curve}, nil
}

func makeGrid(from, to float32, pointCount int) []float32 {
	epsilons := make([]float32, pointCount)
	for i := range epsilons {
		epsilons[i] = from + (to-from)*(float32(i)/float32(pointCount-1))
	}
	return epsilons
}

// findMinCost returns the point with the lowest cost and an ε in [from, to]. Ties go to
// the smallest ε, which gives the smallest table.
//
// It skips an ε that exhausts most queries. Their cost falls back to that of plain
// search, which can be below the cost at from although nothing is diversified.
func findMinCost(curve []Point, from, to float32) Point {
	best := Point{Cost: math.Inf(1)}
	for _, p := range curve {
		isFirst, isMostlyExhausted := math.IsInf(best.Cost, 1), p.Dry > 0.5
		if from <= p.Epsilon && p.Epsilon <= to && (isFirst || p.Cost < best.Cost && !isMostlyExhausted) {
			best = p
		}
	}
	return best
}

// A trainer holds the candidates of the training queries.
type trainer struct {
	Training
	base       *space.Space
	candidates [][]space.Neighbor // by query
}

func (t *trainer) findCandidates(ctx context.Context) (err error) {
	queries, queryRows := t.base, space.Range(len(t.Queries))
	if len(t.Queries) > 0 {
		queries, err = t.base.NewCompatible(ctx, t.Queries, t.Metric == space.Cosine)
		if err != nil {
			return err
		}
	} else if n := t.base.Len(); n > 1 {
		queryRows = space.Sample(n, min(max(n/rowsPerQuery, minQueries), maxQueries), 7)
	}
	search := t.base.FindNearest
	if t.Metric == space.InnerProduct {
		search = t.base.FindMaxInnerProducts
	}
	t.candidates, err = search(ctx, queries, queryRows, t.Pool)
	return err
}

func (t *trainer) reportProgress(step int) {
	if t.Progress != nil {
		t.Progress("learning ε", float64(step)/float64(coarseRounds+2))
	}
}

// meanCandidateDistance returns the mean distance to the last candidate: from the
// query or, because inner products are not distances, from the first candidate.
func (t *trainer) meanCandidateDistance() float32 {
	sum := 0.0
	for _, candidates := range t.candidates {
		last := candidates[len(candidates)-1]
		if t.Metric == space.InnerProduct {
			sum += float64(t.base.Distance(candidates[0].Row(), t.base, last.Row()))
		} else {
			sum += float64(last.Distance())
		}
	}
	return float32(sum / float64(len(t.candidates)))
}

// computeCurve returns the mean cost of each ε, ascending, over up to queryCount queries.
func (t *trainer) computeCurve(ctx context.Context, epsilons []float32, queryCount int) ([]Point, error) {
	slices.Sort(epsilons)
	epsilons = slices.Compact(epsilons)
	queries := space.Sample(len(t.candidates), queryCount, 8)
	points := make([]Point, len(queries)*len(epsilons))
	err := parallel.For(ctx, t.Workers, len(queries), func(e *evaluator, i int) error {
		e.loadCandidates(t, t.candidates[queries[i]])
		point, validUpTo := Point{}, float32(-1)
		for j, epsilon := range epsilons {
			if epsilon > validUpTo {
				point, validUpTo = e.evaluateCutoff(epsilon)
			}
			points[i*len(epsilons)+j] = point
		}
		return nil
	})
	// Summed sequentially, so that the means do not depend on the worker count.
	curve, count := make([]Point, len(epsilons)), float64(len(queries))
	for i, p := range points {
		mean := &curve[i%len(curve)]
		*mean = Point{epsilons[i%len(curve)], mean.Cost + p.Cost/count, mean.Dry + p.Dry/count}
	}
	return curve, err
}
