package remote

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/search"
	"github.com/lotusfilter/lotusfilter/internal/sketch"
	"github.com/lotusfilter/lotusfilter/table"
)

const (
	// maxBalls bounds the requests of one search, and the size of each.
	maxBalls = 200
	// maxCandidates leaves capacity for the replies that follow the last ball.
	maxCandidates = 3 * MaxRequestSize
)

// A querySource is the [search.Source] of one query. It holds the documents that the store has
// returned. Each has a number, which is its id for the rules, and stays the same in every round.
type querySource[F any] struct {
	scheme  *Scheme
	store   Store[F]
	ranked  bool
	radius  float32 // pairs that are farther apart do not matter to the rule
	request Request
	limit   int // the largest N
	// isAdaptive says that replies may still raise request.EfSearch.
	isAdaptive bool

	documents []Document[F]
	factors   []float32 // those that scale the documents' vectors
	numbers   map[identity]int64
	// neighborLists caches distances by document number, until a document changes.
	neighborLists map[uint32]neighborList

	order   []int64 // the candidates, best first
	isShort bool    // the last reply held fewer documents than were requested
	balls   search.BallFinder
}

type identity struct{ id, key string }

func (d *Document[F]) getIdentity() identity { return identity{d.ID, d.Key} }

// record keeps the newest state of each document, and returns their numbers.
func (q *querySource[F]) record(documents []Document[F]) []int64 {
	numbers := make([]int64, len(documents))
	q.documents, q.factors = slices.Grow(q.documents, len(documents)), slices.Grow(q.factors, len(documents))
	if q.numbers == nil {
		q.numbers = make(map[identity]int64, len(documents))
		q.neighborLists = map[uint32]neighborList{}
	}
	for i, document := range documents {
		var factor float32
		if document.Vector != nil {
			var err error
			factor, err = q.scheme.getFactor(document.Vector)
			if err != nil {
				document.Vector = nil
			}
		}
		if len(document.Sketch) != sketch.Size {
			document.Sketch = nil
		}

		number, known := q.numbers[document.getIdentity()]
		if known {
			old := &q.documents[number]
			if !slices.Equal(old.Vector, document.Vector) || old.Vector == nil && !slices.Equal(old.Sketch, document.Sketch) {
				clear(q.neighborLists)
			}
			q.documents[number], q.factors[number] = document, factor
		} else {
			number = int64(len(q.documents))
			q.numbers[document.getIdentity()] = number
			q.documents, q.factors = append(q.documents, document), append(q.factors, factor)
		}
		numbers[i] = number
	}
	return numbers
}

// lookUp records the documents with the given ids, and returns the numbers of those that exist.
func (q *querySource[F]) lookUp(ctx context.Context, ids []string, vectors bool) ([]int64, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	documents, err := q.store.LookUp(ctx, slices.Compact(slices.Sorted(slices.Values(ids))), vectors)
	if err != nil {
		return nil, err
	}
	if id, found := FindRepeatedID(documents); found {
		return nil, fmt.Errorf("the id %q in Like or Shown is ambiguous, since several documents have it: restrict the query's filter to one tenant", id)
	}
	return q.record(documents), nil
}

// FindRepeatedID returns an id that several of the documents have.
func FindRepeatedID[F any](documents []Document[F]) (id string, found bool) {
	seen := make(map[string]bool, len(documents))
	for i := range documents {
		if id := documents[i].ID; seen[id] {
			return id, true
		}
		seen[documents[i].ID] = true
	}
	return "", false
}

// Fetch requests the n best documents. After a short reply it requests a scan: dead rows and
// filters make a vector index stop early, so only a scan shows that a store has no more.
func (q *querySource[F]) Fetch(ctx context.Context, n int) (*search.Candidates, error) {
	needsScan := func() bool { return q.isShort && !q.ranked && !q.request.Exact }
	q.request.N, q.request.Exact = n, q.request.Exact || needsScan()
	err := q.sendRequest(ctx)
	if isLastRound := n >= q.limit; err == nil && isLastRound && needsScan() {
		q.request.Exact = true
		err = q.sendRequest(ctx)
	}

	c := &search.Candidates{
		IDs: q.order, Complete: q.isShort && q.request.Exact,
		Sketches: q, Scale: table.Scale{Metric: q.scheme.Metric, Unit: q.scheme.Unit},
	}
	if !q.ranked {
		c.Distances = make([]float32, len(q.order))
		for i, number := range q.order {
			c.Distances[i] = q.documents[number].Distance
		}
	}
	return c, err
}

// Refine repeats the request if it has omitted more balls, or has raised EfSearch and no larger request follows.
func (q *querySource[F]) Refine(ctx context.Context, s *search.Selection, canWiden bool) (*search.Candidates, error) {
	isRaised, ballCount := q.raiseEfSearch(), len(q.request.Omitted)
	if err := q.omitBalls(ctx, s, canWiden); err != nil {
		return nil, err
	}
	if len(q.request.Omitted) > ballCount || isRaised && !canWiden {
		return q.Fetch(ctx, q.request.N)
	}
	return nil, nil
}

// omitBalls adds to the request the balls in which more documents are of no use.
func (q *querySource[F]) omitBalls(ctx context.Context, s *search.Selection, canWiden bool) error {
	if !s.Output.NeedsMore || q.isShort || len(q.request.Omitted) >= maxBalls || len(q.order) >= maxCandidates {
		return nil
	}
	for _, ball := range q.balls.FindNewBalls(s, canWiden) {
		center, err := q.findCenter(ctx, uint32(ball.ID))
		if err != nil {
			return err
		}
		if center != nil {
			q.request.Omitted = append(q.request.Omitted, Ball{center, ball.Radius})
		}
	}
	return nil
}

// findCenter returns the vector of a document or, if that has just been deleted, of its nearest candidate.
func (q *querySource[F]) findCenter(ctx context.Context, number uint32) ([]float32, error) {
	const maxAttempts = 4
	if vector := q.documents[number].Vector; vector != nil {
		return vector, nil
	}
	isCenter := func(other int64) bool { return other == int64(number) }
	nearest := slices.Concat([]int64{int64(number)}, slices.DeleteFunc(slices.Clone(q.order), isCenter))
	for attempt := range min(maxAttempts, len(nearest)) {
		if attempt == 1 {
			slices.SortStableFunc(nearest, func(a, b int64) int {
				return cmp.Compare(q.GetDistance(number, uint32(a)), q.GetDistance(number, uint32(b)))
			})
		}
		expected := q.documents[nearest[attempt]].getIdentity()
		found, err := q.store.LookUp(ctx, []string{expected.id}, true)
		if err != nil {
			return nil, err
		}
		for _, document := range found {
			if _, err := q.scheme.getFactor(document.Vector); err == nil && document.getIdentity() == expected {
				return document.Vector, nil
			}
		}
	}
	return nil, nil
}

// sendRequest makes candidates of the store's reply.
func (q *querySource[F]) sendRequest(ctx context.Context) error {
	reply, err := q.store.FindBest(ctx, q.request)
	if err != nil {
		return err
	}
	q.isShort = len(reply) < q.request.N
	// Under the cosine, a zero vector has no distance.
	reply = slices.DeleteFunc(reply, func(d Document[F]) bool { return math.IsNaN(float64(d.Distance)) })

	// A reply replaces the one before, unless it omits documents that were in that one.
	if len(q.request.Omitted) == 0 {
		q.order = nil
	}
	q.order = slices.Concat(q.order, q.record(reply))
	seen := make([]bool, len(q.documents))
	q.order = slices.DeleteFunc(q.order, func(number int64) bool {
		isRepeat := seen[number]
		seen[number] = true
		return isRepeat
	})
	if !q.ranked {
		slices.SortStableFunc(q.order, q.compareDocuments)
	}
	return nil
}

// compareDocuments puts the nearer document first. Ids break ties, so that the same
// duplicate wins whatever order the store keeps them in.
func (q *querySource[F]) compareDocuments(a, b int64) int {
	x, y := &q.documents[a], &q.documents[b]
	switch {
	case x.Distance == y.Distance:
		return cmp.Or(cmp.Compare(x.ID, y.ID), cmp.Compare(x.Key, y.Key))
	case q.scheme.Metric == table.InnerProduct:
		return cmp.Compare(y.Distance, x.Distance)
	}
	return cmp.Compare(x.Distance, y.Distance)
}
