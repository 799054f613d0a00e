package api

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
	"github.com/lotusfilter/lotusfilter/table"
)

// MeasureDistances returns the distance of each candidate's vector from the query, or 0 for padding.
func MeasureDistances(metric table.Metric, query []float32, vectors [][]float32, isPadding func(index int) bool) ([]float32, error) {
	queryScale, err := space.Scale(query, len(query), metric == table.Cosine)
	if err != nil {
		return nil, fmt.Errorf("query: %w", err)
	}
	distances := make([]float32, len(vectors))
	for i, vector := range vectors {
		scale, err := space.Scale(vector, len(query), metric == table.Cosine)
		switch {
		case isPadding(i):
		case err != nil:
			return nil, fmt.Errorf("candidate %d: %w", i, err)
		case metric == table.InnerProduct:
			distances[i] = simd.Dot(query, vector)
		default:
			distances[i] = simd.ScaledSquaredL2(query, vector, queryScale, scale)
		}
	}
	return distances, nil
}

// MeasureScale measures the distance scale on candidates, for a request that does not give the corpus's.
func MeasureScale(ctx context.Context, metric table.Metric, vectors [][]float32) (table.Scale, error) {
	const maxSampleSize = 4096
	var sample [][]float32
	for _, i := range space.Sample(len(vectors), maxSampleSize, 0) {
		sample = append(sample, vectors[i])
	}
	if len(sample) == 0 {
		return table.Scale{Metric: metric, Unit: 1}, nil
	}
	scale, err := table.MeasureScale(ctx, sample, metric)
	scale.Unit = cmp.Or(scale.Unit, 1) // any will do for identical vectors
	return scale, err
}

// ParseMetric reads the name that [table.Metric.String] gives.
func ParseMetric(name string) (table.Metric, error) {
	for _, metric := range []table.Metric{table.L2, table.Cosine, table.InnerProduct} {
		if metric.String() == name {
			return metric, nil
		}
	}
	return 0, fmt.Errorf("expected l2, cosine or ip, not %.40q", name)
}
