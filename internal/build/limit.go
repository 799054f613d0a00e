package build

import (
	"context"
	"fmt"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/join"
)

const (
	// targetLoad is the fraction of the size limit that a build aims for, if it can
	// choose. The rest is capacity for adds.
	targetLoad = 0.75
	// Each step multiplies the coverage radius by shrinkFactor, down to
	// minCoverageFraction of the distance scale.
	shrinkFactor, minCoverageFraction = 0.6, 1e-6
	// Rows of up to minLengthFactor·m entries do not get shorter with the coverage radius.
	minLengthFactor = 1.25
	// A learned ε is lowered while the mean row length exceeds maxLearnedLength.
	maxLearnedLength = 256
)

// joinWithinLimit joins the rows, with a smaller coverage radius if the table would be
// too big. It checks an estimate before the join, and the exact entry count after it.
func (b *builder) joinWithinLimit(ctx context.Context) (*join.Lists, error) {
	limit, radius := maxEntries(&b.Settings, len(b.edit.Vectors)), b.epsilon
	if b.NeighborCount > 0 { // the paper's table stops at ε
		radius = max(radius, cutoff.PenaltyRadiusFraction*b.DistanceScale)
	}
	for ; ; radius *= shrinkFactor {
		b.setBuckets(radius)
		entryCount, err := b.estimateEntries(ctx, limit)
		if err != nil {
			return nil, err
		}
		if b.isLearnedEpsilonTooLarge(entryCount) || entryCount > targetLoad*limit && b.canShrink(radius, entryCount) {
			continue
		}
		if entryCount > limit && !b.isSubset {
			return nil, b.newSizeError(entryCount, limit)
		}
		if err := b.checkMemory(entryCount); err != nil {
			return nil, err
		}

		lists, err := b.joinRows(ctx)
		if err != nil {
			return nil, err
		}
		entryCount = 0
		for row := range uint32(b.rows.Len()) {
			entryCount += float64(len(lists.Entries(row)))
		}
		if entryCount > limit && b.canShrink(radius, entryCount) {
			continue
		}
		if entryCount > limit && !b.isSubset {
			return nil, b.newSizeError(entryCount, limit)
		}
		return lists, nil
	}
}

// setBuckets makes rows list only their m nearest beyond radius. That caps the penalty
// radius, the near-duplicate threshold and a learned ε, but not a given ε.
func (b *builder) setBuckets(radius float32) {
	if b.EpsilonGiven {
		radius = max(radius, b.epsilon)
	}
	epsilon, penaltyRadius := min(b.epsilon, radius), cutoff.PenaltyRadiusFraction*b.DistanceScale
	b.Buckets = cutoff.NewBuckets(max(b.neighborDistance, penaltyRadius), epsilon)
	b.EpsilonBucket = b.Buckets.AtLeast(epsilon)
	b.MinCoverage = max(b.EpsilonBucket, b.Buckets.AtLeast(min(radius, cutoff.NearDuplicateFraction*b.DistanceScale)), 1)
	b.PenaltyBucket = b.Buckets.AtLeast(min(radius, penaltyRadius))
	b.SetDistanceScale(b.DistanceScale)
}

// estimateEntries measures a sample of rows, unless even rows of maximum length would fit.
func (b *builder) estimateEntries(ctx context.Context, limit float64) (float64, error) {
	rowCount := float64(b.rows.Len())
	upperBound := rowCount * min(rowCount, cutoff.MaxRowLength)
	if upperBound <= targetLoad*limit && !b.isLearnedEpsilonTooLarge(upperBound) && b.checkMemory(upperBound) == nil {
		return upperBound, nil
	}
	meanLength, err := b.rows.newLists(b.Shape, cutoff.NewBucketFinder(b.Buckets)).EstimateMeanLength(ctx)
	return rowCount * meanLength, err
}

// isLearnedEpsilonTooLarge reports whether a learned ε makes rows long. That happens when
// one topic is much denser than the others, and makes the table quadratic in its size.
func (b *builder) isLearnedEpsilonTooLarge(entryCount float64) bool {
	hasLongRows := entryCount > float64(max(maxLearnedLength, 2*b.NeighborCount)*b.rows.Len())
	return !b.EpsilonGiven && b.NeighborCount > 0 && b.EpsilonBucket > b.NearDuplicateBucket && hasLongRows
}

func (b *builder) canShrink(radius float32, entryCount float64) bool {
	boundByEpsilon := b.EpsilonGiven && radius <= b.epsilon
	boundByNeighborCount := entryCount <= minLengthFactor*float64(b.NeighborCount*b.rows.Len())
	return !boundByEpsilon && !boundByNeighborCount && radius > minCoverageFraction*b.DistanceScale
}

func (b *builder) newSizeError(entryCount, limit float64) error {
	const mibPerEntry = cutoff.EntryBytes / float64(1<<20)
	return fmt.Errorf("%w: epsilon %v and %d neighbors give about %.0f entries a row, %.4g MiB in all, above the limit of %.4g MiB; lower them or raise the limit",
		cutoff.ErrTooBig, b.Buckets[b.EpsilonBucket], b.NeighborCount, entryCount/float64(b.rows.Len()), entryCount*mibPerEntry, limit*mibPerEntry)
}
