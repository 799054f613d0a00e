package search

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/diversify"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// MaxVectors is the largest number of candidates that bring their vectors.
const MaxVectors = 4096

// A numbering gives each id of one query a row.
type numbering map[int64]uint32

func (n *numbering) reset() {
	if *n == nil {
		*n = numbering{}
	}
	clear(*n)
}

// add gives an id the next row, and reports whether it had none.
func (n numbering) add(id int64) bool {
	_, found := n[id]
	if !found {
		n[id] = uint32(len(n))
	}
	return !found
}

func (n numbering) Len() int { return len(n) }

func (n numbering) Row(id int64) uint32 {
	if row, ok := n[id]; ok {
		return row
	}
	return cutoff.NoRow
}

// vectorPairs measures the distances between one query's candidates on their vectors.
type vectorPairs struct {
	numbering
	vectors  [][]float32
	scales   []float32
	coverage uint8

	// Once enough rows have been requested to pay for encoding, codes rule out the far pairs.
	requestCount           int
	codes                  *simd.Codes
	maxRadius, uncertainty float32
	query                  simd.Query
	scaled, estimates      []float32
}

func checkVectors(c *Candidates) error {
	count := max(len(c.IDs), len(c.Names))
	switch {
	case c.Vectors == nil && count > 0:
		return errors.New("the candidates come with neither a table nor vectors")
	case len(c.Vectors) > MaxVectors:
		return fmt.Errorf("%d candidates with vectors are more than the limit of %d", len(c.Vectors), MaxVectors)
	case (c.IDs != nil || c.Names != nil) && len(c.Vectors) != count:
		return fmt.Errorf("%d vectors for %d candidates", len(c.Vectors), count)
	case len(c.Vectors) > 0 && !(c.Scale.Unit > 0 && c.Scale.Unit <= 1e38):
		return fmt.Errorf("the distance scale is %v, expected a positive number: measure it on vectors that differ", c.Scale.Unit)
	}
	return space.CheckMetric(c.Scale.Metric)
}

func (p *vectorPairs) reset(coverage uint8) {
	p.release()
	p.numbering.reset()
	p.coverage, p.requestCount = coverage, 0
}

func (p *vectorPairs) release() {
	clear(p.vectors)
	p.vectors, p.scales = p.vectors[:0], p.scales[:0]
}

// load validates and numbers the candidates' own vectors.
func (p *vectorPairs) load(c *Candidates, coverage uint8) error {
	p.reset(coverage)
	for index, id := range c.IDs {
		if id == diversify.PaddingID {
			continue
		}
		if id < 0 {
			return fmt.Errorf("candidate %d has the negative id %d", index, id)
		}
		vector, dim := c.Vectors[index], len(c.Vectors[index])
		if len(p.vectors) > 0 {
			dim = len(p.vectors[0])
		}
		scale, err := space.Scale(vector, dim, c.Scale.Metric == space.Cosine)
		if err != nil {
			return fmt.Errorf("candidate %d: %w", index, err)
		}
		if p.add(id) {
			p.vectors, p.scales = append(p.vectors, vector), append(p.scales, scale)
		}
	}
	return nil
}

// loadStored numbers the stored vectors of the candidates, and of other ids. It reports
// whether it found them all, which a concurrent removal from a wrapped index prevents.
func (p *vectorPairs) loadStored(view *cutoff.View, c *Candidates, coverage uint8, shown, without []int64) bool {
	p.reset(coverage)
	for _, id := range slices.Concat(c.IDs, shown, without) {
		if view.Row(id) != cutoff.NoRow && p.add(id) {
			p.vectors, p.scales = append(p.vectors, c.Stored.GetVector(id)), append(p.scales, 1)
		}
	}
	return !slices.ContainsFunc(p.vectors, func(vector []float32) bool { return vector == nil })
}

func (p *vectorPairs) Coverage(uint32) uint8 { return p.coverage }

func (p *vectorPairs) AppendNeighbors(neighbors []space.Neighbor, row uint32, radius float32) []space.Neighbor {
	const rowsPerEncoding = 12 // encoding takes about as long as measuring this many rows
	p.requestCount++
	usesCodes := p.requestCount >= rowsPerEncoding && radius < cutoff.MaxDistance
	var maxEstimate float32
	if usesCodes {
		if p.requestCount == rowsPerEncoding {
			p.encode()
		}
		p.scaled = space.AppendScaled(p.scaled[:0], p.vectors[row], p.scales[row])
		p.query.Set(p.codes, p.scaled, false)
		p.query.Estimate(p.estimates, 0)
		maxEstimate = radius + p.query.MaxError(p.maxRadius, p.uncertainty)
	}
	for other, vector := range p.vectors {
		if uint32(other) == row || usesCodes && p.estimates[other] > maxEstimate {
			continue
		}
		if distance := simd.ScaledSquaredL2(p.vectors[row], vector, p.scales[row], p.scales[other]); distance < radius {
			neighbors = append(neighbors, space.NewNeighbor(uint32(other), distance))
		}
	}
	return neighbors
}

func (p *vectorPairs) encode() {
	p.codes = space.EncodeNear(p.codes, p.vectors, p.scales)
	p.estimates = slices.Grow(p.estimates[:0], len(p.vectors))[:len(p.vectors)]
	p.maxRadius, p.uncertainty = 0, 0
	for row := range uint32(len(p.vectors)) {
		p.maxRadius = max(p.maxRadius, space.Radius(p.codes.Norm(row))+p.codes.Uncertainty(row))
		p.uncertainty = max(p.uncertainty, p.codes.Uncertainty(row))
	}
}

// A scaleView is an empty table with the thresholds of a scale. Its ε is the near-duplicate threshold.
type scaleView struct {
	cutoff.View
	radius float32
}

// lastScaleView saves computing the same buckets for each query of a service.
var lastScaleView atomic.Pointer[scaleView]

// getScaleView returns the table for pairs that are known up to radius.
func getScaleView(scale cutoff.Scale, radius float32) *cutoff.View {
	if last := lastScaleView.Load(); last != nil && last.Metric == scale.Metric && last.DistanceScale == scale.Unit && last.radius == radius {
		return &last.View
	}
	v := &scaleView{radius: radius}
	v.Metric, v.Exact, v.Buckets = scale.Metric, true, cutoff.NewBuckets(scale.Unit, 0)
	if radius < cutoff.MaxDistance {
		v.Buckets = cutoff.NewBuckets(scale.Unit, radius) // with the radius on a boundary
	}
	v.MinCoverage = max(v.Bucket(radius), 1)
	v.SetDistanceScale(scale.Unit)
	v.EpsilonBucket = v.NearDuplicateBucket
	lastScaleView.Store(v)
	return &v.View
}
