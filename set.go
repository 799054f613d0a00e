package lotusfilter

import (
	"slices"
	"sync/atomic"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
)

// A Set holds the ids or the names that a query may return; see [Query.Only]. It does not
// change, and is safe for concurrent use. A query that reuses one takes less time to apply
// it, until the index changes.
type Set struct {
	ids   []int64
	names []string
	// resolved is the set in the table that was last searched with it.
	resolved atomic.Pointer[cutoff.Subset]
}

// NewIDSet returns the set of the given ids. With none, it allows nothing.
func NewIDSet(ids ...int64) *Set { return &Set{ids: slices.Clone(ids)} }

// NewNameSet returns the set of the given names. With none, it allows nothing.
func NewNameSet(names ...string) *Set { return &Set{names: slices.Clone(names)} }

// An allowList is a *[Set]. As an interface it distinguishes a field that was never assigned
// from a nil *Set, such as a missing entry of a map. As an unexported one it cannot be the
// type of a caller's variable, so no value that a caller assigns removes the restriction.
type allowList interface {
	resolve(*cutoff.View) *cutoff.Subset
}

func (s *Set) resolve(view *cutoff.View) *cutoff.Subset {
	if s == nil {
		return view.NewSubset(nil)
	}
	subset := s.resolved.Load()
	if subset == nil || !subset.IsOf(view) {
		subset = view.NewSubset(view.AppendIDs(slices.Clip(s.ids), s.names))
		s.resolved.Store(subset)
	}
	return subset
}
