package vecfile

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
)

const npyMagic = "\x93NUMPY"

// The entries of the header, which is a Python dict.
var (
	npyType    = regexp.MustCompile(`'descr': *'([<>|])([iu][1248]|f[248]|[SU][1-9]\d{0,5})'`)
	npyShape   = regexp.MustCompile(`'shape': *\((?:(\d{1,9})L?, *)??(?:(\d{1,18})L?, *)?(\d{1,18})L?,? *\)`)
	npyFortran = regexp.MustCompile(`'fortran_order': *True`)
)

func (r *reader) readNPY(data []byte) error {
	const versionOffset, lengthOffset, minLength = 6, 8, 12
	if len(data) < minLength || string(data[:len(npyMagic)]) != npyMagic {
		return errors.New("not a NumPy array file")
	}
	lengthSize, known := map[byte]int{1: 2, 2: 4, 3: 4}[data[versionOffset]]
	if !known {
		return fmt.Errorf("version %d of NumPy's format is not supported", data[versionOffset])
	}
	length, rest := element{}.readUint(data[lengthOffset:], lengthSize), data[lengthOffset+lengthSize:]
	if length > uint64(len(rest)) {
		return errors.New("corrupt NumPy header: it is longer than the file")
	}
	header := rest[:length]
	dtype, shape := npyType.FindSubmatch(header), npyShape.FindSubmatch(header)
	if dtype == nil || shape == nil || shape[1] != nil && r.content != vectorListContent {
		return fmt.Errorf("expected one or two axes and a dtype such as float32, int64 or str, not %.90q", header)
	}
	number := func(digits []byte) int {
		n, _ := strconv.Atoi(cmp.Or(string(digits), "1")) // A 1-d array is one row.
		return n
	}
	e := element{kind: dtype[2][0], size: number(dtype[2][1:]), bigEndian: dtype[1][0] == '>'}
	if e.kind == 'U' {
		e.size *= 4
	}
	listCount, rowCount, columnMajor := number(shape[1]), number(shape[2]), npyFortran.Match(header)
	if shape[1] != nil && (columnMajor || rowCount == 0 || rowCount > len(rest)) {
		return fmt.Errorf("expected three axes in C order, none of them empty, not %.90q", header)
	}
	before := r.rows
	err := r.readMatrix(rest[length:], listCount*rowCount, number(shape[3]), e, columnMajor)
	if shape[1] != nil && err == nil {
		r.listLengths = append(r.listLengths, slices.Repeat([]int{rowCount}, (r.rows-before)/rowCount)...)
	}
	return err
}

// FormatNPYHeader returns the 128 bytes that precede a matrix in version 1.0 of the format.
func FormatNPYHeader(dtype string, rowCount, dim int) string {
	dict := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%d, %d), }", dtype, rowCount, dim)
	return fmt.Sprintf("%s\x01\x00\x76\x00%-117s\n", npyMagic, dict)
}

// WriteNPY saves rows of one length as a float32 matrix that [Open] can map.
func WriteNPY(path string, rows [][]float32) error { return writeNPY(path, "<f4", rows) }

// WriteNPYInt64 saves rows of one length as an int64 matrix.
func WriteNPYInt64(path string, rows [][]int64) error { return writeNPY(path, "<i8", rows) }

func writeNPY[T float32 | int64](path, dtype string, rows [][]T) error {
	cols := 0
	for i, row := range rows {
		if i > 0 && len(row) != cols {
			return fmt.Errorf("%s: row %d has %d values, but the first has %d", path, i, len(row), cols)
		}
		cols = len(row)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 1<<20) // It keeps the first error for Flush.
	_, _ = w.WriteString(FormatNPYHeader(dtype, len(rows), cols))
	for _, row := range rows {
		_ = binary.Write(w, binary.LittleEndian, row)
	}
	return errors.Join(w.Flush(), file.Close())
}
