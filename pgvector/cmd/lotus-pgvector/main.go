// Command lotus-pgvector fills in the sketches of a PostgreSQL table.
package main

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/lotusfilter/lotusfilter/internal/remote/command"
	"github.com/lotusfilter/lotusfilter/pgvector"
)

func main() {
	cmd := &cobra.Command{
		Use:   "lotus-pgvector DATABASE_URL TABLE",
		Short: "Fill in the sketches of a PostgreSQL table",
		Long: `Fill in the sketches of a PostgreSQL table.

The first run adds a column and a trigger, and prints their SQL before it does.
Any number of workers share the work, and one may be killed at any time.
PGPASSWORD and PostgreSQL's other variables complete the URL.`,
		Example: "  lotus-pgvector postgres://app@localhost/shop documents --follow 30s",
		Args:    cobra.ExactArgs(2),
	}
	var c pgvector.Config
	cmd.Flags().StringVar(&c.Schema, "schema", "", "the table's schema (default: from the search path)")
	cmd.Flags().StringVar(&c.ID, "id", "", "the column of ids (default id)")
	cmd.Flags().StringVar(&c.Vector, "vector", "", "the column of vectors (default embedding)")
	cmd.Flags().StringVar(&c.Sketch, "sketch", "", "the column to add (default lotus_sketch)")
	cmd.Flags().StringVar(&c.Operator, "operator", "", "the distance: '<=>', '<->' or '<#>' (default: that of the vector index)")

	command.Main(cmd, &c.Unit, func(ctx context.Context, args []string, approve func(string) error) (command.Worker, error) {
		db, err := pgxpool.New(ctx, args[0])
		if err != nil {
			return nil, err
		}
		c.Table = args[1]
		return pgvector.Prepare(ctx, db, c, approve)
	})
}
