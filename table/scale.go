package table

import (
	"context"
	"errors"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// A Scale is the distance scale of one embedding model. A table has its own.
// Measure one to diversify candidates by their vectors, with no table.
// Its fields are the Metric, and the Unit: the distance between unrelated vectors.
type Scale = cutoff.Scale

// MeasureScale measures the scale of a corpus on a random sample of its vectors.
// A few thousand are enough.
func MeasureScale(ctx context.Context, sample [][]float32, metric Metric) (Scale, error) {
	if err := space.CheckMetric(metric); err != nil {
		return Scale{}, err
	}
	if len(sample) == 0 {
		return Scale{}, errors.New("there are no vectors to measure a scale on")
	}
	s, _, err := space.New(ctx, sample, len(sample[0]), metric == Cosine, 0)
	if err != nil {
		return Scale{}, err
	}
	estimate, err := s.EstimateScale(ctx, 0)
	return Scale{Metric: metric, Unit: estimate.DistanceScale}, err
}
