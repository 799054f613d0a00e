package remote

import (
	"math"

	"github.com/lotusfilter/lotusfilter/internal/sketch"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// These methods make a querySource a [search.Sketches].

func (q *querySource[F]) Len() int           { return len(q.documents) }
func (q *querySource[F]) GetRadius() float32 { return q.radius }

func (q *querySource[F]) IsEstimated(number uint32) bool {
	return q.documents[number].Vector == nil && q.documents[number].Sketch != nil
}

func (q *querySource[F]) GetDistance(a, b uint32) float32 {
	x, y := &q.documents[a], &q.documents[b]
	if x.Vector != nil && y.Vector != nil {
		return simd.ScaledSquaredL2(x.Vector, y.Vector, q.factors[a], q.factors[b])
	}
	first, second := q.getSketch(x), q.getSketch(y)
	if first == nil || second == nil {
		return math.MaxFloat32
	}
	// Around the threshold for duplicates, 0.001, an estimate is off by half. It errs on the
	// high side there, since a duplicate is discarded and a near-duplicate only demoted.
	estimate := q.scheme.sketcher.Distance((*sketch.Sketch)(first), (*sketch.Sketch)(second))
	return max(estimate, min(1.5*estimate, 0.002*q.scheme.Unit))
}

// A neighborList holds the neighbors within radius of one document, among the first documentCount.
type neighborList struct {
	neighbors     []space.Neighbor
	radius        float32
	documentCount int
}

// AppendNeighbors measures each pair once, though every round selects from the start.
func (q *querySource[F]) AppendNeighbors(neighbors []space.Neighbor, number uint32, radius float32) []space.Neighbor {
	list := q.neighborLists[number]
	if list.radius < radius {
		list = neighborList{radius: max(radius, q.radius)}
	}
	for ; list.documentCount < len(q.documents); list.documentCount++ {
		other := uint32(list.documentCount)
		if distance := q.GetDistance(number, other); distance < list.radius && other != number {
			list.neighbors = append(list.neighbors, space.NewNeighbor(other, distance))
		}
	}
	q.neighborLists[number] = list
	for _, neighbor := range list.neighbors {
		if neighbor.Distance() < radius {
			neighbors = append(neighbors, neighbor)
		}
	}
	return neighbors
}

func (q *querySource[F]) GetLowerBound(a, b uint32) float32 {
	return q.scheme.sketcher.GetLowerBound(q.GetDistance(a, b))
}

// getSketch returns a document's sketch, which it computes if the worker has not.
func (q *querySource[F]) getSketch(d *Document[F]) []byte {
	if d.Sketch == nil && d.Vector != nil {
		d.Sketch = q.scheme.ComputeSketch(d.Vector)
	}
	return d.Sketch
}
