package oracle

import (
	"cmp"
	"math"
	"slices"
)

// A Selection computes by brute force what the rules must select.
type Selection struct {
	// Distance is that between two ids, rounded as the table rounds it.
	Distance func(a, b int64) float64
	// Scale is the distance scale. Pairs below NearDuplicate are near-duplicates.
	Scale, NearDuplicate float64

	// IDs and Distances are the candidates that the options admit, best first.
	IDs       []int64
	Distances []float32
	// InnerProduct says that Distances holds −2 × the inner products.
	InnerProduct bool

	K        int
	Shown    []int64
	Group    func(id int64, name string) string
	PerGroup int
	Prefer   func(id int64, name string) float64
}

// A Score ranks the candidate at an index, given the earlier results. The lowest is selected.
type Score func(index int, results []int64) float64

// deferred is added to the score of a candidate that comes after all others.
const deferred = 1e6

// ByIndex is the score of the paper's rule.
func ByIndex(index int, _ []int64) float64 { return float64(index) }

// Balanced returns the score of filter.Balanced, as docs/settings.md defines it.
func (s *Selection) Balanced(strength float64, orderOnly bool) Score {
	return func(index int, results []int64) float64 {
		score, radius, weight, maxPenalty := float64(s.Distances[index]), 0.25*s.Scale, 0.5, 0.27*s.Scale
		factor := radius / max(float64(s.Distances[0]), radius)
		if s.InnerProduct {
			weight, maxPenalty, factor = 0.2, 0.17*s.Scale, 1
		}
		if orderOnly {
			score, weight, maxPenalty, factor = math.Log(float64(index+1)), 0.3/radius, 0.4, 1
		}
		groupDistance := s.NearDuplicate
		if orderOnly || s.InnerProduct || score >= radius {
			groupDistance = 0.015 * s.Scale
		}
		penalty, nearDuplicates := 0.0, 0
		for _, result := range results {
			distance := s.Distance(s.IDs[index], result)
			penalty += weight * max(radius-distance, 0)
			if distance < groupDistance {
				nearDuplicates++
			}
		}
		score += strength * factor * min(penalty, maxPenalty)
		if strength > 0 && nearDuplicates >= 5 {
			score += deferred * s.Scale
		}
		return score
	}
}

// Distinct returns the score of filter.Distinct.
func (s *Selection) Distinct(strength float64, orderOnly bool) Score {
	return func(index int, results []int64) float64 {
		score, radius := float64(s.Distances[index]), 0.3*s.Scale
		if orderOnly {
			score, radius = 0, min(radius, (0.08+0.04*strength)*s.Scale)
		}
		for _, result := range results {
			score += 0.6 * strength * max(radius-s.Distance(s.IDs[index], result), 0)
		}
		return score
	}
}

// Select returns the indexes of the results, in the order of selection. Each has the lowest
// score among the candidates that are at least minDistance from the earlier results.
func (s *Selection) Select(minDistance float64, score Score) (indexes []int) {
	results := slices.Clone(s.Shown)
	isEligible := func(id int64) bool {
		isExcluded := slices.ContainsFunc(results, func(result int64) bool { return result == id || s.Distance(id, result) < minDistance })
		return !isExcluded && !s.IsGroupFull(id, results)
	}
	for len(indexes) < s.K {
		best, minScore := -1, math.Inf(1)
		for index, id := range s.IDs {
			if own := score(index, results); own < minScore && isEligible(id) {
				best, minScore = index, own
			}
		}
		if best < 0 {
			break
		}
		// No result has a near-duplicate of higher priority that could replace it.
		for index := best - 1; index >= 0 && s.Prefer != nil && minDistance > 0; index-- {
			id, isAsDeferred := s.IDs[index], math.Abs(score(index, results)-minScore) < deferred*s.Scale/2
			if isAsDeferred && isEligible(id) && s.AreNearDuplicates(id, s.IDs[best]) && s.Prefer(id, "") > s.Prefer(s.IDs[best], "") {
				best = index
			}
		}
		indexes, results = append(indexes, best), append(results, s.IDs[best])
	}
	return indexes
}

// AreNearDuplicates reports whether two ids are below the near-duplicate threshold.
func (s *Selection) AreNearDuplicates(a, b int64) bool { return s.Distance(a, b) < s.NearDuplicate }

// IsGroupFull reports whether the results leave no capacity in the group of id.
func (s *Selection) IsGroupFull(id int64, results []int64) bool {
	if s.Group == nil || s.Group(id, "") == "" {
		return false
	}
	members := slices.DeleteFunc(slices.Clone(results), func(result int64) bool { return s.Group(result, "") != s.Group(id, "") })
	return len(members) >= s.PerGroup
}

// ReorderByPriority sorts each group of near-duplicates by priority, within its own ranks.
// It reports false if groups overlap, where more than one order is right.
func (s *Selection) ReorderByPriority() bool {
	remaining := slices.Clone(s.IDs)
	for rank := 0; s.Prefer != nil && rank < len(remaining); rank++ {
		var ranks []int
		for other, id := range remaining {
			if remaining[rank] >= 0 && id >= 0 && s.AreNearDuplicates(remaining[rank], id) {
				ranks = append(ranks, other)
			}
		}
		group := Gather(remaining, ranks)
		for _, member := range group {
			for _, id := range s.IDs {
				if s.AreNearDuplicates(member, id) != slices.Contains(group, id) {
					return false
				}
			}
		}
		slices.SortStableFunc(group, func(a, b int64) int { return cmp.Compare(s.Prefer(b, ""), s.Prefer(a, "")) })
		for i, other := range ranks {
			s.IDs[other], remaining[other] = group[i], -1
		}
	}
	return true
}
