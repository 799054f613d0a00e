package space

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/simd"
)

// NearDuplicateFraction of the distance scale is the distance below which rows are near-duplicates.
const NearDuplicateFraction = 0.08

// A ScaleEstimate describes the typical distances between the rows of a space.
type ScaleEstimate struct {
	// DistanceScale is the distance between unrelated rows. Every default threshold
	// is a fraction of it. It is the median distance of a random pair, unless the
	// data are so dense that such a threshold would span many true neighbours.
	// Near-duplicates, a few long vectors and the distances between a few separate
	// populations do not affect it.
	DistanceScale float32
	// NeighborDistance is the 99th percentile of the distance to the k-th neighbour.
	NeighborDistance float32
}

const (
	// The estimate uses probeCount rows. Each has exact distances to its nearest
	// exactRankCount rows, and beyond those to a random sample of sampleCount rows.
	probeCount, exactRankCount, sampleCount = 256, 128, 1024

	// The scale is at most localFactor times the distance to the neighbour of
	// localRank. On text that is about the distance of a random pair. In few
	// dimensions it is far less, and keeps ten results among the nearest fifty.
	localRank, localFactor = 10, 2.5
	// A group of minGroupSize near-duplicates raises that bound to groupFactor times
	// its radius, so that the near-duplicate threshold covers the group.
	minGroupSize, groupFactor = 8, 20
)

// EstimateScale measures a sample of rows. Only NeighborDistance depends on k.
func (s *Space) EstimateScale(ctx context.Context, k int) (ScaleEstimate, error) {
	if s.Len() < 2 {
		return ScaleEstimate{}, nil
	}
	probes, sample := Sample(s.Len(), probeCount, 1), Sample(s.Len(), sampleCount, 6)
	nearest, err := s.FindNearest(ctx, s, probes, max(k, exactRankCount))
	if err != nil {
		return ScaleEstimate{}, err
	}
	profiles, neighborDistances := make([]distanceProfile, len(probes)), make([]float32, len(probes))
	err = parallel.For(ctx, s.Workers, len(probes), func(_ *parallel.None, i int) error {
		p := distanceProfile{otherCount: s.Len() - 1, maxRank: s.Len() - 1, nearest: nearest[i][:min(exactRankCount, len(nearest[i]))]}
		for _, row := range sample {
			if row != probes[i] {
				p.sampled = append(p.sampled, s.Distance(probes[i], s, row))
			}
		}
		slices.Sort(p.sampled)
		profiles[i], neighborDistances[i] = p, nearest[i][min(max(k, localRank), p.maxRank)-1].Distance()
		return nil
	})
	if err != nil {
		return ScaleEstimate{}, err
	}
	slices.Sort(neighborDistances)
	estimate := ScaleEstimate{NeighborDistance: neighborDistances[len(probes)*99/100]}

	// A scale at which the rows are a handful of large groups is the distance between separate
	// populations, so it is measured again within them.
	for maxDistance := s.findOutlierDistance(sample); ; maxDistance = NearDuplicateFraction * estimate.DistanceScale {
		scale, ok := combineProfiles(profiles, maxDistance)
		if !ok {
			return estimate, nil
		}
		estimate.DistanceScale = scale
		if scale == 0 || s.hasEnoughGroups(ctx, NearDuplicateFraction*scale) {
			return estimate, ctx.Err()
		}
	}
}

// findOutlierDistance returns a distance that only a pair with an unusually long vector exceeds.
// Seen from a few such vectors, all the others would be one group of near-duplicates.
func (s *Space) findOutlierDistance(sample []uint32) float32 {
	// Two vectors of one length are at most four times its square apart.
	const percentile, factor, minRowCount = 80, 8, 100
	if len(sample) < minRowCount {
		return math.MaxFloat32
	}
	squaredNorms := make([]float32, len(sample))
	for i, row := range sample {
		squaredNorms[i] = simd.Dot(s.Vector(row), s.Vector(row)) * s.Scales[row] * s.Scales[row]
	}
	slices.Sort(squaredNorms)
	return factor * squaredNorms[len(sample)*percentile/100]
}

// hasEnoughGroups reports whether the groups of rows within threshold of one of them have a mean
// size of at most maxMeanSize, or are many. It stops early if ctx ends.
func (s *Space) hasEnoughGroups(ctx context.Context, threshold float32) bool {
	const maxMeanSize, manyGroups = 512, 1024
	var centers []uint32
	for row := range uint32(s.Len()) {
		if !slices.ContainsFunc(centers, func(center uint32) bool { return s.Distance(row, s, center) < threshold }) {
			centers = append(centers, row)
		}
		if len(centers)*maxMeanSize >= s.Len() || len(centers) == manyGroups || ctx.Err() != nil {
			return true
		}
	}
	return false
}

// combineProfiles returns the weighted median of the profiles' estimates from their distances
// up to maxDistance. ok is false if none has such a distance.
func combineProfiles(profiles []distanceProfile, maxDistance float32) (scale float32, ok bool) {
	type estimate struct{ scale, weight float32 }
	var estimates []estimate
	for _, p := range profiles {
		if p.maxRank = p.countWithin(maxDistance); p.maxRank > 0 {
			estimates = append(estimates, estimate{p.estimateScale(), p.getWeight()})
		}
	}
	if estimates == nil {
		return 0, false
	}
	slices.SortFunc(estimates, func(a, b estimate) int { return cmp.Compare(a.scale, b.scale) })

	// Estimates far below the top percentiles come from a dense group whose boundary shows no jump.
	const topPercentile, maxRatio = 96, 200
	minScale := estimates[(len(estimates)-1)*topPercentile/100].scale / maxRatio
	estimates = slices.DeleteFunc(estimates, func(e estimate) bool { return e.scale < minScale })
	var remaining float32
	for _, e := range estimates {
		remaining += e.weight / 2
	}
	for _, e := range estimates {
		if scale, remaining = e.scale, remaining-e.weight; remaining <= 0 {
			break
		}
	}
	return scale, true
}
