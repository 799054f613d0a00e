package opensearch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
	"github.com/lotusfilter/lotusfilter/table"
)

func newMapping(vector object) object {
	return object{"properties": object{"tenant": object{"type": "keyword"}, "embedding": vector}}
}

func TestTenants(t *testing.T) {
	const shardCount = 3
	c := connect(t).createIndex(t, newMapping(newVectorMapping(table.L2, storetest.Dim)), object{"number_of_shards": shardCount})
	// An id can be repeated only in another shard.
	var tenants []string
	c.routing = map[string]string{}
	for i, used := 0, map[int]bool{}; len(tenants) < shardCount; i++ {
		var reply struct{ Shards [][]struct{ Shard int } }
		name := fmt.Sprint("tenant", i)
		expect.NoError(t, c.call(http.MethodGet, "_search_shards?routing="+name, nil, &reply))
		if shard := reply.Shards[0][0].Shard; !used[shard] {
			tenants, used[shard], c.routing[name] = append(tenants, name), true, name
		}
	}
	storetest.RunTenantModel(t, c, tenants, func(tenant, id string) error {
		if err := c.bulk(object{"delete": object{"_id": id, "routing": tenant}}); err != nil {
			return err
		}
		return c.refresh()
	})
}

// expectCosineSearches checks searches of an index to which it writes 1,200 documents, with and without sketches.
func expectCosineSearches(t *testing.T, c collection, client Client, config Config) *Store {
	vectors := storetest.GenerateUnrelated(oracle.Rand(1), 1200)
	vectors[1199] = vectors[0]
	expect.NoError(t, c.Write(slices.Concat(storetest.NewDocuments(0, "few", vectors[:8]), storetest.NewDocuments(8, "many", vectors[8:]))...))
	config.Index = c.name
	store := expect.Must(Prepare(ctx, client, config, nil))
	for range 2 {
		expectOneOf(t, store, vectors[0], "0", "1199")
		// Asking for more than there are takes a scan.
		for _, q := range []storetest.Query{{Vector: vectors[3]}, {Vector: vectors[3], Tenant: "few"}} {
			hits, _, err := searcher{store}.Find(q, Options{K: 10, Rule: filter.Adaptive(0), Shown: slices.Repeat([]string{"1"}, 2)})
			expect.True(t, err == nil && len(hits) >= 7 && hits[0].ID == "3", "got %v, %v", storetest.GetIDs(hits), err)
			for _, hit := range hits {
				var id int
				expect.NoError(t, json.Unmarshal([]byte(hit.ID), &id))
				expected := oracle.Cosine(vectors[3], vectors[id])
				expect.True(t, math.Abs(float64(hit.Distance)-expected) < 1e-4, "%s is at %v, expected %v", hit.ID, hit.Distance, expected)
			}
		}
		expect.Equal(t, expect.Must(store.Fill(ctx, nil)).Left, 0)
	}

	// A writer's own sketch matches the vector as the engine stores it.
	var lines []object
	for i, vector := range vectors[:200] {
		lines = append(lines, object{"index": object{"_id": i}}, object{"embedding": vector, "lotus_sketch": store.Sketch(vector)})
	}
	expect.NoError(t, c.bulk(lines...))
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{})
	return store
}

// expectOneOf checks that a search returns only one of two documents that have the same vector.
func expectOneOf(t *testing.T, store *Store, vector []float32, first, second string) {
	t.Helper()
	hits, _, err := store.Search(ctx, Query{Vector: vector}, Options{K: 2, Rule: filter.Distinct(1), Hidden: true})
	expect.NoError(t, err)
	expect.Equal(t, slices.Sorted(slices.Values(storetest.GetIDs(append(hits[:1], hits[0].Hidden...)))), []string{first, second})
}

func TestIndexLayouts(t *testing.T) {
	lucene, bare := newVectorMapping(table.Cosine, storetest.Dim), object{"type": "knn_vector", "dimension": storetest.Dim}
	t.Run("a small result window", func(t *testing.T) {
		c := connect(t).createIndex(t, newMapping(lucene), object{"max_result_window": 300})
		store := expectCosineSearches(t, c, c, Config{})
		_, _, err := store.Search(ctx, Query{Like: "1"}, Options{K: 301})
		expect.ErrorContains(t, err, "expected 1 to 300")
		var shown []string
		for id := 100; id < 500; id++ {
			shown = append(shown, fmt.Sprint(id))
		}
		hits, _, err := store.Search(ctx, Query{Like: "1"}, Options{K: 100, Shown: shown})
		expect.True(t, err == nil && len(hits) == 100 && !slices.ContainsFunc(hits, func(h Hit) bool { return slices.Contains(shown, h.ID) }), "got %v, %v", storetest.GetIDs(hits), err)
	})
	t.Run("no vector index", func(t *testing.T) {
		c := connect(t).createIndex(t, newMapping(bare), object{"knn": false})
		expectCosineSearches(t, c, c, Config{Space: "cosinesimil"})
		expect.Equal(t, expect.Must(Open(ctx, c, Config{Index: c.name})).layout.Load().scheme.Metric, table.Cosine)
	})
	// The plugin's package lacks Faiss's native library, so the index must not build graphs.
	withoutGraphs := object{"knn.advanced.approximate_threshold": -1}
	t.Run("Faiss", func(t *testing.T) {
		vector := object{"type": "knn_vector", "dimension": storetest.Dim, "method": object{"name": "hnsw", "engine": "faiss", "space_type": "cosinesimil"}}
		c := connect(t).createIndex(t, newMapping(vector), withoutGraphs)
		expectCosineSearches(t, c, c, Config{})
		_, err := Open(ctx, c, Config{Index: c.name, Space: "l2"})
		expect.ErrorContains(t, err, "has the space cosinesimil")
	})

	// This version of the engine cannot create the following layouts, so the client imitates them.
	t.Run("created before 2.19, with the space as a setting", func(t *testing.T) {
		c := connect(t).createIndex(t, newMapping(lucene))
		replacements := map[string]string{
			`"index.version.created":"\d+"`: `"index.version.created":"136337827","index.knn.space_type":"cosinesimil"`,
			`"space_type":"cosinesimil",`:   ``,
		}
		expectCosineSearches(t, c, interceptor(func(r *http.Request) (*http.Response, error) {
			if body := readBody(&r.Body); strings.Contains(body, "knn_score") || strings.Contains(body, `"knn":`) && !strings.Contains(body, "cosineSimilarity") {
				t.Errorf("the request relies on the index's own score: %.300s", body)
			}
			response := expect.Must(c.Perform(r))
			body := readBody(&response.Body)
			for pattern, replacement := range replacements {
				body = regexp.MustCompile(pattern).ReplaceAllString(body, replacement)
			}
			response.Body = io.NopCloser(strings.NewReader(body))
			return response, nil
		}), Config{})
	})
	for name, unsupported := range map[string]*regexp.Regexp{
		"the method flat":   regexp.MustCompile(`"method_parameters"`),
		"the engine NMSLIB": regexp.MustCompile(`"knn":\{"embedding":\{"filter"`),
		"without scripts":   regexp.MustCompile(`"script"`),
	} {
		t.Run(name, func(t *testing.T) {
			c := connect(t).createIndex(t, newMapping(lucene))
			client := interceptor(func(r *http.Request) (*http.Response, error) {
				if unsupported.MatchString(readBody(&r.Body)) {
					return &http.Response{StatusCode: http.StatusBadRequest, Body: io.NopCloser(strings.NewReader(name))}, nil
				}
				return c.Perform(r)
			})
			if name != "without scripts" {
				expectCosineSearches(t, c, client, Config{})
				return
			}
			_, err := Open(ctx, client, Config{Index: c.name, Unit: 1})
			expect.ErrorContains(t, err, "cannot be searched", name)
		})
	}
}

// readBody returns a body, and leaves it unread.
func readBody(body *io.ReadCloser) string {
	data := expect.Must(io.ReadAll(*body))
	*body = io.NopCloser(bytes.NewReader(data))
	return string(data)
}

// callCluster sends a request that is not for one index.
func (c cluster) callCluster(t *testing.T, method, api, endpoint string, body any) {
	expect.NoError(t, collection{cluster: c, name: api}.call(method, endpoint, body, nil))
}

func TestAliasMovesAndCopiedSketches(t *testing.T) {
	first, vectors := createSmallIndex(t)
	alias := first.name + "-alias"
	moveAlias := func(to collection) {
		first.callCluster(t, http.MethodPost, "_aliases", "", object{"actions": []object{
			{"remove": object{"index": "lotus-test-*", "alias": alias}}, {"add": object{"index": to.name, "alias": alias}},
		}})
	}
	expect.NoError(t, first.call(http.MethodPut, "_alias/"+alias, nil, nil))
	storetest.PrepareAndFill(t, first)
	running := expect.Must(Open(ctx, first, Config{Index: alias}))

	// Each copy also has a new duplicate of document 0.
	createCopy := func(distanceScale float32) collection {
		c := first.createIndex(t, newMapping(newVectorMapping(table.Cosine, storetest.Dim)))
		if distanceScale > 0 {
			expect.Must(c.Prepare(distanceScale, nil))
		}
		source, _ := createSmallIndex(t) // version 3.5 cannot read a derived source again after a scroll
		storetest.PrepareAndFill(t, source)
		c.callCluster(t, http.MethodPost, "_reindex", "", object{"source": object{"index": source.name}, "dest": object{"index": c.name}})
		expect.NoError(t, c.Write(storetest.Document{ID: "500", Vector: vectors[0]}))
		return c
	}
	moveAlias(createCopy(0)) // its field for sketches is mapped dynamically, as text
	expectOneOf(t, running, vectors[0], "0", "500")

	moveAlias(createCopy(0.3))
	expectOneOf(t, running, vectors[0], "0", "500")
	expect.Equal(t, len(listOutdated(t, running)), 201)
	expect.Equal(t, expect.Must(running.Fill(ctx, nil)), Progress{Written: 201})
	expectOneOf(t, running, vectors[0], "0", "500")

	// This index is for another embedding model, and has no field for sketches.
	others := oracle.Gaussian(oracle.Rand(2), make([]float32, 48), 5, 200)
	moveAlias(first.create(t, table.L2, 48, storetest.NewDocuments(0, "a", append(others, others[0]))).(collection))
	expectOneOf(t, running, others[0], "0", "200")
}

func TestFirstSketchForm(t *testing.T) {
	vector, mapping := storetest.GenerateGoldenVector(), newMapping(newVectorMapping(table.Cosine, 300))
	mapping["properties"].(object)["lotus_sketch"] = object{
		"type": "keyword", "index": false, "null_value": `{"lotusfilter":1,"of":"embedding","metric":1,"dim":300,"unit":0.95}`,
	}
	c := connect(t).createIndex(t, mapping)
	for _, id := range []string{"0", "1"} {
		expect.NoError(t, c.bulk(object{"index": object{"_id": id}}, object{"embedding": vector, "lotus_sketch": "b047badd8a" + normalizedSketch}))
	}
	expect.NoError(t, c.refresh())

	store := expect.Must(c.Open()).(searcher).Store
	for _, outdated := range [][]string{{"0", "1"}, nil} {
		expect.Equal(t, listOutdated(t, store), outdated)
		hits, _, err := store.Search(ctx, Query{Vector: vector}, Options{K: 2, Rule: filter.Distinct(1), MaxDistance: filter.Within(1)})
		expect.True(t, err == nil && len(hits) == 1, "got %v, %v", hits, err)
		expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: len(outdated)})
	}
}
