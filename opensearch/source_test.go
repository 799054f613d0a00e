package opensearch

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/table"
)

func createVersionedIndex(t *testing.T, isSourceDerived bool) (collection, *Store) {
	keyword := object{"type": "keyword"}
	c := connect(t).createIndex(t, object{"properties": object{
		"embedding": newVectorMapping(table.L2, 2), "version": keyword, "price": object{"type": "double"},
		"title": object{"type": "text", "fields": object{"raw": keyword}}, "note": object{"type": "text"},
		"release": object{"properties": object{"tags": keyword}},
	}}, object{"knn.derived_source.enabled": isSourceDerived})
	return c, expect.Must(Prepare(ctx, c, Config{Index: c.name, Unit: 1}, nil))
}

func (c collection) putDocument(t *testing.T, id, source string) {
	request := expect.Must(http.NewRequestWithContext(ctx, http.MethodPut, "/"+c.name+"/_doc/"+id+"?refresh=true", strings.NewReader(source)))
	request.Header.Set("Content-Type", "application/json")
	response := expect.Must(c.Perform(request))
	defer response.Body.Close()
	expect.Equal(t, response.StatusCode, http.StatusCreated)
}

func (c collection) getSource(t *testing.T, id string) string {
	var source json.RawMessage
	expect.NoError(t, c.call(http.MethodGet, "_source/"+id, nil, &source))
	return string(source)
}

func (c collection) countMatches(t *testing.T, query object) int {
	var reply struct{ Count int }
	expect.NoError(t, c.call(http.MethodPost, "_count", object{"query": query}, &reply))
	return reply.Count
}

func TestFillKeepsEveryByteOfTheSource(t *testing.T) {
	c, store := createVersionedIndex(t, false)
	sources := []string{
		`{"version": 1.10, "price":12345678901234567890.10,  "note":"\u00e9<&>", "embedding":[3.0,4e0]%s}`,
		"{\n  \"embedding\": [3, 4],\n  \"version\": 1e3\n%s}",
		`{"release":{"lotus_sketch":1} %s, "embedding":[3,4]}`,
	}
	c.putDocument(t, "0", fmt.Sprintf(sources[0], ""))
	c.putDocument(t, "1", fmt.Sprintf(sources[1], ""))
	c.putDocument(t, "2", fmt.Sprintf(sources[2], `,"lotus_sketch":null`))
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: 3})
	for id, source := range sources {
		expect.Equal(t, c.getSource(t, fmt.Sprint(id)), fmt.Sprintf(source, `,"lotus_sketch":"`+store.Sketch([]float32{3, 4})+`"`))
	}
}

func TestFillKeepsTermsThatADerivedSourceHasLost(t *testing.T) {
	c, store := createVersionedIndex(t, true)
	c.putDocument(t, "0", `{"version":1.10, "title":2.50, "release":{"tags":["a", 3.10, 1e3]}, "price":9.90, "embedding":[3,4]}`)
	c.putDocument(t, "1", `{"release.tags":4.10, "embedding":[3,4]}`)
	c.putDocument(t, "2", `{"note":5.10, "embedding":[3,4]}`)
	before := c.getSource(t, "2")

	progress, err := store.Fill(ctx, nil)
	expect.ErrorContains(t, err, `"2"`, `field "note"`, "Store.Sketch")
	expect.Equal(t, progress, Progress{Written: 2, Left: 1})
	expect.Equal(t, c.getSource(t, "2"), before)
	for term, field := range map[string]string{"1.10": "version", "2.50": "title", "3.10": "release.tags", "1e3": "release.tags", "4.10": "release.tags", "5.10": "note"} {
		expect.True(t, c.countMatches(t, object{"term": object{field: term}}) == 1, "%s has lost the term %s", field, term)
	}
}

func TestPipelinesDoNotAffectTheWorker(t *testing.T) {
	c, vectors := createSmallIndex(t)
	c.callCluster(t, http.MethodPut, "_ingest", "pipeline/"+c.name, object{"processors": []object{{"set": object{"field": "tenant", "value": "changed"}}}})
	c.callCluster(t, http.MethodPut, "_search", "pipeline/"+c.name, object{"request_processors": []object{
		{"filter_query": object{"query": object{"ids": object{"values": []string{"1", "2"}}}}},
	}})
	expect.NoError(t, c.call(http.MethodPut, "_settings", object{"index.default_pipeline": c.name, "index.search.default_pipeline": c.name}, nil))

	store := expect.Must(c.Prepare(1, nil)).(searcher)
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: 200})
	expect.True(t, strings.Contains(c.getSource(t, "7"), `"tenant":"a"`), "the ingest pipeline has run")
	// Searches and look-ups still pass through the user's pipeline.
	hits, _, err := store.Search(ctx, Query{Vector: vectors[1]}, Options{K: 5})
	expect.True(t, err == nil && len(hits) == 2, "got %v, %v", hits, err)
	_, _, err = store.Search(ctx, Query{Like: "3"}, Options{K: 5})
	expect.Is(t, err, table.ErrUnknownID)

	expect.NoError(t, c.call(http.MethodPut, "_settings", object{"index.final_pipeline": c.name}, nil))
	_, err = store.Fill(ctx, nil)
	expect.ErrorContains(t, err, "final pipeline", "Store.Sketch")
}
