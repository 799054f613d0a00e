// Command pgvector diversifies what a pgvector query returns, with no cgo.
//
// It reads the table documents (id bigint, body text, embedding vector), changes
// nothing, and prints the plain and the diverse neighbours of one document:
//
//	go run . postgres://user@localhost/database 42
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/pgvector"
)

const k = 5

func main() {
	if err := run(context.Background(), os.Args[1:], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) != 2 {
		return errors.New("usage: pgvector DATABASE_URL DOCUMENT_ID")
	}
	id, err := strconv.ParseInt(args[1], 10, 64)
	if err != nil {
		return err
	}
	db, err := pgx.Connect(ctx, args[0])
	if err != nil {
		return err
	}
	defer db.Close(ctx)

	// This uses the documents' sketches if lotus-pgvector has made them, and else their vectors.
	store, err := pgvector.Open(ctx, db, pgvector.Config{Table: "documents", Operator: "<=>"})
	if err != nil {
		return err
	}

	// A service would get this vector from its embedding model.
	query := pgvector.Query{Columns: []string{"body"}}
	if err := db.QueryRow(ctx, `SELECT embedding::real[] FROM documents WHERE id = $1`, id).Scan(&query.Vector); err != nil {
		return fmt.Errorf("document %d: %w", id, err)
	}

	printResults := func(title string, o pgvector.Options) error {
		hits, _, err := store.Search(ctx, query, o)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, title)
		for _, hit := range hits {
			fmt.Fprintf(out, "  %.3f %s %q\n", hit.Distance, hit.ID, hit.Fields["body"])
		}
		return nil
	}
	if err := printResults("Plain", pgvector.Options{K: k, Rule: filter.Adaptive(0)}); err != nil {
		return err
	}
	return printResults("Diverse", pgvector.Options{K: k})
}
