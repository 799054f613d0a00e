package opensearch

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	client "github.com/opensearch-project/opensearch-go/v4"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
	"github.com/lotusfilter/lotusfilter/table"
)

var ctx = context.Background()

// A cluster is a real one, from cluster.sh.
type cluster struct {
	*client.Client
	urls []string
}

func connect(t testing.TB) cluster {
	urls := strings.Split(storetest.RequireEnv(t, "LOTUS_OPENSEARCH", "run the tests under opensearch/cluster.sh"), ",")
	return cluster{expect.Must(client.NewClient(client.Config{Addresses: urls})), urls}
}

type collection struct {
	cluster
	name string
	// routing holds the routing value of each tenant, if documents are routed.
	routing map[string]string
}

func (c collection) call(method, endpoint string, body, result any) error {
	var encoded []byte
	if body != nil {
		encoded = expect.Must(json.Marshal(body))
	}
	return c.send(method, endpoint, encoded, result)
}

func (c collection) send(method, endpoint string, body []byte, result any) error {
	return sendRequest(ctx, c.Client, method, c.name, endpoint, body, result)
}

func newVectorMapping(metric table.Metric, dim int) object {
	return object{"type": "knn_vector", "dimension": dim, "method": object{"name": "hnsw", "engine": "lucene", "space_type": spaces[metric]}}
}

// createIndex makes one with a shard for each node, and a replica of each if there are several.
// overrides holds other settings.
func (c cluster) createIndex(t testing.TB, mappings object, overrides ...object) collection {
	index := collection{cluster: c, name: "lotus-test-" + strings.ToLower(rand.Text())}
	replicas := min(1, len(c.urls)-1)
	settings := object{"knn": true, "number_of_shards": len(c.urls), "number_of_replicas": replicas}
	for _, override := range overrides {
		maps.Copy(settings, override)
	}
	expect.NoError(t, index.call(http.MethodPut, "?wait_for_active_shards=all", object{"settings": object{"index": settings}, "mappings": mappings}, nil))
	t.Cleanup(func() { expect.NoError(t, index.call(http.MethodDelete, "", nil, nil)) })
	return index
}

func (c cluster) create(t testing.TB, metric table.Metric, dim int, documents []storetest.Document) storetest.Collection[json.RawMessage] {
	index := c.createIndex(t, object{"dynamic": "strict", "properties": object{"tenant": object{"type": "keyword"}, "embedding": newVectorMapping(metric, dim)}})
	expect.NoError(t, index.Write(documents...))
	return index
}

func (c collection) Write(documents ...storetest.Document) error {
	for batch := range slices.Chunk(documents, 2000) {
		var lines []object
		for _, d := range batch {
			action := object{"_id": d.ID, "retry_on_conflict": 5}
			if c.routing != nil {
				action["routing"] = c.routing[d.Tenant]
			}
			lines = append(lines,
				object{"update": action},
				object{"doc": object{"tenant": d.Tenant, "embedding": d.Vector}, "doc_as_upsert": true})
		}
		if err := c.bulk(lines...); err != nil {
			return err
		}
	}
	return c.refresh()
}

func (c collection) Delete(id string) error {
	if err := c.bulk(object{"delete": object{"_id": id}}); err != nil {
		return err
	}
	return c.refresh()
}

func (c collection) refresh() error { return c.call(http.MethodPost, "_refresh", nil, nil) }

func (c collection) bulk(lines ...object) error {
	var body bytes.Buffer
	for _, line := range lines {
		body.Write(append(expect.Must(json.Marshal(line)), '\n'))
	}
	var reply struct {
		Errors bool
		Items  json.RawMessage
	}
	err := c.send(http.MethodPost, "_bulk", body.Bytes(), &reply)
	if reply.Errors {
		return fmt.Errorf("writing: %.1000s", reply.Items)
	}
	return err
}

func (c collection) Open() (storetest.Store[json.RawMessage], error) {
	store, err := Open(ctx, c.Client, Config{Index: c.name})
	return searcher{store}, err
}

func (c collection) Prepare(distanceScale float32, approve func(string) error) (storetest.Store[json.RawMessage], error) {
	store, err := Prepare(ctx, c.Client, Config{Index: c.name, Unit: distanceScale}, approve)
	return searcher{store}, err
}

type searcher struct{ *Store }

func newTenantQuery(name string) object { return object{"term": object{"tenant": name}} }

func (s searcher) Find(q storetest.Query, o Options) ([]Hit, filter.Report, error) {
	query := Query{Vector: q.Vector, Like: q.Like, EfSearch: q.EfSearch, Fields: []string{"tenant"}}
	if q.Tenant != "" {
		query.Filter = newTenantQuery(q.Tenant)
	}
	if q.Boost != "" {
		query.Ranking = func(knn any, _ int) map[string]any {
			boosted := object{"constant_score": object{"filter": newTenantQuery(q.Boost), "boost": 10}}
			return object{"query": object{"bool": object{"should": []any{knn, boosted}}}}
		}
	}
	return s.Search(ctx, query, o)
}

func (searcher) GetTenant(hit Hit) string {
	var fields struct{ Tenant string }
	if err := json.Unmarshal(hit.Fields, &fields); err != nil {
		panic(err)
	}
	return fields.Tenant
}
