package search

import (
	"context"
	"slices"
	"sync"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/diversify"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// refineClusters adds the members of duplicate clusters that a selection has skipped although they
// could be results. It returns nil if there are none.
func (t *TableSearch) refineClusters(ctx context.Context, s *Selection) (*Candidates, error) {
	const growthFactor = 3
	constraints, capacity, added := s.GetConstraints(), diversify.MaxPool-len(t.expanded), false
	for i := range t.clusters {
		c := &t.clusters[i]
		if len(c.members) == len(c.allowed) || capacity == 0 || t.hasEnoughMembers(c, constraints) {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		blockers := s.listBlockers(constraints, c.lastDistance)
		if c.frontier == cutoff.MaxDistance && containsAll(blockers, c.blockers) {
			continue // The last scan fetched every member that could be unblocked.
		}
		threshold := s.GetGroupDistance(c.firstDistance)
		members := t.findUnblockedMembers(ctx, c, blockers, threshold, constraints.MaxNearDuplicates)
		c.blockers = blockers
		if len(members) == 0 {
			c.frontier = cutoff.MaxDistance
			continue
		}
		count := len(c.members)
		if err := t.fetchMembers(ctx, c, members, min(growthFactor*max(count, 1), capacity)); err != nil {
			return nil, err
		}
		capacity -= len(c.members) - count
		added = added || len(c.members) > count
	}
	if !added {
		return nil, nil
	}
	return t.listCandidates(), nil
}

// hasEnoughMembers reports whether the other members of a cluster lie beyond the horizon, or
// behind a demoted member, whose penalty they have too.
func (t *TableSearch) hasEnoughMembers(c *expandedCluster, constraints diversify.Constraints) bool {
	return c.frontier < cutoff.MaxDistance && constraints.Horizon <= c.frontier ||
		slices.ContainsFunc(constraints.Demoted, func(index int) bool {
			return t.expanded[index].Row == c.row && t.getDistance(t.expanded[index]) <= c.lastDistance
		})
}

func containsAll(blockers, subset []blocker) bool {
	return !slices.ContainsFunc(subset, func(b blocker) bool { return !slices.Contains(blockers, b) })
}

// findUnblockedMembers returns the allowed members that are not yet candidates, less those
// that the blockers provably exclude or defer.
func (t *TableSearch) findUnblockedMembers(ctx context.Context, c *expandedCluster, blockers []blocker, threshold float32, maxCount int) []uint32 {
	// Usually the triangle inequality blocks the whole cluster.
	var bounds []memberBound
	coveringCount := 0
	for _, b := range blockers {
		bound, ok := t.newMemberBound(c, b)
		if !ok || bound.minDistance >= max(b.exclusion, threshold) || b.exclusion == 0 {
			continue
		}
		if b.isResult && bound.maxDistance < threshold {
			coveringCount++
		}
		if bound.maxDistance < b.exclusion || maxCount > 0 && coveringCount == maxCount {
			return nil
		}
		bounds = append(bounds, bound)
	}

	var mu sync.Mutex
	var unblocked []uint32
	parallel.Scan(len(c.allowed), len(c.Center), func(from, to int) {
		buffer, distances := make([]uint32, 0, blockedChunkSize), make([]float32, blockedChunkSize)
		for chunk := range slices.Chunk(c.allowed[from:to], blockedChunkSize) {
			if ctx.Err() != nil {
				return
			}
			members := removeBlocked(append(buffer, chunk...), distances, bounds, threshold, maxCount)
			mu.Lock()
			unblocked = append(unblocked, members...)
			mu.Unlock()
		}
	})
	slices.Sort(unblocked)
	unblocked = slices.DeleteFunc(unblocked, c.isFetched)
	if t.Group == nil {
		return unblocked
	}
	full := t.findFullGroups(blockers)
	return slices.DeleteFunc(unblocked, func(member uint32) bool { return full[t.Group(c.IDs[member], t.View.Name(c.IDs[member]))] })
}

// blockedChunkSize is the number of codes that stay in the cache while each blocker is compared with them.
const blockedChunkSize = 256

// removeBlocked removes the members that a blocker excludes, or that have maxCount results
// within threshold. distances is a buffer.
func removeBlocked(members []uint32, distances []float32, bounds []memberBound, threshold float32, maxCount int) []uint32 {
	var counts [blockedChunkSize]int
	unblocked := members
	for _, b := range bounds {
		b.measure(distances[:len(unblocked)], unblocked)
		remaining := 0
		for i, member := range unblocked {
			count := counts[i]
			if b.isResult && distances[i] < threshold {
				count++
			}
			unblocked[remaining], counts[remaining] = member, count
			if distances[i] >= b.exclusion && (maxCount == 0 || count < maxCount) {
				remaining++
			}
		}
		unblocked = unblocked[:remaining]
	}
	return unblocked
}

// A memberBound bounds the distances from a blocker to the members of a cluster.
type memberBound struct {
	blocker
	minDistance, maxDistance float32
	// measure sets distances[i] to an upper bound for members[i]. Calls may be concurrent.
	measure func(distances []float32, members []uint32)
}

// newMemberBound needs the blocker's vector, or else that it is a member of the cluster.
func (t *TableSearch) newMemberBound(c *expandedCluster, b blocker) (bound memberBound, ok bool) {
	row := t.View.Row(b.id)
	if row == cutoff.NoRow {
		return bound, false
	}
	var vector []float32
	if t.Stored != nil {
		vector = t.Stored.GetVector(b.id)
	}
	var toCenter float32
	switch {
	case vector != nil:
		toCenter = simd.SquaredL2(vector, c.Center)
		getQuery := sync.OnceValue(func() *simd.Query {
			query := new(simd.Query)
			query.Set(c.Codes, vector, false)
			return query
		})
		bound.measure = func(distances []float32, members []uint32) {
			query := getQuery()
			query.EstimateRows(distances, members)
			maxError := query.MaxError(c.Spread, c.MaxUncertainty)
			for i := range distances {
				distances[i] += maxError
			}
		}
	case row == c.row:
		// An index without exact vectors is approximate, so estimates serve as bounds.
		own, _ := t.View.MemberIndex(b.id)
		toCenter = c.Codes.Norm(own)
		bound.measure = func(distances []float32, members []uint32) {
			for i, member := range members {
				distances[i] = c.Codes.Distance(own, member)
			}
		}
	default:
		return bound, false
	}
	maxRadius := space.Radius(toCenter) + c.Spread
	bound.blocker, bound.minDistance, bound.maxDistance = b, space.DistanceLowerBound(toCenter, c.Spread), maxRadius*maxRadius
	return bound, true
}
