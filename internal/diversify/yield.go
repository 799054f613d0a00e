package diversify

import "github.com/lotusfilter/lotusfilter/internal/cutoff"

// Fetching candidates is nearly all of a query's time, and nearly linear in their number.
// So a query starts with a number that suffices for most, and few have to request more.
const (
	// Every rule gets spareCandidates more than its number for each result.
	spareCandidates = 10
	// Balanced and Distinct need a few candidates to replace those that they demote.
	penaltyFactor = 1.25
	// A cutoff must allow for queries in regions that are denser than average.
	cutoffFactor = 1.5
	// Adaptive needs spare candidates in proportion to λ, and to the fraction that ε excludes.
	sparePerLambda, minExcludedFraction = 4.0, 0.28
)

// GetCandidateCount returns how many candidates to request first, for k results.
func GetCandidateCount(table *cutoff.View, k int, o *Options) int {
	y := table.Yield
	var perResult float64
	switch r := o.resolveRule(table.EpsilonGiven); r.kind {
	case Balanced, Distinct:
		perResult = penaltyFactor / y.NearDuplicate
	case Adaptive:
		perResult = (1 + sparePerLambda*r.value*max(1-y.Epsilon, minExcludedFraction)) / y.NearDuplicate
	default:
		perResult = cutoffFactor / y.Epsilon
	}
	return min(int(float64(k)*perResult)+spareCandidates, MaxPool)
}
