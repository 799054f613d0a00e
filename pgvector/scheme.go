package pgvector

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/table"
)

// operators holds pgvector's operator for each metric.
var operators = []string{table.L2: "<->", table.Cosine: "<=>", table.InnerProduct: "<#>"}

// loadScheme takes the scheme from the comment on the column of sketches, or else measures one.
// A view or a copy of a table has the column without the comment.
func (s *Store) loadScheme(ctx context.Context) (*remote.Scheme, error) {
	c, l := s.config, s.layout
	if l.sketch == nil {
		return s.measureScheme(ctx, nil)
	}
	scheme, err := remote.LoadScheme(l.sketch.Comment, c.Sketch, c.Vector, l.vector.Dim)
	if err == nil && c.Operator != "" && c.Operator != operators[scheme.Metric] {
		err = fmt.Errorf("%q holds sketches for %s, not for %s: choose another name for the sketches", c.Sketch, operators[scheme.Metric], c.Operator)
	}
	if err != nil {
		return s.measureScheme(ctx, err)
	}
	return scheme, nil
}

func (s *Store) measureScheme(ctx context.Context, conflict error) (*remote.Scheme, error) {
	c, l := s.config, s.layout
	if c.Operator == "" {
		var indexed []string
		for _, index := range l.indexes {
			indexed = append(indexed, index.Operator)
		}
		if indexed = slices.Compact(slices.Sorted(slices.Values(indexed))); len(indexed) != 1 {
			return nil, fmt.Errorf("column %q has indexes for %d distances, not one: set Config.Operator (--operator), such as <=> for the cosine", c.Vector, len(indexed))
		}
		c.Operator = indexed[0]
	}
	metric := slices.Index(operators, c.Operator)
	if metric < 0 {
		return nil, fmt.Errorf("the operator is %q, expected one of %v", c.Operator, operators)
	}

	index, _ := l.findIndex(c.Operator)
	settings := remote.Settings{Column: c.Vector, Metric: table.Metric(metric), Dim: cmp.Or(l.vector.Dim, index.Dim), Unit: c.Unit}
	return remote.MeasureScheme(ctx, settings, conflict, func() ([][]float32, error) { return s.sampleVectors(ctx) })
}

// sampleVectors returns random vectors, the same ones while the table stays the same.
func (s *Store) sampleVectors(ctx context.Context) ([][]float32, error) {
	// Rows on one page are often alike, so the sample is drawn from many more than it needs.
	const rowCount = 50 * remote.SampleSize
	l := s.layout
	from := fmt.Sprintf("(SELECT %s, %s FROM %s LIMIT %d) AS first", l.id.Name, l.vector.Name, l.table, rowCount)
	if l.isOrdinary {
		from = fmt.Sprintf("%s TABLESAMPLE SYSTEM (%g) REPEATABLE (1)", l.table, min(100, 100*rowCount/max(1, l.estimatedRowCount)))
	}
	rows, _ := s.db.Query(ctx, fmt.Sprintf(
		"SELECT %s FROM (SELECT %s FROM %s WHERE %[2]s IS NOT NULL ORDER BY md5(%[4]s::text) LIMIT %d) AS sample",
		l.buildEncodedVector(), l.vector.Name, from, l.id.Name, remote.SampleSize))
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) ([]float32, error) {
		var encoded []byte
		err := row.Scan(&encoded)
		return decodeVector(encoded), err
	})
}
