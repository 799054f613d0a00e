package format

import (
	"errors"
	"io"

	"github.com/lotusfilter/lotusfilter/internal/arena"
	"github.com/lotusfilter/lotusfilter/internal/memory"
)

// A Buffer holds a stream in memory, because a [Reader] needs the directory at its end.
// The memory is outside Go's heap, and is never copied to grow.
type Buffer struct {
	// Size is the length of the stream.
	Size   int64
	memory arena.Arena
	blocks [][]byte
}

const bufferBlockSize = 4 << 20

// NewBuffer reads a stream to its end. It rejects a foreign one after the first block.
func NewBuffer(stream io.Reader) (_ *Buffer, err error) {
	b := new(Buffer)
	for err == nil {
		err = b.readBlock(stream)
		if err == nil && len(b.blocks) == 1 {
			err = (&Reader{file: b}).readVersion(b.Size)
		}
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		b.Free()
		return nil, err
	}
	return b, nil
}

func (b *Buffer) readBlock(stream io.Reader) error {
	if err := memory.Check("buffering the stream", bufferBlockSize); err != nil {
		return err
	}
	block, err := b.memory.AllocateBytes(bufferBlockSize)
	if err != nil {
		return err
	}
	n, err := io.ReadFull(stream, block)
	b.blocks, b.Size = append(b.blocks, block[:n]), b.Size+int64(n)
	return err
}

// ReadAt implements [io.ReaderAt].
func (b *Buffer) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		position := offset + int64(n)
		if position >= b.Size {
			return n, io.EOF
		}
		n += copy(p[n:], b.blocks[position/bufferBlockSize][position%bufferBlockSize:])
	}
	return n, nil
}

// Free releases the memory.
func (b *Buffer) Free() { b.memory.Free() }
