package build

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/grow"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// storedRows presents the rows of a table as a space, by reading from a [Source].
type storedRows struct {
	rowSet
	source Source
	view   *cutoff.View
	signer cutoff.Signer
	// outgoing holds the ids whose old vectors an external store may have dropped already.
	outgoing map[int64]bool
	// cache extends view.Encoded to all rows. It may omit the vectors of outgoing ids,
	// and then only a commit can store it.
	cache       cutoff.Encoded
	omitsVector atomic.Bool
	failure     atomic.Pointer[error] // the first invalid vector from source
}

// loadStoredRows caches the rows that view.Encoded does not cover: all of them for the
// first add, and afterwards those of the previous add. If ctx ends, the next add resumes.
func (p *Plan) loadStoredRows(ctx context.Context, source Source) (*storedRows, error) {
	const rowsPerStep = 4096
	view, zero := p.view, make([]float32, p.view.Dim)
	s := &storedRows{source: source, view: view, signer: view.Signer(), cache: *view.Encoded}
	if source.External {
		s.outgoing = cutoff.Set(slices.Concat(p.IDs, p.Gone))
	}
	if s.cache.Finder == nil {
		s.cache.Copies, s.cache.Finder = make(space.Copies, view.Len()), cutoff.NewBucketFinder(view.Buckets)
	}
	s.spreads = map[uint32]float32{}
	for row, cluster := range view.Clusters() {
		if s.isLive(row) {
			s.spreads[row] = cluster.Spread
		}
	}
	s.Space = &space.Space{Workers: source.Workers, Vector: func(row uint32) []float32 {
		if vector := s.readVector(row); vector != nil {
			return vector
		}
		if cluster := view.Clusters()[row]; cluster != nil {
			return cluster.Center
		}
		return zero
	}}
	if source.Codes == nil && s.cache.Codes == nil {
		s.cache.Codes = simd.NewCodes(s.findCenter(), 0)
	}
	s.Scales, s.Codes = s.cache.Scales, cmp.Or(source.Codes, s.cache.Codes)
	for s.Len() < view.Len() {
		if err := s.cacheRows(ctx, min(rowsPerStep, view.Len()-s.Len())); err != nil {
			return nil, err
		}
		if !s.omitsVector.Load() {
			*view.Encoded = s.cache
		}
	}
	return s, nil
}

// findCenter returns the center for codes, from a sample of the rows.
func (s *storedRows) findCenter() []float32 {
	var sample space.Space
	var vectors [][]float32
	for row := range s.view.SampleRows(64) {
		vector := s.Vector(row)
		if scale, err := space.Scale(vector, s.view.Dim, s.view.Metric == space.Cosine); err == nil {
			vectors, sample.Scales = append(vectors, vector), append(sample.Scales, scale)
		}
	}
	sample.Vector = space.NewVectorGetter(vectors)
	return sample.Median(s.view.Dim)
}

// cacheRows verifies, hashes and encodes the next count rows.
func (s *storedRows) cacheRows(ctx context.Context, count int) error {
	first := s.Len()
	s.Scales = grow.To(s.Scales, first+count)
	if s.source.Codes == nil {
		s.Codes.Resize(s.Len())
	}
	hashes := make([]uint64, count) // 0 for a row without a vector
	err := parallel.Each(ctx, s.Workers, count, func(i int) (err error) {
		row := uint32(first + i)
		s.Scales[row] = 1
		if vector := s.readVector(row); vector != nil {
			hashes[i] = space.Hash(vector)
			s.Scales[row], err = s.source.verify(s.view, s.signer, s.view.FirstID(row), vector)
		} else if s.isVectorRow(row) {
			s.omitsVector.Store(true)
		}
		if err == nil && s.source.Codes == nil {
			s.Codes.Set(int(row), s.Vector(row), s.Scales[row])
		}
		return cmp.Or(err, ctx.Err())
	})
	for i, hash := range hashes {
		if hash != 0 {
			s.cache.Copies[hash] = uint32(first + i)
		}
	}
	s.cache.Scales = s.Scales
	return cmp.Or(s.err(), err)
}

func (s *storedRows) isLive(row uint32) bool { return s.view.FirstID(row) >= 0 }

// isVectorRow reports whether row is live and not a cluster.
func (s *storedRows) isVectorRow(row uint32) bool { return s.isLive(row) && !s.isCluster(row) }

// readVector returns the vector of a row. It is nil for a cluster, for a deleted row,
// and for a row whose vector the store no longer has.
func (s *storedRows) readVector(row uint32) []float32 {
	if s.view.IsCluster(row) {
		return nil
	}
	for id := range s.view.IDs(row) {
		vector := s.source.Vector(id)
		if !s.outgoing[id] && len(vector) == s.view.Dim {
			return vector
		}
		scale, err := s.source.verify(s.view, s.signer, id, vector)
		if !s.outgoing[id] {
			s.failure.CompareAndSwap(nil, &err)
			return nil
		}
		if err == nil && s.signer.Unchanged(row, vector, scale) {
			return vector
		}
	}
	return nil
}

func (s *storedRows) err() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// findRow returns the row of an exact duplicate of vector or of a cluster that
// contains it, or else NoRow. clusters holds the keys of s.spreads, sorted.
func (s *storedRows) findRow(vector []float32, scale float32, clusters []uint32) uint32 {
	if row, found := s.cache.Copies[space.Hash(vector)]; found && slices.Equal(s.readVector(row), vector) {
		return row
	}
	for _, row := range clusters {
		if s.view.Clusters()[row].Holds(vector, scale) {
			return row
		}
	}
	return cutoff.NoRow
}

// verify checks that vector is the table's vector for id, and returns its scale.
func (s Source) verify(view *cutoff.View, signer cutoff.Signer, id int64, vector []float32) (float32, error) {
	scale, err := space.Scale(vector, view.Dim, view.Metric == space.Cosine)
	if err != nil {
		return 0, fmt.Errorf("%w: stored id %d: %w", cutoff.ErrMismatch, id, err)
	}
	if !s.Lossy && !signer.Matches(view.Row(id), vector, scale) {
		return 0, fmt.Errorf("%w: stored id %d: the vector differs from the one in the table", cutoff.ErrMismatch, id)
	}
	return scale, nil
}
