package format

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unsafe"

	"github.com/lotusfilter/lotusfilter/internal/memory"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// A Reader provides the sections of a file of any version, whose checksum it has verified.
type Reader struct {
	// Version is the file's format version.
	Version int
	// Digest identifies the file's contents.
	Digest Digest

	file     io.ReaderAt
	sections []*section // in file order
	size     int64      // without the trailer
	offset   int64      // of the next section to be listed
	err      error
}

type section struct {
	tag            Tag
	offset, length int64
	data           []byte // nil if the section is streamed or unknown
	before, after  Digest // of the file up to each end of the section
	consumed       bool
}

// NewReader checks a file of size bytes, and loads its arrays. If mapping is not
// nil it holds the same file, and the mappable sections are not copied.
func NewReader(file io.ReaderAt, size int64, mapping []byte) (*Reader, error) {
	r := readFrame(file, size)
	if r.err != nil {
		return nil, r.err
	}
	if r.Version < currentVersion {
		r.listLegacySections()
	} else {
		r.listSections()
	}
	if r.err != nil {
		return nil, r.err
	}
	actual, err := r.scan(mapping)
	if err != nil {
		return nil, err
	}
	if actual != r.Digest {
		return nil, Corruptf("its checksum is %#x, expected %#x", actual.Checksum, r.Digest.Checksum)
	}
	for _, s := range r.sections {
		if accessModes[s.tag] == unknown && !strings.HasPrefix(string(s.tag), optionalPrefix) {
			return nil, fmt.Errorf("%w: it has the unknown required section %q", ErrVersion, s.tag)
		}
	}
	return r, nil
}

// readFrame returns a reader that has read only the version and the trailer.
func readFrame(file io.ReaderAt, size int64) *Reader {
	r := &Reader{file: file, size: size - trailerSize, err: checkByteOrder()}
	r.fail(r.readVersion(size))
	r.readValue(r.size, &r.Digest)
	if r.Digest.Length != r.size {
		r.fail(Corruptf("its size of %d bytes differs from the size in its trailer", size))
	}
	return r
}

// ReadDigest returns the digest in a file's trailer, without verifying the checksum.
func ReadDigest(file io.ReaderAt, size int64) (Digest, error) {
	r := readFrame(file, size)
	return r.Digest, r.err
}

func (r *Reader) readVersion(size int64) error {
	preamble := make([]byte, min(size, preambleSize))
	if _, err := io.ReadFull(io.NewSectionReader(r.file, 0, size), preamble); err != nil {
		return err
	}
	if size == 0 || !strings.HasPrefix(magic, string(preamble[:min(len(preamble), len(magic))])) {
		return ErrForeign
	}
	if size < preambleSize+trailerSize {
		return Corruptf("it has only %d bytes", size)
	}
	version := binary.LittleEndian.Uint32(preamble[len(magic):])
	switch {
	case version > currentVersion:
		return fmt.Errorf("%w: it has format %d, and this release reads up to %d", ErrVersion, version, currentVersion)
	case version == 0:
		return Corruptf("its format version is 0")
	}
	r.Version = int(version)
	return nil
}

// listSections reads the directory.
func (r *Reader) listSections() {
	const maxSectionCount, countSize = 1024, 4
	var count uint32
	r.readValue(r.size-countSize, &count)
	directoryOffset := r.size - countSize - int64(count)*directoryEntrySize
	if count > maxSectionCount || directoryOffset < preambleSize {
		r.fail(Corruptf("its section count of %d is out of range", count))
		return
	}
	directory := make([]directoryEntry, count)
	r.readValue(directoryOffset, directory)
	r.offset = preambleSize
	for _, entry := range directory {
		tag := Tag(bytes.TrimRight(entry.Tag[:], "\x00"))
		if r.Has(tag) {
			r.fail(Corruptf("section %q appears twice", tag))
		}
		r.listSection(tag, entry.Length, 1)
		r.offset = alignUp(r.offset)
	}
	if r.offset != directoryOffset {
		r.fail(Corruptf("its sections end at offset %d, but its directory starts at %d", r.offset, directoryOffset))
	}
}

// listSection records a section of count elements at r.offset, and advances past it.
func (r *Reader) listSection(tag Tag, count, elementSize uint64) {
	if r.offset > r.size || count > uint64(r.size-r.offset)/max(elementSize, 1) {
		r.fail(Corruptf("section %q extends past the end of the file", tag))
		return
	}
	length := int64(count * elementSize)
	r.sections = append(r.sections, &section{tag: tag, offset: r.offset, length: length})
	r.offset += length
}

// readValue decodes a value of fixed size at offset.
func (r *Reader) readValue(offset int64, value any) {
	size := int64(binary.Size(value))
	if offset+size > r.size+trailerSize {
		r.fail(Corruptf("the record at offset %d extends past the end of the file", offset))
	}
	if r.err == nil {
		r.err = binary.Read(io.NewSectionReader(r.file, offset, size), binary.LittleEndian, value)
	}
}

// chunkSize is small enough for bytes to stay in the cache until they are checksummed.
const chunkSize = 1 << 18

// scan reads the file once, loads the sections that are not streamed, and returns its digest.
func (r *Reader) scan(mapping []byte) (Digest, error) {
	var d Digest
	buffer := make([]byte, min(r.size, chunkSize))
	skipTo := func(offset int64) error {
		_, err := io.CopyBuffer(&d, io.NewSectionReader(r.file, d.Length, offset-d.Length), buffer)
		return err
	}
	for _, s := range r.sections {
		if s.data != nil {
			continue // derived from a legacy header
		}
		if err := skipTo(s.offset); err != nil {
			return d, err
		}
		s.before = d
		var err error
		switch mode, end := accessModes[s.tag], s.offset+s.length; {
		case mode == mappable && mapping != nil:
			s.data, err = mapping[s.offset:end], skipTo(end)
		case mode == mappable || mode == loaded:
			err = r.load(s, &d)
		default:
			err = skipTo(end)
		}
		if err != nil {
			return d, err
		}
		s.after = d
	}
	err := skipTo(r.size)
	return d, err
}

// load reads a section into aligned memory, and adds it to d.
func (r *Reader) load(s *section, d *Digest) error {
	if err := memory.Check("reading the section "+string(s.tag), s.length); err != nil {
		return err
	}
	s.data = space.Bytes(make([]uint64, alignUp(s.length)/alignment))[:s.length]
	for chunk := range slices.Chunk(s.data, chunkSize) {
		// A file that was truncated meanwhile fails the checksum.
		n, err := r.file.ReadAt(chunk, d.Length)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		_, _ = d.Write(chunk[:n])
	}
	return nil
}

func (r *Reader) fail(err error) { r.err = cmp.Or(r.err, err) }

// Err returns the first error of [ReadArray] and [Reader.ReadJSON].
func (r *Reader) Err() error { return r.err }

// Has reports whether the file has a section.
func (r *Reader) Has(tag Tag) bool {
	return slices.ContainsFunc(r.sections, func(s *section) bool { return s.tag == tag })
}

// HasUnread reports whether the file has a section or a JSON key that has not been read.
func (r *Reader) HasUnread() bool {
	return slices.ContainsFunc(r.sections, func(s *section) bool { return !s.consumed })
}

// consume marks a section as read and returns it. A missing section is empty.
func (r *Reader) consume(tag Tag) *section {
	for _, s := range r.sections {
		if s.tag == tag {
			s.consumed = true
			return s
		}
	}
	return new(section)
}

// ReadArray returns the memory of a section as a slice. A missing section is empty.
func ReadArray[T any](r *Reader, tag Tag) []T {
	var element T
	data, size := r.consume(tag).data, int(unsafe.Sizeof(element))
	if len(data)%size != 0 {
		r.fail(Corruptf("section %q has %d bytes, expected a multiple of %d", tag, len(data), size))
	}
	if len(data) < size {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), len(data)/size)
}

// ReadJSON decodes a section into value, ignoring unknown keys.
func (r *Reader) ReadJSON(tag Tag, value any) {
	s := r.consume(tag)
	if err := json.Unmarshal(s.data, value); err != nil {
		r.fail(Corruptf("section %q: %w", tag, err))
	}
	strict := json.NewDecoder(bytes.NewReader(s.data))
	strict.DisallowUnknownFields()
	s.consumed = strict.Decode(value) == nil
}

// Stream calls read with a section and its length, and returns read's error. It
// returns [ErrDamaged] instead if the section has changed since it was verified.
func (r *Reader) Stream(tag Tag, read func(section io.Reader, length int64) error) error {
	s := r.consume(tag)
	d := s.before
	source := io.TeeReader(io.NewSectionReader(r.file, s.offset, s.length), &d)
	readErr := read(bufio.NewReaderSize(source, 1<<16), s.length)
	if _, err := io.Copy(io.Discard, source); err != nil {
		return err
	}
	if d != s.after {
		return Corruptf("section %q changed while it was read", tag)
	}
	return readErr
}
