package pgvector

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lotusfilter/lotusfilter/internal/remote"
)

// batchSize is small because a writer may have to wait for a whole batch.
const batchSize = 100

// Progress says how many sketches a call has Written, and how many documents are Left without one.
type Progress = remote.Progress

// Fill writes the sketches that are missing or outdated, and passes its progress to report,
// which may be nil. It returns when none are left, or when their number has stopped
// falling. Any number of calls, on any machines, share the work, and one that is
// killed loses only its current batch.
//
// It fires none of the table's triggers. If row-level security applies to it, it fills in
// the rows that it sees, and then returns an error, since there may be others.
func (s *Store) Fill(ctx context.Context, report func(Progress)) (Progress, error) {
	s, err := Open(ctx, s.db, s.config) // the table may have been altered since
	if err != nil {
		return Progress{}, err
	}
	if err := s.checkWritable(); err != nil {
		return Progress{}, err
	}
	b := backlog{Store: s}
	var hasRowSecurity bool
	if err := s.db.QueryRow(ctx, updateEffectsSQL, s.layout.oid, s.config.Sketch).Scan(&hasRowSecurity, &b.originTriggers, &b.replicaTriggers); err != nil {
		return Progress{}, err
	}
	progress, err := remote.Fill(ctx, s.scheme, b, report)
	if err == nil && hasRowSecurity {
		err = fmt.Errorf("row-level security on %s may hide documents from the worker: run it as a role that has BYPASSRLS", s.layout.table)
	}
	return progress, err
}

// updateEffectsSQL says whether row-level security applies, and lists the triggers that an
// update of the sketch column fires in each session_replication_role. A table may have
// a trigger that is named for that column, which only clears outdated sketches.
const updateEffectsSQL = `
	WITH RECURSIVE relations (oid) AS (
		SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN relations ON inhparent = relations.oid)
	SELECT row_security_active($1::oid),
		array_agg(DISTINCT t.tgname::text) FILTER (WHERE t.tgenabled IN ('O', 'A')),
		array_agg(DISTINCT t.tgname::text) FILTER (WHERE t.tgenabled IN ('R', 'A'))
	FROM relations r JOIN pg_trigger t ON t.tgrelid = r.oid
	JOIN pg_attribute a ON a.attrelid = r.oid AND a.attname = $2::text
	WHERE t.tgtype & 16 <> 0 AND NOT t.tgisinternal AND t.tgname <> ('zz_' || $2::text)::name
		AND (cardinality(t.tgattr::int2[]) = 0 OR a.attnum = ANY (t.tgattr::int2[]))`

type backlog struct {
	*Store
	originTriggers, replicaTriggers []string
}

// buildFromClause returns the clauses that select the backlog.
func (b backlog) buildFromClause() string {
	l := b.layout
	return " FROM " + l.table + " AS d WHERE " + b.buildIsCurrent() + " IS NOT TRUE AND " + l.vector.Name + " IS NOT NULL AND " + l.id.Name + " IS NOT NULL"
}

func (b backlog) CountDocuments(ctx context.Context) (n int, err error) {
	err = b.db.QueryRow(ctx, "SELECT count(*)"+b.buildFromClause()).Scan(&n)
	return n, err
}

// FillOnce scans the table in the order of its key.
func (b backlog) FillOnce(ctx context.Context, onWritten func(count int)) error {
	var lastKey []string
	for {
		var writtenCount int
		err := pgx.BeginFunc(ctx, b.db, func(tx pgx.Tx) (err error) {
			if err = b.configureTransaction(ctx, tx); err == nil {
				writtenCount, lastKey, err = b.fillBatch(ctx, tx, lastKey)
			}
			return err
		})
		if err != nil || lastKey == nil {
			return err
		}
		onWritten(writtenCount)
	}
}

func (b backlog) configureTransaction(ctx context.Context, tx pgx.Tx) error {
	// A stricter isolation would fail on rows that others change. The timeout frees
	// the locks of a worker whose machine has failed. A commit that a crash loses
	// is only work to do again.
	_, err := tx.Exec(ctx, `
		SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
		SET LOCAL idle_in_transaction_session_timeout = '30s';
		SET LOCAL synchronous_commit = off`)
	if err != nil || b.originTriggers == nil {
		return err
	}
	const advice = "limit them to your own columns with UPDATE OF, or write Store.Sketch along with each vector"
	if b.replicaTriggers != nil {
		return fmt.Errorf("writing a sketch would fire the triggers %q: %s", b.replicaTriggers, advice)
	}
	_, err = tx.Exec(ctx, `SET LOCAL session_replication_role = replica`)
	if hasErrorCode(err, insufficientPrivilege) {
		return fmt.Errorf("writing a sketch would fire the triggers %q: GRANT SET ON PARAMETER session_replication_role to the worker, %s", b.originTriggers, advice)
	}
	return err
}

// A lockedRow has an address that stays valid until the transaction ends.
type lockedRow struct {
	Table   uint32
	Address string
	Key     []string
	Vector  []byte
}

// fillBatch fills in the next documents after afterKey that nobody has locked. It returns the
// key of the last, or nil if there are none. It never waits for a row, so it cannot deadlock.
func (b backlog) fillBatch(ctx context.Context, tx pgx.Tx, afterKey []string) (writtenCount int, lastKey []string, err error) {
	l := b.layout
	var args parameters
	var names, bounds []string
	for i, column := range l.key {
		names = append(names, "d."+column.Name)
		if afterKey != nil {
			bounds = append(bounds, args.add(afterKey[i])+"::text::"+column.Type)
		}
	}
	key := strings.Join(names, ", ")
	sql := "SELECT tableoid, ctid::text, ARRAY[" + strings.Join(names, "::text, ") + "::text], " + l.buildEncodedVector() + b.buildFromClause()
	if afterKey != nil {
		sql += " AND (" + key + ") > (" + strings.Join(bounds, ", ") + ")"
	}
	rows, err := queryRows[lockedRow](ctx, tx, fmt.Sprintf("%s ORDER BY %s LIMIT %d FOR NO KEY UPDATE SKIP LOCKED", sql, key, batchSize), args...)
	if err != nil || len(rows) == 0 {
		return 0, nil, err
	}

	tables, addresses, sketches := make([]uint32, len(rows)), make([]string, len(rows)), make([][]byte, len(rows))
	for i, row := range rows {
		tables[i], addresses[i], sketches[i] = row.Table, row.Address, b.Sketch(decodeVector(row.Vector))
	}
	tag, err := tx.Exec(ctx, `
		UPDATE `+l.table+` AS d SET `+l.sketch.Name+` = batch.sketch
		FROM unnest($1::oid[], $2::text[]::tid[], $3::bytea[]) AS batch (relation, address, sketch)
		WHERE d.ctid = ANY ($2::text[]::tid[]) AND d.ctid = batch.address AND d.tableoid = batch.relation`, tables, addresses, sketches)
	return int(tag.RowsAffected()), rows[len(rows)-1].Key, err
}
