package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/diversify"
	"github.com/lotusfilter/lotusfilter/internal/search"
	"github.com/lotusfilter/lotusfilter/internal/sketch"
	"github.com/lotusfilter/lotusfilter/table"
)

// MaxRequestSize is the maximum number of documents in one request. It is OpenSearch's limit on k, and
// its default limit on the size of a reply.
const MaxRequestSize = 10_000

// A Hit is one result. F holds the columns or fields that the query requested.
type Hit[F any] struct {
	ID string
	// Distance is that to the query in the store's metric: squared L2, 1−cos, or
	// the inner product itself. It is 0 under the user's own ranking.
	Distance float32
	// Score is that of the user's own ranking.
	Score  float64
	Fields F
	// Hidden holds the candidates that this hit suppresses, best first, if Options.Hidden is set.
	Hidden []Hit[F]
	// NearDuplicate is set on an entry of Hidden that is a near-duplicate of its hit,
	// and not only similar to it.
	NearDuplicate bool
}

// Options says what to select. Only K is required.
type Options[F any] struct {
	// K is the number of results.
	K int
	// Rule is filter.Balanced(1) by default, or filter.Distinct(1) if Prefer is set.
	Rule filter.Rule
	// Fill is as in [filter.Options].
	Fill bool
	// Shown holds the ids of earlier pages. They are not returned again, and the rule
	// counts them as results.
	Shown []string
	// Prefer gives a priority. Among near-duplicates, the highest gets the rank of the nearest.
	Prefer func(Hit[F]) float64
	// Group names a hit's group, of which a result holds at most PerGroup.
	Group    func(Hit[F]) string
	PerGroup int
	// MaxDistance, from filter.Within, excludes what is farther from the query.
	MaxDistance *float32
	// Hidden requests [Hit.Hidden].
	Hidden bool
}

// A Document is a hit with its current sketch, or else its vector. One with neither
// is close to nothing.
type Document[F any] struct {
	Hit[F]
	// Key tells apart the documents that have one ID, as those of two tenants may.
	Key    string
	Sketch []byte
	Vector []float32
}

// A Request asks a store for its best documents.
type Request struct {
	Vector []float32
	N      int
	// EfSearch is the size of the vector index's candidate queue. It may be below N.
	EfSearch int
	// Exact requests a scan instead of the vector index.
	Exact bool
	// Vectors requests vectors instead of sketches.
	Vectors bool
	// Documents inside one of Omitted are not to be returned.
	Omitted []Ball
}

// A Ball is the vectors below Radius from Center. The distance is 1−cos under the
// cosine, and otherwise squared L2.
type Ball struct {
	Center []float32
	Radius float32
}

// A Store is a remote store, and one user's query to it.
type Store[F any] interface {
	FindBest(ctx context.Context, r Request) ([]Document[F], error)
	// LookUp returns the documents that have one of the ids and pass the query's filter, in any order.
	LookUp(ctx context.Context, ids []string, vectors bool) ([]Document[F], error)
}

// A Target says what to search for: a vector, or the vector of a stored document.
type Target struct {
	Vector []float32
	Like   string
	// Ranked says that the user's own query orders the documents, and so needs neither.
	Ranked bool
	// EfSearch is the user's own value for [Request.EfSearch], or 0.
	EfSearch int
	// InitialEfSearch, unless 0, replaces the constant of that name.
	InitialEfSearch int
	// Exact says that the store has no vector index, so that every request is a scan.
	Exact bool
	// MaxRequestSize is the store's own limit on [Request.N], or 0.
	MaxRequestSize int
}

// Search returns diverse documents of a store.
func Search[F any](ctx context.Context, scheme *Scheme, store Store[F], target Target, o Options[F]) ([]Hit[F], filter.Report, error) {
	maxRequestSize := min(cmp.Or(target.MaxRequestSize, MaxRequestSize), MaxRequestSize)
	if o.K < 1 || o.K > maxRequestSize {
		return nil, filter.Report{}, fmt.Errorf("k is %d, expected 1 to %d", o.K, maxRequestSize)
	}
	if len(o.Shown) > MaxRequestSize {
		return nil, filter.Report{}, fmt.Errorf("%d shown ids are more than the limit of %d", len(o.Shown), MaxRequestSize)
	}
	q := &querySource[F]{scheme: scheme, store: store, ranked: target.Ranked, isAdaptive: target.EfSearch == 0 && !target.Ranked}
	// The limit must hold enough groups of near-duplicates that are each too small to be omitted.
	q.limit = min(maxRequestSize, 2*search.MinBallSize*max(10, o.K+len(o.Shown)))
	q.request.EfSearch, q.request.Exact = cmp.Or(target.EfSearch, target.InitialEfSearch, InitialEfSearch), target.Exact
	if target.Ranked {
		q.request.EfSearch = cmp.Or(target.EfSearch, widerEfSearch)
	}
	options := o.convert(q)
	if err := options.Validate(); err != nil {
		return nil, filter.Report{}, err
	}
	required := diversify.GetRequirements(&options, scheme.Unit, 0, false)
	q.radius, q.request.Vectors = required.Radius, required.Guarantee || !scheme.Saved
	if !required.Guarantee {
		q.radius = min(q.radius, sketch.RangeFraction*scheme.Unit)
	}

	var err error
	if options.Without, err = q.resolveQueryVector(ctx, target); err != nil {
		return nil, filter.Report{}, err
	}
	if options.Shown, err = q.lookUp(ctx, o.Shown, q.request.Vectors); err != nil {
		return nil, filter.Report{}, err
	}
	s := search.NewSelection(&options)
	s.ListsSuppressed = o.Hidden
	if _, err := s.Run(ctx, q); err != nil {
		return nil, filter.Report{}, err
	}
	newHit := func(index int) Hit[F] { return q.documents[q.order[index]].Hit }
	hits := search.CollectHits(s, newHit, func(result *Hit[F], hidden Hit[F], nearDuplicate bool) {
		hidden.NearDuplicate = nearDuplicate
		result.Hidden = append(result.Hidden, hidden)
	})
	report := s.Output.Report
	s.Release()
	return hits, report, nil
}

// convert returns the options for the rules, whose ids are the numbers of q's documents.
func (o *Options[F]) convert(q *querySource[F]) filter.Options {
	options := filter.Options{K: o.K, Rule: o.Rule, Fill: o.Fill, PerGroup: o.PerGroup, MaxDistance: o.MaxDistance, MaxPool: q.limit}
	if o.Prefer != nil {
		options.Prefer = func(number int64, _ string) float64 { return o.Prefer(q.documents[number].Hit) }
	}
	if o.Group != nil {
		options.Group = func(number int64, _ string) string { return o.Group(q.documents[number].Hit) }
	}
	return options
}

// resolveQueryVector sets the vector to search for. It returns the document that it took it from, if any.
func (q *querySource[F]) resolveQueryVector(ctx context.Context, target Target) (without []int64, err error) {
	vector := target.Vector
	switch {
	case target.Like != "" && vector != nil:
		return nil, errors.New("the query has both a vector and the id of a document")
	case target.Like != "":
		without, err = q.lookUp(ctx, []string{target.Like}, true)
		if err != nil {
			return nil, err
		}
		if len(without) == 0 {
			return nil, fmt.Errorf("document %q is %w", target.Like, table.ErrUnknownID)
		}
		vector = q.documents[without[0]].Vector
		if vector == nil {
			return nil, fmt.Errorf("document %q has no vector to search by", target.Like)
		}
	case target.Ranked && vector == nil:
		return nil, nil
	}
	if _, err := q.scheme.getFactor(vector); err != nil {
		return nil, fmt.Errorf("query: %w", err)
	}
	q.request.Vector = vector
	return without, nil
}
