package diversify

import (
	"errors"
	"fmt"
	"math"
)

// MaxPool is the largest number of candidates of one query. Their indexes fit 16 bits.
const MaxPool = 65_000

// Options says what to select. Only K is required.
//
// The functions among the options that take a name get "" if the candidates have none.
type Options struct {
	// K is the number of results.
	K    int
	Rule Rule
	// Fill lowers a cutoff just enough to give K results.
	Fill bool

	// Allow and AllowName, if set, say which candidates may be results. The
	// others suppress nothing.
	Allow     func(id int64) bool
	AllowName func(name string) bool
	// Shown and ShownNames hold the results of earlier pages. They are not
	// returned again, and the rule and PerGroup count them as results.
	Shown      []int64
	ShownNames []string
	// Without holds ids that are never results, and neither are their near-duplicates.
	Without []int64
	// PassUnknown admits ids that the table lacks, which are otherwise an error.
	PassUnknown bool

	// Prefer, if set, gives each candidate a priority, and makes Distinct the default
	// rule. Among near-duplicates, the one with the highest priority gets the rank of
	// the first. Nothing else is reordered.
	Prefer func(id int64, name string) float64
	// Group, if set, names each candidate's group, of which at most PerGroup are
	// results. A candidate whose group is "" is in none.
	Group    func(id int64, name string) string
	PerGroup int
	// MaxDistance, if set by filter.Within, excludes the candidates that are farther
	// from the query, or whose inner product is lower. No rule then completes a short
	// result with candidates that it has excluded, unless Fill is set.
	MaxDistance *float32
	// Hide, if set, is called for each candidate that a result suppresses, best first,
	// with the indexes of both. HideSimilar, if set, is called instead for those that
	// are not near-duplicates of that result.
	Hide, HideSimilar func(result, hidden int)

	// Pool and MaxPool are the first and the largest number of candidates that
	// filter.Search requests. They default to 3·K + 10, and to 1,000 or 2·K, whichever is more.
	Pool, MaxPool int
}

// Validate returns an error for options that are invalid whatever the table and the candidates.
func (o *Options) Validate() error {
	switch {
	case o.K < 1:
		return fmt.Errorf("k is %d, expected 1 or more", o.K)
	case o.Group != nil && o.PerGroup < 1:
		return fmt.Errorf("the limit for each group is %d, expected 1 or more", o.PerGroup)
	case o.Group == nil && o.PerGroup != 0:
		return fmt.Errorf("PerGroup is %d, but Group is nil", o.PerGroup)
	case o.MaxDistance != nil && math.IsNaN(float64(*o.MaxDistance)):
		return errors.New("the maximum distance is NaN")
	case o.Pool < 0 || o.Pool > MaxPool:
		return fmt.Errorf("pool is %d, expected 0 to %d", o.Pool, MaxPool)
	case o.MaxPool < 0 || o.MaxPool > MaxPool:
		return fmt.Errorf("MaxPool is %d, expected 0 to %d", o.MaxPool, MaxPool)
	}
	return o.Rule.Validate()
}
