package pgvector

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
)

// A layout is what the catalog says of a table. Its names are quoted.
type layout struct {
	oid   uint32
	table string // with its schema
	// isOrdinary says that it is a table, partitioned or not, rather than a view or a foreign table.
	isOrdinary        bool
	estimatedRowCount float64

	id, vector column
	sketch     *column // nil if there is none
	// key is a unique key, if there is one. isIDUnique says that id alone is one.
	key        []column
	isIDUnique bool
	indexes    []vectorIndex

	// extension is the schema of pgvector's types, functions and operators.
	extension string
	// hasIterativeScans says that pgvector is 0.8 or later.
	hasIterativeScans bool
}

// A column is the catalog entry of a table column.
type column struct {
	Name     string
	Type     string // as a cast writes it, with its schema and no length
	TypeName string
	Dim      int
	Comment  string
}

// A vectorIndex can order the table's rows by one distance.
type vectorIndex struct {
	Operator string
	// Type and Dim are those of its entries. IsCast says that it converts the column to them.
	Type   string
	Dim    int
	IsCast bool
	// ListCount is that of an IVFFlat index, or 0.
	ListCount int
}

func quoteIdentifier(name ...string) string { return pgx.Identifier(name).Sanitize() }

// A unique index does not cover the tables that inherit from its own. Partitions are covered.
const tableSQL = `
	SELECT c.oid, n.nspname, c.relkind IN ('r', 'p'), c.reltuples,
		c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
		coalesce(e.extnamespace::regnamespace::text, ''), coalesce(e.extversion !~ '^0\.[0-7]\.', false)
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	LEFT JOIN pg_extension e ON e.extname = 'vector'
	WHERE c.oid = to_regclass($1) AND c.relkind IN ('r', 'p', 'm', 'v', 'f')`

const columnsSQL = `
	SELECT a.attname, format('%s.%I', t.typnamespace::regnamespace, t.typname), t.typname,
		greatest(a.atttypmod, 0), coalesce(col_description(a.attrelid, a.attnum), '')
	FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
	WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped`

// keySQL finds a unique key that the user may read. The id alone is best, and then the primary key.
const keySQL = `
	SELECT array_agg(a.attname::text ORDER BY k.position)
	FROM pg_index i, unnest(i.indkey::int2[]) WITH ORDINALITY AS k (number, position), pg_attribute a
	WHERE i.indrelid = $1 AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
		AND k.position <= i.indnkeyatts AND a.attrelid = i.indrelid AND a.attnum = k.number
	GROUP BY i.indexrelid, i.indisprimary
	HAVING bool_and((a.attnotnull OR a.attname = $2) AND has_column_privilege(a.attrelid, a.attnum, 'SELECT'))
	ORDER BY bool_and(a.attname = $2) DESC, i.indisprimary DESC, i.indexrelid LIMIT 1`

// indexesSQL lists the indexes on the vector column or on a cast of it, in the table, in its
// partitions and children, and in the tables that a view reads.
const indexesSQL = `
	WITH RECURSIVE relations (oid) AS (
		SELECT $1::oid UNION SELECT next.oid FROM relations r, LATERAL (
			SELECT inhrelid FROM pg_inherits WHERE inhparent = r.oid
			UNION ALL
			SELECT d.refobjid FROM pg_rewrite w
			JOIN pg_class v ON v.oid = w.ev_class AND v.relkind = 'v'
			JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = w.oid AND d.refclassid = 'pg_class'::regclass
			WHERE w.ev_class = r.oid) AS next (oid))
	SELECT DISTINCT o.oprname::text, format('%s.%I', t.typnamespace::regnamespace, t.typname),
		greatest(a.atttypmod, 0), i.indexprs IS NOT NULL,
		CASE WHEN am.amname = 'ivfflat' THEN coalesce(
			(SELECT option_value::int FROM pg_options_to_table(x.reloptions) WHERE option_name = 'lists'), 100) ELSE 0 END
	FROM relations r JOIN pg_index i ON i.indrelid = r.oid AND i.indisvalid
	JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_am am ON am.oid = x.relam
	JOIN pg_attribute a ON a.attrelid = i.indexrelid AND a.attnum = 1
	JOIN pg_type t ON t.oid = a.atttypid AND t.typname IN ('vector', 'halfvec')
	JOIN pg_opclass c ON c.oid = i.indclass[0]
	JOIN pg_amop m ON m.amopfamily = c.opcfamily AND m.amoppurpose = 'o'
	JOIN pg_operator o ON o.oid = m.amopopr
	WHERE pg_get_indexdef(i.indexrelid, 1, true) IN (
		quote_ident($2), format('(%I::%s)', $2, format_type(a.atttypid, a.atttypmod)))
	ORDER BY 4, 5, 3`

// queryRows returns the rows of a query as structs, whose fields are in the order of its columns.
func queryRows[Row any](ctx context.Context, db DB, sql string, args ...any) ([]Row, error) {
	rows, _ := db.Query(ctx, sql, args...) // pgx returns the error again when the rows are read
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
}

func readLayout(ctx context.Context, db DB, c Config) (*layout, error) {
	name := quoteIdentifier(c.Table)
	if c.Schema != "" {
		name = quoteIdentifier(c.Schema, c.Table)
	}
	l := &layout{}
	var schema string
	var hasChildren bool
	err := db.QueryRow(ctx, tableSQL, name).Scan(&l.oid, &schema, &l.isOrdinary, &l.estimatedRowCount, &hasChildren, &l.extension, &l.hasIterativeScans)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, fmt.Errorf("there is no table %s", name)
	}
	if err != nil {
		return nil, err
	}
	l.table = quoteIdentifier(schema, c.Table)
	if err := l.readColumns(ctx, db, c); err != nil {
		return nil, err
	}
	l.isIDUnique = slices.Equal(l.key, []column{l.id}) && !hasChildren
	l.indexes, err = queryRows[vectorIndex](ctx, db, indexesSQL, l.oid, c.Vector)
	return l, err
}

// readColumns sets the columns and the key.
func (l *layout) readColumns(ctx context.Context, db DB, c Config) error {
	list, err := queryRows[column](ctx, db, columnsSQL, l.oid)
	if err != nil {
		return err
	}
	columns := map[string]*column{}
	for _, column := range list {
		columns[column.Name] = &column
		column.Name = quoteIdentifier(column.Name)
	}
	id, vector := columns[c.ID], columns[c.Vector]
	switch {
	case id == nil:
		return fmt.Errorf("table %s has no column %q for ids", l.table, c.ID)
	case vector == nil:
		return fmt.Errorf("table %s has no column %q for vectors", l.table, c.Vector)
	case vector.TypeName != "vector" && vector.TypeName != "halfvec":
		return fmt.Errorf("column %q is of type %s, expected vector or halfvec", c.Vector, vector.TypeName)
	}
	l.id, l.vector, l.sketch = *id, *vector, columns[c.Sketch]

	var keyNames []string
	if err := db.QueryRow(ctx, keySQL, l.oid, c.ID).Scan(&keyNames); err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	for _, name := range keyNames {
		l.key = append(l.key, *columns[name])
	}
	return nil
}

// findIndex returns the index that serves an operator, and whether there is one.
func (l *layout) findIndex(operator string) (vectorIndex, bool) {
	for _, index := range l.indexes {
		if index.Operator == operator {
			return index, true
		}
	}
	return vectorIndex{Type: l.vector.Type}, false
}
