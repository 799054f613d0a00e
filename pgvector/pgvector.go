// Package pgvector returns diverse results from a PostgreSQL table that other
// programs may be writing to. It needs no cgo.
//
// [Open] changes nothing, and its searches compare the candidates' vectors.
// [Prepare] adds a column in which each document carries a short sketch of its
// vector, and [Store.Fill] fills it in. A search then fetches only the vectors
// of documents that have no current sketch.
package pgvector

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/lotusfilter/lotusfilter/internal/remote"
)

// DB is a *pgxpool.Pool or, for one goroutine, a *pgx.Conn. [Open] and
// [Store.Search] also take a pgx.Tx, and leave its settings as they were.
type DB interface {
	Begin(ctx context.Context) (pgx.Tx, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

// Config names a table and its columns. Names are taken as they are, as if quoted.
type Config struct {
	// Schema holds the table. By default the search path finds it.
	Schema string
	// Table is a table or, except for Prepare, a view.
	Table string
	// ID is a column of any type. Prepare needs a unique key, which may have other
	// columns, such as a tenant. The default is "id".
	ID string
	// Vector is a column of type vector or halfvec. The default is "embedding".
	Vector string
	// Sketch is the column that Prepare adds. The default is "lotus_sketch".
	Sketch string
	// Operator is the distance to search by: "<=>", "<->" or "<#>". The default
	// is the one that Prepare saved, or else that of the vector column's index.
	Operator string
	// Unit is the distance scale: the distance between unrelated vectors. By default
	// it is measured, which an empty table does not allow. The value that Prepare
	// saved overrides it.
	Unit float32
}

// A Store searches one table. It is safe for concurrent use if its DB is.
type Store struct {
	db     DB
	config Config
	layout *layout
	scheme *remote.Scheme
}

// Open reads how a table is laid out, checks that it can be searched, and changes nothing.
func Open(ctx context.Context, db DB, c Config) (s *Store, err error) {
	c.ID = cmp.Or(c.ID, "id")
	c.Vector = cmp.Or(c.Vector, "embedding")
	c.Sketch = cmp.Or(c.Sketch, "lotus_sketch")
	if c.Table == "" {
		return nil, errors.New("Config.Table is empty")
	}
	s = &Store{db: db, config: c}
	if s.layout, err = readLayout(ctx, db, c); err != nil {
		return nil, err
	}
	if s.scheme, err = s.loadScheme(ctx); err != nil {
		return nil, err
	}
	probe := remote.Request{Vector: make([]float32, s.scheme.Dim), EfSearch: 1, Vectors: !s.scheme.Saved}
	if _, err := (source{Store: s}).FindBest(ctx, probe); err != nil {
		return nil, fmt.Errorf("%s cannot be searched: %w", s.layout.table, err)
	}
	return s, nil
}
