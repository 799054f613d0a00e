//go:build storebench

package pgvector

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/remote/storebench"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
)

func BenchmarkAnswers(b *testing.B) {
	s := startServer(b)
	storebench.MeasureAnswers(b, s.create, func(filled storetest.Collection[map[string]any]) { s.exec(b, `VACUUM `+filled.(collection).name) })
}

func BenchmarkSpeed(b *testing.B) {
	s := startServer(b)
	storebench.MeasureSpeed(b, s.create, func(filled storetest.Collection[map[string]any], efSearch int) []storebench.Variant {
		name := filled.(collection).name
		s.exec(b, `VACUUM ANALYZE `+name)
		var size float64
		expect.NoError(b, s.QueryRow(ctx, `SELECT avg(pg_column_size(lotus_sketch)) FROM `+name).Scan(&size))
		fmt.Printf("A sketch takes %.0f bytes.\n", size)

		// The peers only fetch. What they would then do with the vectors is left out.
		narrow, wide := s.connect(b, " enable_seqscan=off"), s.connect(b, fmt.Sprintf(" hnsw.ef_search=%d enable_seqscan=off", efSearch))
		fetch := func(conn *pgx.Conn, n int, columns string, into ...any) func([]float32) error {
			sql := fmt.Sprintf(`SELECT id, embedding <=> $1 AS distance%s FROM %s ORDER BY distance LIMIT %d`, columns, name, n)
			into = append([]any{new(int64), new(float64)}, into...)
			return func(query []float32) error {
				rows, _ := conn.Query(ctx, sql, formatVector(query))
				_, err := pgx.ForEachRow(rows, into, func() error {
					if encoded, ok := into[len(into)-1].(*[]byte); ok {
						decodeVector(*encoded)
					}
					return nil
				})
				return err
			}
		}
		diverse := func(c Config) func([]float32) error {
			store := expect.Must(Open(ctx, narrow, c))
			return func(query []float32) error {
				_, _, err := store.Search(ctx, Query{Vector: query}, Options{K: 10})
				return err
			}
		}
		return []storebench.Variant{
			{Name: "Plain top ten of equal recall", Search: fetch(wide, 10, "")},
			{Name: "Diverse, from sketches", Search: diverse(Config{Table: name})},
			{Name: "Diverse, from vectors", Search: diverse(Config{Table: name, Sketch: "none"})},
			{Name: "Plain top ten at pgvector's default", Search: fetch(narrow, 10, "")},
			{Name: "Fetching 40 vectors, in binary", Search: fetch(wide, 40, ", vector_send(embedding)", new([]byte))},
			{Name: "Fetching 40 vectors, as text", Search: fetch(wide, 40, ", embedding", new(string))},
		}
	})
}
