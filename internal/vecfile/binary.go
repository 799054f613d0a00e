package vecfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"unsafe"

	"github.com/x448/float16"
	"golang.org/x/sys/cpu"

	"github.com/lotusfilter/lotusfilter/internal/mmap"
)

// An element is the binary form of one value.
type element struct {
	kind      byte // as in NumPy: 'f'loat, 'i'nt, 'u'nsigned, 'S' bytes or 'U' UTF-32; or 'x' for a UUID, 'b'ool and 'M' for a time
	size      int
	bigEndian bool
}

var elementByExtension = map[string]element{
	".fvecs": {kind: 'f', size: 4}, ".ivecs": {kind: 'i', size: 4}, ".bvecs": {kind: 'u', size: 1},
	".fbin": {kind: 'f', size: 4}, ".ibin": {kind: 'i', size: 4}, ".u8bin": {kind: 'u', size: 1}, ".i8bin": {kind: 'i', size: 1},
}

var errTruncated = errors.New("the file is truncated, corrupt or in another format")

// readUint reads an unsigned integer of the given size from the start of b.
func (e element) readUint(b []byte, size int) uint64 {
	if len(b) < 8 {
		b = append(b[:len(b):len(b)], make([]byte, 8)...)
	}
	unusedBits := 64 - 8*size
	if e.bigEndian {
		return binary.BigEndian.Uint64(b) >> unusedBits
	}
	return binary.LittleEndian.Uint64(b) << unusedBits >> unusedBits
}

// add passes the value at the start of b to out.
func (e element) add(out sink, b []byte) error {
	switch e.kind {
	case 'S':
		return out.addString(string(bytes.TrimRight(b[:e.size], "\x00")))
	case 'U':
		runes := make([]rune, e.size/4)
		for i := range runes {
			runes[i] = rune(e.readUint(b[4*i:], 4))
		}
		return out.addString(strings.TrimRight(string(runes), "\x00"))
	}
	w, unusedBits := e.readUint(b, e.size), 64-8*e.size
	ids, isID := out.(*idRows)
	switch {
	case e.kind == 'i':
		return out.addInt(int64(w<<unusedBits) >> unusedBits)
	case e.kind == 'u' && w > math.MaxInt64:
		return fmt.Errorf("%d does not fit an int64", w)
	case e.kind == 'u':
		return out.addInt(int64(w))
	case e.size == 8:
		return out.addFloat(math.Float64frombits(w))
	case isID && !ids.anyText:
		return fmt.Errorf("ids must be integers or strings, not float%d", 8*e.size)
	case e.size == 4:
		return out.addFloat(float64(math.Float32frombits(uint32(w))))
	}
	return out.addFloat(float64(float16.Frombits(uint16(w)).Float32()))
}

// readBinary maps a file of raw values, and keeps the mapping if rows may point into it.
func (r *reader) readBinary() error {
	file, err := mmap.Open(r.path)
	if err != nil {
		return err
	}
	if r.content == vectorContent {
		r.mappings = append(r.mappings, file)
	} else {
		defer file.Close()
	}
	const binHeader = 8 // a row count and a row length
	data, e := file.Data, elementByExtension[getExtension(r.path)]
	switch {
	case getExtension(r.path) == ".npy":
		return r.readNPY(data)
	case strings.HasSuffix(getExtension(r.path), "vecs"):
		return r.readVecs(data, e)
	case len(data) < binHeader:
		return errTruncated
	}
	return r.readMatrix(data[binHeader:], int(e.readUint(data, 4)), int(e.readUint(data[4:], 4)), e, false)
}

// readBinaryRow reads a row of n values that lie stride bytes apart in b. A vector
// that is already a []float32 in memory is not copied.
func (r *reader) readBinaryRow(b []byte, n, stride int, e element) error {
	start := unsafe.Pointer(unsafe.SliceData(b))
	isNative := e == element{kind: 'f', size: 4} && !cpu.IsBigEndian
	isPacked := stride == e.size && uintptr(start)%4 == 0
	if r.content == vectorContent && isNative && isPacked {
		r.out.(*floatRows).row = unsafe.Slice((*float32)(start), n)
		return r.endRow(true)
	}
	for i := range n {
		if err := e.add(r.out, b[i*stride:]); err != nil {
			return err
		}
	}
	return r.endRow(true)
}

// readMatrix reads the rows x cols values that a header says fill data.
func (r *reader) readMatrix(data []byte, rows, cols int, e element, columnMajor bool) error {
	if rows == 0 || cols == 0 {
		return nil
	}
	// Dividing the actual size cannot overflow, as multiplying the declared one could.
	if len(data)/e.size/cols != rows || rows*cols*e.size != len(data) {
		return fmt.Errorf("the header declares %d x %d values of %d bytes, but %d bytes follow it: %w",
			rows, cols, e.size, len(data), errTruncated)
	}
	rowStride, colStride := cols*e.size, e.size
	if columnMajor {
		rowStride, colStride = e.size, rows*e.size
	}
	for row := range rows {
		if err := r.readBinaryRow(data[row*rowStride:], cols, colStride, e); err != nil {
			return wrapRowError(row, err)
		}
	}
	return nil
}

// readVecs reads .fvecs, .ivecs and .bvecs, where each row follows its own length.
func (r *reader) readVecs(data []byte, e element) error {
	for row := 0; len(data) > 0; row++ {
		n := e.readUint(data, 4)
		end := 4 + n*uint64(e.size)
		if end > uint64(len(data)) {
			return wrapRowError(row, fmt.Errorf("it declares %d values, but %d bytes remain: %w", n, len(data), errTruncated))
		}
		if err := r.readBinaryRow(data[4:], int(n), e.size, e); err != nil {
			return wrapRowError(row, err)
		}
		data = data[end:]
	}
	return nil
}
