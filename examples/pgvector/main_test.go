package main

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
)

func TestDiversifiesRowsOfARealServer(t *testing.T) {
	ctx, url := context.Background(), storetest.StartPostgres(t)
	db := expect.Must(pgx.Connect(ctx, url))
	defer db.Close(ctx)
	expect.Must(db.Exec(ctx, `CREATE EXTENSION vector; CREATE TABLE documents (id bigint PRIMARY KEY, body text, embedding vector(16))`))
	rng := oracle.Rand(1)
	others := oracle.Gaussian(rng, make([]float32, 16), 1, 500)
	for i, v := range slices.Concat(others, oracle.Gaussian(rng, others[0], 0.01, 60)) {
		body := "distinct"
		if i == 0 || i >= len(others) {
			body = "boilerplate"
		}
		expect.Must(db.Exec(ctx, `INSERT INTO documents VALUES ($1, $2, $3::real[]::vector)`, 1000+i, body, v))
	}
	expect.Must(db.Exec(ctx, `INSERT INTO documents VALUES (1, 'not embedded yet', NULL); CREATE INDEX ON documents USING hnsw (embedding vector_cosine_ops)`))

	var out strings.Builder
	expect.NoError(t, run(ctx, []string{url, "1000"}, &out))
	plain, diverse, _ := strings.Cut(out.String(), "Diverse")
	expect.Equal(t, []int{strings.Count(plain, "boilerplate"), strings.Count(diverse, "boilerplate"), strings.Count(diverse, "distinct")}, []int{k, 1, k - 1})
	expect.ErrorContains(t, run(ctx, []string{url, "7"}, &out), "document 7")
}
