package cutoff

import (
	"cmp"
	"maps"
	"sync/atomic"
	"time"

	"github.com/lotusfilter/lotusfilter/internal/grow"
	"github.com/lotusfilter/lotusfilter/internal/memory"
	"github.com/lotusfilter/lotusfilter/simd"
)

// A lineage is the state that all versions of a table have in common.
type lineage struct {
	origin        origin
	rebuildStatus atomic.Pointer[RebuildStatus]
}

// A RebuildStatus describes a table's automatic rebuilds.
type RebuildStatus struct {
	Running bool
	// Err is the error of the last rebuild that has ended, at EndTime.
	Err     error
	EndTime time.Time
}

// RebuildStatus returns what [View.SetRebuildStatus] last set on any version of the table.
func (v *View) RebuildStatus() RebuildStatus {
	return *cmp.Or(v.rebuildStatus.Load(), new(RebuildStatus))
}

// SetRebuildStatus may be called concurrently with readers.
func (v *View) SetRebuildStatus(status RebuildStatus) { v.rebuildStatus.Store(&status) }

// newView returns the first version of a table, without rows.
func newView(settings Settings) *View {
	return &View{Settings: settings, lineage: new(lineage), Encoded: new(Encoded)}
}

// Succeed makes v, which has its own rows, a later version of old. It then never assigns
// an id that old has used.
func (v *View) Succeed(old *View) {
	v.ids.next, v.lineage = max(v.ids.next, old.ids.next), old.lineage
}

// RestartIDs makes a new, empty version assign ids from 0 again.
func (v *View) RestartIDs() { v.ids.next = 0 }

// Version returns a number that is higher for each later version.
func (v *View) Version() uint64 { return v.version }

// lastVersion numbers the versions of all tables.
var lastVersion atomic.Uint64

// finishVersion updates what derives from the rows and the ids.
func (v *View) finishVersion() {
	v.version, v.Yield = lastVersion.Add(1), v.measureYield()
}

// detach gives v its own copy of everything that a change overwrites in place.
// The entries are only ever appended to.
func (v *View) detach() error {
	size := v.getCopySize()
	if v.mapping != nil {
		size += int64(len(v.neighbors)) * EntryBytes
	}
	if err := memory.Check("copying the table", size); err != nil {
		return err
	}
	if v.mapping != nil { // the old version will unmap the file
		v.neighbors, v.entryBuckets, v.mapping = grow.Clone(v.neighbors), grow.Clone(v.entryBuckets), nil
	}
	v.headers = grow.Clone(v.headers)
	v.ids.detach()
	return nil
}

// getCopySize returns an upper bound on the bytes of the headers and the ids.
func (v *View) getCopySize() int64 {
	s := &v.ids
	size := int64(v.Len())*bytesPerRow + int64(len(s.index.slots))*16 + int64(len(s.ring)+len(s.names)+len(s.memberIndex))*bytesPerMapEntry
	for _, c := range s.clusters {
		size += int64(len(c.IDs)*simd.RecordSize(v.Dim) + 4*len(c.vectors))
	}
	return size
}

func (s *idSet) detach() {
	s.first, s.index.dense, s.index.slots = grow.Clone(s.first), grow.Clone(s.index.dense), grow.Clone(s.index.slots)
	s.shared, s.ring, s.memberIndex = grow.Clone(s.shared), maps.Clone(s.ring), maps.Clone(s.memberIndex)
	s.copyNames(s)
	s.clusters = maps.Clone(s.clusters)
	for row, c := range s.clusters {
		s.clusters[row] = c.clone()
	}
}
