package search

import (
	"iter"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
)

// A Predicate says which ids of a table may be results of one query.
type Predicate struct {
	view      *cutoff.View
	list      *cutoff.Subset // nil if the query lists no ids
	allow     func(id int64) bool
	allowName func(name string) bool

	// The members of fullGroups are not allowed, except for exemptIDs.
	group      func(id int64, name string) string
	fullGroups map[string]bool
	exemptIDs  map[int64]bool

	rows []uint32
}

func (p *Predicate) compile(r *Request) {
	*p = Predicate{view: r.View, list: r.Only, allow: r.Allow, allowName: r.AllowName, group: r.Group, rows: p.rows}
}

// IsRestricted reports whether the query allows only some ids.
func (p *Predicate) IsRestricted() bool { return p.list != nil || p.hasCallback() }

func (p *Predicate) hasCallback() bool {
	return p.allow != nil || p.allowName != nil || p.fullGroups != nil
}

// CountListedRows returns the number of rows that have a listed id, and whether the query has a list.
func (p *Predicate) CountListedRows() (count int, hasList bool) {
	if p.list == nil {
		return 0, false
	}
	return len(p.list.Rows), true
}

// isAllowed reports whether an id may be a result. The table need not have it.
func (p *Predicate) isAllowed(id int64) bool {
	switch {
	case p.list != nil && !p.list.Contains(id), p.allow != nil && !p.allow(id):
		return false
	case p.allowName != nil && !p.allowName(p.view.Name(id)):
		return false
	default:
		return p.fullGroups == nil || p.exemptIDs[id] || !p.fullGroups[p.group(id, p.view.Name(id))]
	}
}

// allowedIDs yields the ids of a row that may be results, in the table's order.
func (p *Predicate) allowedIDs(row uint32) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		visit := func(id int64) bool { return !p.isAllowed(id) || yield(id) }
		if p.list != nil {
			p.list.IDs(p.view, row)(visit)
		} else {
			p.view.IDs(row)(visit)
		}
	}
}

// FindAllowedID returns the first id of a row that may be a result.
func (p *Predicate) FindAllowedID(row uint32) (id int64, found bool) {
	for id := range p.allowedIDs(row) {
		return id, true
	}
	return 0, false
}

// EstimateAllowedFraction estimates the fraction of the table's rows that have an allowed id.
func (p *Predicate) EstimateAllowedFraction() float64 {
	const sampleSize = 128
	total := float64(max(p.view.Len(), 1))
	switch {
	case p.hasCallback():
		sampled, allowed := 0, 0
		for row := range p.view.SampleRows(sampleSize) {
			sampled++
			if _, found := p.FindAllowedID(row); found {
				allowed++
			}
		}
		return float64(allowed) / float64(max(sampled, 1))
	case p.list != nil:
		return float64(len(p.list.Rows)) / total
	default:
		return 1 - float64(p.view.DeletedRows())/total
	}
}

// ListAllowedRows returns every row that has an allowed id. The caller must not change them.
func (p *Predicate) ListAllowedRows() []uint32 {
	switch {
	case p.list == nil:
		p.rows = slices.AppendSeq(p.rows[:0], p.view.SampleRows(p.view.Len()))
	case p.hasCallback():
		p.rows = append(p.rows[:0], p.list.Rows...)
	default:
		return p.list.Rows
	}
	return slices.DeleteFunc(p.rows, func(row uint32) bool {
		_, found := p.FindAllowedID(row)
		return !found
	})
}

// ScaleCount returns how many of an index's size vectors include n useful ones, if the
// given fraction of them is useful.
func ScaleCount(n int, fraction float64, size int) int {
	if float64(n) >= fraction*float64(size) {
		return size
	}
	return int(float64(n) / fraction)
}
