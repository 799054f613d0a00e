package lotusfilter

import (
	"cmp"
	"context"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/build"
	"github.com/lotusfilter/lotusfilter/internal/hnsw"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// A Batch is one change to an index.
type Batch struct {
	// Items are added, or replace the vectors that have their ids or names.
	Items
	// Delete and DeleteNames are removed, unless they are among the items.
	// Unknown ones are ignored.
	Delete      []int64
	DeleteNames []string
}

// Apply applies a batch atomically, and returns the ids of its items.
// A search sees all of the changes or none. If Apply fails or ctx ends, nothing
// has changed. A batch whose items have ids or names is safe to apply twice.
//
// Its time depends on the size of the batch. When the index has doubled or drifted, or
// a quarter of it is deleted, it is rebuilt in the background; see Info.Rebuilding.
// Ids do not change, and a deleted id is never assigned again.
func (ix *Index) Apply(ctx context.Context, b Batch) (ids []int64, err error) {
	return ix.write(ctx, build.Request{Items: b.Items, Replace: true, Delete: b.Delete, DeleteNames: b.DeleteNames})
}

// Add is [Index.Apply] for new items only: an existing id or name is an error.
func (ix *Index) Add(ctx context.Context, items Items) error {
	_, err := ix.write(ctx, build.Request{Items: items})
	return err
}

// Replace is [Index.Apply] for items only.
func (ix *Index) Replace(ctx context.Context, items Items) error {
	_, err := ix.Apply(ctx, Batch{Items: items})
	return err
}

// Delete is [Index.Apply] for ids to delete. If one is unknown, it deletes none
// and returns [table.ErrUnknownID].
func (ix *Index) Delete(ids ...int64) error {
	_, err := ix.write(context.Background(), build.Request{Delete: ids, MustExist: true})
	return err
}

// write runs the write protocol of package build on the table and the graph.
func (ix *Index) write(ctx context.Context, request build.Request) (ids []int64, err error) {
	ids, pending, err := ix.publishWrite(ctx, request)
	if pending != nil {
		ctx, cancel := build.WithHalfDeadline(ctx)
		defer cancel()
		select {
		case <-pending:
		case <-ctx.Done():
		}
	}
	return ids, err
}

// publishWrite also returns the end of the maintenance that the write should wait for, or nil.
func (ix *Index) publishWrite(ctx context.Context, request build.Request) (ids []int64, pending <-chan struct{}, err error) {
	w, err := ix.guard.Write(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer w.Done()
	change, err := w.Value().prepare(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	if change.addition == nil {
		ix.replace(w, change.Commit())
	} else if err := w.Publish(ctx, change); err != nil {
		change.addition.Discard()
		return nil, nil, err
	}
	return change.plan.IDs, ix.maintain(w, change.plan), nil
}

// An indexChange is a prepared write. It has an addition to the graph, or else next has
// a new graph for a new table.
type indexChange struct {
	next     index
	plan     *build.Plan
	table    *build.Change
	addition *hnsw.Addition
}

// prepare changes nothing that a search can see.
func (x *index) prepare(ctx context.Context, request build.Request) (*indexChange, error) {
	plan, err := build.Resolve(ctx, x.view, request)
	if err != nil {
		return nil, err
	}
	if x.view.Metric == Cosine {
		plan.Vectors = scaleForCosine(plan.Vectors, x.view.Dim)
	}
	source := build.Source{Vector: x.getVector, Codes: x.graph.Codes(), Training: x.training, GraphBytes: x.graphSettings.EstimateBytes}
	// Table rows are close by distance, which an inner-product graph does not search by.
	// Without FAISS each search is a scan, and one join of all new vectors is faster.
	if hnsw.UsesFAISS && plan.AcceptsCandidates() && x.view.Metric != InnerProduct {
		if source.Candidates, err = x.findCandidates(ctx, plan.Vectors); err != nil {
			return nil, err
		}
	}
	c := &indexChange{next: *x, plan: plan}
	if c.table, err = plan.Prepare(ctx, source); err != nil {
		return nil, err
	}
	if c.table.Replacement != nil {
		c.next.graph, err = x.buildGraph(ctx, c.table.Added, c.table.Neighbors, nil)
	} else {
		c.addition, err = x.graph.Prepare(plan.GetFinishingContext(ctx), collectVectors(c.table.Added), c.table.Neighbors)
	}
	return c, err
}

func (c *indexChange) Detach() error {
	if err := c.table.Detach(); err != nil {
		return err
	}
	return c.addition.Detach()
}

func (c *indexChange) Commit() *index {
	next := c.next
	next.view = c.table.Commit()
	if c.addition != nil {
		next.graph = c.addition.Commit()
	}
	return &next
}

// findCandidates returns the rows that vectors could list, or be listed by.
func (x *index) findCandidates(ctx context.Context, vectors [][]float32) (rows []uint32, err error) {
	const candidateCount = 256
	var found hnsw.Found
	for _, vector := range vectors {
		// The rows that a short search visits are enough, and need no exact scores yet.
		_, err := x.graph.Search(vector, 1, 1, 0, &found)
		if err == nil && found.VisitedCount() == 0 {
			_, err = x.graph.Search(vector, 1, candidateCount, 0, &found)
			rows = append(rows, found.Rows...)
		} else {
			rows = found.AppendVisited(rows, candidateCount)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// scaleForCosine returns copies of valid vectors as the graph stores them: scaled so
// that their squared L2 distance is 1−cos.
func scaleForCosine(vectors [][]float32, dim int) [][]float32 {
	flat := make([]float32, 0, len(vectors)*dim)
	for _, vector := range vectors {
		scale, _ := space.Scale(vector, dim, true)
		flat = space.AppendScaled(flat, vector, scale)
	}
	return slices.Collect(slices.Chunk(flat, dim))
}
