package join

import (
	"context"
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// The approximate join compares each row with every cell whose centroid is at most
// slack times the row's radius farther than its own centroid. By the triangle
// inequality, fullSlack finds every pair. A much smaller slack finds nearly all,
// and the exact lists of a sample determine how small.
const (
	fullSlack = 2
	// Probing more than this fraction of all pairs is no faster than the exact join.
	breakEvenFraction = 0.4
	// As fractions of the miss rate that the goal allows: the slack is chosen for
	// targetMissRatio, and the result is accepted if an independent sample shows at
	// most maxMissRatio. The difference from 1 is a margin for sampling error.
	targetMissRatio, maxMissRatio = 0.45, 0.7
	// A sample grows from minSampleRows until it has minSamplePairs or maxSampleRows.
	minSampleRows, maxSampleRows, minSamplePairs = 1000, 16000, 3000
)

// A Goal is the stopping condition of an approximate join.
type Goal struct {
	// Recall is the fraction of pairs to find, both of those below EpsilonBucket
	// and of all that the rows should list.
	Recall        float64
	EpsilonBucket uint8
	// AllowExact permits an exact join if that is estimated to be no slower.
	AllowExact bool
}

// A prober is the state of an approximate join.
type prober struct {
	*Lists
	*Partition
	goal      Goal
	rows      []uint32
	baseRadii []float32 // by row: the radius that slack multiplies
}

// JoinApproximate finds most close pairs. It returns the recall that it measured on
// an independent sample, and whether it fell back to the exact join.
func (l *Lists) JoinApproximate(ctx context.Context, p *Partition, goal Goal, progress Progress) (recall float64, exact bool, err error) {
	j := prober{Lists: l, Partition: p, goal: goal, rows: space.Range(l.space.Len()), baseRadii: make([]float32, l.space.Len())}
	if err := l.joinWithin(ctx, p.cells, progress); err != nil {
		return 0, false, err
	}
	if err := l.TrimAll(ctx); err != nil {
		return 0, false, err
	}
	for _, row := range j.rows {
		j.baseRadii[row] = max(l.radius(row), l.radii[l.MinCoverage])
	}

	pairs, err := j.samplePairs(ctx, 0)
	if err != nil {
		return 0, false, err
	}
	slack := slackRange{float32(math.Inf(-1)), j.chooseSlack(pairs)}
	if goal.AllowExact && j.estimateProbedFraction(slack.to) > breakEvenFraction {
		return 1, true, l.joinAcross(ctx, p.cells, progress)
	}
	for round := uint64(1); ; round++ {
		if err := j.probeCells(ctx, slack, progress); err != nil {
			return 0, false, err
		}
		pairs, err = j.samplePairs(ctx, round)
		if err != nil {
			return 0, false, err
		}
		recall = min(j.measureRecall(pairs[0]), j.measureRecall(pairs[1]))
		if 1-recall <= maxMissRatio*(1-goal.Recall) || slack.to == math.MaxFloat32 {
			return recall, false, nil
		}
		slack = slackRange{slack.to, max(j.chooseSlack(pairs), 1.15*slack.to)}
		if slack.to > fullSlack {
			slack.to = math.MaxFloat32
		}
	}
}

// measureSlack returns the slack at which row probes cell.
func (j *prober) measureSlack(row, cell uint32) float32 {
	return j.toSlack(row, j.space.Distance(row, j.centroids, cell))
}

// estimateProbedFraction estimates the fraction of all pairs that slack would compare.
func (j *prober) estimateProbedFraction(slack float32) float64 {
	sample, pairCount := space.Sample(len(j.rows), 64, 5), 0
	for _, row := range sample {
		for cell, rows := range j.cells {
			if j.measureSlack(row, uint32(cell)) <= slack {
				pairCount += len(rows)
			}
		}
	}
	return float64(pairCount) / float64(len(sample)*len(j.rows))
}

type pair struct{ row, neighbor uint32 }

// samplePairs returns the true pairs of a sample of rows: those below ε, and all.
// It omits truncated rows, because the rules do not rely on their entries.
func (j *prober) samplePairs(ctx context.Context, round uint64) (pairSets [2][]pair, err error) {
	for size := minSampleRows; ; size *= 4 {
		sample := space.Sample(len(j.rows), size, 100+round)
		exact, err := j.joinSample(ctx, sample)
		if err != nil {
			return pairSets, err
		}
		var belowEpsilon, all []pair
		for _, row := range sample {
			if exact.Coverage(row) < j.MinCoverage {
				continue
			}
			for _, e := range exact.Entries(row) {
				all = append(all, pair{row, e.Row()})
				if e.Bucket < j.goal.EpsilonBucket {
					belowEpsilon = append(belowEpsilon, pair{row, e.Row()})
				}
			}
		}
		if len(all) >= minSamplePairs || size >= min(maxSampleRows, len(j.rows)) {
			return [2][]pair{belowEpsilon, all}, nil
		}
	}
}

// chooseSlack returns the slack that meets the target miss rate on both sets of pairs.
func (j *prober) chooseSlack(pairSets [2][]pair) float32 {
	slack := float32(0.02) // exceeds the error of the codes that assigned rows to cells
	for _, pairs := range pairSets {
		required := make([]float32, len(pairs))
		for i, p := range pairs {
			if cell, other := j.cellOf[p.row], j.cellOf[p.neighbor]; cell != other {
				required[i] = min(j.measureSlack(p.row, other), j.measureSlack(p.neighbor, cell))
			}
		}
		slices.Sort(required)
		if missCount := int(targetMissRatio * (1 - j.goal.Recall) * float64(len(pairs))); missCount < len(pairs) {
			slack = max(slack, required[len(pairs)-1-missCount])
		}
	}
	return slack
}

// measureRecall returns the fraction of pairs that the lists contain.
func (j *prober) measureRecall(pairs []pair) float64 {
	missCount := 0
	for _, p := range pairs {
		if !slices.ContainsFunc(j.Entries(p.row), func(e cutoff.Entry) bool { return e.Row() == p.neighbor }) {
			missCount++
		}
	}
	return 1 - float64(missCount)/float64(max(len(pairs), 1))
}
