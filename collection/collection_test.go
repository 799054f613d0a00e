package collection

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

type attributes = map[string]any

var (
	ctx   = context.Background()
	quiet = Config{Metric: "l2", Logger: slog.New(slog.DiscardHandler)}
	plain = filter.Adaptive(0)
)

func open(t testing.TB, directory string) *Collection {
	t.Helper()
	c, err := Open(ctx, directory, quiet)
	expect.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func upsert(t testing.TB, c *Collection, documents ...Document) {
	t.Helper()
	_, err := c.Apply(ctx, Batch{Upsert: documents})
	expect.NoError(t, err)
}

func searchIDs(t testing.TB, c *Collection, q Query) (ids []string) {
	t.Helper()
	hits, _, err := c.Search(ctx, q)
	expect.NoError(t, err)
	for _, hit := range hits {
		ids = append(ids, hit.ID)
	}
	return ids
}

func listAll(t testing.TB, c *Collection) (documents []Document) {
	for document, err := range c.All() {
		expect.NoError(t, err)
		documents = append(documents, document)
	}
	return documents
}

// generateDocuments returns unrelated documents, whose ids sort as their numbers do.
func generateDocuments(seed uint64, first, count int) (documents []Document) {
	for i, vector := range oracle.Gaussian(oracle.Rand(seed), make([]float32, 16), 1, count) {
		documents = append(documents, Document{fmt.Sprintf("%05d", first+i), vector, attributes{"n": float64(first + i)}})
	}
	return documents
}

// expectContents checks that a collection has exactly the documents, and that a search finds each.
func expectContents(t testing.TB, c *Collection, documents []Document) {
	t.Helper()
	expect.Equal(t, listAll(t, c), documents)
	expect.Equal(t, c.Info().DocumentCount, len(documents))
	for _, d := range documents {
		hits, _, err := c.Search(ctx, Query{Vector: d.Vector, K: 1})
		expect.True(t, err == nil && hits[0].ID == d.ID && hits[0].Distance == 0, "a search for %s gave %v, %v", d.ID, hits, err)
	}
}

func TestAttributesComeBackAsTheyWere(t *testing.T) {
	directory, date := t.TempDir(), time.Date(2025, 1, 31, 9, 0, 0, 5, time.FixedZone("", 3600))
	c := open(t, directory)
	upsert(t, c, Document{"a/é#1", []float32{3, 4}, attributes{
		"text": "<b>\"x\"\n</b>", "a.b*": 7, "price": float32(0.5), "public": true, "date": date, "day": "2025-01-31", "tags": []string{"x"}, "none": []string(nil),
	}})
	expected := attributes{
		"text": "<b>\"x\"\n</b>", "a.b*": 7.0, "price": 0.5, "public": true, "date": date, "day": "2025-01-31", "tags": []string{"x"}, "none": []string{},
	}
	for range 2 {
		expect.Equal(t, expect.Must(c.Get("a/é#1")), Document{"a/é#1", []float32{3, 4}, expected})
		hits, _, err := c.Search(ctx, Query{Vector: []float32{3, 5}, K: 3, Where: Filter{"a.b*": 7, "date": date.UTC(), "day": Filter{"$lt": date}}})
		expect.NoError(t, err)
		expect.Equal(t, hits, []Hit{{ID: "a/é#1", Distance: 1, Attributes: expected}})
		expect.NoError(t, c.Close())
		c = open(t, directory)
	}
	_, err := c.Get("b")
	expect.Is(t, err, ErrNotFound)
}

func TestBatchDeletesBeforeItUpserts(t *testing.T) {
	c, documents := open(t, t.TempDir()), generateDocuments(1, 0, 10)
	upsert(t, c, documents...)
	replacement := generateDocuments(2, 8, 1)
	deletedCount, err := c.Apply(ctx, Batch{Upsert: replacement, Delete: []string{"00000", "absent"}, DeleteWhere: Filter{"n": Filter{"$gte": 7}}})
	expect.True(t, err == nil && deletedCount == 3, "got %d, %v", deletedCount, err)
	expectContents(t, c, append(documents[1:7], replacement...))

	expect.Equal(t, expect.Must(c.Apply(ctx, Batch{DeleteWhere: Filter{"n": Filter{"$ne": -1}}})), 7)
	expect.Equal(t, searchIDs(t, c, Query{Vector: documents[0].Vector, K: 1}), nil)
	upsert(t, c, replacement...)
	expectContents(t, c, replacement)
}

func TestABadBatchChangesNothing(t *testing.T) {
	c, documents := open(t, t.TempDir()), generateDocuments(1, 0, 3)
	_, err := c.Apply(ctx, Batch{Upsert: []Document{{ID: "a", Vector: []float32{1}}, {ID: "b"}}})
	expect.True(t, errors.Is(err, ErrInvalid) && c.Info().Dim == 0, "got %v, %+v", err, c.Info())
	upsert(t, c, documents...)
	vector := documents[0].Vector
	for phrase, bad := range map[string]Document{
		"1 to 1024 bytes":     {Vector: vector},
		"has 2 dimensions":    {ID: "x", Vector: []float32{1, 2}},
		"NaN":                 {ID: "x", Vector: slices.Repeat([]float32{float32(math.NaN())}, 16)},
		"upserted twice":      {ID: "new", Vector: vector},
		"not null":            {"x", vector, attributes{"a": nil}},
		`not {"b":1}`:         {"x", vector, attributes{"a": attributes{"b": 1}}},
		"only strings":        {"x", vector, attributes{"a": []int{1}}},
		"start with $":        {"x", vector, attributes{"$id": "y"}},
		"as a string":         {"x", vector, attributes{"tenant": int64(934567890123456781)}},
		"not valid UTF-8":     {"x", vector, attributes{"tenant": "caf\xe9"}},
		"unsupported value":   {"x", vector, attributes{"a": math.Inf(1)}},
		"more than the limit": {"x", vector, attributes{"text": strings.Repeat("x", MaxAttributesSize)}},
	} {
		_, err := c.Apply(ctx, Batch{Upsert: []Document{{ID: "new", Vector: vector}, bad}, Delete: []string{"00001"}})
		expect.Is(t, err, ErrInvalid)
		expect.ErrorContains(t, err, phrase)
	}
	for _, empty := range []any{Filter(nil), Filter{}, json.RawMessage(nil)} {
		_, err := c.Apply(ctx, Batch{DeleteWhere: empty})
		expect.ErrorContains(t, err, "at least one condition")
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	_, err = c.Apply(cancelled, Batch{Upsert: generateDocuments(2, 0, 5)})
	expect.Is(t, err, context.Canceled)
	expectContents(t, c, documents)
}

func TestOpenChecksTheSettingsAndTheLock(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "new", "docs")
	c := expect.Must(Open(ctx, directory, Config{}))
	_, err := Open(ctx, directory, Config{})
	expect.Is(t, err, ErrLocked)
	upsert(t, c, generateDocuments(1, 0, 1)...)
	expect.NoError(t, errors.Join(c.Close(), c.Close()))
	_, getErr := c.Get("00000")
	_, applyErr := c.Apply(ctx, Batch{})
	_, _, searchErr := c.Search(ctx, Query{Like: "00000", K: 1})
	for _, err := range []error{getErr, applyErr, searchErr, c.Backup(new(bytes.Buffer))} {
		expect.Is(t, err, ErrClosed)
	}

	for _, config := range []Config{{Model: "minilm"}, {}, {Metric: "cosine", Model: "minilm"}} {
		c = expect.Must(Open(ctx, directory, config))
		expect.Equal(t, c.Info(), Info{DocumentCount: 1, Dim: 16, Metric: "cosine", Model: "minilm"})
		expect.NoError(t, c.Close())
	}
	for phrase, config := range map[string]Config{`"minilm", not of "e5"`: {Model: "e5"}, "cosine, not l2": {Metric: "l2"}, "expected cosine": {Metric: "dot"}} {
		_, err := Open(ctx, directory, config)
		expect.ErrorContains(t, err, phrase)
	}
}

func TestSearchOptions(t *testing.T) {
	c, query := open(t, t.TempDir()), make([]float32, 16)
	expect.Equal(t, searchIDs(t, c, Query{Vector: query, K: 1, PreferBy: "date"}), nil)
	// Page i is the i-th nearest, in three versions, and another tenant has a duplicate of each.
	documents := generateDocuments(1, 0, 200)
	for page := range 4 {
		for version, date := range []any{"2024-05-01", time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), nil, "2026-01-01"} {
			d := Document{fmt.Sprint("p", page, "v", version), slices.Clone(query), attributes{"tenant": "own", "book": page / 2, "date": date, "label": "1.10"}}
			d.Vector[page], d.Vector[15] = 2+0.05*float32(page), 0.25*float32(version%3)
			if date == nil {
				delete(d.Attributes, "date")
			} else if version == 3 {
				d.Attributes["tenant"] = "other"
			}
			documents = append(documents, d)
		}
	}
	upsert(t, c, documents...)
	search := func(q Query) []string {
		if q.K, q.Where = 2, (Filter{"tenant": "own"}); q.Like == "" {
			q.Vector = query
		}
		return searchIDs(t, c, q)
	}
	expect.Equal(t, search(Query{Rule: plain}), []string{"p0v0", "p0v1"})
	expect.Equal(t, search(Query{Rule: filter.Distinct(0)}), []string{"p0v0", "p1v0"})
	expect.Equal(t, search(Query{PreferBy: "date"}), []string{"p0v1", "p1v1"})
	expect.Equal(t, search(Query{GroupBy: "book"}), []string{"p0v0", "p2v0"})
	expect.Equal(t, search(Query{GroupBy: "book", PerGroup: 2, Rule: plain}), []string{"p0v0", "p0v1"})
	expect.Equal(t, search(Query{Rule: filter.Distinct(0), Shown: []string{"p0v1", "p1v3", "absent"}}), []string{"p1v0", "p2v0"})
	expect.Equal(t, search(Query{Like: "p0v0", Rule: filter.MinDistance(1)}), []string{"p1v0", "p2v0"})
	expect.Equal(t, search(Query{Rule: filter.Distinct(0), MaxDistance: filter.Within(4.1)}), []string{"p0v0"})

	hits, _, err := c.Search(ctx, Query{Vector: query, K: 1, Where: Filter{"tenant": "own"}, PreferBy: "date", Hidden: true})
	expect.NoError(t, err)
	expect.True(t, len(hits[0].Hidden) == 2 && hits[0].Hidden[0].NearDuplicate && hits[0].Hidden[0].Attributes["date"] == "2024-05-01", "got %+v", hits)

	_, _, err = c.Search(ctx, Query{Like: "p0v3", K: 1, Where: Filter{"tenant": "own"}})
	expect.Is(t, err, ErrNotFound)
	for phrase, q := range map[string]Query{
		"not both":         {Vector: query, Like: "p0v0", K: 1},
		"k is 0":           {Vector: query},
		"has 1 dimensions": {Vector: []float32{1}, K: 1},
		"to group by":      {Vector: query, K: 1, PerGroup: 2},
		`attribute "boko"`: {Vector: query, K: 1, GroupBy: "boko"},
		`is "1.10"`:        {Vector: query, K: 1, PreferBy: "label"},
	} {
		_, _, err := c.Search(ctx, q)
		expect.Is(t, err, ErrInvalid)
		expect.ErrorContains(t, err, phrase)
	}
}

// Each batch replaces all the documents of a tenant, so any read must see one generation of each.
func TestReadsAndBackupsSeeWholeBatches(t *testing.T) {
	const tenantCount, size, generationCount = 3, 20, 25
	c := open(t, t.TempDir())
	write := func(tenant, generation int) error {
		documents := generateDocuments(uint64(100*generation+tenant), 100*tenant+generation%2, size)
		for _, d := range documents {
			d.Attributes["tenant"], d.Attributes["generation"] = tenant, generation
		}
		_, err := c.Apply(ctx, Batch{DeleteWhere: Filter{"tenant": tenant}, Upsert: documents})
		return err
	}
	checkTenants := func(c *Collection) {
		for tenant := range tenantCount {
			hits, _, err := c.Search(ctx, Query{Vector: make([]float32, 16), K: 2 * size, Rule: plain, Where: Filter{"tenant": tenant}})
			isMixed := slices.ContainsFunc(hits, func(hit Hit) bool { return hit.Attributes["generation"] != hits[0].Attributes["generation"] })
			expect.True(t, err == nil && len(hits) == size && !isMixed, "tenant %d has %v, %v", tenant, hits, err)
		}
		expect.Equal(t, len(searchIDs(t, c, Query{Vector: make([]float32, 16), K: 500, Rule: plain})), tenantCount*size)
	}

	var writers sync.WaitGroup
	for tenant := range tenantCount {
		expect.NoError(t, write(tenant, 0))
	}
	for tenant := range tenantCount {
		writers.Go(func() {
			for generation := range generationCount {
				if err := write(tenant, generation+1); err != nil {
					t.Error(err)
				}
			}
		})
	}
	done := make(chan struct{})
	go func() {
		writers.Wait()
		close(done)
	}()
	defer writers.Wait()
	for round := 0; ; round++ {
		checkTenants(c)
		if round%50 == 0 {
			var backup bytes.Buffer
			directory := t.TempDir()
			expect.NoError(t, errors.Join(c.Backup(&backup), os.WriteFile(filepath.Join(directory, storeName), backup.Bytes(), 0o600)))
			restored := open(t, directory)
			checkTenants(restored)
			expect.NoError(t, restored.Close())
		}
		select {
		case <-done:
			return
		default:
		}
	}
}
