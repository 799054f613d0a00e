package pgvector

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
)

// countScans returns the sequential scans of a table, and the scans of its vector index, that search makes.
func countScans(t *testing.T, conn *pgx.Conn, name string, search func()) (sequential, indexed int) {
	expect.NoError(t, pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		const sql = `SELECT pg_stat_get_xact_numscans($1::regclass) - $3, pg_stat_get_xact_numscans($2::regclass) - $4`
		expect.NoError(t, tx.QueryRow(ctx, sql, name, name+"_ann", 0, 0).Scan(&sequential, &indexed))
		search()
		return tx.QueryRow(ctx, sql, name, name+"_ann", sequential, indexed).Scan(&sequential, &indexed)
	}))
	return sequential, indexed
}

func (s *server) testIndexLayouts(t *testing.T) {
	conn := s.connect(t, "")
	for _, c := range []struct {
		name, columnType, index string
		rowCount, dim           int
	}{
		{"half_cast", "vector(32)", "hnsw ((embedding::halfvec(32)) halfvec_cosine_ops)", 300, 32},
		{"typed_cast", "vector", "hnsw ((embedding::vector(32)) vector_l2_ops)", 300, 32},
		{"toasted", "vector(768)", "hnsw (embedding vector_l2_ops) WITH (ef_construction = 32)", 6000, 768},
		{"inverted", "vector(32)", "ivfflat (embedding vector_l2_ops) WITH (lists = 50)", 5000, 32},
	} {
		t.Run(c.name, func(t *testing.T) {
			vectors := oracle.Gaussian(oracle.Rand(1), make([]float32, c.dim), 1, c.rowCount)
			s.exec(t, fmt.Sprintf(`CREATE TABLE %s (id bigint PRIMARY KEY, tenant text, embedding %s)`, c.name, c.columnType))
			expect.NoError(t, collection{s, c.name}.Write(storetest.NewDocuments(0, "a", vectors)...))
			s.exec(t, fmt.Sprintf(`CREATE INDEX %[1]s_ann ON %[1]s USING %[2]s; ANALYZE %[1]s`, c.name, c.index))
			store := expect.Must(Open(ctx, conn, Config{Table: c.name}))
			for _, efSearch := range []int{0, 500} {
				sequential, indexed := countScans(t, conn, c.name, func() {
					hits, _, err := store.Search(ctx, Query{Vector: vectors[5], EfSearch: efSearch}, Options{K: 10})
					// A graph of random vectors in 768 dimensions misses even some of those.
					expect.True(t, err == nil && len(hits) == 10 && (hits[0].ID == "5" || c.dim > 32), "got %v, %v", hits, err)
				})
				expect.True(t, sequential == 0 && indexed > 0, "EfSearch %d made %d sequential scans and %d of the index", efSearch, sequential, indexed)
			}
		})
	}

	// All 50 lists give what a scan gives, and one list does not.
	query := storetest.GenerateUnrelated(oracle.Rand(2), 1)[0]
	search := func(efSearch int) string {
		store := expect.Must(Open(ctx, conn, Config{Table: "inverted"}))
		hits, _, err := store.Search(ctx, Query{Vector: query, EfSearch: efSearch}, Options{K: 10})
		expect.NoError(t, err)
		return fmt.Sprint(storetest.GetIDs(hits))
	}
	oneList, allLists := search(1), search(50)
	s.exec(t, `DROP INDEX inverted_ann; CREATE INDEX ON inverted USING hnsw (embedding vector_l2_ops) WHERE false`)
	expect.True(t, allLists == search(0) && oneList != allLists, "got %s with 1 probe, and %s with 50", oneList, allLists)
}

func (s *server) testViewsAndGeneratedColumns(t *testing.T) {
	c, vectors := s.createSmallTable(t)
	expect.NoError(t, c.Write(storetest.Document{ID: "500", Tenant: "a", Vector: vectors[0]}))
	storetest.PrepareAndFill(t, c)
	for _, kind := range []string{"VIEW", "MATERIALIZED VIEW"} {
		config := Config{Table: kind}
		if kind != "VIEW" {
			config.Operator = "<=>" // it has no index
		}
		s.exec(t, fmt.Sprintf(`CREATE %s %q AS SELECT * FROM %s WHERE id <> 1`, kind, kind, c.name))
		expectOneOf(t, expect.Must(Open(ctx, s, config)), vectors[0], "0", "500")
		_, err := Prepare(ctx, s, config, nil)
		expect.ErrorContains(t, err, "is a view")
	}

	s.exec(t, `ALTER TABLE `+c.name+` ADD prefix vector(16) GENERATED ALWAYS AS (subvector(embedding, 1, 16)) STORED`)
	store := expect.Must(Prepare(ctx, s, Config{Table: c.name, Vector: "prefix", Sketch: "prefix_sketch", Operator: "<=>"}, nil))
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: 201})
	expect.NoError(t, c.Write(storetest.Document{ID: "500", Tenant: "a", Vector: vectors[2]}))
	expectOneOf(t, store, vectors[2][:16], "2", "500")
}

func (s *server) testExtensionOffSearchPath(t *testing.T) {
	s.exec(t, `CREATE DATABASE elsewhere`)
	conn := s.connect(t, " dbname=elsewhere")
	exec := func(sql string, args ...any) { expect.Must(conn.Exec(ctx, sql, args...)) }
	exec(`CREATE SCHEMA "My Extensions"; CREATE EXTENSION vector SCHEMA "My Extensions";
		CREATE TABLE documents (id int PRIMARY KEY, embedding "My Extensions".vector(32));
		CREATE INDEX documents_ann ON documents USING hnsw ((embedding::"My Extensions".halfvec(32)) "My Extensions".halfvec_l2_ops)`)
	vectors := storetest.GenerateUnrelated(oracle.Rand(1), 150)
	for i, vector := range append(vectors, vectors[0]) {
		exec(`INSERT INTO documents VALUES ($1, $2)`, i, formatVector(vector))
	}
	store := expect.Must(Prepare(ctx, conn, Config{Table: "documents"}, nil))
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: 151})
	sequential, _ := countScans(t, conn, "documents", func() { expectOneOf(t, store, vectors[0], "0", "150") })
	expect.Equal(t, sequential, 0)
}
