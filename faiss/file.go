//go:build cgo && !nofaiss

package faiss

// #include "shim.h"
import "C"

import (
	"bufio"
	"errors"
	"io"
	"os"
	"runtime/cgo"
	"unsafe"
)

// ReadFile loads an index in FAISS's own format, such as one that Python FAISS
// wrote, and checks it as [Adopt] does.
//
// The format has no checksum. Corruption that leaves a plausible index is not detected,
// FAISS's parser is not hardened against crafted files, and it leaks what it had
// read when it fails. Verify files of your own first, and use [Read].
func ReadFile(path string) (*Index, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, wrapError("read index", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, wrapError("read index", err)
	}
	ix, err := readFrom(file, info.Size())
	return ix, wrapError("read "+path, err)
}

// Read is like [ReadFile] for a stream, of which it reads at most size bytes.
func Read(r io.Reader, size int64) (*Index, error) {
	ix, err := readFrom(r, size)
	return ix, wrapError("read index", err)
}

func readFrom(r io.Reader, size int64) (*Index, error) {
	buffered := bufio.NewReader(io.LimitReader(r, size)) // FAISS reads field by field
	lengths := lengthCheck{fileSize: uint64(max(size, 0))}
	readBytes := func(p []byte, itemSize int) error {
		_, err := io.ReadFull(buffered, p)
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		if err != nil {
			return err
		}
		return lengths.check(p, itemSize)
	}
	var ptr unsafe.Pointer
	err := runOnOwnThread(func() error {
		return withStream(readBytes, func(s C.uintptr_t) *C.char { return C.lotus_read(s, &ptr) })
	})
	if errors.Is(err, ErrOutOfMemory) && lengths.lastIsTooLong() {
		return nil, errTooLong
	}
	if err != nil {
		return nil, err
	}
	return adoptNew(ptr)
}

// adoptNew adopts a C index that nobody owns yet, and frees it if that fails.
func adoptNew(ptr unsafe.Pointer) (*Index, error) {
	index, err := newGoFAISSIndex(ptr)
	if err != nil {
		return nil, err
	}
	ix, err := adopt(index)
	if err != nil {
		index.Delete()
	}
	return ix, err
}

// WriteTo streams the index to w in FAISS's own format, with no second copy in
// memory. Searches continue meanwhile; changes wait. It rejects an index whose
// inverted lists are on disk, because FAISS would leave them out.
func (ix *Index) WriteTo(w io.Writer) (int64, error) {
	ix.changeMu.Lock()
	defer ix.changeMu.Unlock()
	counted := &countingWriter{w: w}
	buffered := bufio.NewWriter(counted) // FAISS writes field by field
	writeBytes := func(p []byte, _ int) error {
		_, err := buffered.Write(p)
		return err
	}
	err := ix.read("write index", func() error {
		if err := shimError(C.lotus_check_writable(*ix.ptr)); err != nil {
			return err
		}
		write := func(s C.uintptr_t) *C.char { return C.lotus_write(*ix.ptr, s) }
		if err := withStream(writeBytes, write); err != nil {
			return err
		}
		return buffered.Flush()
	})
	return counted.n, err
}

type countingWriter struct {
	w io.Writer
	n int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += int64(n)
	if err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	return n, err
}

// stream is the Go end of FAISS's reader or writer.
type stream struct {
	transfer func(p []byte, itemSize int) error
	err      error
}

// withStream runs a shim call that moves its bytes through transfer. An error
// from transfer comes back as it is, instead of the exception it caused.
func withStream(transfer func(p []byte, itemSize int) error, call func(C.uintptr_t) *C.char) error {
	s := &stream{transfer: transfer}
	handle := cgo.NewHandle(s)
	defer handle.Delete()
	err := shimError(call(C.uintptr_t(handle)))
	if s.err != nil {
		return s.err
	}
	return err
}

//export lotusTransfer
func lotusTransfer(handle C.uintptr_t, data unsafe.Pointer, itemSize, items C.size_t) C.bool {
	s := cgo.Handle(handle).Value().(*stream)
	s.err = s.transfer(unsafe.Slice((*byte)(data), itemSize*items), int(itemSize))
	return s.err == nil
}
