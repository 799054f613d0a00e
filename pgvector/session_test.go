package pgvector

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

func (s *server) testCallersTransaction(t *testing.T) {
	c, vectors := s.createSmallTable(t)
	expect.Must(c.Prepare(0, nil))
	// In the first case, the connection has not loaded pgvector yet.
	for setup, expected := range map[string]string{
		`SELECT`: "40 off on",
		`SET hnsw.ef_search = 17; SET LOCAL hnsw.iterative_scan = strict_order; SET enable_seqscan = off`: "17 strict_order off",
	} {
		tx := expect.Must(s.connect(t, "").Begin(ctx))
		expect.Must(tx.Exec(ctx, setup))
		store := expect.Must(Open(ctx, tx, Config{Table: c.name}))
		for _, efSearch := range []int{0, 300} {
			_, _, err := store.Search(ctx, Query{Vector: vectors[0], EfSearch: efSearch}, Options{K: 5})
			expect.NoError(t, err)
		}
		var got string
		expect.NoError(t, tx.QueryRow(ctx, `SELECT concat_ws(' ',
			current_setting('hnsw.ef_search'), current_setting('hnsw.iterative_scan'), current_setting('enable_seqscan'))`).Scan(&got))
		expect.Equal(t, got, expected)

		// The worker would commit the transaction, or make its commit asynchronous.
		for _, db := range []DB{tx, tx.Conn()} {
			_, err := expect.Must(Open(ctx, db, Config{Table: c.name})).Fill(ctx, nil)
			expect.ErrorContains(t, err, "in a transaction")
		}
		expect.NoError(t, tx.Rollback(ctx))
	}
}

func (s *server) testPrepareBehindTransaction(t *testing.T) {
	c, _ := s.createSmallTable(t)
	blocker := expect.Must(s.connect(t, "").Begin(ctx))
	expect.Must(blocker.Exec(ctx, `SELECT FROM `+c.name))

	deadline, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	_, err := Prepare(deadline, s, Config{Table: c.name}, nil)
	expect.Is(t, err, context.DeadlineExceeded)

	prepared := make(chan error, 1)
	go func() {
		_, err := c.Prepare(0, nil)
		prepared <- err
	}()
	reader := s.connect(t, " lock_timeout=1s")
	for start := time.Now(); time.Since(start) < 1500*time.Millisecond; time.Sleep(5 * time.Millisecond) {
		_, err := reader.Exec(ctx, `SELECT FROM `+c.name)
		expect.NoError(t, err)
	}
	expect.Equal(t, len(prepared), 0)
	expect.NoError(t, blocker.Commit(ctx))
	expect.NoError(t, <-prepared)
}

func (s *server) testUserTriggers(t *testing.T) {
	c, _ := s.createSmallTable(t)
	expect.Must(c.Prepare(0, nil))
	conn := s.connectAs(t, "trigger_worker")
	s.exec(t, fmt.Sprintf(`GRANT SELECT, UPDATE ON %[1]s TO trigger_worker;
		CREATE FUNCTION mark_changed() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.tenant := 'changed'; RETURN NEW; END$$;
		CREATE TRIGGER touch BEFORE UPDATE ON %[1]s FOR EACH ROW EXECUTE FUNCTION mark_changed()`, c.name))
	store := expect.Must(Open(ctx, conn, Config{Table: c.name}))
	for _, step := range []struct{ change, phrase string }{
		{`SELECT FROM %s`, "GRANT SET ON PARAMETER"},
		{`GRANT SET ON PARAMETER session_replication_role TO trigger_worker; SELECT FROM %s`, ""},
		{`ALTER TABLE %s ENABLE ALWAYS TRIGGER touch`, "UPDATE OF"},
		{`DROP TRIGGER touch ON %[1]s; REVOKE SET ON PARAMETER session_replication_role FROM trigger_worker;
			CREATE TRIGGER touch BEFORE UPDATE OF embedding ON %[1]s FOR EACH ROW EXECUTE FUNCTION mark_changed()`, ""},
	} {
		s.exec(t, fmt.Sprintf(`ALTER TABLE %s ALTER lotus_sketch TYPE bytea USING NULL;`, c.name)+fmt.Sprintf(step.change, c.name))
		progress, err := store.Fill(ctx, nil)
		if step.phrase != "" {
			expect.ErrorContains(t, err, `"touch"`, step.phrase)
		} else {
			expect.True(t, err == nil && progress == Progress{Written: 200}, "got %+v, %v", progress, err)
		}
		rows, _ := s.Query(ctx, `SELECT DISTINCT tenant FROM `+c.name)
		expect.Equal(t, expect.Must(pgx.CollectRows(rows, pgx.RowTo[string])), []string{"a"})
	}
}
