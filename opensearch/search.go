package opensearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/simd"
	"github.com/lotusfilter/lotusfilter/table"
)

// A Query says which documents to consider, and in what order.
type Query struct {
	// Vector is what to search for.
	Vector []float32
	// Like, instead of Vector, is the id of a document to find more of. It and its
	// near-duplicates are excluded.
	Like string
	// Filter is a query that documents must match, as any value that encoding/json writes.
	// An empty one is an error. It applies to Like and Options.Shown too.
	Filter any
	// Ranking returns your own request, such as a hybrid query and its search_pipeline.
	// knn is the clause for the n nearest to Vector or Like, or nil without those.
	// The searcher sets size, _source and script_fields.
	Ranking func(knn any, n int) map[string]any
	// Fields names the parts of _source to return in Hit.Fields.
	Fields []string
	// EfSearch is the size of the HNSW search's candidate queue. A lower value is faster
	// and has lower recall. With 0 the search chooses.
	EfSearch int
}

type (
	// A Hit has an ID, a Distance or a Score, the Fields that Query.Fields names,
	// and the Hidden hits that it suppresses, each with a NearDuplicate flag.
	Hit = remote.Hit[json.RawMessage]
	// Options has K, which is required, and Rule, Fill, Shown, Prefer, Group, PerGroup,
	// MaxDistance and Hidden. They are those of [filter.Options], for hits.
	Options = remote.Options[json.RawMessage]

	document = remote.Document[json.RawMessage]
)

// Search returns up to o.K diverse documents, best first. If a shard does not
// answer, it tries again for a few seconds and then fails.
func (s *Store) Search(ctx context.Context, q Query, o Options) ([]Hit, filter.Report, error) {
	if q.EfSearch < 0 || q.EfSearch > remote.MaxRequestSize {
		return nil, filter.Report{}, fmt.Errorf("EfSearch is %d, expected 0 to %d", q.EfSearch, remote.MaxRequestSize)
	}
	if err := checkFilter(q.Filter); err != nil {
		return nil, filter.Report{}, err
	}
	l := s.layout.Load()
	hits, report, err := source{l, q}.run(ctx, o)
	if err == nil || isTransient(err) {
		return hits, report, err
	}
	// Any error may come from another index behind the name, such as one of another dimension.
	current, reloadErr := s.reloadLayout(ctx, l)
	if reloadErr != nil || current == l {
		return nil, filter.Report{}, errors.Join(err, reloadErr)
	}
	return source{current, q}.run(ctx, o)
}

// emptyQuery matches null, an empty object, and a bool query all of whose clauses are empty.
var emptyQuery = regexp.MustCompile(`^(null|\{\})$|"bool":\{("(should|filter|must)":(\[\]|null),?|"minimum_should_match":[^,}]*,?)*\}`)

// checkFilter rejects a filter that was built from an empty list, such as a user's groups.
// OpenSearch would match every document.
func checkFilter(query any) error {
	if query == nil {
		return nil
	}
	encoded, err := json.Marshal(query)
	if empty := emptyQuery.Find(encoded); empty != nil {
		return fmt.Errorf("Query.Filter has the empty query %s; use match_none to allow nothing, or match_all to allow everything", empty)
	}
	return err
}

// initialEfSearch is above PostgreSQL's, since Lucene's graph misses more. At 100 a search is
// faster, but one labelled set loses over 0.01 of its needs met.
const initialEfSearch = 200

type source struct {
	*layout
	Query
}

func (s source) run(ctx context.Context, o Options) ([]Hit, filter.Report, error) {
	target := remote.Target{
		Vector: s.Vector, Like: s.Like, Ranked: s.Ranking != nil,
		EfSearch: s.EfSearch, InitialEfSearch: initialEfSearch, Exact: !s.settings.HasKNN, MaxRequestSize: s.settings.MaxResultWindow,
	}
	return remote.Search(ctx, s.scheme, s, target, o)
}

func (s source) listFilters() []any {
	if s.Filter == nil {
		return nil
	}
	return []any{s.Filter}
}

func (s source) FindBest(ctx context.Context, r remote.Request) ([]document, error) {
	filters := s.listFilters()
	if len(r.Omitted) > 0 {
		filters = append(filters, s.buildOmittedFilter(r))
	}
	request := s.newSearchRequest(r.N, r.Vectors, s.buildNearestQuery(r, filters))
	if s.Ranking != nil {
		if err := s.applyRanking(request, r.N, filters); err != nil {
			return nil, err
		}
	}
	return s.fetchDocuments(ctx, request)
}

func newBoolFilter(filters ...any) object { return object{"bool": object{"filter": filters}} }

// buildNearestQuery returns the query for the nearest documents that pass the filters.
func (s source) buildNearestQuery(r remote.Request, filters []any) any {
	if r.Vector == nil {
		return nil
	}
	field := s.config.Vector
	var query object
	isScan := r.Exact || len(filters) > 0 && !s.features.hasFilter
	if isScan {
		query = newBoolFilter(append(filters, newExistsQuery(field))...)
	} else {
		knn := object{"vector": r.Vector, "k": max(r.N, r.EfSearch)}
		if s.features.hasEfSearch {
			knn["k"], knn["method_parameters"] = r.N, object{"ef_search": knn["k"]}
		}
		if len(filters) > 0 {
			knn["filter"] = newBoolFilter(filters...)
		}
		query = object{"knn": object{field: knn}}
	}

	var script object
	switch {
	case s.scheme.Metric == table.Cosine && s.settings.hasLegacyScores():
		script = object{"source": cosineScript, "params": object{"vector": field, "query": r.Vector}}
	case isScan:
		params := object{"field": field, "query_value": r.Vector, "space_type": spaces[s.scheme.Metric]}
		script = object{"lang": "knn", "source": "knn_score", "params": params}
	default:
		return query
	}
	return object{"script_score": object{"query": query, "script": script}}
}

// applyRanking puts the user's own query and settings into a request.
func (s source) applyRanking(request object, n int, filters []any) error {
	custom := s.Ranking(request["query"], n)
	if custom["query"] == nil {
		return errors.New("the request that Ranking returns has no query")
	}
	for key, value := range custom {
		if _, isSet := request[key]; isSet && key != "query" {
			return fmt.Errorf("the request that Ranking returns sets %s, which the searcher sets", key)
		}
		request[key] = value
	}
	// A hybrid query cannot be nested in another, so its other clauses are filtered afterwards.
	if len(filters) > 0 {
		if custom["post_filter"] != nil {
			filters = append(filters, custom["post_filter"])
		}
		request["post_filter"] = newBoolFilter(filters...)
	}
	return nil
}

// buildOmittedFilter returns the filter that excludes the request's omitted balls.
func (s source) buildOmittedFilter(r remote.Request) object {
	cosine := s.scheme.Metric == table.Cosine
	centers, radii := make([][]float64, len(r.Omitted)), make([]float32, len(r.Omitted))
	for i, ball := range r.Omitted {
		radii[i] = ball.Radius
		factor := 1.0
		if cosine {
			// At this length, squared L2 is 1−cos.
			factor = 1 / math.Sqrt(2*float64(simd.Dot(ball.Center, ball.Center)))
		}
		for _, x := range ball.Center {
			centers[i] = append(centers[i], factor*float64(x))
		}
	}
	return newScriptFilter(outsideScript, object{"vector": s.config.Vector, "cosine": cosine, "centers": centers, "radii": radii})
}

func (s source) LookUp(ctx context.Context, ids []string, vectors bool) (documents []document, _ error) {
	// With routing, each shard may have a document for an id.
	window, shardCount := s.settings.MaxResultWindow, s.settings.ShardCount
	for chunk := range slices.Chunk(ids, max(1, window/shardCount)) {
		query := newBoolFilter(append(s.listFilters(), object{"ids": object{"values": chunk}})...)
		found, err := s.fetchDocuments(ctx, s.newSearchRequest(min(len(chunk)*shardCount, window), vectors, query))
		if err != nil {
			return nil, err
		}
		documents = append(documents, found...)
	}
	return documents, nil
}

func (s source) fetchDocuments(ctx context.Context, request object) ([]document, error) {
	if len(s.Fields) > 0 {
		request["_source"] = s.Fields
	}
	reply, err := s.search(ctx, request)
	if err != nil {
		return nil, err
	}
	documents := make([]document, len(reply.Hits.Hits))
	for i, found := range reply.Hits.Hits {
		hit := Hit{ID: found.ID, Fields: found.Source}
		if s.Ranking != nil {
			hit.Score = found.Score
		} else {
			hit.Distance = convertScore(s.scheme.Metric, found.Score)
		}
		documents[i] = document{Hit: hit, Key: found.Routing}
		documents[i].Sketch, documents[i].Vector = found.getPayload()
	}
	return documents, nil
}

// convertScore inverts the formula by which OpenSearch turns a distance into a score.
func convertScore(metric table.Metric, score float64) float32 {
	switch {
	case metric == table.L2:
		return float32(1/score - 1)
	case metric == table.Cosine:
		return float32(max(0, 2-2*score))
	case score >= 1:
		return float32(score - 1)
	}
	return float32(1 - 1/score) // a negative inner product
}
