package hnsw

const (
	minEfSearch = 32

	// Real queries are harder than stored rows: questions are unlike the passages
	// that answer them. A small index can afford to allow for that, with an
	// efSearch of at least smallIndexBudget/rowCount.
	smallIndexBudget = 2_400_000

	// These are rough costs in nanoseconds, of which only the ratios matter.
	scanCostPerRow, scanCostPerByte = 2, 0.015
	hopCost, hopCostPerByte         = 500, 0.8
	hopCostPerQueueEntry            = 0.15 // FAISS reads its whole queue at each hop
	// Codes past the first cachedBytes come from main memory, and cost more.
	cachedBytes, uncachedCostPerByte = 8 << 20, 0.025
	// A scan is exact, so a default search prefers it up to this multiple of a traversal's cost.
	scanPreference = 2
)

// chooseSearchParams returns the parameters for [Graph.Search].
func (g *Graph) chooseSearchParams(tuning *Tuning, k, candidateCount, efSearch int) searchParams {
	if efSearch > 0 {
		return g.getSearchParams(tuning, min(max(efSearch, k), g.rowCount))
	}
	params := g.getSearchParams(tuning, max(tuning.interpolateEfSearch(k), candidateCount, smallIndexBudget/max(g.rowCount, 1)))
	params.adaptive = true
	return params
}

func (s *storage) getSearchParams(t *Tuning, efSearch int) searchParams {
	params := newSearchParams(efSearch)
	params.farDistance = t.FarDistance
	if t.UseVectors {
		params.precision = onVectors
	} else if t.UseShortCodes && s.short.stride > 0 {
		params.precision = onShortCodes
	}
	return params
}

// interpolateEfSearch returns the efSearch for k results, from the two measured values.
func (t Tuning) interpolateEfSearch(k int) int {
	for10, for100 := int(t.EfSearch10), int(t.EfSearch100)
	efSearch := for10 + (for100-for10)*max(k-10, 0)/90
	if k > 100 {
		efSearch = for100 * k / 100
	}
	return max(efSearch, k, minEfSearch)
}

// prefersScan reports whether to scan all rows instead of traversing with params.
func (g *Graph) prefersScan(params searchParams) bool {
	dim, hops, rows := float64(g.Dim), float64(params.efSearch), float64(g.rowCount)
	scanCost := rows*(scanCostPerRow+scanCostPerByte*dim) + uncachedCostPerByte*max(rows*dim-cachedBytes, 0)
	traversalCost := hops * (hopCost + hopCostPerByte*dim + hopCostPerQueueEntry*hops)
	if params.adaptive {
		traversalCost *= scanPreference
	}
	return !UsesFAISS || scanCost <= traversalCost
}
