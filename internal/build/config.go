// Package build builds cutoff tables from vectors, and implements the write
// protocol that changes them: [Resolve], [Plan.Prepare], [Change.Publish].
package build

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// A Method selects how a build finds close pairs.
type Method int

// The methods, which package table documents.
const (
	Auto Method = iota
	Exact
	Approximate
)

const defaultNeighborCount, defaultRecall = 32, 0.99

// Config holds the parameters of a build. The zero value is usable.
type Config struct {
	Metric space.Metric
	// Epsilon, if positive, is the minimum distance between two results.
	// It makes filter.Cutoff the table's default rule.
	Epsilon float32
	// Neighbors is how many nearest vectors a row lists, whatever their distance.
	// Nil means 32. table.Neighbors(0) gives the paper's table, which lists only
	// the pairs within Epsilon.
	Neighbors *int

	// IDs and Names identify the vectors; see table.Items. By default ids count from 0.
	IDs   []int64
	Names []string
	// Dim is required only when there are no vectors.
	Dim int

	Method Method
	// Recall is the fraction of pairs that an approximate build must find. 0 means 0.99.
	Recall float64
	// MaxBytes limits the size of the table's entries, after the build and every change.
	// 0 means 1 GiB or four times the size of the vectors, whichever is larger.
	MaxBytes int64

	// Workers is the number of goroutines; 0 means all cores. The table does not depend on it.
	Workers int
	// Progress, if set, receives the completed fraction of each stage, one call at a time.
	Progress func(stage string, fraction float64)
}

// resolveSettings validates c, and returns the table settings that it determines.
func (c *Config) resolveSettings(vectors [][]float32) (cutoff.Settings, error) {
	s := cutoff.Settings{
		Metric: c.Metric, Dim: c.Dim, Shape: cutoff.Shape{NeighborCount: defaultNeighborCount}, EpsilonGiven: c.Epsilon > 0,
		Method: uint8(c.Method), RecallGoal: c.Recall, MaxBytes: c.MaxBytes,
	}
	if c.Neighbors != nil {
		s.NeighborCount = *c.Neighbors
	}
	if s.Dim == 0 && len(vectors) > 0 {
		s.Dim = len(vectors[0])
	}
	switch {
	case s.Dim == 0 && len(vectors) == 0:
		return s, errors.New("there are no vectors; to start empty, set Dim")
	case !(c.Epsilon >= 0 && c.Epsilon <= 1e38):
		return s, fmt.Errorf("epsilon is %v, expected a finite distance of 0 or more", c.Epsilon)
	case s.NeighborCount < 0 || s.NeighborCount > cutoff.MaxNeighbors:
		return s, fmt.Errorf("neighbors is %d, expected 0 to %d", s.NeighborCount, cutoff.MaxNeighbors)
	case c.Method < Auto || c.Method > Approximate:
		return s, fmt.Errorf("method is %d, expected Auto, Exact or Approximate", c.Method)
	case !(c.Recall >= 0 && c.Recall <= 1):
		return s, fmt.Errorf("recall is %v, expected a fraction above 0 and up to 1", c.Recall)
	case c.MaxBytes < 0:
		return s, fmt.Errorf("the size limit is %d, expected 0 or more", c.MaxBytes)
	case c.Workers < 0:
		return s, fmt.Errorf("workers is %d, expected 0 or more", c.Workers)
	}
	return s, space.CheckMetric(c.Metric)
}

// maxEntries returns the limit on the entry count of a table of idCount vectors.
func maxEntries(s *cutoff.Settings, idCount int) float64 {
	const minDefaultBytes, vectorSizeFactor, float32Bytes = 1 << 30, 4, 4
	bytesPerID := vectorSizeFactor*float32Bytes*s.Dim + 2*cutoff.EntryBytes*s.NeighborCount
	maxBytes := cmp.Or(s.MaxBytes, max(minDefaultBytes, int64(idCount)*int64(bytesPerID)))
	return min(float64(maxBytes)/cutoff.EntryBytes, cutoff.MaxEntries)
}
