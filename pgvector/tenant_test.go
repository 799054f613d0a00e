package pgvector

import (
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
)

func (s *server) createTenantTable(t *testing.T) collection {
	c := collection{s, fmt.Sprint("documents", s.tables.Add(1))}
	s.exec(t, fmt.Sprintf(`CREATE TABLE %s (id bigint, tenant text, embedding vector(%d), PRIMARY KEY (tenant, id));
		CREATE INDEX ON %[1]s USING hnsw (embedding vector_l2_ops)`, c.name, storetest.Dim))
	return c
}

func (s *server) testTenants(t *testing.T) {
	c := s.createTenantTable(t)
	storetest.RunTenantModel(t, c, []string{"acme", "globex", "initech"}, func(tenant, id string) error {
		_, err := s.Exec(ctx, `DELETE FROM `+c.name+` WHERE tenant = $1 AND id = $2`, tenant, id)
		return err
	})
}

func (s *server) testRankingsObeyWhere(t *testing.T) {
	c, vectors := s.createTenantTable(t), storetest.GenerateUnrelated(oracle.Rand(1), 3000)
	expect.NoError(t, c.Write(slices.Concat(storetest.NewDocuments(0, "own", vectors[:50]), storetest.NewDocuments(0, "other", vectors))...))
	store := expect.Must(Open(ctx, s, Config{Table: c.name}))
	search := func(from, where string) ([]string, error) {
		ranking := func(n int) string {
			return fmt.Sprintf(`SELECT id, id * $1::int FROM %s ORDER BY 2 DESC LIMIT %d`, from, n)
		}
		hits, _, err := store.Search(ctx, Query{Ranking: ranking, Where: where, Args: []any{1}}, Options{K: 2})
		return storetest.GetIDs(hits), err
	}
	// The other tenant's rows would fill any limit.
	expect.Equal(t, expect.Must(search(c.name, "tenant = 'own'")), []string{"49", "48"})
	// The join on the id would add the other tenant's rows.
	_, err := search(c.name+" WHERE tenant = 'own'", "")
	expect.ErrorContains(t, err, "ambiguous", "Query.Where")

	// A view has no key that could tell the tenants' rows apart.
	s.exec(t, `CREATE VIEW all_tenants AS SELECT * FROM `+c.name)
	view := searcher{expect.Must(Open(ctx, s, Config{Table: "all_tenants"}))}
	_, _, err = view.Find(storetest.Query{Vector: vectors[0]}, Options{K: 2})
	expect.ErrorContains(t, err, "ambiguous", "Query.Where")
	hits, _, err := view.Find(storetest.Query{Vector: vectors[0], Tenant: "own"}, Options{K: 1})
	expect.True(t, err == nil && hits[0].ID == "0" && view.GetTenant(hits[0]) == "own", "got %v, %v", hits, err)
}

// connectAs creates a role, and returns a connection that has it.
func (s *server) connectAs(t *testing.T, role string) *pgx.Conn {
	s.exec(t, `CREATE ROLE `+role+` LOGIN`)
	return s.connect(t, " user="+role)
}

func (s *server) connect(t testing.TB, parameters string) *pgx.Conn {
	conn := expect.Must(pgx.Connect(ctx, s.url+parameters))
	t.Cleanup(func() { conn.Close(ctx) })
	return conn
}

// testPermissions grants those that the manual lists, one at a time.
func (s *server) testPermissions(t *testing.T) {
	c, vectors := s.createSmallTable(t)
	conn, config := s.connectAs(t, "worker"), Config{Table: c.name, Unit: 1}
	_, err := Open(ctx, conn, config)
	expect.ErrorContains(t, err, "permission denied")
	s.exec(t, `GRANT SELECT ON `+c.name+` TO worker`)
	_, err = Prepare(ctx, conn, config, nil)
	expect.True(t, hasErrorCode(err, insufficientPrivilege), "got %v", err)

	expect.Must(c.Prepare(0, nil))
	store := expect.Must(Open(ctx, conn, config))
	hits, _, err := store.Search(ctx, Query{Vector: vectors[3]}, Options{K: 1})
	expect.True(t, err == nil && hits[0].ID == "3", "got %v, %v", hits, err)
	_, err = store.Fill(ctx, nil)
	expect.ErrorContains(t, err, "permission denied")

	s.exec(t, fmt.Sprintf(`GRANT UPDATE (lotus_sketch) ON %s TO worker;
		ALTER TABLE %[1]s ENABLE ROW LEVEL SECURITY; CREATE POLICY first_rows ON %[1]s USING (id < 50)`, c.name))
	progress, err := store.Fill(ctx, nil)
	expect.ErrorContains(t, err, "row-level security", "BYPASSRLS")
	expect.Equal(t, progress.Written, 50)
	s.exec(t, `ALTER ROLE worker BYPASSRLS`)
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: 150})
}
