package opensearch

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
	"github.com/lotusfilter/lotusfilter/table"
)

// The golden sketches, without their fingerprints.
const (
	unscaledSketch   = "Yd85xkgDQlovnWspV7S62HMUo1rWy3jTnf2OuauaaoMWgs3tntbzbNZ3ib4R6unrv6H82gNQ1zy/k/RJua2DkQ"
	normalizedSketch = "NfsjgQAA4jH78QIu0idLNZ3c9fEh0h/uHjH24CAgwYLNKl8fATIe6L9c/vLk0fIDMeKx8hAd1S7hDQ4OAPyBAQ"
)

func TestGoldenSketches(t *testing.T) {
	encode := func(scheme *remote.Scheme, vector []float32) string {
		return (&layout{scheme: scheme}).formatSketch(vector)
	}
	storetest.CheckGoldenSketches(t, encode, map[table.Metric]string{
		table.L2:           "c88460ebf5824973" + unscaledSketch,
		table.Cosine:       "c1b7d2feb353b721" + normalizedSketch,
		table.InnerProduct: "ecde32899b0fb370" + unscaledSketch,
	})
}

func TestOpenSearch(t *testing.T) { storetest.Run(t, connect(t).create) }

func createSmallIndex(t *testing.T) (collection, [][]float32) {
	vectors := storetest.GenerateUnrelated(oracle.Rand(1), 200)
	return connect(t).create(t, table.Cosine, storetest.Dim, storetest.NewDocuments(0, "a", vectors)).(collection), vectors
}

func TestCommand(t *testing.T) {
	c, _ := createSmallIndex(t)
	storetest.CheckCommand(t, "./cmd/lotus-opensearch", strings.Join(c.urls, ","), c.name, `"lotus_sketch":{"index":false`)
}

func TestSketchesReplaceVectors(t *testing.T) {
	c, vectors := createSmallIndex(t)
	store := storetest.PrepareAndFill(t, c).(searcher).Store
	for id, sketch := range map[string]any{"own": store.Sketch(vectors[0]), "copied": store.Sketch(vectors[1]), "null": nil} {
		expect.NoError(t, c.bulk(object{"index": object{"_id": id}}, object{"embedding": vectors[0], "lotus_sketch": sketch}))
	}
	expect.NoError(t, c.bulk(object{"index": object{"_id": "no vector"}}, object{"tenant": "a"}))
	expect.NoError(t, c.refresh())

	expect.Equal(t, listOutdated(t, store), []string{"copied", "null"})
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: 2})
}

// listOutdated returns the sorted ids of the documents that a search judges by their vectors.
func listOutdated(t *testing.T, store *Store) (ids []string) {
	l := store.layout.Load()
	documents, err := source{layout: l}.FindBest(ctx, remote.Request{Vector: slices.Repeat([]float32{1}, l.scheme.Dim), N: 1000, Exact: true})
	expect.NoError(t, err)
	for _, d := range documents {
		if d.Vector != nil {
			ids = append(ids, d.ID)
		}
	}
	return slices.Sorted(slices.Values(ids))
}

func TestSpecialNamesRoutingAndAnAlias(t *testing.T) {
	const odd, field = `it's "odd" \`, `v'];`
	c := connect(t).createIndex(t, object{
		"_routing":   object{"required": true},
		"properties": object{"inner": object{"properties": object{field: newVectorMapping(table.L2, storetest.Dim)}}},
	})
	vectors := storetest.GenerateUnrelated(oracle.Rand(1), 120)
	var lines []object
	for _, d := range storetest.NewDocuments(0, "", append(vectors, vectors[0])) {
		lines = append(lines, object{"index": object{"_id": odd + d.ID, "routing": d.ID}}, object{"inner": object{field: d.Vector}})
	}
	expect.NoError(t, c.bulk(lines...))
	expect.NoError(t, c.refresh())
	expect.NoError(t, c.call(http.MethodPut, "_alias/"+c.name+"-alias", nil, nil))

	store := expect.Must(Prepare(ctx, c, Config{Index: c.name + "-alias", Vector: "inner." + field, Sketch: odd}, nil))
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: 121})
	hits, _, err := store.Search(ctx, Query{Vector: vectors[0]}, Options{K: 2, Hidden: true})
	expect.NoError(t, err)
	expect.Equal(t, storetest.GetIDs(append(hits[:1], hits[0].Hidden...)), []string{odd + "0", odd + "120"})
}

func TestUnsupportedIndexes(t *testing.T) {
	bytes := newVectorMapping(table.L2, 2)
	bytes["data_type"] = "byte"
	c := connect(t).createIndex(t, object{
		"_source": object{"excludes": []string{"embedding"}},
		"properties": object{
			"embedding": newVectorMapping(table.L2, 2), "bytes": bytes, "tenant": object{"type": "keyword"},
			"chunks": object{"type": "nested", "properties": object{"v": newVectorMapping(table.L2, 2)}},
		},
	})
	for phrase, config := range map[string]Config{
		"Config.Index is empty": {},
		"no such index":         {Index: "absent"},
		`no field "v"`:          {Index: c.name, Vector: "v"},
		"of type keyword":       {Index: c.name, Vector: "tenant"},
		"byte vectors":          {Index: c.name, Vector: "bytes"},
		"is nested":             {Index: c.name, Vector: "chunks.v"},
		"did not create it":     {Index: c.name, Sketch: "tenant"},
		"with no dot":           {Index: c.name, Sketch: "a.b"},
	} {
		config.Unit = 1
		_, err := Prepare(ctx, c, config, nil)
		expect.ErrorContains(t, err, phrase)
	}

	// An update would erase the vectors of this index.
	_, err := expect.Must(c.Prepare(1, nil)).Fill(ctx, nil)
	expect.Is(t, err, errPartialSource)
}

// An interceptor wraps the requests from a store to the real cluster.
type interceptor func(*http.Request) (*http.Response, error)

func (f interceptor) Perform(r *http.Request) (*http.Response, error) { return f(r) }

func TestAnotherProgramWritesBetweenReadAndUpdate(t *testing.T) {
	c, vectors := createSmallIndex(t)
	hasWritten := false
	store := expect.Must(Prepare(ctx, interceptor(func(r *http.Request) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "_bulk") && r.ContentLength > 1000 && !hasWritten {
			hasWritten = true
			expect.NoError(t, c.Write(storetest.Document{ID: "9", Tenant: "b", Vector: vectors[0]}))
			expect.NoError(t, c.Delete("10"))
		}
		return c.Perform(r)
	}), Config{Index: c.name}, nil))
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: 199})

	var got struct {
		Tenant    string
		Embedding []float32
		Sketch    string `json:"lotus_sketch"`
	}
	expect.NoError(t, c.call(http.MethodGet, "_source/9", nil, &got))
	expect.Equal(t, []any{got.Tenant, got.Embedding, got.Sketch}, []any{"b", vectors[0], store.Sketch(vectors[0])})
	expect.ErrorContains(t, c.call(http.MethodGet, "_source/10", nil, nil), "404")
}

func TestTransientFailuresAreRetried(t *testing.T) {
	c, vectors := createSmallIndex(t)
	type reply struct {
		status int
		body   string
	}
	rejected := strings.Repeat(`,{"index": {"status": 429, "error": {"reason": "queue full"}}}`, 200)
	failures := map[string][]reply{}
	store := expect.Must(Prepare(ctx, interceptor(func(r *http.Request) (*http.Response, error) {
		endpoint := strings.TrimPrefix(r.URL.Path, "/"+c.name+"/")
		if len(failures[endpoint]) == 0 || endpoint == "_bulk" && r.ContentLength < 1000 {
			return c.Perform(r)
		}
		next := failures[endpoint][0]
		failures[endpoint] = failures[endpoint][1:]
		return &http.Response{StatusCode: next.status, Body: io.NopCloser(strings.NewReader(next.body))}, nil
	}), Config{Index: c.name}, nil))

	failures["_bulk"] = []reply{{503, "no node"}, {200, `{"items": [` + rejected[1:] + `]}`}}
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: 200})
	failures["_search"] = []reply{{429, "busy"}, {200, `{"_shards": {"total": 3, "successful": 2}}`}, {200, `{"timed_out": true}`}}
	hits, report, err := store.Search(ctx, Query{Vector: vectors[0]}, Options{K: 5})
	expect.True(t, err == nil && len(hits) == 5 && report.Rounds == 0, "got %v, %+v, %v", hits, report, err)
}

func TestAnEmptyFilterAllowsNothing(t *testing.T) {
	c, vectors := createSmallIndex(t)
	store := expect.Must(c.Open()).(searcher)
	search := func(query any) (int, error) {
		hits, _, err := store.Search(ctx, Query{Vector: vectors[0], Filter: query}, Options{K: 5})
		return len(hits), err
	}
	noGroups := object{"bool": object{"should": []any{}, "minimum_should_match": 1}}
	for _, query := range []any{object(nil), object{}, noGroups, newBoolFilter(), newBoolFilter(newTenantQuery("a"), noGroups)} {
		_, err := search(query)
		expect.ErrorContains(t, err, "the empty query")
	}
	expect.Equal(t, expect.Must(search(object{"terms": object{"tenant": []string{}}})), 0)
	expect.Equal(t, expect.Must(search(newTenantQuery(`"bool":{}`))), 0)
	expect.Equal(t, expect.Must(search(object{"bool": object{"filter": newTenantQuery("a"), "should": []any{}}})), 5)
}

func TestPermanentFailuresNameTheirCause(t *testing.T) {
	c, vectors := createSmallIndex(t)
	store := expect.Must(c.Prepare(0, nil)).(searcher)
	_, _, err := store.Search(ctx, Query{Vector: vectors[0], Filter: object{"nonsense": object{}}}, Options{K: 5})
	expect.ErrorContains(t, err, "400", "nonsense")
	sized := func(knn any, _ int) map[string]any { return object{"query": knn, "size": 3} }
	_, _, err = store.Search(ctx, Query{Vector: vectors[0], Ranking: sized}, Options{K: 5})
	expect.ErrorContains(t, err, "sets size")

	expect.NoError(t, c.call(http.MethodPut, "_settings", object{"index.blocks.write": true}, nil))
	_, err = store.Fill(ctx, nil)
	expect.ErrorContains(t, err, "blocked")
}

// The security plugin is not installed here. The reply is the one that its source gives.
func TestWorkerWithFieldLevelSecurityWritesNothing(t *testing.T) {
	c, _ := createSmallIndex(t)
	const reply = `{"items":[{"update":{"status":500,"error":{"type":"security_exception","reason":"Update is not supported when FLS or DLS or Fieldmasking is activated"}}}]}`
	store := expect.Must(Prepare(ctx, interceptor(func(r *http.Request) (*http.Response, error) {
		if !strings.Contains(readBody(&r.Body), `{"update":`) {
			return c.Perform(r)
		}
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(reply))}, nil
	}), Config{Index: c.name}, nil))
	_, err := store.Fill(ctx, nil)
	expect.ErrorContains(t, err, "FLS")
	expect.Equal(t, len(listOutdated(t, store)), 200)
}
