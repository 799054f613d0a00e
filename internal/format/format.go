// Package format reads and writes the container of every saved file: tagged
// sections under one checksum. docs/file-format.md specifies it.
package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"syscall"
)

// Errors that package table exports.
var (
	ErrForeign = errors.New("not a lotusfilter file")
	ErrVersion = errors.New("file is from a newer lotusfilter")
	ErrDamaged = errors.New("file is damaged or truncated")
)

// A Tag names a section, in at most 24 bytes.
type Tag string

// optionalPrefix starts the tag of a section that a reader may ignore. Any other
// unknown tag gives [ErrVersion].
const optionalPrefix = "opt."

// The sections of a table.
const (
	Settings       Tag = "settings"
	Buckets        Tag = "buckets"
	Rows           Tag = "rows"
	Signatures     Tag = "signatures"
	Hashes         Tag = "hashes"
	Neighbors      Tag = "neighbors"
	EntryBuckets   Tag = "entry_buckets"
	FirstIDs       Tag = "first_ids"
	OtherIDs       Tag = "other_ids"
	OtherRows      Tag = "other_rows"
	NamedIDs       Tag = "named_ids"
	NameLengths    Tag = "name_lengths"
	Names          Tag = "names"
	ClusterRows    Tag = "cluster_rows"
	ClusterSpreads Tag = "cluster_spreads"
	ClusterCenters Tag = "cluster_centers"
	MemberCodes    Tag = "member_codes"
)

// The further sections of a ready-made index, and the one of a wrapped index.
const (
	MemberVectors   Tag = "member_vectors"
	IndexHeader     Tag = "index_header"
	TrainingQueries Tag = "training_queries"
	GraphTuning     Tag = "graph_tuning"
	Graph           Tag = "graph"

	FAISSIndex Tag = "faiss_index"
)

// An accessMode says how a [Reader] provides a section.
type accessMode int

const (
	unknown  accessMode = iota
	loaded              // read into memory while the checksum is computed
	mappable            // likewise, unless the file is mapped
	streamed            // read again by Reader.Stream
)

// Only a table's entries are mappable, because an update changes the rest in place.
var accessModes = map[Tag]accessMode{
	Settings: loaded, Buckets: loaded, Rows: loaded, Signatures: loaded, Hashes: loaded,
	Neighbors: mappable, EntryBuckets: mappable,
	FirstIDs: loaded, OtherIDs: loaded, OtherRows: loaded,
	NamedIDs: loaded, NameLengths: loaded, Names: loaded,
	ClusterRows: loaded, ClusterSpreads: loaded, ClusterCenters: loaded,
	MemberCodes: streamed, MemberVectors: streamed,
	IndexHeader: loaded, TrainingQueries: loaded,
	GraphTuning: streamed, Graph: streamed, FAISSIndex: streamed,
}

const (
	magic          = "LOTUS\x1a\r\n"
	currentVersion = 3
	// alignment lets every section be used in place.
	alignment = 8

	preambleSize       = 16 // the magic, the version and padding
	directoryEntrySize = 32
	trailerSize        = 12
)

// A directoryEntry describes a section. The directory follows the sections, so
// that a writer need not know their lengths in advance.
type directoryEntry struct {
	Tag    [24]byte
	Length uint64
}

// A Digest is the length and the CRC-32C of the bytes written to it. A file's
// trailer is the digest of all that precedes it.
type Digest struct {
	Length   int64
	Checksum uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (d *Digest) Write(p []byte) (int, error) {
	d.Length += int64(len(p))
	d.Checksum = crc32.Update(d.Checksum, castagnoli, p)
	return len(p), nil
}

func alignUp(offset int64) int64 { return (offset + alignment - 1) &^ (alignment - 1) }

// checkByteOrder rejects machines on which a slice's memory is not its encoding.
func checkByteOrder() error {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		return errors.New("lotusfilter files need a little-endian machine")
	}
	return nil
}

// Corruptf returns [ErrDamaged] with a description of the cause.
func Corruptf(description string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrDamaged, fmt.Errorf(description, args...))
}

// WrapCorrupt attributes an error in decoding a section to the file, unless the
// cause is a lack of memory.
func WrapCorrupt(err error) error {
	if err == nil || errors.Is(err, ErrDamaged) || errors.Is(err, syscall.ENOMEM) {
		return err
	}
	return Corruptf("%w", err)
}

// ErrOtherIndex is returned for a wrapped index in place of a ready-made one, or the reverse.
var ErrOtherIndex = errors.New("the file holds the other kind of index")
