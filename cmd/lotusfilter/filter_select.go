package main

import (
	"fmt"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/diversify"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
	"github.com/lotusfilter/lotusfilter/table"
)

const paddingID = diversify.PaddingID

// A candidateList holds the candidates of one query.
type candidateList struct {
	ids       vecfile.IDs
	distances []float32
	// These replace the table. The query is optional.
	vectors [][]float32
	query   []float32
	scale   table.Scale
}

func (l *candidateList) isPadding(index int) bool {
	return index < len(l.ids.Numbers) && l.ids.Numbers[index] == paddingID || index < len(l.ids.Names) && l.ids.Names[index] == "-1"
}

func (c *filterCommand) filterCandidates(r *request, list candidateList) (_ response, err error) {
	if err := c.conversion.apply(list.distances, list.isPadding); err != nil {
		return response{}, err
	}
	o := filter.Options{
		K: r.K, Rule: r.Rule, Fill: r.Fill, PassUnknown: r.PassUnknown, Shown: r.Shown, ShownNames: r.ShownNames,
		Prefer: r.Prefer, Group: r.Group, PerGroup: r.PerGroup, MaxDistance: r.MaxDistance,
	}
	if r.allowed != nil && r.named {
		o.AllowName = func(name string) bool { return r.allowed[key{name: name}] }
	} else if r.allowed != nil {
		o.Allow = func(id int64) bool { return r.allowed[key{id: id}] }
	}
	newHit := func(index int, nearDuplicate bool) lotusfilter.Hit {
		if list.ids.Names != nil {
			return lotusfilter.Hit{Name: list.ids.Names[index], NearDuplicate: nearDuplicate}
		}
		return lotusfilter.Hit{ID: list.ids.Numbers[index], NearDuplicate: nearDuplicate}
	}
	suppressed := map[int][]lotusfilter.Hit{}
	if r.Hidden {
		o.Hide = func(result, index int) { suppressed[result] = append(suppressed[result], newHit(index, true)) }
		o.HideSimilar = func(result, index int) { suppressed[result] = append(suppressed[result], newHit(index, false)) }
	}
	var selected []int
	var report filter.Report
	if c.table != nil {
		selected, report, err = c.selectOnTable(r, &list, o)
	} else if err = list.complete(c.metric.Metric); err == nil {
		selected, report, err = selectOnVectors(r, list, o)
	}
	hits := make([]lotusfilter.Hit, len(selected))
	for i, index := range selected {
		hits[i] = newHit(index, false)
		hits[i].Hidden = suppressed[index]
		if list.distances != nil {
			hits[i].Distance = list.distances[index]
		}
	}
	output := *r
	output.named = list.ids.Names != nil
	return output.newResponse(hits, report, list.distances != nil), c.conversion.explain(err)
}

// selectOnTable first gives list the table's kind of ids.
func (c *filterCommand) selectOnTable(r *request, list *candidateList, o filter.Options) (_ []int, _ filter.Report, err error) {
	if r.like != nil {
		if o.Without, err = c.resolveKey(*r.like); err != nil {
			return nil, filter.Report{}, err
		}
	}
	if r.named {
		list.ids = vecfile.IDs{Names: formatIDs(list.ids)}
		return filter.SelectNames(nil, c.table, list.ids.Names, list.distances, o)
	}
	for _, text := range list.ids.Names { // a store may return numbers as strings
		k, err := parseKey(text, false)
		if err != nil {
			return nil, filter.Report{}, err
		}
		list.ids.Numbers = append(list.ids.Numbers, k.id)
	}
	list.ids.Names = nil
	return filter.Select(nil, c.table, list.ids.Numbers, list.distances, o)
}

// resolveKey returns the id of an item that must be in the table, as a list of one.
func (c *filterCommand) resolveKey(k key) (ids []int64, err error) {
	err = (*cutoff.Table)(c.table).Read(func(view *cutoff.View) error {
		ids = view.AppendIDs(splitKeys([]key{k}))
		if len(ids) == 0 || view.Row(ids[0]) == cutoff.NoRow {
			return fmt.Errorf("%v is %w", k, table.ErrUnknownID)
		}
		return nil
	})
	return ids, err
}
