// Package diversify holds the rules that select diverse results from one list of
// candidates. It takes no lock, does no I/O and reads no vector.
package diversify

import (
	"cmp"
	"fmt"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
)

// A Kind is one of the rules. Package filter documents them.
type Kind uint8

// The kinds.
const (
	Default Kind = iota
	Balanced
	Distinct
	Cutoff
	MinDistance
	Adaptive
)

// maxStrength is the highest strength of a rule. Results stop changing well below it.
const maxStrength = 100

// A Rule is a kind with its strength, distance or λ. Its methods are public, through filter.Rule.
type Rule struct {
	kind  Kind
	value float64
}

// NewRule returns a rule.
func NewRule(kind Kind, value float64) Rule { return Rule{kind, value} }

// Validate returns an error if the rule's strength, distance or λ is out of range.
func (r Rule) Validate() error {
	switch {
	case r.kind == Adaptive && !(r.value >= 0 && r.value <= 1):
		return fmt.Errorf("diversity λ is %v, expected 0 to 1", r.value)
	case (r.kind == Balanced || r.kind == Distinct) && !(r.value >= 0 && r.value <= maxStrength):
		return fmt.Errorf("strength is %v, expected 0 to %d", r.value, maxStrength)
	case r.kind == MinDistance && !(r.value >= 0):
		return fmt.Errorf("minimum distance is %v, expected 0 or more", r.value)
	}
	return nil
}

// NeedsDistances reports whether the rule cannot work from the candidates' order alone.
func (r Rule) NeedsDistances() bool { return r.kind == Adaptive && r.value > 0 }

// Requirements are what a rule needs from the search that runs it.
type Requirements struct {
	// Radius is the distance up to which pairs of candidates affect the result.
	Radius float32
	// Guarantee says that the rule guarantees a distance, and so cannot use sketches.
	Guarantee bool
	// Estimates says that the rule needs the likeliest distance of a pair whose exact
	// distance is unknown. The other rules need a lower bound.
	Estimates bool
}

// resolveRule returns the rule that applies to a table. This is the one default.
func (o *Options) resolveRule(epsilonGiven bool) Rule {
	switch {
	case o.Rule.kind != Default:
		return o.Rule
	case epsilonGiven:
		return Rule{kind: Cutoff}
	case o.Prefer != nil:
		return Rule{Distinct, 1} // priorities declare near-duplicates to be versions
	default:
		return Rule{Balanced, 1}
	}
}

// GetRequirements returns what the options' rule needs, for data of the given
// distance scale. epsilon is that of the table, or 0.
func GetRequirements(o *Options, scale, epsilon float32, epsilonGiven bool) Requirements {
	r := o.resolveRule(epsilonGiven)
	required := Requirements{
		Radius:    cutoff.PenaltyRadiusFraction * scale,
		Guarantee: r.kind == Cutoff || r.kind == MinDistance,
		Estimates: r.kind == Balanced,
	}
	switch {
	case r.NeedsDistances():
		required.Radius = cutoff.MaxDistance
	case r.kind == Cutoff:
		required.Radius = max(required.Radius, epsilon)
	case r.kind == MinDistance:
		required.Radius = max(min(float32(r.value), cutoff.MaxDistance), cutoff.NearDuplicateFraction*scale)
	}
	return required
}

// applyRule runs the rule, and leaves its result in s.selected. It returns the
// bucket of the result's minimum pairwise distance, and whether the candidates ran out.
func (s *Selector) applyRule() (bucket uint8, exhausted bool) {
	r, nearDuplicate := s.resolveRule(s.Table.EpsilonGiven), s.Table.NearDuplicateBucket
	switch {
	case r.kind == Balanced || r.kind == Distinct:
		s.reorderByPriority(nearDuplicate)
		return s.selectByScore(r)
	case r.NeedsDistances():
		s.err = cmp.Or(s.err, s.checkDistances())
		s.reorderByPriority(nearDuplicate)
		return s.selectAdaptive(r.value)
	case r.kind == Cutoff:
		bucket = max(s.Table.EpsilonBucket, 1) // even an ε of 0 excludes exact duplicates
	case r.kind == MinDistance:
		var err error
		bucket, err = s.findMinDistanceBucket(float32(r.value))
		s.err = cmp.Or(s.err, err)
	}
	s.reorderByPriority(min(bucket, nearDuplicate))
	s.selectByCutoff(bucket, nil)
	s.exclusion = bucket
	exhausted = len(s.selected) < s.K
	if exhausted && s.Fill {
		bucket = s.relaxThreshold(bucket)
	}
	return bucket, exhausted
}

func (s *Selector) findMinDistanceBucket(distance float32) (uint8, error) {
	// Most distances are within every row's coverage, which saves finding the median.
	if distance > s.Table.Distance(s.Table.MinCoverage) {
		if limit := s.Table.Distance(s.Table.MedianCoverage()); distance > limit {
			return 0, fmt.Errorf("minimum distance is %v, but the table's coverage radius (reach) is only %v; build it with that epsilon", distance, limit)
		}
	}
	return s.Table.Bucket(distance), nil
}
