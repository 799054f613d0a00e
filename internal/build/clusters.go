package build

import (
	"context"
	"maps"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/join"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// minClusterSize is the number of near-duplicates from which they form a duplicate
// cluster, with one row. Smaller groups list each other, at a quadratic cost.
const minClusterSize = 256

// A rowSet is a space in which some rows are the centers of duplicate clusters.
type rowSet struct {
	*space.Space
	// spreads holds, by row, the Euclidean radius of each cluster.
	spreads map[uint32]float32
}

// newRows holds the rows that a build or a write appends to a table.
type newRows struct {
	rowSet
	// rowOf holds the table row of each item. Row i of the space is table row firstRow+i.
	rowOf    []uint32
	firstRow uint32
	// center, unless nil, fixes the center of the codes.
	center []float32
}

// renumber updates rowOf and spreads after row i of the space has become row renumbered[i].
func (r *newRows) renumber(renumbered []uint32) {
	for i, row := range r.rowOf {
		if row >= r.firstRow {
			r.rowOf[i] = r.firstRow + renumbered[row-r.firstRow]
		}
	}
	spreads := make(map[uint32]float32, len(r.spreads))
	for row, spread := range r.spreads {
		spreads[renumbered[row]] = spread
	}
	r.spreads = spreads
}

// A clusterRule determines which vectors form a duplicate cluster.
type clusterRule struct {
	nearDuplicateThreshold, epsilon float32
	epsilonGiven                    bool
}

// threshold returns the maximum distance from a cluster's seed to a member.
func (c clusterRule) threshold() float32 {
	if c.epsilonGiven {
		return min(c.nearDuplicateThreshold, c.epsilon)
	}
	return c.nearDuplicateThreshold
}

// mergeClusters replaces the members of each duplicate cluster by one row, its center.
func (r *newRows) mergeClusters(ctx context.Context, rule clusterRule) error {
	err := r.mergeGroups(ctx, rule.threshold(), minClusterSize)
	// A given ε may cover more vectors than a row can list. Those within ε/4 of
	// one vector are all within ε of each other.
	if err == nil && rule.epsilonGiven && rule.epsilon/4 > rule.nearDuplicateThreshold {
		return r.mergeGroups(ctx, rule.epsilon/4, cutoff.MaxRowLength)
	}
	return err
}

// mergeGroups makes a cluster of each group of at least minSize rows within threshold
// of one of them. The work is linear in the size of a group.
func (r *newRows) mergeGroups(ctx context.Context, threshold float32, minSize int) error {
	// The last sample has about sampledMembers members of the smallest cluster. The earlier
	// ones are smaller, to remove large clusters before their pairs are enumerated.
	const firstSampleSize, growthFactor, sampledMembers, maxSampleSize = 64, 8, 8, 1 << 15
	var vectors [][]float32
	var scales, spreads []float32
	renumbered := slices.Repeat([]uint32{cutoff.NoRow}, r.Len())
	unassigned := slices.DeleteFunc(space.Range(r.Len()), r.isCluster)
	for sampleSize, isLast := firstSampleSize, false; !isLast && len(unassigned) >= minSize; sampleSize *= growthFactor {
		lastSampleSize := min(len(unassigned)*sampledMembers/minSize, maxSampleSize)
		isLast = sampleSize >= lastSampleSize
		sample := space.Sample(len(unassigned), min(sampleSize, lastSampleSize), uint64(sampleSize))
		for i, index := range sample {
			sample[i] = unassigned[index]
		}
		seeds, err := r.findSeeds(ctx, sample, threshold)
		if err != nil {
			return err
		}
		groups, err := r.groupBySeed(ctx, seeds, unassigned, threshold)
		if err != nil {
			return err
		}
		for _, group := range groups {
			if len(group) < minSize {
				continue
			}
			center, spread, members := r.fitCluster(group)
			for _, row := range members {
				renumbered[row] = uint32(len(vectors))
			}
			vectors, scales, spreads = append(vectors, center), append(scales, 1), append(spreads, spread)
		}
		unassigned = slices.DeleteFunc(unassigned, func(row uint32) bool { return renumbered[row] != cutoff.NoRow })
	}
	if len(vectors) == 0 {
		return nil
	}

	for row := range uint32(r.Len()) {
		if renumbered[row] == cutoff.NoRow {
			renumbered[row] = uint32(len(vectors))
			vectors, scales = append(vectors, r.Vector(row)), append(scales, r.Scales[row])
		}
	}
	r.Vector, r.Scales = space.NewVectorGetter(vectors), scales
	r.renumber(renumbered)
	for row, spread := range spreads {
		r.spreads[uint32(row)] = spread
	}
	if r.center != nil {
		return r.Encode(ctx, 0)
	}
	// The previous center may lie in a cluster, far from the remaining rows.
	return r.EncodeAround(ctx, r.Median(len(vectors[0])))
}

func (s rowSet) isCluster(row uint32) bool { return s.spreads[row] > 0 }

// findSeeds returns rows of sample that have several others within threshold, and
// that are not within threshold of each other.
func (s rowSet) findSeeds(ctx context.Context, sample []uint32, threshold float32) (seeds []uint32, err error) {
	const minNeighborCount = 3
	vectors, scales := make([][]float32, len(sample)), make([]float32, len(sample))
	for i, row := range sample {
		vectors[i], scales[i] = s.Vector(row), s.Scales[row]
	}
	neighbors := make([][]int, len(sample))
	err = space.ClosePairs(ctx, vectors, scales, threshold, func(i, j int, _ float32) {
		neighbors[i], neighbors[j] = append(neighbors[i], j), append(neighbors[j], i)
	})
	covered := make([]bool, len(sample))
	for i, row := range sample {
		if !covered[i] && len(neighbors[i]) >= minNeighborCount {
			seeds = append(seeds, row)
			for _, j := range neighbors[i] {
				covered[j] = true
			}
		}
	}
	return seeds, err
}

// groupBySeed assigns each of rows to the first seed within threshold, if there is one.
func (s rowSet) groupBySeed(ctx context.Context, seeds, rows []uint32, threshold float32) ([][]uint32, error) {
	if len(seeds) == 0 {
		return nil, nil
	}
	const rowsPerTask = 8192
	seedIndex := slices.Repeat([]int32{-1}, s.Len())
	err := parallel.Spans(ctx, s.Workers, len(rows), rowsPerTask, func(block *simd.Block, from, to int) error {
		block.Pack(s.Codes, seeds)
		for col := range seeds {
			block.SetRadius(col, space.Radius(threshold))
		}
		block.Search(s.Codes, rows[from:to], space.NoRadius, func(row uint32, col int, _ float32) {
			if seedIndex[row] < 0 && s.Distance(row, s.Space, seeds[col]) < threshold {
				seedIndex[row] = int32(col)
			}
		})
		return nil
	})
	groups := make([][]uint32, len(seeds))
	for row, index := range seedIndex {
		if index >= 0 {
			groups[index] = append(groups[index], uint32(row))
		}
	}
	return groups, err
}

// fitCluster returns the ball around a group without its outliers. They keep their own
// rows, because a larger spread loosens the bound on the distance to every other row.
func (s rowSet) fitCluster(group []uint32) (center []float32, spread float32, members []uint32) {
	const outlierFactor = 5 // times the median distance to the center
	center = s.Mean(group)
	distances := make([]float32, len(group))
	for i, row := range group {
		distances[i] = space.Radius(simd.ScaledSquaredL2(s.Vector(row), center, s.Scales[row], 1))
	}
	median := slices.Sorted(slices.Values(distances))[len(group)/2]
	for i, row := range group {
		if distances[i] <= outlierFactor*median {
			members, spread = append(members, row), max(spread, distances[i])
		}
	}
	return center, padSpread(spread), members
}

// padSpread adds a margin for later members to a cluster's radius. The result is positive.
func padSpread(radius float32) float32 { return max(1.05*radius, 1e-18) }

// promoteClusters makes a cluster of each row whose list has minClusterSize entries
// below maxBucket, and reports whether there was one. Those neighbours keep their
// rows, and later near-duplicates become members.
func (r *newRows) promoteClusters(lists *join.Lists, maxBucket uint8) bool {
	var promoted []cutoff.Cluster
	for row := range uint32(r.Len()) {
		count, farthestBucket := 0, uint8(0)
		for _, entry := range lists.Entries(row) {
			if entry.Bucket < maxBucket {
				count, farthestBucket = count+1, max(farthestBucket, entry.Bucket)
			}
		}
		contains := func(c cutoff.Cluster) bool { return c.Holds(r.Vector(row), r.Scales[row]) }
		if count < minClusterSize || r.isCluster(row) || slices.ContainsFunc(promoted, contains) {
			continue
		}
		r.spreads[row] = padSpread(space.Radius(lists.Buckets[farthestBucket+1]))
		promoted = append(promoted, cutoff.Cluster{Center: space.AppendScaled(nil, r.Vector(row), r.Scales[row]), Spread: r.spreads[row]})
	}
	return len(promoted) > 0
}

// newLists returns lists whose joins skip the clusters, for [rowSet.joinClusters].
func (s rowSet) newLists(shape cutoff.Shape, finder *cutoff.BucketFinder) *join.Lists {
	return join.NewLists(s.Space, shape, finder, slices.Collect(maps.Keys(s.spreads)))
}

// joinClusters offers every pair of rows of s that includes a cluster.
func (s rowSet) joinClusters(ctx context.Context, lists *join.Lists) error {
	accept := func(cluster, row uint32) bool { return row < cluster || !s.isCluster(row) }
	return s.offerClusterPairs(ctx, s, accept, lists.OfferPair)
}

// offerClusterPairs calls offer for each cluster of s and row of other that accept admits,
// with a lower bound on the distance between their members. Clusters are few, so it
// measures every such pair.
func (s rowSet) offerClusterPairs(ctx context.Context, other rowSet, accept func(cluster, row uint32) bool, offer func(cluster, row uint32, distance float32)) error {
	if len(s.spreads) == 0 {
		return nil
	}
	const rowsPerTask = 512
	return parallel.Spans(ctx, s.Workers, other.Len(), rowsPerTask, func(_ *parallel.None, from, to int) error {
		for cluster, spread := range s.spreads {
			for row := uint32(from); row < uint32(to); row++ {
				if accept(cluster, row) {
					offer(cluster, row, space.DistanceLowerBound(s.Distance(cluster, other.Space, row), spread+other.spreads[row]))
				}
			}
		}
		return nil
	})
}
