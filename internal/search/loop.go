package search

import (
	"cmp"
	"context"

	"github.com/lotusfilter/lotusfilter/internal/diversify"
)

// A Source supplies the candidates of one query.
type Source interface {
	// Fetch returns about the n best.
	Fetch(ctx context.Context, n int) (*Candidates, error)
	// Refine returns the last candidates with others that the selection needs, and that a
	// larger n would not reach in good time. It returns nil if there are none.
	// canWiden says that Fetch will otherwise be called again.
	Refine(ctx context.Context, s *Selection, canWiden bool) (*Candidates, error)
}

// Run selects from a source's candidates, and requests more for as long as they could
// change the result. It returns the last n that it fetched.
func (s *Selection) Run(ctx context.Context, source Source) (n int, err error) {
	BindContext(ctx, &s.Options)
	return s.repeat(ctx, source)
}

func (s *Selection) repeat(ctx context.Context, source Source) (n int, err error) {
	const growthFactor = 4
	s.Context = ctx
	if err := cmp.Or(s.Validate(), ctx.Err()); err != nil {
		return 0, err
	}
	n, limit := s.getPoolRange()
	candidates, err := source.Fetch(ctx, n)
	for rounds := 0; err == nil; rounds++ {
		if err := s.Select(candidates); err != nil {
			return 0, err
		}
		s.Output.Rounds = rounds
		canWiden := s.Output.NeedsMore && !candidates.Complete && n < limit
		candidates, err = source.Refine(ctx, s, canWiden)
		switch {
		case err != nil || candidates != nil:
		case !canWiden:
			return n, ctx.Err()
		case ctx.Err() == nil:
			n = min(growthFactor*n, limit)
			candidates, err = source.Fetch(ctx, n)
		}
		err = cmp.Or(err, ctx.Err())
	}
	return 0, err
}

// getPoolRange returns the first and the largest number of candidates to request.
func (s *Selection) getPoolRange() (first, limit int) {
	// Most stores return a thousand results, and many no more.
	const perResult, spare, defaultLimit = 3, 10, 1000
	k := min(s.K, diversify.MaxPool) + len(s.Shown) + len(s.ShownNames)
	limit = cmp.Or(s.MaxPool, min(max(defaultLimit, 2*k, s.Pool), diversify.MaxPool))
	return min(cmp.Or(s.Pool, perResult*k+spare), limit), limit
}
