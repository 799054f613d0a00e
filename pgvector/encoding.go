package pgvector

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/x448/float16"
)

// A stored sketch is a hash of the vector, the sketch itself, and the digest of the settings.
const (
	hashSize   = 8
	digestSize = 8
	// headerSize is that of pgvector's binary form: the dimensions, and two unused bytes.
	headerSize = 4
)

// Sketch returns the value of the sketch column for a vector. A program that
// writes it along with the vector leaves the worker nothing to do.
func (s *Store) Sketch(vector []float32) []byte {
	if s.layout.vector.TypeName == "halfvec" {
		vector = slices.Clone(vector)
		for i, x := range vector {
			vector[i] = float16.Fromfloat32(x).Float32()
		}
	}
	hash := sha256.Sum256(encodeVector(vector))
	return binary.BigEndian.AppendUint64(append(hash[:hashSize], s.scheme.ComputeSketch(vector)...), s.scheme.Digest)
}

// buildIsCurrent returns the condition that a row's sketch was made from its vector and from
// the scheme's settings. It is NULL without either. Every read checks it, since a trigger would
// miss child tables, generated columns and columns that are renamed or converted.
func (s *Store) buildIsCurrent() string {
	l := s.layout
	return fmt.Sprintf(`(substr(%[1]s, length(%[1]s) - %[2]d) = decode('%016[3]x', 'hex') AND substr(%[1]s, 1, %[4]d) = substr(sha256(%[5]s), 1, %[4]d))`,
		l.sketch.Name, digestSize-1, s.scheme.Digest, hashSize, l.buildEncodedVector())
}

// buildPayload returns the expression whose value [decodePayload] reads: a row's
// current sketch, behind a header that gives no dimensions, or else its vector.
func (s *Store) buildPayload(vectors bool) string {
	l := s.layout
	if vectors {
		return l.buildEncodedVector()
	}
	return fmt.Sprintf(`CASE WHEN %s THEN decode('0000', 'hex') || %s ELSE %s END`, s.buildIsCurrent(), l.sketch.Name, l.buildEncodedVector())
}

// decodePayload does not retain payload.
func decodePayload(payload []byte) (sketch []byte, vector []float32) {
	stored, isSketch := bytes.CutPrefix(payload, []byte{0, 0})
	if !isSketch {
		return nil, decodeVector(payload)
	}
	return slices.Clone(stored[hashSize:max(hashSize, len(stored)-digestSize)]), nil
}

// buildEncodedVector returns the expression whose value [decodeVector] reads.
func (l *layout) buildEncodedVector() string {
	return fmt.Sprintf("%[1]s.vector_send(%[2]s::%[1]s.vector)", l.extension, l.vector.Name)
}

// encodeVector does what vector_send does.
func encodeVector(vector []float32) []byte {
	encoded := make([]byte, headerSize, headerSize+4*len(vector))
	binary.BigEndian.PutUint16(encoded, uint16(len(vector)))
	for _, x := range vector {
		encoded = binary.BigEndian.AppendUint32(encoded, math.Float32bits(x))
	}
	return encoded
}

// decodeVector reads what vector_send returns, and gives nil for NULL.
func decodeVector(encoded []byte) []float32 {
	if len(encoded) < headerSize {
		return nil
	}
	vector := make([]float32, (len(encoded)-headerSize)/4)
	for i := range vector {
		vector[i] = math.Float32frombits(binary.BigEndian.Uint32(encoded[headerSize+4*i:]))
	}
	return vector
}

// formatVector returns a vector as a parameter that any connection can send,
// whether or not it has registered pgvector's types.
func formatVector(vector []float32) string {
	text := append(make([]byte, 0, 13*len(vector)), '[')
	for i, x := range vector {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendFloat(text, float64(x), 'g', -1, 32)
	}
	return string(append(text, ']'))
}
