package pgvector

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lotusfilter/lotusfilter/internal/remote"
)

// PostgreSQL's error codes.
const (
	lockNotAvailable      = "55P03"
	insufficientPrivilege = "42501"
)

func hasErrorCode(err error, code string) bool {
	var serverErr *pgconn.PgError
	return errors.As(err, &serverErr) && serverErr.Code == code
}

// Prepare is [Open] for a table that is to carry sketches. If the table has no
// column for them, Prepare adds one. It first passes the SQL to approve, whose
// error stops it. A nil approve accepts the change.
//
// While other transactions use the table, it retries for up to a minute, and delays
// their queries by at most 50 ms at a time. Any number of programs may call it at
// once, and all get the same settings.
func Prepare(ctx context.Context, db DB, c Config, approve func(change string) error) (*Store, error) {
	s, err := Open(ctx, db, c)
	if err != nil || s.scheme.Saved {
		return s, err
	}
	change, err := s.buildPrepareSQL(ctx)
	if err != nil {
		return nil, err
	}
	if approve != nil {
		if err := approve(change); err != nil {
			return nil, err
		}
	}

	changeErr := s.alterTable(ctx, change)
	// changeErr does not matter if another program made the change first.
	s, err = Open(ctx, db, c)
	if err != nil || !s.scheme.Saved {
		return nil, fmt.Errorf("adding the column for sketches: %w", errors.Join(changeErr, err))
	}
	return s, nil
}

// buildPrepareSQL returns the statements that prepare the table.
func (s *Store) buildPrepareSQL(ctx context.Context) (string, error) {
	if err := s.checkWritable(); err != nil {
		return "", err
	}
	settings, err := s.scheme.MarshalSettings()
	if err != nil {
		return "", err
	}
	// COMMENT takes no parameters, so the server quotes its string.
	var comment string
	err = s.db.QueryRow(ctx, `SELECT quote_literal($1::text)`, settings).Scan(&comment)
	return fmt.Sprintf("ALTER TABLE %[1]s ADD COLUMN %[2]s bytea;\nCOMMENT ON COLUMN %[1]s.%[2]s IS %[3]s;",
		s.layout.table, quoteIdentifier(s.config.Sketch), comment), err
}

// checkWritable returns why Prepare and the worker cannot write through this store, or nil.
func (s *Store) checkWritable() error {
	conn, _ := s.db.(*pgx.Conn)
	if holder, ok := s.db.(interface{ Conn() *pgx.Conn }); ok {
		conn = holder.Conn()
	}
	switch l := s.layout; {
	case conn != nil && conn.PgConn().TxStatus() != 'I':
		return errors.New("the connection is in a transaction, but Prepare and Fill commit their own: pass a pool or an idle connection")
	case !l.isOrdinary:
		return fmt.Errorf("%s is a view or a foreign table, which cannot carry sketches: search it with Open", l.table)
	case l.key == nil:
		return fmt.Errorf("%s has no unique index on %s, and no primary key: the worker needs one to find documents", l.table, l.id.Name)
	}
	return nil
}

// alterTable runs the change as soon as no other transaction uses the table.
func (s *Store) alterTable(ctx context.Context, change string) error {
	const timeout, interval = time.Minute, 500 * time.Millisecond
	// The first lock blocks no query, and waiting for it cancels an autovacuum.
	// All queries queue behind the wait for the second, which ALTER TABLE takes.
	sql := "SET LOCAL lock_timeout = '5s'; LOCK TABLE " + s.layout.table + " IN SHARE UPDATE EXCLUSIVE MODE;" +
		"SET LOCAL lock_timeout = '50ms';\n" + change
	for start := time.Now(); ; {
		err := pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, sql)
			return err
		})
		if !hasErrorCode(err, lockNotAvailable) {
			return err
		}
		if time.Since(start) > timeout || remote.Sleep(ctx, interval) != nil {
			return fmt.Errorf("other transactions kept a lock on %s: %w", s.layout.table, errors.Join(err, ctx.Err()))
		}
	}
}
