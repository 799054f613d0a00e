package search

import (
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// Sketches gives the distances between the documents that a remote store has returned.
// Their ids count from 0.
type Sketches interface {
	Len() int
	// GetRadius returns the distance up to which estimates are needed and valid.
	GetRadius() float32
	// AppendNeighbors is as in [diversify.Pairs]. A distance is exact unless one of the documents IsEstimated.
	AppendNeighbors(neighbors []space.Neighbor, id uint32, radius float32) []space.Neighbor
	IsEstimated(id uint32) bool
	GetLowerBound(a, b uint32) float32
}

// sketchPairs gives each document the row that has its id.
type sketchPairs struct {
	Sketches
	coverage uint8
}

func (p sketchPairs) Coverage(uint32) uint8 { return p.coverage }

func (p sketchPairs) Row(id int64) uint32 {
	if id < 0 || id >= int64(p.Len()) {
		return cutoff.NoRow
	}
	return uint32(id)
}
