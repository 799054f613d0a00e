package collection

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
)

// A Query says what to search for. It needs K, and either Vector or Like.
type Query struct {
	Vector []float32
	// Like is the id of a document to find more of. It and its near-duplicates are excluded.
	Like string
	// K is the number of results.
	K int
	// Where, if assigned, is a [Filter] or its JSON as a json.RawMessage. To Like and
	// Shown, a document that it does not admit is one that does not exist.
	Where any

	// Rule is filter.Balanced(1) by default, or filter.Distinct(1) if PreferBy is set.
	Rule filter.Rule
	// Shown holds the ids of earlier pages, which the results must differ from.
	Shown []string
	// PreferBy names an attribute with numbers, times or booleans. Among near-duplicates,
	// the one with the highest value is the result, and one without a value comes last.
	PreferBy string
	// GroupBy names an attribute. At most PerGroup results, by default 1, have one value of it.
	GroupBy  string
	PerGroup int

	// These are as in [lotusfilter.Query].
	Fill, Hidden   bool
	MaxDistance    *float32
	Pool, EfSearch int
}

// A Hit is one result.
type Hit struct {
	ID string `json:"id"`
	// Distance is to the query: 1−cos, squared L2, or the inner product.
	Distance   float32        `json:"distance"`
	Attributes map[string]any `json:"attributes"`
	// Hidden holds the documents that this one suppresses, if [Query.Hidden] requested them.
	// NearDuplicate marks those that are its near-duplicates, and not only similar to it.
	Hidden        []Hit `json:"hidden,omitempty"`
	NearDuplicate bool  `json:"near_duplicate,omitempty"`
}

// Search returns up to q.K diverse hits, best first. It sees all of a batch or none of it.
func (c *Collection) Search(ctx context.Context, q Query) (hits []Hit, report filter.Report, err error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.isClosed {
		return nil, report, ErrClosed
	}
	s := &search{catalog: c.catalog, Query: q}
	query, err := s.convertQuery()
	if err != nil {
		return nil, report, err
	}

	var found []lotusfilter.Hit
	var fullReport lotusfilter.Report
	switch number, exists := s.findNumber(q.Like); {
	case q.Like != "" && !exists:
		return nil, report, newNotFoundError(q.Like)
	case q.Like != "":
		found, fullReport, err = c.index.Like(ctx, number, query)
	case c.index != nil:
		found, fullReport, err = c.index.Search(ctx, q.Vector, query)
	default:
		err = c.settings.checkVector(q.Vector)
	}
	if bad := s.badPriority.Load(); err == nil && bad != nil {
		return nil, report, invalidf("attribute %q is %.40s, but a priority must be a number, a time or a boolean", q.PreferBy, bad.Raw)
	}
	if err != nil && !errors.Is(err, ctx.Err()) {
		return nil, report, invalidf("%w", err)
	}
	return s.convertHits(found), fullReport.Report, err
}

// A search restates one query in the index's terms, and its hits in the catalog's.
type search struct {
	*catalog
	Query
	isAllowed   func(number uint64) bool
	badPriority atomic.Pointer[gjson.Result]
}

func (s *search) convertQuery() (lotusfilter.Query, error) {
	query := lotusfilter.Query{
		K: s.K, Rule: s.Rule, Fill: s.Fill, Hidden: s.Hidden, MaxDistance: s.MaxDistance, Pool: s.Pool, EfSearch: s.EfSearch,
	}
	if err := s.validate(); err != nil {
		return query, err
	}
	s.isAllowed = s.live.Contains
	query.Allow = func(id int64) bool { return s.isAllowed(uint64(id)) }
	if s.Where != nil {
		m, err := s.findMatch(s.Where)
		if err != nil {
			return query, err
		}
		if s.isAllowed = m.numbers.Contains; s.isSelective(m) {
			query.Only, query.Allow, query.Pool = m.getSet(), nil, cmp.Or(s.Pool, s.chooseCandidateCount(m))
		}
	}
	for _, id := range s.Shown {
		if number, exists := s.findNumber(id); exists {
			query.Shown = append(query.Shown, number)
		}
	}
	if s.PreferBy != "" {
		query.Prefer = s.getPriority
	}
	if s.GroupBy != "" {
		query.Group, query.PerGroup = s.getGroup, cmp.Or(s.PerGroup, 1)
	}
	return query, nil
}

// chooseCandidateCount returns 0 for the index's own choice. The index scans a list if that is at most 25 times
// the candidates that a traversal would need, but a scan stays faster up to twice that. So in between this asks for more.
func (s *search) chooseCandidateCount(m *match) int {
	size := float64(m.numbers.GetCardinality())
	if count := int(1.1 * size * size / float64(25*max(len(s.records), 1))); count > s.K && count <= 5*s.K && len(s.Shown) == 0 {
		return min(max(count, 3*s.K), filter.MaxPool)
	}
	return 0
}

func (s *search) validate() error {
	switch {
	case (s.Vector == nil) == (s.Like == ""):
		return invalidf("a query needs a vector or the id of a document, and not both")
	case s.K < 1:
		return invalidf("k is %d, expected 1 or more", s.K)
	case s.PerGroup != 0 && s.GroupBy == "":
		return invalidf("a limit for each group needs an attribute to group by")
	}
	for _, name := range []string{s.PreferBy, s.GroupBy} {
		if name != "" && s.columns[name] == nil && len(s.records) > 0 {
			return invalidf("no document has the attribute %.60q", name)
		}
	}
	return nil
}

// findNumber returns the number of a document, and whether the query's filter admits it.
func (s *search) findNumber(id string) (number int64, exists bool) {
	found, exists := s.numbers[id]
	return int64(found), exists && s.isAllowed(found)
}

func (s *search) getPriority(id int64, _ string) float64 {
	value := findAttribute(s.records[uint64(id)].attributes, s.PreferBy)
	k, err := parseKey(value)
	if err == nil && k.kind != stringKind {
		return k.number + float64(k.nanoseconds)/1e9
	}
	if value.Exists() {
		bad := value
		s.badPriority.Store(&bad)
	}
	return -math.MaxFloat64
}

func (s *search) getGroup(id int64, _ string) string {
	return findAttribute(s.records[uint64(id)].attributes, s.GroupBy).String()
}

func (s *search) convertHits(found []lotusfilter.Hit) []Hit {
	hits := make([]Hit, len(found))
	for i, hit := range found {
		r := s.records[uint64(hit.ID)]
		hits[i] = Hit{ID: r.id, Distance: hit.Distance, Attributes: decodeAttributes(r.attributes), NearDuplicate: hit.NearDuplicate}
		if hit.Hidden != nil {
			hits[i].Hidden = s.convertHits(hit.Hidden)
		}
	}
	return hits
}
