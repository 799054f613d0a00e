// Package search is the one path of a query, for every interface: fetch candidates,
// expand duplicates, select, verify, and repeat if more candidates could change the result.
package search

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/diversify"
)

// Candidates are the candidates of one round, best first.
type Candidates struct {
	// IDs, or else Names, identify the candidates. Rows and Distances are optional.
	IDs       []int64
	Names     []string
	Rows      []uint32
	Distances []float32
	// ExtraCount is as in [diversify.Input]. Complete says that there are no other candidates.
	ExtraCount int
	Complete   bool

	// Distances between candidates come from View, which the caller has pinned; or else
	// from Table, which the selection locks; or else from Vectors or Sketches, on a Scale.
	View     *cutoff.View
	Table    *cutoff.Table
	Vectors  [][]float32
	Sketches Sketches
	Scale    cutoff.Scale

	// Stored, if set, has the vectors of View's ids. VerifiesResults has them correct
	// the pairs that an approximate table lacks.
	Stored          VectorSource
	VerifiesResults bool
}

// A VectorSource gives the stored vector of an id, scaled as the table's are, or nil.
type VectorSource interface {
	GetVector(id int64) []float32
}

// A Selection selects the results of one query, and holds them in Output until it is released.
type Selection struct {
	diversify.Selector
	// candidates are those of the last round, with their ids resolved.
	candidates Candidates

	naming
	tablePairs  tablePairs
	vectorPairs vectorPairs
	rows        []uint32
	results     []int64

	resultRows, estimatedRows []uint32
}

var selections = sync.Pool{New: func() any { return new(Selection) }}

// NewSelection returns a selection with the given options.
func NewSelection(o *diversify.Options) *Selection {
	s := selections.Get().(*Selection)
	s.Options, s.ListsSuppressed, s.Context = *o, o.Hide != nil || o.HideSimilar != nil, context.Background()
	return s
}

// Release recycles the selection's memory. It must not be deferred, because a panic in a
// caller's function leaves that memory inconsistent.
func (s *Selection) Release() {
	s.Options, s.Input, s.candidates = diversify.Options{}, diversify.Input{}, Candidates{}
	s.tablePairs.release()
	s.vectorPairs.release()
	selections.Put(s)
}

// Select runs the rule on one list of candidates.
func (s *Selection) Select(c *Candidates) error {
	s.candidates = *c
	switch {
	case c.IDs != nil && c.Names != nil && len(c.IDs) != len(c.Names):
		return errors.New("the candidates have ids and names, but not as many of each")
	case c.View != nil:
		return s.selectOnTable(c.View)
	case c.Table != nil:
		return c.Table.Read(s.selectOnTable)
	default:
		return s.selectOnScale()
	}
}

// selectOnTable takes the close pairs from a table. Where the candidates include members
// of a duplicate cluster, which share a row there, each gets a row of its own.
func (s *Selection) selectOnTable(view *cutoff.View) error {
	c := &s.candidates
	if c.IDs == nil && c.Names != nil && !view.Named() && view.IDCount() > 0 {
		return errors.New("the table has numbers for ids, not names")
	}
	s.resolveNames(view)
	var pairs diversify.Pairs
	required := s.getRequirements(view)
	if s.hasClusterMembers(view) {
		s.tablePairs.load(view, c, required.Estimates, s.ShownIDs, s.Without)
		pairs = &s.tablePairs
	}
	if err := s.applyRule(view, pairs, required.Radius); err != nil {
		return err
	}
	if c.Stored == nil {
		return nil
	}

	// The vectors decide where the table cannot: for pairs that two truncated rows do not
	// list, and for those that an approximate table has missed.
	needsVectors := required.Guarantee && s.Output.AssumedClose
	if !needsVectors && !view.Exact && c.VerifiesResults {
		isTrue, err := s.isMinDistanceTrue(view)
		if err != nil {
			return err
		}
		needsVectors, s.Output.Approximate = !isTrue, false
	}
	if !needsVectors {
		return nil
	}
	coverage := min(view.Bucket(required.Radius), view.MedianCoverage())
	if !s.vectorPairs.loadStored(view, c, coverage, s.ShownIDs, s.Without) {
		return nil
	}
	err := s.applyRule(view, &s.vectorPairs, view.Distance(coverage))
	s.Output.Approximate = view.Decoded
	return err
}

// selectOnScale takes the close pairs from the candidates' own vectors or sketches.
func (s *Selection) selectOnScale() error {
	c := &s.candidates
	if err := s.Validate(); err != nil {
		return err
	}
	if c.Sketches != nil {
		view := getScaleView(c.Scale, c.Sketches.GetRadius())
		s.resolveNames(view)
		return s.applyRule(view, sketchPairs{c.Sketches, view.MinCoverage}, c.Sketches.GetRadius())
	}
	if err := checkVectors(c); err != nil {
		return err
	}
	radius := diversify.GetRequirements(&s.Options, c.Scale.Unit, 0, false).Radius
	view := getScaleView(c.Scale, radius)
	s.resolveNames(view)
	if err := s.vectorPairs.load(c, view.MinCoverage); err != nil {
		return err
	}
	return s.applyRule(view, &s.vectorPairs, radius)
}

func (s *Selection) getRequirements(view *cutoff.View) diversify.Requirements {
	return diversify.GetRequirements(&s.Options, view.DistanceScale, view.Distance(view.EpsilonBucket), view.EpsilonGiven)
}

// hasClusterMembers reports whether the query involves a duplicate cluster. If so, the
// candidates have their rows.
func (s *Selection) hasClusterMembers(view *cutoff.View) bool {
	c := &s.candidates
	if len(view.Clusters()) == 0 || len(c.IDs) > diversify.MaxPool {
		return false
	}
	if c.Rows == nil {
		s.rows = slices.Grow(s.rows[:0], len(c.IDs))[:len(c.IDs)]
		view.Rows(s.rows, c.IDs)
		c.Rows = s.rows
	}
	isMember := func(id int64) bool { return view.IsCluster(view.Row(id)) }
	return slices.ContainsFunc(c.Rows, view.IsCluster) || slices.ContainsFunc(s.ShownIDs, isMember) || slices.ContainsFunc(s.Without, isMember)
}

func (s *Selection) applyRule(view *cutoff.View, pairs diversify.Pairs, radius float32) error {
	c := &s.candidates
	s.IDs, s.Rows, s.Names, s.Distances, s.ExtraCount = c.IDs, c.Rows, c.Names, c.Distances, c.ExtraCount
	s.Table, s.Pairs, s.PairRadius = view, pairs, radius
	if err := s.Selector.Select(); err != nil {
		return err
	}
	if estimator, ok := pairs.(estimator); ok {
		return s.boundMinDistance(estimator)
	}
	return nil
}

// CallHide reports the suppressed candidates to Options.Hide and Options.HideSimilar.
func (s *Selection) CallHide() {
	for _, entry := range s.Output.Suppressed {
		hide := s.Hide
		if !entry.NearDuplicate && s.HideSimilar != nil {
			hide = s.HideSimilar
		}
		if hide != nil {
			hide(s.Output.Selected[entry.Result], entry.Index)
		}
	}
}

// CollectHits returns a hit for each result, and has suppress attach those that it suppresses.
func CollectHits[Hit any](s *Selection, newHit func(index int) Hit, suppress func(result *Hit, hidden Hit, nearDuplicate bool)) []Hit {
	hits := make([]Hit, len(s.Output.Selected))
	for i, index := range s.Output.Selected {
		hits[i] = newHit(index)
	}
	for _, entry := range s.Output.Suppressed {
		suppress(&hits[entry.Result], newHit(entry.Index), entry.NearDuplicate)
	}
	return hits
}
