package eino_test

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"testing"

	"github.com/cloudwego/eino/components/retriever"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"

	"github.com/lotusfilter/lotusfilter/eino"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// A lineStore holds points on a line, and takes a number for a query.
type lineStore struct {
	vectors         [][]float32
	names           []string
	requestedCounts []int
	// transform, if set, changes a reply as some real store would.
	transform func(docs []*schema.Document) []*schema.Document
}

// newLineStore starts with the given number of near-duplicates of 0, then 1 to 29.
func newLineStore(nearDuplicateCount int) *lineStore {
	s := &lineStore{}
	for i := range nearDuplicateCount {
		s.vectors, s.names = append(s.vectors, []float32{float32(i) / 1e4}), append(s.names, fmt.Sprint("copy-", i))
	}
	for i := 1; i < 30; i++ {
		s.vectors, s.names = append(s.vectors, []float32{float32(i)}), append(s.names, fmt.Sprint("doc-", i))
	}
	return s
}

func (s *lineStore) Retrieve(_ context.Context, query string, opts ...retriever.Option) (docs []*schema.Document, _ error) {
	position, err := strconv.ParseFloat(query, 32)
	if err != nil {
		return nil, err
	}
	k := *retriever.GetCommonOptions(nil, opts...).TopK
	s.requestedCounts = append(s.requestedCounts, k)
	ids, distances := oracle.Nearest(oracle.L2, s.vectors, []float32{float32(position)}, k)
	for i, id := range ids {
		doc := &schema.Document{ID: s.names[id]}
		docs = append(docs, doc.WithScore(float64(distances[i])).WithDenseVector([]float64{float64(s.vectors[id][0])}))
	}
	if s.transform != nil {
		docs = s.transform(docs)
	}
	return docs, nil
}

func (s *lineStore) buildTable() *table.Table {
	return expect.Must(table.Build(context.Background(), s.vectors, table.Config{Names: s.names, Epsilon: 0.5}))
}

func listIDs(docs []*schema.Document) (ids []string) {
	for _, doc := range docs {
		ids = append(ids, doc.ID)
	}
	return ids
}

func ExampleNewRetriever() {
	store := newLineStore(5) // represents any retriever
	t, err := table.Build(context.Background(), store.vectors, table.Config{Names: store.names, Epsilon: 0.5})
	if err != nil {
		log.Fatal(err)
	}
	diverse, err := eino.NewRetriever(store, t, eino.Config{TopK: 3})
	if err != nil {
		log.Fatal(err)
	}
	docs, err := diverse.Retrieve(context.Background(), "0")
	fmt.Println(listIDs(docs), err)
	// Output: [copy-0 doc-1 doc-2] <nil>
}

func TestInAChainItFetchesMoreUntilItHasTopK(t *testing.T) {
	ctx, store := context.Background(), newLineStore(50)
	diverse := expect.Must(eino.NewRetriever(store, store.buildTable(), eino.Config{}))
	chain := expect.Must(compose.NewChain[string, []*schema.Document]().AppendRetriever(diverse).Compile(ctx))
	docs := expect.Must(chain.Invoke(ctx, "0", compose.WithRetrieverOption(retriever.WithTopK(2))))
	expect.Equal(t, listIDs(docs), []string{"copy-0", "doc-1"})
	expect.Equal(t, store.requestedCounts, []int{16, 64})

	expect.Equal(t, len(expect.Must(diverse.Retrieve(ctx, "0", retriever.WithTopK(99)))), 30)
	_, err := chain.Invoke(ctx, "no number")
	expect.ErrorContains(t, err, "invalid syntax")
}

func TestAdaptiveAndUnknownDocuments(t *testing.T) {
	ctx, store := context.Background(), newLineStore(5)
	tab, config := store.buildTable(), eino.Config{TopK: 2, Rule: filter.Adaptive(0.2)}
	_, err := eino.NewRetriever(store, tab, config)
	expect.ErrorContains(t, err, "Config.Distance")

	config.Distance = func(doc *schema.Document) float32 { return float32(doc.Score()) }
	diverse := expect.Must(eino.NewRetriever(store, tab, config))
	docs := listIDs(expect.Must(diverse.Retrieve(ctx, "0")))
	expect.True(t, len(docs) == 2 && docs[0] == "copy-0" && docs[1][:3] == "doc", "got %v", docs)

	store.names[1] = "added later"
	_, err = diverse.Retrieve(ctx, "0")
	expect.Is(t, err, table.ErrUnknownID)
	config.PassUnknown = true
	diverse = expect.Must(eino.NewRetriever(store, tab, config))
	expect.Equal(t, listIDs(expect.Must(diverse.Retrieve(ctx, "0"))), []string{"copy-0", "added later"})
}

func TestAShortReplyIsNotTheLast(t *testing.T) {
	store := newLineStore(50)
	store.transform = func(docs []*schema.Document) []*schema.Document { return docs[1:] } // a deleted row
	diverse := expect.Must(eino.NewRetriever(store, store.buildTable(), eino.Config{TopK: 3}))
	expect.Equal(t, listIDs(expect.Must(diverse.Retrieve(t.Context(), "0"))), []string{"copy-1", "doc-1", "doc-2"})
}

func TestScoresAndPrefixesOfRealStores(t *testing.T) {
	oneLess := func(doc *schema.Document) float32 { return float32(1 - doc.Score()) }
	for name, c := range map[string]struct {
		change func(doc *schema.Document)
		config eino.Config
	}{
		"no score":                {change: func(doc *schema.Document) { doc.MetaData = nil }},
		"no score, but a formula": {func(doc *schema.Document) { doc.MetaData = nil }, eino.Config{Distance: oneLess}},
		"a similarity":            {change: func(doc *schema.Document) { doc.WithScore((2 - doc.Score()) / 2) }},
		"a prefix":                {func(doc *schema.Document) { doc.ID = "key:" + doc.ID }, eino.Config{Prefix: "key:"}},
	} {
		t.Run(name, func(t *testing.T) {
			store := newLineStore(5)
			store.transform = func(docs []*schema.Document) []*schema.Document {
				for _, doc := range docs {
					c.change(doc)
				}
				return docs
			}
			tab := expect.Must(table.Build(t.Context(), store.vectors, table.Config{Names: store.names}))
			diverse := expect.Must(eino.NewRetriever(store, tab, c.config))
			got := expect.Must(diverse.Retrieve(t.Context(), "0", retriever.WithTopK(3)))

			bare := newLineStore(5)
			order, _ := oracle.Nearest(oracle.L2, bare.vectors, []float32{0}, len(bare.vectors))
			selected, _, err := filter.Select(nil, tab, order, nil, filter.Options{K: 3})
			expect.NoError(t, err)
			for i, index := range selected {
				expect.Equal(t, got[i].ID, c.config.Prefix+bare.names[order[index]])
			}
			expect.True(t, selected[1] >= 5, "%v holds near-duplicates", listIDs(got))

			if c.config.Prefix != "" {
				_, err = expect.Must(eino.NewRetriever(store, tab, eino.Config{})).Retrieve(t.Context(), "0")
				expect.ErrorContains(t, err, "key:copy-0", "Config.Prefix")
			}
		})
	}
}

func TestOptionsWithATableAndWithVectors(t *testing.T) {
	store := newLineStore(3)
	for tab, scale := range map[*table.Table]table.Scale{store.buildTable(): {}, nil: {Unit: 2}} {
		retrieve := func(c eino.Config, query string, opts ...retriever.Option) []*schema.Document {
			c.TopK, c.Scale = 3, scale
			return expect.Must(expect.Must(eino.NewRetriever(store, tab, c)).Retrieve(t.Context(), query, opts...))
		}
		score := func(doc *schema.Document) float32 { return float32(doc.Score()) }
		first := retrieve(eino.Config{}, "0")
		expect.Equal(t, listIDs(first), []string{"copy-0", "doc-1", "doc-2"})
		expect.Equal(t, listIDs(retrieve(eino.Config{Distance: score}, "0", eino.WithShown(first...))), []string{"doc-3", "doc-4", "doc-5"})
		expect.Equal(t, listIDs(retrieve(eino.Config{Distance: score, MaxDistance: filter.Within(2)}, "0")), []string{"copy-0", "doc-1"})

		byLength := func(doc *schema.Document) string { return strconv.Itoa(len(doc.ID)) }
		expect.Equal(t, listIDs(retrieve(eino.Config{Group: byLength, PerGroup: 2}, "4.1")), []string{"doc-4", "doc-5", "copy-2"})

		docs := retrieve(eino.Config{Prefer: (*schema.Document).Score, Hidden: true}, "0")
		expect.Equal(t, listIDs(docs), []string{"copy-2", "doc-1", "doc-2"})
		expect.Equal(t, listIDs(docs[0].MetaData[eino.HiddenKey].([]*schema.Document)), []string{"copy-0", "copy-1"})
	}
}

func TestHiddenDocumentsSayWhetherTheyAreNearDuplicates(t *testing.T) {
	// At a distance scale of 1, the threshold is 0.08 and the penalty radius 0.3, both squared.
	store := &lineStore{vectors: [][]float32{{0}, {0.1}, {0.3}, {-0.7}}, names: []string{"top", "duplicate", "similar", "other"}}
	config := eino.Config{TopK: 2, Rule: filter.Distinct(1), Scale: table.Scale{Unit: 1}, Hidden: true}
	docs := expect.Must(expect.Must(eino.NewRetriever(store, nil, config)).Retrieve(t.Context(), "0"))
	expect.Equal(t, listIDs(docs), []string{"top", "other"})
	marks := map[string]any{}
	for _, doc := range docs[0].MetaData[eino.HiddenKey].([]*schema.Document) {
		marks[doc.ID] = doc.MetaData[eino.NearDuplicateKey]
	}
	expect.Equal(t, marks, map[string]any{"duplicate": true, "similar": false})
}

func TestBadSettings(t *testing.T) {
	store := newLineStore(3)
	for phrase, c := range map[string]eino.Config{
		"k is -1":         {TopK: -1},
		"MaxPool is -1":   {MaxPool: -1},
		"either a table":  {Scale: table.Scale{Unit: 1}},
		"Config.Distance": {MaxDistance: filter.Within(1)},
		"Group is nil":    {PerGroup: 1},
	} {
		_, err := eino.NewRetriever(store, store.buildTable(), c)
		expect.ErrorContains(t, err, phrase)
	}

	store.transform = func(docs []*schema.Document) []*schema.Document { return append(docs, &schema.Document{ID: "bare"}) }
	_, err := expect.Must(eino.NewRetriever(store, nil, eino.Config{Scale: table.Scale{Unit: 2}})).Retrieve(t.Context(), "0")
	expect.ErrorContains(t, err, `"bare" has no vector`)
}

func TestDocumentsWithoutIDs(t *testing.T) {
	store := newLineStore(5)
	store.transform = func(docs []*schema.Document) []*schema.Document {
		for _, doc := range docs {
			doc.ID, doc.Content = "", doc.ID
		}
		return docs
	}
	diverse := expect.Must(eino.NewRetriever(store, nil, eino.Config{TopK: 2, Scale: table.Scale{Unit: 2}}))
	first := expect.Must(diverse.Retrieve(t.Context(), "0"))
	var contents []string
	for _, doc := range append(first, expect.Must(diverse.Retrieve(t.Context(), "0", eino.WithShown(first...)))...) {
		contents = append(contents, doc.Content)
	}
	expect.Equal(t, contents, []string{"copy-0", "doc-1", "doc-2", "doc-3"})

	for _, passUnknown := range []bool{false, true} {
		_, err := expect.Must(eino.NewRetriever(store, store.buildTable(), eino.Config{PassUnknown: passUnknown})).Retrieve(t.Context(), "0")
		expect.ErrorContains(t, err, "empty ID")
	}
}

func TestARetrieverWithAFixedK(t *testing.T) {
	for nearDuplicateCount, expectedCallCount := range map[int]int{1: 1, 50: 2} {
		store := newLineStore(nearDuplicateCount)
		store.transform = func(docs []*schema.Document) []*schema.Document { return docs[:10] }
		docs := expect.Must(expect.Must(eino.NewRetriever(store, store.buildTable(), eino.Config{TopK: 3})).Retrieve(t.Context(), "0"))
		expect.Equal(t, len(store.requestedCounts), expectedCallCount)
		expect.Equal(t, docs[0].MetaData[eino.DryKey] == true, nearDuplicateCount > 10)
	}
}
