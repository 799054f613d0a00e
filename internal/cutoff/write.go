package cutoff

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/grow"
	"github.com/lotusfilter/lotusfilter/internal/memory"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// MaxEntries is the maximum entry count that a table's 32-bit offsets can address.
const MaxEntries = math.MaxUint32

// Lists gives the finished rows of a join.
type Lists interface {
	Entries(row uint32) []Entry
	Coverage(row uint32) uint8
}

// Assemble lays out a table with a row for each row of s. Item i of the edit
// gets the row rowOf[i]. spreads holds the radius of each row of s that is a cluster.
func Assemble(ctx context.Context, settings Settings, s *space.Space, spreads map[uint32]float32, lists Lists, edit Edit, rowOf []uint32) (*View, error) {
	v := newView(settings)
	v.headers, v.ids = make([]header, s.Len()), newIDSet(s.Len())
	entries := 0
	for row := range v.headers {
		v.headers[row].start = uint32(entries)
		entries += len(lists.Entries(uint32(row)))
	}
	if err := checkEntryCount(entries); err != nil {
		return nil, err
	}
	v.neighbors, v.entryBuckets = make([]uint32, entries), make([]uint8, entries)
	err := parallel.Spans(ctx, s.Workers, s.Len(), 1024, func(keys *[]uint64, from, to int) error {
		for row := uint32(from); row < uint32(to); row++ {
			v.headers[row] = v.writeRow(int(v.headers[row].start), lists.Entries(row), lists.Coverage(row), keys)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	v.countCoverages()
	v.ids.reserveIndex(edit.IDs)
	if err := v.appendRowMetadata(ctx, s, spreads); err != nil {
		return nil, err
	}
	members, err := v.stageMembers(ctx, edit.Vectors, rowOf, s.Workers)
	if err != nil {
		return nil, err
	}
	v.applyEdit(edit, rowOf, members)
	return v, nil
}

func checkEntryCount(n int) error {
	if uint64(n) > MaxEntries {
		return fmt.Errorf("%w: %d entries are more than the limit of %d", ErrTooBig, n, uint64(MaxEntries))
	}
	return nil
}

// writeRow stores a row's entries at start, by bucket and then by row, and returns
// its header. keys is a buffer.
func (v *View) writeRow(start int, entries []Entry, coverage uint8, keys *[]uint64) header {
	sorted := (*keys)[:0]
	for _, e := range entries {
		sorted = append(sorted, uint64(e.Bucket)<<32|uint64(e.Row()))
	}
	slices.Sort(sorted)
	*keys = sorted
	for i, key := range sorted {
		v.neighbors[start+i], v.entryBuckets[start+i] = uint32(key), uint8(key>>32)
	}
	within, _ := slices.BinarySearch(sorted, uint64(v.EpsilonBucket)<<32)
	return newHeader(start, within, len(sorted), coverage)
}

func (v *View) countCoverages() {
	clear(v.coverageCounts[:])
	for _, h := range v.headers {
		v.coverageCounts[h.coverage()]++
	}
}

// appendRowMetadata appends the signatures, hashes and clusters of the rows of s.
func (v *View) appendRowMetadata(ctx context.Context, s *space.Space, spreads map[uint32]float32) error {
	oldCount := len(v.signatures)
	if len(spreads) > 0 {
		v.ids.clusters = maps.Clone(v.ids.clusters) // others may be reading the old map
		for row, spread := range spreads {
			center := space.AppendScaled(nil, s.Vector(row), s.Scales[row])
			v.ids.clusters[uint32(oldCount)+row] = newCluster(center, spread)
		}
	}
	v.signatures, v.hashes = grow.To(v.signatures, oldCount+s.Len()), grow.To(v.hashes, oldCount+s.Len())
	signer := v.Signer()
	return parallel.Spans(ctx, s.Workers, s.Len(), 1024, func(_ *parallel.None, from, to int) error {
		for row := from; row < to; row++ {
			vector := s.Vector(uint32(row))
			v.signatures[oldCount+row] = signer.sign(vector, s.Scales[row])
			v.hashes[oldCount+row] = hashVector(vector)
		}
		return nil
	})
}

// applyEdit changes the ids, and moves each staged code to the index of its member.
func (v *View) applyEdit(edit Edit, rowOf []uint32, members []stagedMember) {
	for _, id := range edit.Gone {
		v.ids.remove(id)
	}
	// All removals come first, since they move the codes of other members.
	for i, id := range edit.IDs {
		if v.Row(id) != rowOf[i] {
			v.ids.remove(id)
		}
	}
	for i, id := range edit.IDs {
		v.ids.put(id, rowOf[i], edit.getName(i))
	}
	// No member's index is above its staged one, so a copy overwrites no code that is still staged.
	for _, m := range members {
		v.ids.clusters[m.row].copyMember(int(v.ids.memberIndex[edit.IDs[m.item]]), m.index)
	}
	v.finishVersion()
}

// A Growth is a staged change to a table. Until it is applied, it writes
// only past the end of the slices that readers see.
type Growth struct {
	old     *View
	next    *View
	edit    Edit
	rowOf   []uint32
	members []stagedMember
	changed map[uint32]header // of rows that the table has
	keys    []uint64
}

// Grow starts a change that adds a row for each row of added, and then makes the
// edit, whose item i gets the row rowOf[i]. The caller must set every new row.
func (v *View) Grow(ctx context.Context, added *space.Space, spreads map[uint32]float32, edit Edit, rowOf []uint32) (*Growth, error) {
	if added.Len() > space.MaxRows-v.Len() {
		return nil, fmt.Errorf("%w: more than %d rows", ErrTooBig, space.MaxRows)
	}
	next := *v
	g := &Growth{old: v, next: &next, edit: edit, rowOf: rowOf, changed: map[uint32]header{}}
	g.next.headers = grow.To(g.next.headers, v.Len()+added.Len())
	g.next.ids.reserveIndex(edit.IDs)
	g.next.ids.addRows(added.Len())
	err := g.next.appendRowMetadata(ctx, added, spreads)
	if err == nil {
		g.members, err = g.next.stageMembers(ctx, edit.Vectors, rowOf, added.Workers)
	}
	return g, err
}

// SetRow gives a row new entries, which it appends to the table's.
func (g *Growth) SetRow(row uint32, entries []Entry, coverage uint8) error {
	v := g.next
	start, end := len(v.neighbors), len(v.neighbors)+len(entries)
	if err := checkEntryCount(end); err != nil {
		return err
	}
	if end > cap(v.neighbors) {
		if err := memory.Check("growing the table", int64(end+end/2)*EntryBytes); err != nil {
			return err
		}
	}
	v.neighbors, v.entryBuckets = grow.To(v.neighbors, end), grow.To(v.entryBuckets, end)
	v.scattered = true
	v.coverageCounts[coverage]++
	h := v.writeRow(start, entries, coverage, &g.keys)
	if int(row) >= g.old.Len() {
		v.headers[row] = h
		return nil
	}
	g.changed[row] = h
	v.unusedCount += v.headers[row].length()
	v.coverageCounts[v.Coverage(row)]--
	return nil
}

// Entries returns the number of entries that the table will have.
func (g *Growth) Entries() int { return g.next.Entries() }

// Neighbors returns the rows that a new row lists, nearest first.
func (g *Growth) Neighbors(row uint32) []uint32 { return g.next.NeighborRows(row) }

// Settings returns those that the table will have.
func (g *Growth) Settings() *Settings { return &g.next.Settings }

// Detach makes the commit leave the old version intact; see [guard.Change].
func (g *Growth) Detach() error { return g.next.detach() }

// Commit returns the next version, in time proportional to the size of the change.
// Unless the change is detached, that overwrites the old version.
func (g *Growth) Commit() *View {
	for row, h := range g.changed {
		g.next.headers[row] = h
	}
	g.next.applyEdit(g.edit, g.rowOf, g.members)
	return g.next
}
