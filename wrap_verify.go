//go:build cgo && !nofaiss

package lotusfilter

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter/faiss"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
	"github.com/lotusfilter/lotusfilter/table"
)

// Wrap returns index made diverse by its table. It reads the index once, and
// returns [table.ErrMismatch] if the table is of other ids or other vectors. So
// does the table's Reload, until Delete.
//
// From then on change and free the index only through the result, which keeps the table
// synchronized. Delete frees the index; the table remains the caller's to close.
func Wrap(index gofaiss.Index, t *table.Table, options ...WrapOption) (*Wrapped, error) {
	checked, err := faiss.Adopt(index)
	if err != nil {
		return nil, err
	}
	x := newWrapper((*cutoff.Table)(t))
	unbind, err := x.table.Bind(func(view *cutoff.View) error { return verifyTable(view, checked) })
	if err != nil {
		return nil, err
	}
	x.index = checked
	x.releaseTable = func() error {
		unbind()
		return nil
	}
	return newWrapped(x, options), nil
}

// verifyTable checks that view was built from the index's ids and vectors.
func verifyTable(view *cutoff.View, index *faiss.Index) error {
	if err := checkDim(view, index); err != nil {
		return err
	}
	contents, err := index.Contents()
	if err != nil {
		return err
	}
	if err := view.VerifyIDs(contents.IDs); err != nil {
		return err
	}
	traits := index.Traits()
	verify := func(ids []int64, flat []float32) error {
		vectors := slices.Collect(slices.Chunk(flat, traits.Dim))
		if err := view.VerifyVectors(ids, vectors, !traits.Lossless); err != nil || !needsUnitVectors(view.Metric, traits) {
			return err
		}
		return checkLengths(ids, vectors, !traits.Lossless)
	}
	if traits.Lossless {
		return contents.ForEachBatch(context.Background(), func(first int, flat []float32) error {
			return verify(contents.IDs[first:][:len(flat)/traits.Dim], flat)
		})
	}

	// Decoded vectors can be compared only on average, for which a sample is enough.
	const sampleSize = 4096
	sample := space.Sample(len(contents.IDs), sampleSize, 0)
	ids, flat := make([]int64, len(sample)), make([]float32, len(sample)*traits.Dim)
	for i, position := range sample {
		ids[i] = contents.IDs[position]
		if err := contents.Decode(int(position), flat[i*traits.Dim:][:traits.Dim]); errors.Is(err, faiss.ErrNoVectors) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return verify(ids, flat)
}

func checkDim(view *cutoff.View, index *faiss.Index) error {
	if dim := index.Traits().Dim; view.Dim != dim {
		return fmt.Errorf("%w: the table has %d dimensions, but the index has %d", table.ErrMismatch, view.Dim, dim)
	}
	return nil
}

// needsUnitVectors reports whether FAISS's scores of other vectors would not rank them by a table's metric.
func needsUnitVectors(metric Metric, traits faiss.Traits) bool {
	return metric == Cosine && !traits.Normalizes
}

var errNotNormalized = fmt.Errorf("%w: a cosine table needs an index of unit vectors; normalise them, or build the table with the index's own metric", table.ErrMismatch)

// checkLengths rejects vectors that are not of length 1. For vectors decoded from lossy
// codes, only the mean length is meaningful.
func checkLengths(ids []int64, vectors [][]float32, lossy bool) error {
	const tolerance = 0.01 // accepts vectors that were normalised in half precision
	// Product quantisation and PCA shorten vectors, and RaBitQ lengthens them by up to √(π/2).
	const minMeanLength, maxMeanLength = 0.3, 1.3
	var meanLength float64
	for i, vector := range vectors {
		length := math.Sqrt(float64(simd.Dot(vector, vector)))
		if !lossy && math.Abs(length-1) > tolerance {
			return fmt.Errorf("id %d has length %.3g: %w", ids[i], length, errNotNormalized)
		}
		meanLength += length / float64(len(vectors))
	}
	if len(vectors) > 0 && (meanLength < minMeanLength || meanLength > maxMeanLength) {
		return fmt.Errorf("the decoded vectors have a mean length of %.3g: %w", meanLength, errNotNormalized)
	}
	return nil
}
