package pgvector

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
	"github.com/lotusfilter/lotusfilter/table"
)

// expectOneOf checks that a search returns only one of two documents that have the same vector.
func expectOneOf(t *testing.T, store *Store, vector []float32, first, second string) {
	t.Helper()
	hits, _, err := store.Search(ctx, Query{Vector: vector}, Options{K: 2, Rule: filter.Distinct(1), Hidden: true})
	expect.NoError(t, err)
	expect.Equal(t, storetest.GetIDs(append(hits[:1], hits[0].Hidden...)), []string{first, second})
}

// Each change gives document 7 the vector of document 0, and a sketch that is not for that vector or that table.
func (s *server) testOutdatedSketches(t *testing.T) {
	for name, change := range map[string]string{
		"a copy from a table of another scale": `DELETE FROM {t} WHERE id = 7;
			INSERT INTO {t} SELECT 7, tenant, embedding, lotus_sketch FROM {other} WHERE id = 0`,
		"a renamed vector column": `ALTER TABLE {t} ADD next vector(32);
			UPDATE {t} SET next = CASE id WHEN 7 THEN (SELECT embedding FROM {t} WHERE id = 0) ELSE embedding END;
			ALTER TABLE {t} RENAME embedding TO previous; ALTER TABLE {t} RENAME next TO embedding`,
		"a child table": `CREATE TABLE {t}_child () INHERITS ({t});
			INSERT INTO {t}_child SELECT * FROM {t} WHERE id = 7; DELETE FROM ONLY {t} WHERE id = 7;
			UPDATE {t} SET embedding = (SELECT embedding FROM {t} WHERE id = 0) WHERE id = 7`,
	} {
		t.Run(name, func(t *testing.T) {
			c, vectors := s.createSmallTable(t)
			other, _ := s.createSmallTable(t)
			expect.Must(expect.Must(other.Prepare(0.3, nil)).Fill(ctx, nil))
			store := storetest.PrepareAndFill(t, c).(searcher).Store
			s.exec(t, strings.NewReplacer("{t}", c.name, "{other}", other.name).Replace(change))

			expect.Equal(t, listOutdated(t, store), []string{"7"})
			expectOneOf(t, store, vectors[0], "0", "7")
			expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: 1})
			expect.Equal(t, listOutdated(t, store), nil)
			expectOneOf(t, store, vectors[0], "0", "7")
		})
	}
}

// firstFormSQL prepares a table as the first release did.
const firstFormSQL = `
	ALTER TABLE %[1]s ADD COLUMN lotus_sketch bytea;
	COMMENT ON COLUMN %[1]s.lotus_sketch IS '{"lotusfilter":1,"of":"embedding","metric":1,"dim":300,"unit":0.95}';
	CREATE FUNCTION lotus_sketch_%[1]s() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.lotus_sketch := NULL; RETURN NEW; END';
	CREATE TRIGGER zz_lotus_sketch BEFORE INSERT OR UPDATE ON %[1]s FOR EACH ROW
		WHEN (NEW.lotus_sketch IS NOT NULL AND substr(NEW.lotus_sketch, 1, 8) IS DISTINCT FROM substr(sha256(vector_send(NEW.embedding::vector)), 1, 8))
		EXECUTE FUNCTION lotus_sketch_%[1]s();
	ALTER TABLE %[1]s ENABLE ALWAYS TRIGGER zz_lotus_sketch`

func (s *server) testFirstSketchForm(t *testing.T) {
	vector := storetest.GenerateGoldenVector()
	c := s.create(t, table.Cosine, len(vector), storetest.NewDocuments(0, "a", [][]float32{vector, vector})).(collection)
	s.exec(t, fmt.Sprintf(firstFormSQL, c.name))
	s.exec(t, `UPDATE `+c.name+` SET lotus_sketch = decode($1, 'hex')`, normalizedSketch)

	store := expect.Must(c.Open()).(searcher).Store
	expect.Equal(t, listOutdated(t, store), []string{"0", "1"})
	expectSuppressed := func() {
		hits, _, err := store.Search(ctx, Query{Vector: vector}, Options{K: 2, Rule: filter.Distinct(1), MaxDistance: filter.Within(1)})
		expect.True(t, err == nil && len(hits) == 1, "got %v, %v", hits, err)
	}
	expectSuppressed()
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: 2})
	expect.Equal(t, listOutdated(t, store), nil)
	expectSuppressed()

	// This is the changelog's step.
	s.exec(t, fmt.Sprintf(`DROP FUNCTION lotus_sketch_%s CASCADE; DROP INDEX %[1]s_embedding_idx; ALTER TABLE %[1]s ALTER embedding TYPE halfvec(300)`, c.name))
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)).Left, 0)
}

func (s *server) testHalfvecSketches(t *testing.T) {
	c, vectors := s.createSmallTable(t)
	running := storetest.PrepareAndFill(t, c).(searcher).Store
	s.exec(t, fmt.Sprintf(`DROP INDEX %s_embedding_idx; ALTER TABLE %[1]s ALTER embedding TYPE halfvec(32)`, c.name))
	expect.Equal(t, expect.Must(running.Fill(ctx, nil)), Progress{Written: 200})

	store := expect.Must(c.Open()).(searcher).Store
	for i, vector := range vectors {
		s.exec(t, `INSERT INTO `+c.name+` VALUES ($1, 'a', $2, $3)`, 1000+i, formatVector(vector), store.Sketch(vector))
	}
	expect.Equal(t, listOutdated(t, store), nil)
	expectOneOf(t, store, vectors[0], "0", "1000")
}
