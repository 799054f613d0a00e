package filter

import "github.com/lotusfilter/lotusfilter/internal/diversify"

// A Rule decides which candidates are too close. The zero Rule is the default: [Cutoff] if
// the table was built with a positive ε, Distinct(1) if the query sets Prefer, and
// otherwise Balanced(1).
//
// Its method Validate checks its parameter, and NeedsDistances reports whether it cannot
// work from the candidates' order alone.
type Rule = diversify.Rule

// Balanced demotes a candidate the more, the closer it is to the results before it, and
// discards only duplicates. Near-duplicates are often different facts, so they can all be
// results. But one that has five among the results comes after all other candidates, if they are
// nearly duplicates or the query is itself similar to it; docs/settings.md has the distances.
// A strength of 1 suits question answering, and 0 removes duplicates and nothing else.
//
// Results come in the order of selection, so a shorter result is a prefix of a longer one.
// If the candidates have no distances, or their order does not follow them, as after a
// reranker, it goes by the order alone. It returns K results if there are K candidates,
// but selects duplicates only when nothing else is left.
func Balanced(strength float64) Rule { return diversify.NewRule(diversify.Balanced, strength) }

// Distinct excludes near-duplicates, and demotes similar candidates more strongly than
// [Balanced] does. It suits corpora whose near-duplicates are repeats, such as versions of
// one document. A strength of 0 removes near-duplicates and nothing else.
//
// Results come in the candidates' order. Like Balanced it can go by the order alone, and
// returns K results if there are K candidates.
func Distinct(strength float64) Rule { return diversify.NewRule(diversify.Distinct, strength) }

// Cutoff is the paper's rule: results are at least the table's ε apart. That is
// a guarantee, so there are fewer than K if the candidates run out. An ε of 0 excludes
// exact duplicates only.
func Cutoff() Rule { return diversify.NewRule(diversify.Cutoff, 0) }

// MinDistance is [Cutoff] at another distance, up to the table's Info.Reach. The
// distance is rounded up to one of the table's buckets, which Report.Gap shows.
func MinDistance(distance float32) Rule {
	return diversify.NewRule(diversify.MinDistance, float64(distance))
}

// Adaptive gives each query the cutoff with the lowest [Cost] for λ, from 0
// (plain search) to 1 (as far apart as the table can prove). It needs the
// candidates' distances, and returns K results if there are K candidates. For
// λ > 0 it selects near-duplicates only when nothing else is left.
func Adaptive(lambda float64) Rule { return diversify.NewRule(diversify.Adaptive, lambda) }
