package lotusfilter

import (
	"context"

	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/table"
)

// Evaluate compares the rules with plain search on this index; see package eval. It
// evaluates the index as it is at the call, while searches and changes continue.
func (ix *Index) Evaluate(ctx context.Context, c eval.Config) (report eval.Report, err error) {
	err = ix.guard.Snapshot(func(x *index) (err error) {
		c.Vector = x.getVector
		report, err = evaluate(ctx, x.view, x.search, Query{}, c)
		return err
	})
	return report, err
}

// A pinnedSearch answers a query on one version of an index, without some ids and their near-duplicates.
type pinnedSearch func(ctx context.Context, query []float32, q *Query, without []int64) ([]Hit, Report, error)

// evaluate compares the rules on the pinned view. base holds the other settings of each query.
func evaluate(ctx context.Context, view *cutoff.View, search pinnedSearch, base Query, c eval.Config) (eval.Report, error) {
	searchIDs := func(ctx context.Context, query int, rule filter.Rule) ([]int64, error) {
		q := base
		q.K, q.Rule = c.K, rule
		hits, _, err := search(ctx, c.Queries[query], &q, nil)
		ids := make([]int64, len(hits))
		for i, hit := range hits {
			ids[i] = hit.ID
		}
		return ids, err
	}
	// A second handle to a pinned view is safe, if that is only read.
	return eval.Compare(ctx, (*table.Table)(cutoff.New(view)), searchIDs, c)
}
