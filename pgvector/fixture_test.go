package pgvector

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
	"github.com/lotusfilter/lotusfilter/table"
)

var ctx = context.Background()

// A server is a real PostgreSQL.
type server struct {
	*pgxpool.Pool
	url    string
	tables atomic.Int64
}

func startServer(t testing.TB) *server {
	url := storetest.StartPostgres(t)
	s := &server{Pool: expect.Must(pgxpool.New(ctx, url)), url: url}
	t.Cleanup(s.Close)
	s.exec(t, `CREATE EXTENSION vector`)
	return s
}

func (s *server) exec(t testing.TB, sql string, args ...any) {
	t.Helper()
	_, err := s.Exec(ctx, sql, args...)
	expect.NoError(t, err)
}

type collection struct {
	*server
	name string
}

func (s *server) create(t testing.TB, metric table.Metric, dim int, documents []storetest.Document) storetest.Collection[map[string]any] {
	c := collection{s, fmt.Sprint("documents", s.tables.Add(1))}
	s.exec(t, fmt.Sprintf(`CREATE TABLE %s (id bigint PRIMARY KEY, tenant text, embedding vector(%d))`, c.name, dim))
	expect.NoError(t, c.Write(documents...))
	class := []string{table.L2: "l2", table.Cosine: "cosine", table.InnerProduct: "ip"}[metric]
	s.exec(t, fmt.Sprintf(`SET LOCAL maintenance_work_mem = '1GB';
		CREATE INDEX ON %[1]s USING hnsw (embedding vector_%[2]s_ops); ANALYZE %[1]s`, c.name, class))
	return c
}

func (c collection) Write(documents ...storetest.Document) error {
	var batch pgx.Batch
	for _, d := range documents {
		batch.Queue(`INSERT INTO `+c.name+` (id, tenant, embedding) VALUES ($1, $2, $3::real[]::vector)
			ON CONFLICT ON CONSTRAINT `+c.name+`_pkey DO UPDATE SET tenant = excluded.tenant, embedding = excluded.embedding`, d.ID, d.Tenant, d.Vector)
	}
	return c.SendBatch(ctx, &batch).Close()
}

func (c collection) Delete(id string) error {
	_, err := c.Exec(ctx, `DELETE FROM `+c.name+` WHERE id = $1`, id)
	return err
}

func (c collection) Open() (storetest.Store[map[string]any], error) {
	store, err := Open(ctx, c.Pool, Config{Table: c.name})
	return searcher{store}, err
}

func (c collection) Prepare(distanceScale float32, approve func(string) error) (storetest.Store[map[string]any], error) {
	store, err := Prepare(ctx, c.Pool, Config{Table: c.name, Unit: distanceScale}, approve)
	return searcher{store}, err
}

type searcher struct{ *Store }

func (s searcher) Find(q storetest.Query, o Options) ([]Hit, filter.Report, error) {
	query := Query{Vector: q.Vector, Like: q.Like, EfSearch: q.EfSearch, Columns: []string{"tenant"}}
	var args parameters
	if q.Tenant != "" {
		query.Where = "tenant = " + args.add(q.Tenant) + " -- a comment must not swallow the rest"
	}
	if q.Boost != "" {
		score := "1000 * (tenant = " + args.add(q.Boost) + ")::int - (embedding <-> " + args.add(formatVector(q.Vector)) + ")"
		query.Vector = nil
		query.Ranking = func(int) string { return "SELECT id, " + score + " FROM " + s.config.Table }
	}
	query.Args = args
	return s.Search(ctx, query, o)
}

func (searcher) GetTenant(hit Hit) string { return hit.Fields["tenant"].(string) }
