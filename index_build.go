package lotusfilter

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/build"
	"github.com/lotusfilter/lotusfilter/internal/hnsw"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

const defaultM, defaultEfConstruction = 32, 40

// buildParams holds what a rebuild needs beyond the table's settings.
type buildParams struct {
	graphSettings hnsw.Settings
	// training is nil if ε was given.
	training *filter.Training
}

// Build builds an index of the vectors, on all cores. It does not retain them.
func Build(ctx context.Context, vectors [][]float32, config Config) (*Index, error) {
	if config.Dim == 0 {
		if len(vectors) == 0 {
			return nil, errors.New("there are no vectors; to start empty, set Dim")
		}
		config.Dim = len(vectors[0])
	}
	tableConfig, training := config.tableConfig()
	params := buildParams{training: cloneTraining(training), graphSettings: hnsw.Settings{
		Dim: config.Dim, InnerProduct: config.Metric == InnerProduct,
		M: cmp.Or(config.M, defaultM), EfConstruction: cmp.Or(config.EfConstruction, defaultEfConstruction),
	}}
	if err := params.graphSettings.Check(); err != nil { // fails early, before the table is built
		return nil, err
	}
	view, rows, err := build.New(ctx, vectors, tableConfig, build.Options{Training: training, StoreMemberVectors: true, GraphBytes: params.graphSettings.EstimateBytes})
	if err != nil {
		return nil, err
	}
	graph, err := params.buildGraph(ctx, rows, view.NeighborRows, config.Progress)
	if err != nil {
		return nil, err
	}
	return newIndex(&index{buildParams: params, view: view, graph: graph, searchSlots: newSearchSlots()}), nil
}

// cloneTraining deep-copies the part of t that an index saves, since the caller may reuse t.
func cloneTraining(t *filter.Training) *filter.Training {
	if t == nil {
		return nil
	}
	lambda := *cmp.Or(t.Lambda, filter.Lambda(filter.DefaultLambda))
	clone := &filter.Training{K: t.K, Pool: t.Pool, Lambda: &lambda}
	for _, query := range t.Queries {
		clone.Queries = append(clone.Queries, slices.Clone(query))
	}
	return clone
}

// buildGraph builds the graph of a new table's rows, from their neighbour lists.
func (p buildParams) buildGraph(ctx context.Context, rows *space.Space, neighbors hnsw.Neighbors, progress func(string, float64)) (*hnsw.Graph, error) {
	p.graphSettings.Progress = progress
	return hnsw.Build(ctx, p.graphSettings, collectVectors(rows), rows.Scales, neighbors)
}

func collectVectors(rows *space.Space) [][]float32 {
	vectors := make([][]float32, rows.Len())
	for row := range vectors {
		vectors[row] = rows.Vector(uint32(row))
	}
	return vectors
}
