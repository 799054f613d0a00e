package search

import (
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// tablePairs is a table's rows for one query, with each duplicate cluster split into its
// members. A member's distances come from the stored vectors, or else from its code.
type tablePairs struct {
	numbering
	view   *cutoff.View
	stored VectorSource
	// estimates asks for the likeliest distance, not a lower bound, where there are no vectors.
	estimates bool
	items     []item
	lastItems map[uint32]uint32 // by row of the table
}

// An item is one id of the query.
type item struct {
	id       int64
	tableRow uint32
	previous uint32 // the item before it with the same tableRow, or NoRow
	cluster  *cutoff.Cluster
	vector   []float32
}

func (p *tablePairs) load(view *cutoff.View, c *Candidates, estimates bool, shown, without []int64) {
	p.release()
	p.reset()
	if p.lastItems == nil {
		p.lastItems = map[uint32]uint32{}
	}
	clear(p.lastItems)
	p.view, p.stored, p.estimates = view, c.Stored, estimates
	for index, id := range c.IDs {
		p.addItem(id, c.Rows[index])
	}
	for _, ids := range [...][]int64{shown, without} {
		for _, id := range ids {
			p.addItem(id, view.Row(id))
		}
	}
}

func (p *tablePairs) release() {
	clear(p.items)
	p.items, p.view, p.stored = p.items[:0], nil, nil
}

func (p *tablePairs) addItem(id int64, tableRow uint32) {
	if tableRow == cutoff.NoRow || !p.add(id) {
		return
	}
	added := item{id: id, tableRow: tableRow, previous: p.getLastItem(tableRow), cluster: p.view.Clusters()[tableRow]}
	p.lastItems[tableRow] = uint32(len(p.items))
	p.items = append(p.items, added)
}

func (p *tablePairs) getLastItem(tableRow uint32) uint32 {
	if row, ok := p.lastItems[tableRow]; ok {
		return row
	}
	return cutoff.NoRow
}

func (p *tablePairs) Coverage(row uint32) uint8 { return p.view.Coverage(p.items[row].tableRow) }

func (p *tablePairs) AppendNeighbors(neighbors []space.Neighbor, row uint32, radius float32) []space.Neighbor {
	own := &p.items[row]
	radius = min(radius, p.view.Distance(p.Coverage(row)))
	appendItems := func(tableRow uint32, listed float32) {
		for other := p.getLastItem(tableRow); other != cutoff.NoRow; other = p.items[other].previous {
			distance, estimate := p.measure(own, &p.items[other], listed)
			if p.estimates {
				distance = estimate
			}
			if other != row && distance < radius {
				neighbors = append(neighbors, space.NewNeighbor(other, distance))
			}
		}
	}
	appendItems(own.tableRow, 0)
	tableRows, buckets := p.view.Neighbors(own.tableRow)
	for i := 0; i < len(buckets) && p.view.Distance(buckets[i]) < radius; i++ {
		appendItems(tableRows[i], p.view.Distance(buckets[i]))
	}
	return neighbors
}

// measure returns a lower bound on the distance between two items, and an estimate of it.
// listed is the table's lower bound for their rows.
func (p *tablePairs) measure(a, b *item, listed float32) (lowerBound, estimate float32) {
	switch {
	case a.cluster == nil && b.cluster == nil:
		return listed, listed
	case p.getVector(a) != nil && p.getVector(b) != nil:
		distance := simd.SquaredL2(a.vector, b.vector)
		return distance, distance
	case a.cluster == b.cluster:
		codes, i, j := a.cluster.Codes, p.getMemberIndex(a), p.getMemberIndex(b)
		distance, errorA, errorB := codes.Distance(i, j), codes.Uncertainty(i), codes.Uncertainty(j)
		return space.DistanceLowerBound(distance, errorA+errorB), distance + errorA*errorA + errorB*errorB
	}
	// The table lists the distance between the centres less the spreads, or 0 where they overlap.
	// In many dimensions, a member's offset is nearly orthogonal to the line between the centres.
	spreadA, offsetA := p.getOffset(a)
	spreadB, offsetB := p.getOffset(b)
	between := space.Radius(listed) + spreadA + spreadB
	if listed > 0 {
		lowerBound = max(listed, space.DistanceLowerBound(between*between, offsetA+offsetB))
	}
	return lowerBound, between*between + offsetA*offsetA + offsetB*offsetB
}

// getOffset returns the spread of an item's cluster, and a bound on its own distance from the centre.
func (p *tablePairs) getOffset(it *item) (spread, offset float32) {
	c := it.cluster
	if c == nil {
		return 0, 0
	}
	member := p.getMemberIndex(it)
	return c.Spread, min(space.Radius(c.Codes.Norm(member))+c.Codes.Uncertainty(member), c.Spread)
}

func (p *tablePairs) getMemberIndex(it *item) uint32 {
	member, _ := p.view.MemberIndex(it.id)
	return member
}

func (p *tablePairs) getVector(it *item) []float32 {
	if it.vector == nil && p.stored != nil {
		it.vector = p.stored.GetVector(it.id)
	}
	return it.vector
}

func (p *tablePairs) IsEstimated(row uint32) bool {
	return p.estimates && p.items[row].cluster != nil && p.getVector(&p.items[row]) == nil
}

func (p *tablePairs) GetLowerBound(a, b uint32) float32 {
	first, second := &p.items[a], &p.items[b]
	var listed float32
	if first.tableRow != second.tableRow {
		tableRows, buckets := p.view.Neighbors(first.tableRow)
		listed = p.view.Distance(p.Coverage(a))
		if i := slices.Index(tableRows, second.tableRow); i >= 0 {
			listed = p.view.Distance(buckets[i])
		}
	}
	lowerBound, _ := p.measure(first, second, listed)
	return lowerBound
}
