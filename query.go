package lotusfilter

import "github.com/lotusfilter/lotusfilter/filter"

// A Query says what to search for. Only K is required.
//
// The functions in a query may be called concurrently, and one that is slow or panics
// affects only its own query. Those that take a name get "" if the vectors have none.
type Query struct {
	// K is the number of results.
	K int
	// Rule says which results are too close. The default is filter.Cutoff if the build was
	// given a positive ε, filter.Distinct(1) if Prefer is set, and otherwise filter.Balanced(1).
	Rule filter.Rule
	// Fill lowers a cutoff, if the whole index cannot meet it, just enough to
	// give K results.
	Fill bool

	// Only, if it is assigned a *[Set], holds all that may be results. A set that is empty or
	// nil allows nothing. The time that a small set takes does not depend on the size of the index.
	Only allowList
	// Allow and AllowName, if set, say which may be results, however few they are.
	Allow     func(id int64) bool
	AllowName func(name string) bool
	// Shown and ShownNames hold the results of earlier pages. They are not
	// returned again, and the rule and PerGroup count them as results.
	Shown      []int64
	ShownNames []string

	// Prefer, if set, gives each vector a priority. Among near-duplicates, the one with
	// the highest gets the rank of the nearest. Nothing else is reordered.
	// Without it, the oldest of identical vectors is the result.
	Prefer func(id int64, name string) float64
	// Group, if set, names each vector's group, of which at most PerGroup are
	// results. A vector whose group is "" is in none.
	Group    func(id int64, name string) string
	PerGroup int
	// MaxDistance, if set by filter.Within, is the worst [Hit.Distance] that a result may
	// have. What the rule excludes then does not complete a short result, unless Fill is set.
	MaxDistance *float32
	// Hidden requests [Hit.Hidden].
	Hidden bool

	// PassUnknown admits ids that were added to a wrapped index directly, which
	// are otherwise an error.
	PassUnknown bool
	// Pool is the candidate count to request first; it grows if that is too few.
	// 0 chooses from K and the data.
	Pool int
	// EfSearch is HNSW's efSearch; 0 means Pool if that is set, and otherwise a value
	// that suits the index. It is never below K, nor on a wrapped index below Pool.
	EfSearch int
	// NProbe is the number of lists that a wrapped IVF searches first; 0 means its own.
	NProbe int
}

// A Hit is one result.
type Hit struct {
	ID int64
	// Name is the id's name, if the vectors were given names.
	Name string
	// Distance is to the query: squared L2, 1−cos, or the inner product. A
	// wrapped index gives FAISS's own score.
	Distance float32
	// Hidden holds the candidates that this result suppresses, best first, if [Query.Hidden]
	// requested them. Of a duplicate cluster it holds about the nearest 500.
	Hidden []Hit
	// NearDuplicate is set on an entry of Hidden that is a near-duplicate of its result,
	// and not only similar to it.
	NearDuplicate bool
}

// A Report says what a result guarantees, and what it took.
type Report struct {
	filter.Report
	// Pool is the candidate count that the last round requested.
	Pool int
}
