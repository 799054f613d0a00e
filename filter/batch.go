package filter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/search"
	"github.com/lotusfilter/lotusfilter/table"
)

// SelectBatch is [Select] for many queries, on all cores. distances may be nil.
// The functions in o are called concurrently, and o.Hide and o.HideSimilar must be nil.
func SelectBatch(ctx context.Context, t *table.Table, ids [][]int64, distances [][]float32, o Options) ([][]int, []Report, error) {
	if distances != nil && len(distances) != len(ids) {
		return nil, nil, fmt.Errorf("distances for %d queries, but ids for %d", len(distances), len(ids))
	}
	if o.Hide != nil || o.HideSimilar != nil {
		return nil, nil, errors.New("Options.Hide cannot tell the queries of a batch apart; call Select for each")
	}
	search.BindContext(ctx, &o)
	keeps, reports := make([][]int, len(ids)), make([]Report, len(ids))
	err := parallel.Spans(ctx, 0, len(ids), 64, func(_ *parallel.None, from, to int) error {
		capacity := 0
		for _, candidates := range ids[from:to] {
			capacity += max(0, min(o.K, len(candidates)))
		}
		free := make([]int, 0, capacity)
		for i := from; i < to; i++ {
			var own []float32
			if distances != nil {
				own = distances[i]
			}
			keep, report, err := Select(free, t, ids[i], own, o)
			if err := cmp.Or(ctx.Err(), err); err != nil {
				return fmt.Errorf("query %d: %w", i, err)
			}
			keeps[i], reports[i] = slices.Clip(keep), report
			free = keep[len(keep):]
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return keeps, reports, nil
}
