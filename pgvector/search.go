package pgvector

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/table"
)

// A Query says which documents to consider, and in what order.
type Query struct {
	// Vector is what to search for.
	Vector []float32
	// Like, instead of Vector, is the id of a document to find more of. It and its
	// near-duplicates are excluded.
	Like string
	// Where is a condition in SQL, such as "tenant = $1". Put values in Args, never in its text.
	// It applies to Like, to Options.Shown, and to the table as Ranking sees it.
	Where string
	// Ranking, instead of Vector, returns your own SELECT, such as a hybrid search.
	// That gives the id and the score of its best n documents, and a high score is good.
	// Name the table without its schema there, so that Where applies before your LIMIT.
	Ranking func(n int) string
	// Args holds the values of $1, $2 and so on, in Where and Ranking.
	Args []any
	// Columns names the columns to return in Hit.Fields.
	Columns []string
	// EfSearch, up to 1,000, is hnsw.ef_search or, for an IVFFlat index, ivfflat.probes. A lower value is
	// faster and has lower recall. With 0 the search chooses, but never below the session's own value.
	EfSearch int
}

type (
	// A Hit has an ID, a Distance or a Score, the Fields that Query.Columns names,
	// and the Hidden hits that it suppresses, each with a NearDuplicate flag.
	Hit = remote.Hit[map[string]any]
	// Options has K, which is required, and Rule, Fill, Shown, Prefer, Group, PerGroup,
	// MaxDistance and Hidden. They are those of [filter.Options], for hits.
	Options = remote.Options[map[string]any]

	document = remote.Document[map[string]any]
)

// Search returns up to o.K diverse documents, best first.
func (s *Store) Search(ctx context.Context, q Query, o Options) ([]Hit, filter.Report, error) {
	if q.EfSearch < 0 || q.EfSearch > maxEfSearch {
		return nil, filter.Report{}, fmt.Errorf("EfSearch is %d, expected 0 to %d", q.EfSearch, maxEfSearch)
	}
	target := remote.Target{Vector: q.Vector, Like: q.Like, Ranked: q.Ranking != nil, EfSearch: q.EfSearch}
	// A view may rename an indexed column, and a ranking may use any index.
	_, hasIndex := s.layout.findIndex(operators[s.scheme.Metric])
	target.Exact = !hasIndex && s.layout.isOrdinary && !target.Ranked
	return remote.Search(ctx, s.scheme, source{s, q}, target, o)
}

type source struct {
	*Store
	Query
}

func (s source) FindBest(ctx context.Context, r remote.Request) (documents []document, err error) {
	// A join on an id that is not unique gives adjacent rows. One more row shows if the last is among those.
	mayJoinOthers, limit := s.Ranking != nil && !s.layout.isIDUnique, r.N
	if mayJoinOthers {
		limit++
	}
	sql, args := s.buildSearchSQL(r, limit)
	err = s.queryWithSettings(ctx, s.chooseSettings(r), sql, args, func(rows pgx.Rows) (err error) {
		documents, err = s.readDocuments(rows, limit)
		return err
	})
	if mayJoinOthers || s.layout.key == nil {
		if id, found := remote.FindRepeatedID(documents); found {
			return nil, fmt.Errorf("the id %q is ambiguous, since several rows have it: restrict Query.Where to one tenant", id)
		}
	}
	return documents[:min(len(documents), r.N)], err
}

func (s source) LookUp(ctx context.Context, ids []string, vectors bool) ([]document, error) {
	sql, args := s.buildLookUpSQL(ids, vectors)
	rows, _ := s.db.Query(ctx, sql, args...)
	return s.readDocuments(rows, len(ids))
}

// readDocuments reads the columns of [source.buildSelectList].
func (s source) readDocuments(rows pgx.Rows, capacity int) ([]document, error) {
	var (
		id, key string
		value   *float64
		payload pgtype.DriverBytes
	)
	documents := make([]document, 0, capacity)
	fields := make([]any, len(s.Columns))
	targets := []any{&id, &key, &value, &payload}
	for i := range fields {
		targets = append(targets, &fields[i])
	}
	_, err := pgx.ForEachRow(rows, targets, func() error {
		d := document{Hit: Hit{ID: id}, Key: key}
		d.Sketch, d.Vector = decodePayload(payload)
		if value != nil {
			s.setValue(&d.Hit, *value)
		}
		if len(fields) > 0 {
			d.Fields = make(map[string]any, len(fields))
			for i, column := range s.Columns {
				d.Fields[column] = fields[i]
			}
		}
		documents = append(documents, d)
		return nil
	})
	return documents, err
}

// setValue records what a hit was ordered by.
func (s source) setValue(hit *Hit, value float64) {
	switch {
	case s.Ranking != nil:
		hit.Score = value
	case s.scheme.Metric == table.L2:
		hit.Distance = float32(value * value)
	case s.scheme.Metric == table.InnerProduct:
		hit.Distance = float32(-value) // <#> negates the inner product
	default:
		hit.Distance = float32(value)
	}
}
