package pgvector

import (
	"encoding/hex"
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
	"github.com/lotusfilter/lotusfilter/table"
)

// The golden sketches of the first form, which has no digest of the settings.
const (
	unscaledSketch   = "a674c95418a3473861df39c64803425a2f9d6b2957b4bad87314a35ad6cb78d39dfd8eb9ab9a6a831682cded9ed6f36cd67789be11eae9ebbfa1fcda0350d73cbf93f449b9ad8391"
	normalizedSketch = "a674c95418a3473835fb23810000e231fbf1022ed2274b359ddcf5f121d21fee1e31f6e02020c182cd2a5f1f01321ee8bf5cfef2e4d1f20331e2b1f2101dd52ee10d0e0e00fc8101"
)

func TestGoldenSketches(t *testing.T) {
	encode := func(scheme *remote.Scheme, vector []float32) string {
		return hex.EncodeToString((&Store{layout: &layout{}, scheme: scheme}).Sketch(vector))
	}
	storetest.CheckGoldenSketches(t, encode, map[table.Metric]string{
		table.L2:           unscaledSketch + "c8760967f5884240",
		table.Cosine:       normalizedSketch + "c1b7ea8bb3534ef5",
		table.InnerProduct: unscaledSketch + "ecd23a989b106017",
	})
}

func TestPostgres(t *testing.T) {
	s := startServer(t)
	storetest.Run(t, s.create)
	t.Run("zero and missing vectors", s.testZeroAndMissingVectors)
	t.Run("special names and types", s.testSpecialNamesAndTypes)
	t.Run("unsupported tables", s.testUnsupportedTables)
	t.Run("sketches replace vectors", s.testSketchesReplaceVectors)
	t.Run("a locked row", s.testLockedRow)
	t.Run("a filter that exceeds the index scan limit", s.testIndexScanLimit)
	t.Run("without iterative scans", s.testWithoutIterativeScans)
	t.Run("tenants", s.testTenants)
	t.Run("rankings", s.testRankingsObeyWhere)
	t.Run("outdated sketches", s.testOutdatedSketches)
	t.Run("sketches of the first form", s.testFirstSketchForm)
	t.Run("halfvec", s.testHalfvecSketches)
	t.Run("index layouts", s.testIndexLayouts)
	t.Run("views and generated columns", s.testViewsAndGeneratedColumns)
	t.Run("the extension's schema", s.testExtensionOffSearchPath)
	t.Run("the caller's transaction", s.testCallersTransaction)
	t.Run("preparing behind a transaction", s.testPrepareBehindTransaction)
	t.Run("the user's triggers", s.testUserTriggers)
	t.Run("permissions and row-level security", s.testPermissions)
	t.Run("the command", func(t *testing.T) {
		c, _ := s.createSmallTable(t)
		storetest.CheckCommand(t, "./cmd/lotus-pgvector", s.url, c.name, `ADD COLUMN "lotus_sketch" bytea`)
	})
}

func (s *server) createSmallTable(t *testing.T) (collection, [][]float32) {
	vectors := storetest.GenerateUnrelated(oracle.Rand(1), 200)
	return s.create(t, table.Cosine, storetest.Dim, storetest.NewDocuments(0, "a", vectors)).(collection), vectors
}

func (s *server) testZeroAndMissingVectors(t *testing.T) {
	c, vectors := s.createSmallTable(t)
	expect.NoError(t, c.Write(
		storetest.Document{ID: "500", Tenant: "odd", Vector: make([]float32, storetest.Dim)},
		storetest.Document{ID: "501", Tenant: "odd"},
		storetest.Document{ID: "502", Tenant: "odd", Vector: vectors[0]}))
	for _, store := range []storetest.Store[map[string]any]{expect.Must(c.Open()), storetest.PrepareAndFill(t, c)} {
		hits, _, err := store.Find(storetest.Query{Vector: vectors[0], Tenant: "odd"}, Options{K: 5})
		expect.NoError(t, err)
		expect.Equal(t, storetest.GetIDs(hits), []string{"502"})

		// The user's own ranking can find them, and then they are close to nothing.
		hits, _, err = store.Find(storetest.Query{Vector: vectors[0], Tenant: "odd", Boost: "odd"}, Options{K: 5})
		expect.NoError(t, err)
		expect.Equal(t, storetest.GetIDs(hits), []string{"502", "500", "501"})
	}
}

func (s *server) testSpecialNamesAndTypes(t *testing.T) {
	config := Config{Schema: "My Schema", Table: `it's "odd"; $$`, ID: "Key", Vector: `v'\ $1`, Sketch: `s'$$"`, Operator: "<->"}
	name := quoteIdentifier(config.Schema, config.Table)
	s.exec(t, `CREATE SCHEMA "My Schema"`)
	s.exec(t, fmt.Sprintf(`CREATE TABLE %s ("Key" uuid PRIMARY KEY, %s halfvec, "order" int) PARTITION BY HASH ("Key");
		CREATE TABLE only_part PARTITION OF %[1]s FOR VALUES WITH (MODULUS 1, REMAINDER 0)`, name, quoteIdentifier(config.Vector)))
	vectors := storetest.GenerateUnrelated(oracle.Rand(1), 150)
	for i, vector := range slices.Concat(vectors, vectors) {
		s.exec(t, `INSERT INTO `+name+` VALUES (gen_random_uuid(), $1, $2)`, formatVector(vector), i%len(vectors))
	}

	store := expect.Must(Prepare(ctx, s, config, nil))
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: 300})
	hits, _, err := store.Search(ctx, Query{Vector: vectors[7], Columns: []string{"order"}}, Options{K: 2})
	expect.NoError(t, err)
	expect.True(t, hits[0].Fields["order"] == int32(7) && hits[1].Fields["order"] != int32(7), "got %v", hits)
	like, _, err := store.Search(ctx, Query{Like: hits[0].ID}, Options{K: 1})
	expect.NoError(t, err)
	expect.Equal(t, like[0].ID, hits[1].ID)
}

func (s *server) testUnsupportedTables(t *testing.T) {
	c, _ := s.createSmallTable(t)
	s.exec(t, `CREATE TABLE bare (id int PRIMARY KEY, embedding vector(2)); CREATE TABLE keyless (LIKE bare)`)
	expect.Must(Prepare(ctx, s, Config{Table: c.name}, nil))
	for phrase, config := range map[string]Config{
		"Config.Table is empty": {},
		`no table "absent"`:     {Table: "absent"},
		`no column "key"`:       {Table: c.name, ID: "key"},
		"no unique index":       {Table: "keyless", Operator: "<->", Unit: 1},
		"of type text":          {Table: c.name, Vector: "tenant"},
		"did not create it":     {Table: c.name, Sketch: "tenant"},
		"for <=>, not for <#":   {Table: c.name, Operator: "<#>"},
		"set Config.Operator":   {Table: "bare"},
		`operator is "<+>"`:     {Table: "bare", Operator: "<+>"},
		"(Config.Unit) is -1":   {Table: "bare", Operator: "<->", Unit: -1},
	} {
		_, err := Prepare(ctx, s, config, nil)
		expect.ErrorContains(t, err, phrase)
	}
}

func (s *server) testSketchesReplaceVectors(t *testing.T) {
	c, vectors := s.createSmallTable(t)
	store := storetest.PrepareAndFill(t, c).(searcher).Store
	insert := `INSERT INTO ` + c.name + ` VALUES ($1, 'a', $2, $3)`
	s.exec(t, insert, 1000, formatVector(vectors[0]), store.Sketch(vectors[0]))
	s.exec(t, insert, 1001, formatVector(vectors[0]), store.Sketch(vectors[1])) // copied from another document
	s.exec(t, `SET LOCAL session_replication_role = replica; UPDATE `+c.name+` SET embedding = embedding + embedding WHERE id = 5`)

	expect.Equal(t, listOutdated(t, store), []string{"1001", "5"})
}

// listOutdated returns the sorted ids of the documents that a search judges by their vectors.
func listOutdated(t *testing.T, store *Store) (ids []string) {
	request := remote.Request{Vector: slices.Repeat([]float32{1}, store.scheme.Dim), N: 1000, Exact: true, Vectors: !store.scheme.Saved}
	documents, err := source{Store: store}.FindBest(ctx, request)
	expect.NoError(t, err)
	for _, d := range documents {
		if d.Vector != nil {
			ids = append(ids, d.ID)
		}
	}
	return slices.Sorted(slices.Values(ids))
}

func (s *server) testLockedRow(t *testing.T) {
	c, vectors := s.createSmallTable(t)
	store := expect.Must(c.Prepare(0, nil)).(searcher)
	expect.NoError(t, pgx.BeginFunc(ctx, s, func(writer pgx.Tx) error {
		expect.Must(writer.Exec(ctx, `UPDATE `+c.name+` SET tenant = 'b', embedding = $1 WHERE id = 9`, formatVector(vectors[0])))
		expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: 199, Left: 1})
		return nil
	}))
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{Written: 1})
	var sketch []byte
	expect.NoError(t, s.QueryRow(ctx, `SELECT lotus_sketch FROM `+c.name+` WHERE id = 9 AND tenant = 'b'`).Scan(&sketch))
	expect.Equal(t, sketch, store.Sketch(vectors[0]))
}

// testWithoutIterativeScans searches as it must before pgvector 0.8, where an index returns 40 rows.
func (s *server) testWithoutIterativeScans(t *testing.T) {
	c, vectors := s.createSmallTable(t)
	expect.NoError(t, c.Write(storetest.NewDocuments(1000, "member", storetest.GenerateNearDuplicates(oracle.Rand(2), vectors[0], 1500))...))
	s.exec(t, `ANALYZE `+c.name)
	store := expect.Must(c.Open()).(searcher)
	expect.True(t, store.layout.hasIterativeScans, "the server's version was misread")

	store.layout.hasIterativeScans = false
	hits, report, err := store.Find(storetest.Query{Vector: vectors[0]}, Options{K: 5})
	expect.True(t, err == nil && len(hits) == 5 && !report.Dry, "got %v, %+v, %v", storetest.GetIDs(hits), report, err)
}

// testIndexScanLimit makes the index scan stop before it has visited enough rows of a tenant.
func (s *server) testIndexScanLimit(t *testing.T) {
	c, vectors := s.createSmallTable(t)
	expect.NoError(t, c.Write(storetest.NewDocuments(1000, "rare", storetest.GenerateUnrelated(oracle.Rand(2), 6))...))
	conn := expect.Must(pgx.Connect(ctx, s.url))
	defer conn.Close(ctx)
	expect.Must(conn.Exec(ctx, `SET enable_seqscan = off; SET enable_sort = off; SET hnsw.max_scan_tuples = 1`))

	store := searcher{expect.Must(Open(ctx, conn, Config{Table: c.name}))}
	hits, report, err := store.Find(storetest.Query{EfSearch: 2, Vector: vectors[0], Tenant: "rare"}, Options{K: 6})
	expect.True(t, err == nil && len(hits) == 6 && report.Rounds == 1, "got %v, %+v, %v", storetest.GetIDs(hits), report, err)

	var setting string
	expect.NoError(t, conn.QueryRow(ctx, `SHOW hnsw.iterative_scan`).Scan(&setting))
	expect.Equal(t, setting, "off")
}
