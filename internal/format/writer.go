package format

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"

	"github.com/lotusfilter/lotusfilter/internal/space"
)

// A Writer writes a file one section at a time. After an error it writes no more
// sections, and [Writer.Close] returns that error.
type Writer struct {
	buffer    *bufio.Writer // keeps its first error for Flush
	body      io.Writer     // writes to buffer and digest
	digest    Digest
	directory []directoryEntry
	err       error
}

// NewWriter starts a file of the current version.
func NewWriter(file io.Writer) *Writer {
	w := &Writer{buffer: bufio.NewWriterSize(file, 1<<16), err: checkByteOrder()}
	w.body = io.MultiWriter(w.buffer, &w.digest)
	_, _ = w.body.Write(binary.LittleEndian.AppendUint32([]byte(magic), currentVersion))
	w.writePadding()
	return w
}

// Stream adds a section that holds what write writes.
func (w *Writer) Stream(tag Tag, write func(io.Writer) error) {
	if w.err != nil {
		return
	}
	start := w.digest.Length
	w.err = write(w.body)
	entry := directoryEntry{Length: uint64(w.digest.Length - start)}
	copy(entry.Tag[:], tag)
	w.directory = append(w.directory, entry)
	w.writePadding()
}

// StreamFrom adds a section that holds what source writes.
func (w *Writer) StreamFrom(tag Tag, source io.WriterTo) {
	w.Stream(tag, func(section io.Writer) error {
		_, err := source.WriteTo(section)
		return err
	})
}

// WriteJSON adds a section that holds value as JSON.
func (w *Writer) WriteJSON(tag Tag, value any) {
	w.Stream(tag, func(section io.Writer) error { return json.NewEncoder(section).Encode(value) })
}

// WriteArray adds a section that holds the memory of values, unless there are none.
func WriteArray[T any](w *Writer, tag Tag, values []T) {
	if len(values) > 0 {
		w.StreamFrom(tag, bytes.NewReader(space.Bytes(values)))
	}
}

// Close writes the directory and the trailer. It does not close the file.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	_ = binary.Write(w.body, binary.LittleEndian, w.directory)
	_ = binary.Write(w.body, binary.LittleEndian, uint32(len(w.directory)))
	_ = binary.Write(w.buffer, binary.LittleEndian, w.digest)
	return w.buffer.Flush()
}

// Digest returns the digest in the trailer of a closed writer.
func (w *Writer) Digest() Digest { return w.digest }

func (w *Writer) writePadding() {
	_, _ = w.body.Write(make([]byte, alignUp(w.digest.Length)-w.digest.Length))
}
