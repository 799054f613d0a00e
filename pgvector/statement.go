package pgvector

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/table"
)

// parameters are a statement's values.
type parameters []any

// add returns the placeholder for one more value.
func (p *parameters) add(value any) string {
	*p = append(*p, value)
	return "$" + strconv.Itoa(len(*p))
}

// buildSearchSQL returns the statement for a request's best rows, up to limit.
func (s source) buildSearchSQL(r remote.Request, limit int) (string, parameters) {
	l, args := s.layout, parameters(slices.Clone(s.Args))
	from, conditions := l.table, []string{s.buildFilter()}
	var value, order string
	if s.Ranking != nil {
		from += " JOIN (" + s.buildRanking(r.N) + ") AS lotus_ranking (lotus_id, lotus_score) ON lotus_id = " + l.table + "." + l.id.Name
		value, order = "lotus_score::float8", "lotus_score DESC NULLS LAST, "+l.table+"."+l.id.Name
	} else {
		conditions = append(conditions, l.vector.Name+" IS NOT NULL")
		value, order = s.buildOrder(args.add(formatVector(r.Vector)), r.Exact)
	}

	for _, ball := range r.Omitted {
		operator, radius := "<->", math.Sqrt(float64(ball.Radius))
		if s.scheme.Metric == table.Cosine {
			operator, radius = "<=>", float64(ball.Radius)
		}
		distance := l.buildDistance(operator, args.add(formatVector(ball.Center)))
		conditions = append(conditions, "("+distance+" < "+args.add(radius)+") IS NOT TRUE")
	}

	// With the limit in the text, the server can keep the statement's plan.
	return "SELECT " + s.buildSelectList(value, r.Vectors) + " FROM " + from + " WHERE " + strings.Join(conditions, " AND ") +
		" ORDER BY " + order + " LIMIT " + strconv.Itoa(limit), args
}

func (s source) buildLookUpSQL(ids []string, vectors bool) (string, parameters) {
	l, args := s.layout, parameters(slices.Clone(s.Args))
	sql := "SELECT " + s.buildSelectList("0::float8", vectors) + " FROM " + l.table + " WHERE " + s.buildFilter() +
		" AND " + l.id.Name + " = ANY (" + args.add(ids) + "::text[]::" + l.id.Type + "[])"
	if s.Ranking != nil {
		// This is never run. It gives types to the arguments that only the ranking uses.
		sql = "WITH lotus_ranking AS (" + s.buildRanking(1) + ") " + sql
	}
	return sql, args
}

// buildFilter returns the user's condition. The line breaks end a comment in it.
func (s source) buildFilter() string {
	if s.Where == "" {
		return "true"
	}
	return "(\n" + s.Where + "\n)"
}

// buildRanking returns the user's ranking, in which the table's name means the rows that pass
// the filter. Otherwise other tenants' rows would take its ranks, and lend their scores to equal ids.
func (s source) buildRanking(n int) string {
	ranking := "\n" + s.Ranking(n) + "\n"
	if s.Where == "" {
		return ranking
	}
	return fmt.Sprintf("WITH %s AS NOT MATERIALIZED (SELECT * FROM %s WHERE %s) SELECT * FROM (%s) AS ranking",
		quoteIdentifier(s.config.Table), s.layout.table, s.buildFilter(), ranking)
}

// buildOrder returns a row's distance from the vector in a placeholder, and the expression to sort by.
// That is the index's own expression, or for an exact search one that no index can serve.
func (s source) buildOrder(placeholder string, exact bool) (distance, order string) {
	l, operator := s.layout, operators[s.scheme.Metric]
	distance = l.buildDistance(operator, placeholder)
	switch index, _ := l.findIndex(operator); {
	case exact:
		return distance, distance + " + 0"
	case !index.IsCast:
		return distance, distance
	default:
		return distance, fmt.Sprintf("%s::%s(%d) OPERATOR(%s.%s) %s::%[2]s", l.vector.Name, index.Type, index.Dim, l.extension, operator, placeholder)
	}
}

// buildDistance names the operator's schema, which may be off the search path.
func (l *layout) buildDistance(operator, placeholder string) string {
	return "(" + l.vector.Name + " OPERATOR(" + l.extension + "." + operator + ") " + placeholder + "::" + l.vector.Type + ")"
}

// buildSelectList lists the id, the key, a distance or score, the payload, and the user's columns.
func (s source) buildSelectList(value string, vectors bool) string {
	l := s.layout
	list := []string{l.table + "." + l.id.Name + "::text", l.buildKey(), value, s.buildPayload(vectors)}
	for _, column := range s.Columns {
		list = append(list, quoteIdentifier(column))
	}
	return strings.Join(list, ", ")
}

// buildKey returns the expression for the text that tells apart the rows that have one id.
func (l *layout) buildKey() string {
	if l.isIDUnique || l.key == nil {
		return "''"
	}
	var names []string
	if l.isOrdinary {
		names = []string{l.table + ".tableoid"} // a child table may repeat a key
	}
	for _, column := range l.key {
		names = append(names, l.table+"."+column.Name)
	}
	return "ROW(" + strings.Join(names, ", ") + ")::text"
}
