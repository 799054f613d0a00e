package build

import (
	"cmp"
	"context"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

const (
	// The distance scale is measured on scaleSampleSize vectors, scaleCheckCount times
	// in each doubling. A change by more than the factor maxScaleDrift is a drift.
	scaleSampleSize, scaleCheckCount = 2048, 8
	maxScaleDrift                    = 2
)

// trackDrift returns the table's settings after the write. If ctx ends it skips the
// measurement, which must not make a write fail.
func (p *Plan) trackDrift(ctx context.Context, source Source) cutoff.Settings {
	view, settings := p.view, p.view.Settings
	settings.WrittenIDs += len(p.IDs)
	settings.BuiltRowLength = cmp.Or(settings.BuiltRowLength, getMeanRowLength(view))
	// The first write measures the baseline, so that a table which never changes does not pay for it.
	if view.WrittenIDs == 0 && view.IDCount() > scaleSampleSize {
		settings.SampleScale, _ = measureSampleScale(ctx, view, cutoff.Edit{}, source)
	}
	if !PassesMultiple(view.WrittenIDs, settings.WrittenIDs, view.BuiltIDs/scaleCheckCount) {
		return settings
	}
	if scale, err := measureSampleScale(ctx, view, p.Edit, source); err == nil {
		baseline := cmp.Or(settings.SampleScale, view.DistanceScale)
		settings.ScaleDrifted = max(scale, baseline) > maxScaleDrift*min(scale, baseline)
	}
	return settings
}

// PassesMultiple reports whether a counter has reached a multiple of interval since it was at before.
func PassesMultiple(before, after, interval int) bool {
	return after/max(interval, 1) > before/max(interval, 1)
}

// measureSampleScale returns the distance scale of a sample of the vectors after an edit. That of
// dense data depends on the number of vectors, so it compares only with another sample's.
func measureSampleScale(ctx context.Context, view *cutoff.View, edit cutoff.Edit, source Source) (float32, error) {
	items := view.After(edit, func(int64) []float32 { return nil })
	var vectors [][]float32
	for _, i := range space.Sample(len(items.IDs), scaleSampleSize, 3) {
		vector := items.Vectors[i]
		if vector == nil && ctx.Err() == nil {
			vector = source.Vector(items.IDs[i])
		}
		vectors = append(vectors, vector)
	}
	sample, _, err := space.New(ctx, vectors, view.Dim, view.Metric == space.Cosine, source.Workers)
	if err != nil {
		return 0, err
	}
	estimate, err := sample.EstimateScale(ctx, 0)
	return estimate.DistanceScale, err
}
