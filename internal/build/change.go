package build

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/learn"
	"github.com/lotusfilter/lotusfilter/internal/memory"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// Every write to a table, an index or a wrapped index has three stages, which its
// single writer runs in order:
//
//  1. Resolve validates a Request and assigns ids.
//  2. Plan.Prepare does all the work, concurrently with readers. It changes nothing
//     that they can see, so a failed or abandoned write needs no rollback.
//  3. Change.Publish makes the result the current version.
//
// A write takes time in proportion to its size, and may leave a rebuild due; see policy.go.

// A Request describes a write.
type Request struct {
	cutoff.Items
	// Replace allows items with ids and names that the table already has.
	Replace bool
	// Delete and DeleteNames are removed, unless they are among the items. Unknown
	// ones are ignored, except that MustExist makes an unknown id an error.
	Delete      []int64
	DeleteNames []string
	MustExist   bool
	// Compact, in an otherwise empty request, removes the deleted rows: by a rebuild
	// if the stored vectors are available, and otherwise by renumbering.
	Compact bool
	// Relearn makes that rebuild learn ε again, if vectors have been written since the last.
	Relearn bool
}

// A Plan is a valid request whose items all have ids.
type Plan struct {
	cutoff.Edit
	view             *cutoff.View
	compact, relearn bool
}

// Resolve validates request against view, and assigns ids to its items.
func Resolve(ctx context.Context, view *cutoff.View, request Request) (*Plan, error) {
	if request.MustExist {
		if err := view.CheckKnown(request.Delete...); err != nil {
			return nil, err
		}
	}
	if _, err := space.Scales(ctx, request.Vectors, view.Dim, view.Metric == space.Cosine, 1); err != nil {
		return nil, err
	}
	edit, err := view.Edit(request.Items, request.Replace, view.AppendIDs(slices.Clip(request.Delete), request.DeleteNames))
	return &Plan{Edit: edit, view: view, compact: request.Compact, relearn: request.Relearn}, err
}

// AcceptsCandidates reports whether the write should get [Source.Candidates]: searching for each
// item is cheaper than a scan, and the table need not stay exact. A small one does stay so.
func (p *Plan) AcceptsCandidates() bool {
	const rowsScannedPerSearch, maxExactRows = 8192, 32_768
	staysExact := p.view.Exact && (Method(p.view.Method) == Exact || p.view.Len() <= maxExactRows)
	return !staysExact && len(p.Vectors)*rowsScannedPerSearch < p.view.Len()
}

// A Source is the input of [Plan.Prepare] from the holder of a table's vectors.
type Source struct {
	// Vector returns the stored vector of an id in the table. It is called concurrently.
	// Without it, a write can only delete, or add to an empty table.
	Vector func(id int64) []float32
	// External says that Vector reads a store that may have applied the write already.
	External bool
	// Lossy says that Vector decodes an approximation, into new memory. The table may be of
	// the original vectors, so a compaction keeps its distances. CoarseCodes is as in [cutoff.Settings].
	Lossy, CoarseCodes bool
	// Codes, if set, holds the codes of the table's rows, which saves encoding them.
	Codes *simd.Codes
	// Candidates, unless nil, holds the only rows to compare the items with, in any order.
	// They make the table approximate.
	Candidates []uint32
	// Training, if set, makes a rebuild with new vectors learn ε again.
	Training *learn.Training
	// GraphBytes is as in [Options].
	GraphBytes func(rowCount int) int64
	Workers    int
}

// Including returns the source of the table as it is after p. The original need not
// have p's vectors yet.
func (s Source) Including(p *Plan) Source {
	if s.Vector == nil {
		return s
	}
	getStored, getWritten := s.Vector, sync.OnceValue(func() map[int64][]float32 {
		written := make(map[int64][]float32, len(p.IDs))
		for i, id := range p.IDs {
			written[id] = p.Vectors[i]
		}
		return written
	})
	s.Vector = func(id int64) []float32 {
		if vector := getWritten()[id]; vector != nil {
			return vector
		}
		return getStored(id)
	}
	return s
}

// A Change is a prepared write. It is a [guard.Change] of the table.
type Change struct {
	// Added holds the vectors of the new rows, which are the table's last.
	Added *space.Space
	// Replacement, unless nil, is a new table. Added then holds all of its rows, or is nil
	// after a compaction by renumbering.
	Replacement *cutoff.View

	growth *cutoff.Growth
	cache  cutoff.Encoded
}

// Prepare extends the table. It builds a new one instead if the write is so large
// that this takes about as long.
func (p *Plan) Prepare(ctx context.Context, source Source) (*Change, error) {
	switch hasVectors := source.Vector != nil || p.view.IDCount() == 0; {
	case !hasVectors && len(p.IDs) > 0:
		return nil, errors.New("adding needs Update.Stored, to compare with the vectors already in the table")
	case p.compact && (source.Vector == nil || source.Lossy && !p.relearn):
		next, err := p.view.Compacted()
		return &Change{Replacement: next}, err
	case !p.compact && !p.doublesTable():
		if change, err := p.extend(ctx, source); change != nil || err != nil {
			return change, err
		}
	}
	return p.rebuild(ctx, source)
}

// rebuild builds a new table of the items that remain after the write.
func (p *Plan) rebuild(ctx context.Context, source Source) (*Change, error) {
	view, signer := p.view, p.view.Signer()
	b := builder{
		Settings: view.Settings, epsilon: view.Distance(view.EpsilonBucket),
		isSubset: len(p.IDs) == 0, workers: source.Workers, graphBytes: source.GraphBytes,
	}
	if !b.isSubset || p.relearn && view.WrittenIDs > 0 {
		b.training = source.Training
	}
	size := estimateIDBytes(view.IDCount()+len(p.IDs), view.Named())
	if source.Lossy {
		b.Decoded, b.CoarseCodes = true, source.CoarseCodes
		size += 4 * int64(view.IDCount()) * int64(view.Dim)
	}
	err := memory.Check("the input of the rebuild", size)
	if err != nil {
		return nil, err
	}
	b.edit.Items = view.After(p.Edit, func(id int64) (vector []float32) {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			vector = source.Vector(id)
			_, err = source.verify(view, signer, id, vector)
		}
		return vector
	})
	if err != nil {
		return nil, err
	}
	next, err := b.build(ctx)
	if err != nil {
		return nil, err
	}
	next.Succeed(view)
	return &Change{Added: b.rows.Space, Replacement: next}, nil
}

// PrepareReset returns the change that empties a table, and assigns ids from 0 again.
func PrepareReset(ctx context.Context, view *cutoff.View) (*Change, error) {
	plan := &Plan{view: view}
	for id := range view.All() {
		plan.Gone = append(plan.Gone, id)
	}
	change, err := plan.rebuild(ctx, Source{})
	if err == nil {
		change.Replacement.RestartIDs()
	}
	return change, err
}

// Neighbors returns the rows that a new row lists, nearest first.
func (c *Change) Neighbors(row uint32) []uint32 {
	if c.Replacement != nil {
		return c.Replacement.NeighborRows(row)
	}
	return c.growth.Neighbors(row)
}

// Detach is for a change that has no Replacement.
func (c *Change) Detach() error { return c.growth.Detach() }

// Commit returns the next version of the table, in time proportional to the size of the request.
func (c *Change) Commit() *cutoff.View {
	if c.Replacement != nil {
		return c.Replacement
	}
	next := c.growth.Commit()
	*next.Encoded = c.cache
	return next
}

// Publish makes the change the current version of a table that has no graph.
func (c *Change) Publish(ctx context.Context, w cutoff.Writer) error {
	if c.Replacement == nil {
		return w.Publish(ctx, c)
	}
	w.Swap(c.Replacement)
	return nil
}
