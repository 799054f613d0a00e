package eval

import (
	"context"
	"fmt"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/table"
)

// CompareExact is [Compare] on an exact search of the items that t was built
// from. It measures the rules without the recall loss of any index.
func CompareExact(ctx context.Context, t *table.Table, items table.Items, c Config) (Report, error) {
	comparison, err := newComparison(t, c)
	if err != nil {
		return Report{}, err
	}
	exact, err := newExactSearch(ctx, t, items, c)
	if err != nil {
		return Report{}, err
	}
	comparison.Vector = func(id int64) []float32 { return exact.vectors[id] }
	return comparison.run(ctx, exact.search)
}

// An exactSearch finds each query's neighbours once, for all the settings.
type exactSearch struct {
	k              int
	table          *table.Table
	isInnerProduct bool
	base, queries  *space.Space
	vectors        map[int64][]float32
	idsByRow       [][]int64          // exact duplicates share a row of base
	neighbors      [][]space.Neighbor // by query
}

func newExactSearch(ctx context.Context, t *table.Table, items table.Items, c Config) (*exactSearch, error) {
	info, count := t.Info(), len(items.Vectors)
	if idCount := max(len(items.IDs), len(items.Names)); idCount > 0 && idCount != count {
		return nil, fmt.Errorf("there are %d ids for %d vectors", idCount, count)
	}
	if info.IDs != count || count == 0 {
		return nil, fmt.Errorf("there are %d vectors and the table holds %d, expected equal counts above 0", count, info.IDs)
	}
	isCosine := info.Metric == table.Cosine
	base, rows, err := space.New(ctx, items.Vectors, info.Dim, isCosine, 0)
	if err != nil {
		return nil, fmt.Errorf("vectors: %w", err)
	}
	e := &exactSearch{
		k: c.K, table: t, isInnerProduct: info.Metric == table.InnerProduct,
		base: base, vectors: map[int64][]float32{}, idsByRow: make([][]int64, base.Len()),
	}
	for i, row := range rows {
		id, found := int64(i), true
		if len(items.IDs) > 0 {
			id = items.IDs[i]
		} else if len(items.Names) > 0 {
			id, found = t.ID(items.Names[i])
		}
		if !found {
			return nil, fmt.Errorf("name %q is %w", items.Names[i], table.ErrUnknownID)
		}
		e.vectors[id], e.idsByRow[row] = items.Vectors[i], append(e.idsByRow[row], id)
	}
	if e.queries, err = base.NewCompatible(ctx, c.Queries, isCosine); err != nil {
		return nil, fmt.Errorf("queries: %w", err)
	}
	// One pass for all queries is much faster than a pass for each. This count
	// suffices unless a query is inside a duplicate cluster.
	e.neighbors, err = e.findNeighbors(ctx, space.Range(len(c.Queries)), 12*c.K+100)
	return e, err
}

func (e *exactSearch) findNeighbors(ctx context.Context, queries []uint32, count int) ([][]space.Neighbor, error) {
	if e.isInnerProduct {
		return e.base.FindMaxInnerProducts(ctx, e.queries, queries, count)
	}
	return e.base.FindNearest(ctx, e.queries, queries, count)
}

func (e *exactSearch) search(ctx context.Context, query int, rule filter.Rule) ([]int64, error) {
	var last filter.Candidates
	fetch := func(ctx context.Context, count int) (_ filter.Candidates, err error) {
		last, err = e.fetchCandidates(ctx, query, count)
		return last, err
	}
	selected, _, err := filter.Search(ctx, fetch, filter.Options{K: e.k, Rule: rule, MaxPool: filter.MaxPool})
	ids := make([]int64, len(selected))
	for i, index := range selected {
		ids[i] = last.IDs[index]
	}
	return ids, err
}

// fetchCandidates returns the count best ids of a query.
func (e *exactSearch) fetchCandidates(ctx context.Context, query, count int) (filter.Candidates, error) {
	if len(e.neighbors[query]) < min(count, e.base.Len()) {
		found, err := e.findNeighbors(ctx, []uint32{uint32(query)}, count)
		if err != nil {
			return filter.Candidates{}, err
		}
		e.neighbors[query] = found[0]
	}
	c := filter.Candidates{Table: e.table}
	for _, neighbor := range e.neighbors[query] {
		distance := neighbor.Distance()
		if e.isInnerProduct {
			distance /= -2 // A Neighbor stores −2 times the inner product.
		}
		for _, id := range e.idsByRow[neighbor.Row()] {
			if len(c.IDs) == count {
				return c, nil
			}
			c.IDs = append(c.IDs, id)
			c.Distances = append(c.Distances, distance)
		}
	}
	c.Complete = len(e.neighbors[query]) == e.base.Len()
	return c, nil
}
