// Package eino makes any eino retriever return diverse documents.
//
// It needs either a table that was built with the documents' ids as its names, or
// documents that include their vectors. It needs no scores, and no cgo. It is a
// module of its own, so that only its users depend on eino.
package eino

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cloudwego/eino/components/retriever"
	"github.com/cloudwego/eino/schema"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/table"
)

// The keys that the retriever sets in a document's MetaData.
const (
	// DryKey holds true in each result if the inner retriever had too few different documents, so
	// that the results are fewer than TopK or include near-duplicates. A fixed K in the inner
	// retriever's own configuration, as in eino-ext's approximate search modes, causes that.
	DryKey = "lotusfilter_dry"
	// HiddenKey holds the []*schema.Document that a result suppressed, best first, if [Config.Hidden] is set.
	HiddenKey = "lotusfilter_hidden"
	// NearDuplicateKey holds a bool in each of those: whether it is a near-duplicate
	// of the result, rather than only similar to it.
	NearDuplicateKey = "lotusfilter_near_duplicate"
)

// Config says how to diversify. The zero value is usable with a table.
type Config struct {
	// TopK is the number of documents, unless retriever.WithTopK gives one. 0 means 10.
	TopK int
	// Rule, Fill and PassUnknown are as in [filter.Options].
	Rule        filter.Rule
	Fill        bool
	PassUnknown bool
	// MaxPool is the maximum document count to request from the inner retriever.
	// 0 means 1,000, which most stores allow, or twice TopK if that is more.
	MaxPool int

	// Prefix is what the store puts before each id, as Redis does with its key prefix.
	Prefix string
	// Scale, from table.MeasureScale, replaces the table if each document
	// has its DenseVector.
	Scale table.Scale
	// Distance gives a document's distance to the query in the table's metric. Only
	// the adaptive rule and MaxDistance need it. Each store has its own formula for
	// Score, and some set none, so by default only the documents' order counts.
	Distance func(doc *schema.Document) float32

	// Prefer gives a priority. Among near-duplicates, the highest is selected.
	Prefer func(doc *schema.Document) float64
	// Group names a document's group, of which a result holds at most PerGroup.
	Group    func(doc *schema.Document) string
	PerGroup int
	// MaxDistance, from filter.Within, excludes documents that are farther from the query.
	MaxDistance *float32
	// Hidden lists under [HiddenKey] the documents that each result suppressed.
	Hidden bool
}

type callOptions struct{ shown []*schema.Document }

// WithShown gives the documents of earlier pages. They are not returned again, and
// the rule counts them as results.
func WithShown(docs ...*schema.Document) retriever.Option {
	return retriever.WrapImplSpecificOptFn(func(o *callOptions) { o.shown = append(o.shown, docs...) })
}

type diverseRetriever struct {
	Config
	inner retriever.Retriever
	table *table.Table
}

// NewRetriever returns a retriever that asks inner for more than TopK documents,
// and for more again if too many are similar, and returns those that the rule selects.
// inner must support retriever.WithTopK. t is nil if c.Scale is given.
func NewRetriever(inner retriever.Retriever, t *table.Table, c Config) (retriever.Retriever, error) {
	switch {
	case inner == nil:
		return nil, errors.New("the inner retriever is nil")
	case (t == nil) == (c.Scale == table.Scale{}):
		return nil, errors.New("give either a table or Config.Scale")
	case c.Rule.NeedsDistances() && c.Distance == nil:
		return nil, errors.New("the adaptive rule needs Config.Distance")
	case c.MaxDistance != nil && c.Distance == nil:
		return nil, errors.New("MaxDistance needs Config.Distance")
	}
	c.TopK = cmp.Or(c.TopK, 10)
	d := &diverseRetriever{c, inner, t}

	// Searching an empty store validates the table and the settings.
	if _, err := d.search(context.Background(), c.TopK, nil, func(int) ([]*schema.Document, error) { return nil, nil }); err != nil {
		return nil, err
	}
	return d, nil
}

// GetType names the component in eino's callbacks and traces.
func (*diverseRetriever) GetType() string { return "LotusFilter" }

func (d *diverseRetriever) Retrieve(ctx context.Context, query string, opts ...retriever.Option) ([]*schema.Document, error) {
	k := *retriever.GetCommonOptions(&retriever.Options{TopK: &d.TopK}, opts...).TopK
	shown := retriever.GetImplSpecificOptions(&callOptions{}, opts...).shown
	if slices.Contains(shown, nil) {
		return nil, errors.New("a shown document is nil")
	}
	results, err := d.search(ctx, k, shown, func(count int) ([]*schema.Document, error) {
		return d.inner.Retrieve(ctx, query, append(slices.Clip(opts), retriever.WithTopK(count))...)
	})
	if errors.Is(err, table.ErrUnknownID) {
		err = fmt.Errorf("%w; if the store puts a prefix before its ids, set Config.Prefix", err)
	}
	return results, err
}

// search selects k of the documents that fetch returns.
func (d *diverseRetriever) search(ctx context.Context, k int, shown []*schema.Document, fetch func(count int) ([]*schema.Document, error)) ([]*schema.Document, error) {
	var docs []*schema.Document // the last response
	byName, suppressed := map[string]*schema.Document{}, map[int][]*schema.Document{}
	o := filter.Options{
		K: k, Rule: d.Rule, Fill: d.Fill, PassUnknown: d.PassUnknown, MaxPool: d.MaxPool,
		PerGroup: d.PerGroup, MaxDistance: d.MaxDistance, ShownNames: d.indexByName(byName, shown),
	}
	if d.Prefer != nil {
		o.Prefer = func(_ int64, name string) float64 { return d.Prefer(byName[name]) }
	}
	if d.Group != nil {
		o.Group = func(_ int64, name string) string { return d.Group(byName[name]) }
	}
	if d.Hidden {
		newCollector := func(nearDuplicate bool) func(result, index int) {
			return func(result, index int) {
				suppressed[result] = append(suppressed[result], withMetaData(docs[index], NearDuplicateKey, nearDuplicate))
			}
		}
		o.Hide, o.HideSimilar = newCollector(true), newCollector(false)
	}
	previousCount := -1
	selected, report, err := filter.Search(ctx, func(_ context.Context, count int) (c filter.Candidates, err error) {
		if docs, err = fetch(count); err != nil {
			return c, err
		}
		if slices.Contains(docs, nil) {
			return c, errors.New("the inner retriever returned a nil document")
		}
		if d.table != nil && slices.ContainsFunc(slices.Concat(docs, shown), func(doc *schema.Document) bool { return doc.ID == "" }) {
			return c, errors.New("a document has an empty ID, which the table cannot look up: give the store string ids, or use Config.Scale and vectors")
		}
		c = filter.Candidates{Table: d.table, Scale: d.Scale, Names: d.indexByName(byName, docs), Distances: d.listDistances(docs)}
		// No retriever says that it has no more, and each call may embed the query again.
		c.Complete, previousCount = len(docs) <= previousCount, len(docs)
		if d.table != nil || len(docs) == 0 {
			return c, nil
		}
		// Shown documents are appended only to supply their vectors.
		c.Names = append(c.Names, o.ShownNames...)
		if c.Distances != nil {
			c.Distances = append(c.Distances, slices.Repeat(c.Distances[len(docs)-1:], len(shown))...)
		}
		c.Vectors, err = listVectors(slices.Concat(docs, shown))
		return c, err
	}, o)
	if err != nil {
		return nil, err
	}
	results := make([]*schema.Document, len(selected))
	for i, index := range selected {
		if results[i] = docs[index]; d.Hidden {
			results[i] = withMetaData(docs[index], HiddenKey, suppressed[index])
		}
		if report.Dry {
			results[i] = withMetaData(results[i], DryKey, true)
		}
	}
	return results, nil
}

// indexByName adds docs to byName, and returns their names in the table. One that has no ID is named by its content.
func (d *diverseRetriever) indexByName(byName map[string]*schema.Document, docs []*schema.Document) (names []string) {
	for _, doc := range docs {
		name := strings.TrimPrefix(doc.ID, d.Prefix)
		if doc.ID == "" { // as from Qdrant's retriever, for a numeric id
			name = fmt.Sprint("\x00", doc.Content, doc.DenseVector())
		}
		byName[name], names = doc, append(names, name)
	}
	return names
}

func (d *diverseRetriever) listDistances(docs []*schema.Document) (distances []float32) {
	if d.Distance == nil {
		return nil
	}
	for _, doc := range docs {
		distances = append(distances, d.Distance(doc))
	}
	// Equal distances come from a store that sets no scores. With them, any distant
	// document would outrank a relevant one that has a penalty.
	allEqual := len(distances) > 1 && slices.Min(distances) == slices.Max(distances)
	if allEqual && !d.Rule.NeedsDistances() && d.MaxDistance == nil {
		return nil
	}
	return distances
}

func listVectors(docs []*schema.Document) ([][]float32, error) {
	vectors := make([][]float32, len(docs))
	for i, doc := range docs {
		dense := doc.DenseVector()
		if len(dense) == 0 {
			return nil, fmt.Errorf("document %q has no vector: make the store return them, or use a table", doc.ID)
		}
		vectors[i] = make([]float32, len(dense))
		for j, x := range dense {
			vectors[i][j] = float32(x)
		}
	}
	return vectors, nil
}

// withMetaData returns a copy of doc with key set, because the inner retriever may reuse its documents.
func withMetaData(doc *schema.Document, key string, value any) *schema.Document {
	copied := *doc
	copied.MetaData = map[string]any{}
	maps.Copy(copied.MetaData, doc.MetaData)
	copied.MetaData[key] = value
	return &copied
}
