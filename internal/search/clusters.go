package search

import (
	"cmp"
	"context"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/diversify"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/prefetch"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// firstMemberCount is how many of a cluster's nearest members become candidates at first.
// It is twice the smallest cluster, and the same for any usual K.
const firstMemberCount = 512

// A duplicate cluster has one row in the table and one vector in the ready-made index. A
// query treats it as an inverted list: it scans the members, and the nearest become candidates.
// Others follow only if the result reaches beyond those, and does not rule them out.
type clusterExpansion struct {
	clusters []expandedCluster

	query     simd.Query
	estimates []float32
	nearest   []space.Neighbor
	shortlist []uint32
}

// An expandedCluster is a cluster, and the members that are candidates of a query.
type expandedCluster struct {
	*cutoff.Cluster
	row     uint32
	members []Match
	// allowed holds the indexes of the allowed members. fetched marks, by index, those in members.
	allowed []uint32
	fetched []bool
	// No other allowed member is nearer to the query than frontier, unless it was ruled
	// out. lastDistance is that of the farthest member that was fetched for being near.
	frontier, lastDistance float32
	// firstDistance is that of the nearest member.
	firstDistance float32
	// blockers are those that last ruled members out.
	blockers []blocker
}

func (e *clusterExpansion) releaseClusters() {
	for i := range e.clusters {
		e.clusters[i].Cluster = nil
	}
	e.query = simd.Query{}
}

// addClusters expands the clusters that were matched, or may have a member within the frontier.
func (t *TableSearch) addClusters(ctx context.Context) error {
	all := t.View.Clusters()
	if len(all) == 0 {
		return nil
	}
	var rows []uint32
	for _, m := range t.matches {
		if all[m.Row] != nil {
			rows = append(rows, m.Row)
		}
	}
	for row, cluster := range all {
		if t.Vector != nil && !t.complete && t.getLowerBound(cluster) <= t.frontier {
			rows = append(rows, row)
		}
	}
	slices.Sort(rows)
	rows = slices.Compact(rows)
	for _, c := range t.clusters {
		if i, found := slices.BinarySearch(rows, c.row); found {
			rows = slices.Delete(rows, i, i+1)
		}
	}

	for _, row := range rows {
		t.clusters = slices.Grow(t.clusters, 1)[:len(t.clusters)+1]
		c := &t.clusters[len(t.clusters)-1]
		c.Cluster, c.row, c.members, c.blockers = all[row], row, c.members[:0], nil
		c.fetched = append(c.fetched[:0], make([]bool, len(c.IDs))...)
		t.findAllowedMembers(c)
		count := max(min(max(firstMemberCount, 2*t.RequiredCount), diversify.MaxPool/4/len(rows)), 1)
		if err := cmp.Or(ctx.Err(), t.fetchMembers(ctx, c, c.allowed, count)); err != nil {
			return err
		}
		c.firstDistance = cutoff.MaxDistance
		if len(c.members) > 0 {
			c.firstDistance = t.getDistance(c.members[0])
		}
		if err := t.fetchPreferredMembers(ctx, c, count); err != nil {
			return err
		}
	}
	return nil
}

// getLowerBound returns a distance from the query that no member of a cluster is below.
func (t *TableSearch) getLowerBound(c *cutoff.Cluster) float32 {
	if t.View.Metric == space.InnerProduct {
		length := space.Radius(simd.Dot(t.Vector, t.Vector))
		return space.AsDistance(space.InnerProduct, simd.Dot(t.Vector, c.Center)+length*c.Spread)
	}
	return space.DistanceLowerBound(simd.SquaredL2(t.Vector, c.Center), c.Spread)
}

func (t *TableSearch) findAllowedMembers(c *expandedCluster) {
	p := &t.Predicate
	c.allowed = c.allowed[:0]
	if !p.IsRestricted() {
		for member := range c.IDs {
			c.allowed = append(c.allowed, uint32(member))
		}
		return
	}
	// Ids come in the order of the members, so most indexes need no look-up.
	next := uint32(0)
	for id := range p.allowedIDs(c.row) {
		if c.IDs[next] != id {
			next, _ = t.View.MemberIndex(id)
		}
		c.allowed = append(c.allowed, next)
		next++
	}
}

// fetchMembers makes the nearest n of the given members candidates, and advances the frontier.
func (t *TableSearch) fetchMembers(ctx context.Context, c *expandedCluster, members []uint32, n int) error {
	matches, frontier, err := t.rankMembers(ctx, c, members, n)
	c.frontier, c.lastDistance = frontier, cutoff.MaxDistance
	if len(members) > n && len(matches) > 0 {
		c.lastDistance = t.getDistance(matches[len(matches)-1])
	}
	return err
}

// fetchPreferredMembers adds the nearest of the members that have the highest priority.
func (t *TableSearch) fetchPreferredMembers(ctx context.Context, c *expandedCluster, n int) error {
	if t.Prefer == nil || len(c.members) == len(c.allowed) {
		return nil
	}
	var preferred []uint32
	var maxPriority float64
	for i, member := range c.allowed {
		priority := t.Prefer(c.IDs[member], t.View.Name(c.IDs[member]))
		if i == 0 || priority > maxPriority {
			preferred, maxPriority = preferred[:0], priority
		}
		if priority == maxPriority {
			preferred = append(preferred, member)
		}
	}
	if len(preferred) == len(c.allowed) {
		return nil
	}
	_, _, err := t.rankMembers(ctx, c, slices.DeleteFunc(preferred, c.isFetched), n)
	return err
}

func (c *expandedCluster) isFetched(member uint32) bool { return c.fetched[member] }

// rankMembers appends the nearest n of the given members to c.members, and returns them, best
// first. No other of those members is nearer to the query than frontier.
func (t *TableSearch) rankMembers(ctx context.Context, c *expandedCluster, members []uint32, n int) (matches []Match, frontier float32, err error) {
	frontier = cutoff.MaxDistance
	if len(members) == 0 {
		return nil, frontier, nil
	}
	// A format 2 table has no codes for the members, which then have the spread for their uncertainty.
	if len(members) > n && t.Vector != nil && (t.View.StoresMemberVectors || c.MaxUncertainty < c.Spread) {
		members, frontier = t.scanMembers(c, members, n)
	}
	first := len(c.members)
	for i, member := range members {
		m := Match{ID: c.IDs[member], Row: c.row}
		if t.View.StoresMemberVectors {
			prefetch.All(c.GetMemberVector(int(members[min(i+1, len(members)-1)])))
			m.Score = space.ComputeScore(t.View.Metric, t.Vector, c.GetMemberVector(int(member)))
		}
		c.members = append(c.members, m)
	}
	if !t.View.StoresMemberVectors {
		matches, err = t.Index.Rank(ctx, c.members[first:], n)
		c.members = append(c.members[:first], matches...)
		if len(matches) == n && len(members) > n {
			frontier = t.getDistance(matches[n-1])
		}
	}
	matches = c.members[first:]
	slices.SortFunc(matches, func(a, b Match) int {
		return cmp.Or(cmp.Compare(t.getDistance(a), t.getDistance(b)), cmp.Compare(a.ID, b.ID))
	})
	for _, m := range matches {
		member, _ := t.View.MemberIndex(m.ID)
		c.fetched[member] = true
	}
	return matches, frontier, err
}

// scanMembers returns the n members whose codes are nearest, and a lower bound on the distances of the others.
func (t *TableSearch) scanMembers(c *expandedCluster, members []uint32, n int) (shortlist []uint32, frontier float32) {
	innerProduct := t.View.Metric == space.InnerProduct
	t.query.Set(c.Codes, t.Vector, innerProduct)
	t.estimates = slices.Grow(t.estimates[:0], len(members))[:len(members)]
	parallel.Scan(len(members), len(t.Vector), func(from, to int) { t.query.EstimateRows(t.estimates[from:to], members[from:to]) })
	t.nearest = slices.Grow(t.nearest[:0], n)
	nearest := space.SelectLowest(t.nearest, t.estimates, n)
	t.shortlist = t.shortlist[:0]
	for _, neighbor := range nearest {
		t.shortlist = append(t.shortlist, members[neighbor.Row()])
	}
	frontier = nearest[0].Distance() - t.query.MaxError(c.Spread, c.MaxUncertainty)
	if innerProduct {
		frontier = space.AsDistance(space.InnerProduct, -frontier) // the estimate is the negated inner product
	}
	return t.shortlist, frontier
}
