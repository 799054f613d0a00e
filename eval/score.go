package eval

import (
	"maps"
	"math"
	"slices"
)

// alpha is the fraction of its gain that a need loses each time a result covers
// it. α-nDCG is usually reported with 0.5.
const alpha = 0.5

// Scores measure a result against the labels, from 0 to 1.
type Scores struct {
	// NeedsMet is subtopic recall: the fraction of the query's needs that some hit covers.
	NeedsMet float64 `json:"needs_met"`
	// NDCG rewards relevant hits, by their grade and the more the earlier they
	// come. It counts a near-duplicate of a relevant hit as a gain.
	NDCG float64 `json:"ndcg"`
	// AlphaNDCG is like NDCG, but ignores grades, and halves the gain of a need each
	// time it is covered. Its ideal is found greedily, so it can exceed 1 slightly.
	AlphaNDCG float64 `json:"alpha_ndcg"`
}

// Score scores the first k of a query's results, which are names or ids written
// in decimal. A query that has no relevant document scores zero.
func (l Labels) Score(query string, results []string, k int) Scores {
	return newScorer(l[query], k).scoreResult(results)
}

// A scorer scores results for one query. It holds only the relevant documents.
type scorer struct {
	k               int
	grades          map[string]int // each document's highest
	needsByDocument map[string][]string
	needCount       int
	idealDCG        float64
	idealADCG       float64
}

// newScorer returns nil if no label is relevant.
func newScorer(labels []Label, k int) *scorer {
	s := &scorer{k: k, grades: map[string]int{}, needsByDocument: map[string][]string{}}
	needs := map[string]bool{}
	for _, label := range labels {
		if label.Grade <= 0 {
			continue
		}
		needs[label.Need] = true
		s.grades[label.Document] = max(s.grades[label.Document], label.Grade)
		if !slices.Contains(s.needsByDocument[label.Document], label.Need) {
			s.needsByDocument[label.Document] = append(s.needsByDocument[label.Document], label.Need)
		}
	}
	if len(needs) == 0 || k < 1 {
		return nil
	}
	s.needCount = len(needs)

	documents := slices.Sorted(maps.Keys(s.grades))
	s.idealADCG, _ = s.computeAlphaDCG(s.sortByNovelty(slices.Clone(documents)))
	slices.SortFunc(documents, func(a, b string) int { return s.grades[b] - s.grades[a] })
	s.idealDCG = s.computeDCG(documents[:min(k, len(documents))])
	return s
}

func (s *scorer) scoreResult(results []string) Scores {
	if s == nil {
		return Scores{}
	}
	results = results[:min(s.k, len(results))]
	gain, coveredCount := s.computeAlphaDCG(results)
	return Scores{
		NeedsMet:  float64(coveredCount) / float64(s.needCount),
		NDCG:      s.computeDCG(results) / s.idealDCG,
		AlphaNDCG: gain / s.idealADCG,
	}
}

// rankDiscount is the weight of a rank, counted from 0.
func rankDiscount(rank int) float64 { return 1 / math.Log2(float64(rank+2)) }

func (s *scorer) computeDCG(results []string) float64 {
	sum := 0.0
	for rank, document := range results {
		sum += float64(s.grades[document]) * rankDiscount(rank)
	}
	return sum
}

// computeAlphaDCG also returns the number of needs that the results cover.
func (s *scorer) computeAlphaDCG(results []string) (sum float64, coveredCount int) {
	counts := needCounts{}
	for rank, document := range results {
		sum += counts.computeNovelty(s.needsByDocument[document]) * rankDiscount(rank)
		counts.add(s.needsByDocument[document])
	}
	return sum, len(counts)
}

// sortByNovelty returns up to k of the documents, each the one that has the highest
// novelty after those before it. It reuses the slice.
func (s *scorer) sortByNovelty(documents []string) []string {
	counts := needCounts{}
	count := min(s.k, len(documents))
	for rank := range count {
		best, maxNovelty := rank, 0.0
		for i := rank; i < len(documents); i++ {
			if novelty := counts.computeNovelty(s.needsByDocument[documents[i]]); novelty > maxNovelty {
				best, maxNovelty = i, novelty
			}
		}
		documents[rank], documents[best] = documents[best], documents[rank]
		counts.add(s.needsByDocument[documents[rank]])
	}
	return documents[:count]
}

// needCounts counts how often each need has been covered so far.
type needCounts map[string]int

func (t needCounts) add(needs []string) {
	for _, need := range needs {
		t[need]++
	}
}

func (t needCounts) computeNovelty(needs []string) float64 {
	sum := 0.0
	for _, need := range needs {
		sum += math.Pow(1-alpha, float64(t[need]))
	}
	return sum
}
