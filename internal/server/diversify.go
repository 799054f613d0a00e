package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/api"
	"github.com/lotusfilter/lotusfilter/table"
)

// A diversifyRequest has candidates from any store, best first.
type diversifyRequest struct {
	lotusfilter.Query
	vectors          [][]float32
	query, distances []float32
	metric           string
	distanceScale    float32
}

type diversifyReply struct {
	Positions []int `json:"positions"`
	// Suppressed has a list for each of Positions.
	Suppressed [][]int `json:"hidden,omitzero"`
	report
}

func (s *server) diversify(ctx context.Context, body gjson.Result) (any, error) {
	r := diversifyRequest{metric: s.collection.Info().Metric}
	err := api.Decode(body, &r.Query, api.Fields{
		"vectors": readList(&r.vectors, readVector), "embeddings": readList(&r.vectors, readVector),
		"vector": readVector(&r.query), "embedding": readVector(&r.query), "distances": readVector(&r.distances),
		"metric": readString(&r.metric), "unit": func(value gjson.Result) error {
			if r.distanceScale = float32(value.Num); r.distanceScale <= 0 {
				return fmt.Errorf("expected a positive number, not %.40s", value.Raw)
			}
			return nil
		},
	})
	var reply *diversifyReply
	if err = cmp.Or(err, checkCounts(r.K, 0)); err == nil {
		reply, err = r.selectPositions(ctx)
	}
	if err != nil {
		return nil, requestError{err}
	}
	return reply, nil
}

func (r *diversifyRequest) selectPositions(ctx context.Context) (*diversifyReply, error) {
	metric, err := api.ParseMetric(r.metric)
	scale := table.Scale{Metric: metric, Unit: r.distanceScale}
	switch {
	case err != nil:
		return nil, fmt.Errorf(`"metric": %w`, err)
	case r.vectors == nil:
		return nil, errors.New(`"vectors" is missing`)
	case r.PerGroup != 0:
		return nil, errors.New(`"per_group" is for /v1/search, as these candidates have no groups`)
	case r.query != nil && r.distances != nil:
		return nil, errors.New(`give "vector" or "distances", not both`)
	case r.query != nil:
		r.distances, err = api.MeasureDistances(metric, r.query, r.vectors, func(int) bool { return false })
	}
	if err == nil && scale.Unit == 0 {
		scale, err = api.MeasureScale(ctx, metric, r.vectors)
	}
	if err != nil {
		return nil, err
	}

	o := filter.Options{K: r.K, Rule: r.Rule, Fill: r.Fill, MaxDistance: r.MaxDistance}
	suppressed := map[int][]int{}
	if r.Hidden {
		o.Hide = func(result, index int) { suppressed[result] = append(suppressed[result], index) }
	}
	// Unlike SelectVectors, this stops when ctx ends.
	positions, outcome, err := filter.Search(ctx, func(context.Context, int) (filter.Candidates, error) {
		return filter.Candidates{Vectors: r.vectors, Distances: r.distances, Scale: scale, Complete: true}, nil
	}, o)
	reply := &diversifyReply{Positions: append([]int{}, positions...), report: report{outcome.Gap, outcome.Dry}}
	for _, position := range positions {
		if r.Hidden {
			reply.Suppressed = append(reply.Suppressed, append([]int{}, suppressed[position]...))
		}
	}
	return reply, err
}
