package filter

import (
	"context"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/search"
	"github.com/lotusfilter/lotusfilter/table"
)

// Candidates are a store's reply to a query, best first.
type Candidates struct {
	// IDs or Names identify the candidates.
	IDs   []int64
	Names []string
	// Distances are as in [Select], and may be nil.
	Distances []float32

	// Table says which candidates are close. If it is nil, their Vectors do, on a Scale.
	Table   *table.Table
	Vectors [][]float32
	Scale   table.Scale

	// Complete says that the store knows it has no more. A reply that is shorter
	// than requested does not prove that: deleted rows and conditions shorten it too.
	Complete bool
}

// Search finds K diverse results in any store. It calls fetch for the n best candidates,
// and again with a larger n while more could change the result, up to Options.MaxPool.
// It returns the indexes of the results in the last reply.
func Search(ctx context.Context, fetch func(ctx context.Context, n int) (Candidates, error), o Options) ([]int, Report, error) {
	s := search.NewSelection(&o)
	_, err := s.Run(ctx, fetchFunc(fetch))
	return finishSelection(nil, s, err)
}

// A fetchFunc is a [search.Source] that can only be asked for more.
type fetchFunc func(ctx context.Context, n int) (Candidates, error)

func (fetch fetchFunc) Fetch(ctx context.Context, n int) (*search.Candidates, error) {
	c, err := fetch(ctx, n)
	return &search.Candidates{
		IDs: c.IDs, Names: c.Names, Distances: c.Distances, Complete: c.Complete,
		Table: (*cutoff.Table)(c.Table), Vectors: c.Vectors, Scale: c.Scale,
	}, err
}

func (fetchFunc) Refine(context.Context, *search.Selection, bool) (*search.Candidates, error) {
	return nil, nil
}
