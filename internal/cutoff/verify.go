package cutoff

import (
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"

	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

// A Signer ties rows to their vectors. A vector's signature is its projection
// on a fixed direction, modulo 2¹⁶ steps. Unlike a hash, that survives
// rounding, normalising and lossy codes, yet it distinguishes most vectors.
type Signer struct {
	view      *View
	direction []float32
	step      float64
}

// Signer returns the table's signer.
func (v *View) Signer() Signer {
	return Signer{v, newSignVector(v.Dim), math.Sqrt(float64(v.Buckets[anchorBucket])) / 1024}
}

// newSignVector returns a fixed vector of random signs. The file format depends on it.
func newSignVector(dim int) []float32 {
	signs := rand.NewPCG(0, 0)
	direction := make([]float32, dim)
	for d := range direction {
		direction[d] = 1 - 2*float32(signs.Uint64()>>63)
	}
	return direction
}

func (s Signer) sign(vector []float32, scale float32) uint16 {
	steps := float64(simd.Dot(vector, s.direction)) * float64(scale) / s.step
	return uint16(int32(math.Mod(math.Floor(steps), 1<<16)))
}

// measureOffset returns how many steps a vector's signature is from a row's.
func (s Signer) measureOffset(row uint32, vector []float32, scale float32) float64 {
	return math.Abs(float64(int16(s.sign(vector, scale) - s.view.signatures[row])))
}

// Matches reports whether scale·vector could be a vector of the row, up to rounding.
func (s Signer) Matches(row uint32, vector []float32, scale float32) bool {
	const relativeRounding = 1e-5
	rounding := func() float32 { return relativeRounding * space.Radius(simd.Dot(vector, vector)) * scale }
	if c := s.view.Clusters()[row]; c != nil {
		return Cluster{Center: c.Center, Spread: c.Spread + rounding()}.Holds(vector, scale)
	}
	offset := s.measureOffset(row, vector, scale)
	return offset <= 1 || offset <= 1+float64(rounding())/s.step
}

// Unchanged is a stricter [Signer.Matches], which any change to a vector fails.
func (s Signer) Unchanged(row uint32, vector []float32, scale float32) bool {
	hashAgrees := s.view.IsCluster(row) || s.view.hashes[row] == noHash || s.view.hashes[row] == hashVector(vector)
	return hashAgrees && s.Matches(row, vector, scale)
}

// noHash is the hash of the rows of a format 1 file.
const noHash = 0

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func hashVector(vector []float32) uint16 {
	return max(uint16(crc32.Checksum(space.Bytes(vector), castagnoli)), noHash+1)
}

// VerifyIDs returns [ErrMismatch] unless the table holds exactly these ids.
func (v *View) VerifyIDs(ids []int64) error {
	if len(ids) != v.IDCount() {
		return fmt.Errorf("%w: the table has %d ids, but the vectors have %d", ErrMismatch, v.IDCount(), len(ids))
	}
	for _, id := range ids {
		if v.Row(id) == NoRow {
			return fmt.Errorf("%w: the table lacks id %d", ErrMismatch, id)
		}
	}
	return nil
}

// VerifyVectors returns [ErrMismatch] unless these are the vectors of some ids that the
// table has. If they are decoded from lossy codes it can only check that, on average,
// they resemble the table's.
func (v *View) VerifyVectors(ids []int64, vectors [][]float32, lossy bool) error {
	rows := make([]uint32, len(ids))
	v.Rows(rows, ids)
	signer := v.Signer()
	var ownOffsets, otherOffsets float64
	for i, vector := range vectors {
		scale, err := space.Scale(vector, v.Dim, v.Metric == space.Cosine)
		otherRow := rows[(i+len(rows)/2)%len(rows)]
		switch {
		case err != nil:
			return fmt.Errorf("%w: id %d: %w", ErrMismatch, ids[i], err)
		case !lossy && !signer.Matches(rows[i], vector, scale):
			return fmt.Errorf("%w: id %d has another vector", ErrMismatch, ids[i])
		case lossy && otherRow != rows[i]:
			ownOffsets += signer.measureOffset(rows[i], vector, scale)
			otherOffsets += signer.measureOffset(otherRow, vector, scale)
		}
	}
	// Unrelated vectors would be as far from their own signatures as from others'.
	const maxOffsetRatio = 0.85
	if ownOffsets > maxOffsetRatio*otherOffsets {
		return fmt.Errorf("%w: the vectors do not resemble those that the table was built from", ErrMismatch)
	}
	return nil
}
