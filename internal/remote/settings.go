// Package remote is what the pgvector and opensearch modules share. In both,
// each document carries a sketch of its vector, so that the store's own
// sharding, replication and deletes maintain all that a search needs.
//
// A sketch depends on its own vector and on the [Settings], and on no other
// document. So the order in which writers and workers run cannot matter. It is stored
// with a fingerprint of both, which the store checks whenever it reads the sketch.
package remote

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/sketch"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/table"
)

const (
	// SampleSize is the number of vectors that the distance scale is measured on.
	SampleSize = 2000
	// minSampleSize is the minimum for a distance scale that is saved permanently.
	minSampleSize = 100

	formatVersion = 1
)

// Settings decide what a sketch means. They are saved once, beside the sketches,
// so that all workers and searchers agree on them.
type Settings struct {
	Format int          `json:"lotusfilter"`
	Column string       `json:"of"` // the column or field that holds the vectors
	Metric table.Metric `json:"metric"`
	Dim    int          `json:"dim"`
	Unit   float32      `json:"unit"` // the distance scale
}

// A Scheme is settings, ready for use.
type Scheme struct {
	Settings
	// Saved says that the store holds the settings, and has a column or field for sketches.
	Saved bool
	// Digest identifies the settings that decide a sketch's bytes.
	Digest uint64

	conflict   error // why the store's existing column or field cannot hold sketches, or nil
	sampleSize int   // the number of vectors that Unit was measured on, or 0
	sketcher   *sketch.Sketcher
}

// MeasureScheme completes settings that are not saved. It takes Unit and Dim from
// a sample, unless both are given. If conflict is not nil, it is the reason that
// they cannot be saved either, and searches always compare vectors.
func MeasureScheme(ctx context.Context, s Settings, conflict error, sampleVectors func() ([][]float32, error)) (*Scheme, error) {
	scheme, err := measureScheme(ctx, s, sampleVectors)
	if err != nil {
		return nil, errors.Join(conflict, err)
	}
	scheme.conflict = conflict
	return scheme, nil
}

func measureScheme(ctx context.Context, s Settings, sampleVectors func() ([][]float32, error)) (*Scheme, error) {
	s.Format = formatVersion
	if s.Unit != 0 && s.Dim != 0 {
		return newScheme(s)
	}
	vectors, err := sampleVectors()
	if err != nil {
		return nil, err
	}
	if s.Dim == 0 && len(vectors) > 0 {
		s.Dim = len(vectors[0])
	}
	if s.Unit != 0 {
		return newScheme(s)
	}

	vectors = slices.DeleteFunc(vectors, func(v []float32) bool {
		_, err := s.getFactor(v)
		return err != nil
	})
	if len(vectors) < 2 {
		return nil, fmt.Errorf("%q holds %d valid vectors, too few to measure the distance scale: add more, or set Config.Unit (--unit)", s.Column, len(vectors))
	}
	scale, err := table.MeasureScale(ctx, vectors, s.Metric)
	if err != nil {
		return nil, err
	}
	if scale.Unit == 0 {
		return nil, fmt.Errorf("the vectors in %q are all identical: add others, or set Config.Unit (--unit)", s.Column)
	}
	s.Unit = scale.Unit
	scheme, err := newScheme(s)
	if err != nil {
		return nil, err
	}
	scheme.sampleSize = len(vectors)
	return scheme, nil
}

// LoadScheme parses the settings that a store keeps with sketchColumn, and checks
// that they are for the vectors in vectorColumn, of dim dimensions unless dim is 0.
func LoadScheme(text, sketchColumn, vectorColumn string, dim int) (*Scheme, error) {
	var s Settings
	err := json.Unmarshal([]byte(text), &s)
	switch {
	case err != nil || s.Format == 0:
		return nil, fmt.Errorf("%q exists, and lotusfilter did not create it: choose another name for the sketches", sketchColumn)
	case s.Format != formatVersion:
		return nil, fmt.Errorf("%q holds sketches of format %d, and this lotusfilter reads format %d", sketchColumn, s.Format, formatVersion)
	case s.Column != vectorColumn:
		return nil, fmt.Errorf("%q holds sketches of %q, not of %q: choose another name for the sketches", sketchColumn, s.Column, vectorColumn)
	case dim != 0 && s.Dim != dim:
		return nil, fmt.Errorf("%q holds sketches of %d dimensions, not of %d: choose another name for the sketches", sketchColumn, s.Dim, dim)
	}
	scheme, err := newScheme(s)
	if err != nil {
		return nil, fmt.Errorf("the settings of %q: %w", sketchColumn, err)
	}
	scheme.Saved = true
	return scheme, nil
}

func newScheme(s Settings) (*Scheme, error) {
	switch {
	case s.Metric > table.InnerProduct:
		return nil, fmt.Errorf("unknown %v", s.Metric)
	case s.Dim < 1 || s.Dim > space.MaxDim:
		return nil, fmt.Errorf("the vectors in %q have %d dimensions, expected 1 to %d", s.Column, s.Dim, space.MaxDim)
	case !(s.Unit > 0 && s.Unit <= math.MaxFloat32):
		return nil, fmt.Errorf("the distance scale (Config.Unit) is %v, expected a positive number", s.Unit)
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%d %d %d %d", s.Format, s.Metric, s.Dim, math.Float32bits(s.Unit)))
	return &Scheme{Settings: s, Digest: binary.BigEndian.Uint64(digest[:]), sketcher: sketch.New(s.Dim, s.Unit)}, nil
}

// MarshalSettings returns the settings as a store saves them.
func (s *Scheme) MarshalSettings() (string, error) {
	if s.conflict != nil {
		return "", s.conflict
	}
	if s.sampleSize > 0 && s.sampleSize < minSampleSize {
		return "", fmt.Errorf("%q holds %d vectors, too few to save a distance scale: at least %d are required, unless Config.Unit (--unit) is set", s.Column, s.sampleSize, minSampleSize)
	}
	text, err := json.Marshal(s.Settings)
	return string(text), err
}

// ComputeSketch returns the bytes of a vector's sketch. A vector that has no distance
// to others, such as zero under the cosine, gets none.
func (s *Scheme) ComputeSketch(vector []float32) []byte {
	factor, err := s.getFactor(vector)
	if err != nil {
		return nil
	}
	return s.sketcher.Sketch(vector, factor)[:]
}

// getFactor checks a vector, and returns the factor that scales it so that squared L2 is the metric.
func (s *Settings) getFactor(vector []float32) (float32, error) {
	return space.Scale(vector, s.Dim, s.Metric == table.Cosine)
}
