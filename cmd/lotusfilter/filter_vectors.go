package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/api"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
	"github.com/lotusfilter/lotusfilter/table"
)

// anyNames resolves ids where there is no table. Each is a name, whether or not it is a number.
type anyNames struct{}

func (anyNames) Info() table.Info        { return table.Info{Named: true} }
func (anyNames) ID(string) (int64, bool) { return 0, true }

// loadScale takes the distance scale from the flags, if they give one.
func (c *filterCommand) loadScale(ctx context.Context) (err error) {
	c.scale.Metric = c.metric.Metric
	if c.sample.Paths != nil {
		c.scale, err = withVectors(c.sample, func(vectors [][]float32) (table.Scale, error) {
			return table.MeasureScale(ctx, vectors, c.scale.Metric)
		})
	}
	return err
}

// getScale returns the flags' distance scale, or else that of the candidates themselves.
func (c *filterCommand) getScale(ctx context.Context, lists ...candidateList) (table.Scale, error) {
	if c.scale.Unit > 0 {
		return c.scale, nil
	}
	var all [][]float32
	for _, list := range lists {
		for i, vector := range list.vectors {
			if !list.isPadding(i) {
				all = append(all, vector)
			}
		}
	}
	return api.MeasureScale(ctx, c.scale.Metric, all)
}

// readVectorFiles gives each list its vectors, and its query if there is one. Without
// --ids it makes the lists. The files stay open until the program ends.
func (c *filterCommand) readVectorFiles(lists []candidateList) ([]candidateList, error) {
	vectors, err := withFlags(c.vectors, "column").CandidateVectors()
	if err != nil {
		return nil, err
	}
	if c.ids.Paths == nil {
		lists = make([]candidateList, len(vectors))
	}
	if err := c.checkQueryCount(c.vectors, len(vectors), len(lists)); err != nil {
		return nil, err
	}
	queries := &vecfile.Vectors{Rows: make([][]float32, len(lists))}
	if c.queries.Paths != nil {
		if queries, err = withFlags(c.queries, "").Vectors(); err != nil {
			return nil, err
		}
	}
	for i := range min(len(lists), len(queries.Rows)) {
		lists[i].vectors, lists[i].query = vectors[i], queries.Rows[i]
	}
	return lists, c.checkQueryCount(c.queries, len(queries.Rows), len(lists))
}

// parseVectors reads the candidates' vectors from a line, and the query if it has one.
func (l *candidateList) parseVectors(line gjson.Result, vectorsField, queryField listField) error {
	list, err := vectorsField.getList(line)
	if err != nil {
		return err
	}
	if l.vectors, err = vecfile.ParseVectors(list); err != nil {
		return err
	}
	if query := queryField.getValue(line); query.Type != gjson.Null {
		l.query, err = vecfile.ParseFloats(query)
	}
	return err
}

// complete numbers the candidates if they have no ids, and measures their distances if it has the query.
func (l *candidateList) complete(metric table.Metric) (err error) {
	if l.ids.Len() == 0 {
		for i := range l.vectors {
			l.ids.Numbers = append(l.ids.Numbers, int64(i))
		}
	}
	switch {
	case l.ids.Len() != len(l.vectors):
		return fmt.Errorf("%d vectors for %d candidates", len(l.vectors), l.ids.Len())
	case l.query == nil:
		return nil
	case l.distances != nil:
		return errors.New("give the query or the distances, not both")
	}
	l.distances, err = api.MeasureDistances(metric, l.query, l.vectors, l.isPadding)
	return err
}

// selectOnVectors gives each name the index of its first candidate for an id, and restates o in those ids.
func selectOnVectors(r *request, list candidateList, o filter.Options) ([]int, filter.Report, error) {
	names, ids := formatIDs(list.ids), make([]int64, list.ids.Len())
	indexes := map[string]int64{strconv.Itoa(paddingID): paddingID}
	for i, name := range names {
		if _, found := indexes[name]; !found {
			indexes[name] = int64(i)
		}
		ids[i] = indexes[name]
	}
	findIDs := func(names []string) (found []int64) {
		for _, name := range names {
			if id, ok := indexes[name]; ok && !slices.Contains(found, id) {
				found = append(found, id)
			}
		}
		return found
	}
	o.Shown, o.ShownNames = findIDs(r.ShownNames), nil
	if r.like != nil {
		if o.Without = findIDs([]string{r.like.name}); o.Without == nil {
			return nil, filter.Report{}, fmt.Errorf("%v is not among the candidates, so its vector is unknown", *r.like)
		}
	}
	if allow := o.AllowName; allow != nil {
		o.Allow, o.AllowName = func(id int64) bool { return allow(names[id]) }, nil
	}
	if r.Prefer != nil {
		o.Prefer = func(id int64, _ string) float64 { return r.Prefer(id, names[id]) }
	}
	if r.Group != nil {
		o.Group = func(id int64, _ string) string { return r.Group(id, names[id]) }
	}
	return filter.SelectVectors(nil, list.scale, ids, list.vectors, list.distances, o)
}
