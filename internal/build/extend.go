package build

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/join"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// extend prepares a change that keeps the numbers of the table's rows. It returns
// nil if the table should be built again instead.
func (p *Plan) extend(ctx context.Context, source Source) (*Change, error) {
	view, settings := p.view, p.view.Settings
	change := &Change{cache: *view.Encoded}
	added := &newRows{rowSet: rowSet{Space: new(space.Space)}}
	var extension *join.Extension
	if len(p.IDs) > 0 {
		if err := p.checkMemory(source); err != nil {
			return nil, err
		}
		stored, err := p.loadStoredRows(ctx, source)
		if err != nil {
			return nil, err
		}
		if added, err = stored.assignRows(ctx, p.Vectors); err != nil || p.isLarge(added.Len()) {
			return nil, err
		}
		extension, err = stored.joinAdded(ctx, added)
		if err := cmp.Or(stored.err(), err); err != nil {
			return nil, err
		}
		settings, change.cache = p.trackDrift(ctx, source), stored.cache
		settings.Decoded = settings.Decoded || source.Lossy
		if settings.Exact && (source.Lossy || source.Candidates != nil) {
			settings.Exact, settings.ExactRows = false, view.Len()
		}
	}

	ctx = p.GetFinishingContext(ctx)
	if view.Wasteful() {
		var err error
		if view, err = view.Packed(); err != nil {
			return nil, err
		}
	}
	growth, err := view.Grow(ctx, added.Space, added.spreads, p.Edit, added.rowOf)
	if err != nil {
		return nil, err
	}
	*growth.Settings() = settings
	if extension != nil {
		if err := writeRows(ctx, growth, view, extension, added.Len()); err != nil {
			return nil, err
		}
		if float64(growth.Entries()) > maxEntries(&settings, view.IDCount()+len(p.IDs)) {
			return nil, nil // a rebuild can lower the coverage
		}
	}
	change.Added, change.growth = added.Space, growth
	return change, nil
}

// GetFinishingContext returns the context for the steps after the join. Those of a small
// write are short, except when one has to grow an array. A deadline below the time of
// that copy would fail every write from then on, so it does not apply.
func (p *Plan) GetFinishingContext(ctx context.Context) context.Context {
	const maxSmallWrite = 64
	if p.compact || len(p.IDs) > maxSmallWrite {
		return ctx
	}
	return context.WithoutCancel(ctx)
}

func (s *storedRows) clusterRule() clusterRule {
	return clusterRule{s.view.Distance(s.view.NearDuplicateBucket), s.view.Distance(s.view.EpsilonBucket), s.view.EpsilonGiven}
}

// assignRows gives each vector the stored row of its exact duplicate or of its
// cluster, or else a new row.
func (s *storedRows) assignRows(ctx context.Context, vectors [][]float32) (*newRows, error) {
	distinct, rowOf, err := space.Deduplicate(ctx, vectors, s.view.Dim, s.view.Metric == space.Cosine, s.Workers)
	if err != nil {
		return nil, err
	}
	clusters, tableRows := slices.Sorted(maps.Keys(s.spreads)), make([]uint32, distinct.Len())
	err = parallel.For(ctx, s.Workers, distinct.Len(), func(_ *parallel.None, i int) error {
		tableRows[i] = s.findRow(distinct.Vector(uint32(i)), distinct.Scales[i], clusters)
		return nil
	})
	if err != nil {
		return nil, err
	}
	var unassigned []uint32
	for i, row := range tableRows {
		if row == cutoff.NoRow {
			tableRows[i] = uint32(s.Len() + len(unassigned))
			unassigned = append(unassigned, uint32(i))
		}
	}
	for item, i := range rowOf {
		rowOf[item] = tableRows[i]
	}
	distinct.Reorder(unassigned)
	added := &newRows{rowSet: rowSet{distinct, map[uint32]float32{}}, rowOf: rowOf, firstRow: uint32(s.Len()), center: s.Codes.Center}
	if err := added.EncodeAround(ctx, added.center); err != nil {
		return nil, err
	}
	return added, added.mergeClusters(ctx, s.clusterRule())
}

// joinAdded finds the close pairs of the added rows. The result is nil if there are no such rows.
func (s *storedRows) joinAdded(ctx context.Context, added *newRows) (*join.Extension, error) {
	if added.Len() == 0 {
		return nil, nil
	}
	extension, err := s.findPairs(ctx, added)
	if err == nil && added.promoteClusters(extension.Lists, s.view.Bucket(s.clusterRule().threshold())) {
		return s.findPairs(ctx, added) // a cluster's entries are lower bounds, not distances
	}
	return extension, err
}

func (s *storedRows) findPairs(ctx context.Context, added *newRows) (*join.Extension, error) {
	e := join.NewExtension(added.newLists(s.view.Shape, s.cache.Finder), s.view, s.Space)
	// Their order stays, as the nearest shrink the radii soonest.
	seen := make(map[uint32]bool, len(s.source.Candidates))
	candidates := slices.DeleteFunc(slices.Clone(s.source.Candidates), func(row uint32) bool {
		isRepeat := seen[row]
		seen[row] = true
		return isRepeat
	})
	// Each step fails only when ctx ends, and the later ones then return at once.
	return e, cmp.Or(
		e.JoinExact(ctx, nil),
		added.joinClusters(ctx, e.Lists),
		s.offerClusterPairs(ctx, added.rowSet, func(_, _ uint32) bool { return true },
			func(cluster, row uint32, distance float32) { e.OfferStored(row, cluster, distance) }),
		added.offerClusterPairs(ctx, s.rowSet, func(_, row uint32) bool { return s.isVectorRow(row) }, e.OfferStored),
		e.JoinStored(ctx, candidates, s.isVectorRow),
		e.TrimAll(ctx),
	)
}

// writeRows stages the stored rows that gained neighbours, and the added rows.
func writeRows(ctx context.Context, growth *cutoff.Growth, view *cutoff.View, e *join.Extension, addedCount int) error {
	for _, row := range slices.Sorted(maps.Keys(e.Incoming)) {
		entries := e.Incoming[row]
		neighbors, buckets := view.Neighbors(row)
		for i, neighbor := range neighbors {
			if view.FirstID(neighbor) >= 0 {
				entries = append(entries, cutoff.NewEntry(neighbor, buckets[i]))
			}
		}
		entries, coverage := view.Trim(entries, view.Coverage(row))
		if err := cmp.Or(ctx.Err(), growth.SetRow(row, entries, coverage)); err != nil {
			return err
		}
	}
	for row := range uint32(addedCount) {
		if err := growth.SetRow(uint32(view.Len())+row, e.Entries(row), e.Coverage(row)); err != nil {
			return err
		}
	}
	return nil
}
