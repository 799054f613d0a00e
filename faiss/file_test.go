//go:build cgo && !nofaiss

package faiss

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestReadFilesFromPython(t *testing.T) {
	raw, err := os.ReadFile("testdata/vectors.f32")
	must(t, err)
	flat := make([]float32, len(raw)/4)
	_, err = binary.Decode(raw, binary.LittleEndian, flat)
	must(t, err)
	for _, kind := range []string{"flat", "hnsw", "ivfflat", "pq", "idmap"} {
		for name, metric := range map[string]metricCode{"l2": l2, "ip": innerProduct} {
			t.Run(kind+"_"+name, func(t *testing.T) {
				ix, err := ReadFile("testdata/" + kind + "_" + name + ".faiss")
				must(t, err)
				defer ix.Close()
				if metricOf(ix) != metric || ix.Traits().Lossless != (kind != "pq") {
					t.Errorf("metric %d, lossless %t", metricOf(ix), ix.Traits().Lossless)
				}
				expectSameAsGoFaiss(t, ix)
				expectVectors(t, ix, corpus{flat, labelsOf(len(flat)/testDim, kind == "idmap")})
			})
		}
	}
}

func serialize(t *testing.T, ix *Index) []byte {
	t.Helper()
	var file bytes.Buffer
	n, err := ix.WriteTo(&file)
	must(t, err)
	if n != int64(file.Len()) {
		t.Fatalf("reported %d bytes and wrote %d", n, file.Len())
	}
	return file.Bytes()
}

func readBytes(file []byte) (*Index, error) {
	return Read(bytes.NewReader(file), int64(len(file)))
}

func smallGraphFile(t *testing.T) []byte {
	t.Helper()
	ix := newEmptyIndex(t, "HNSW4,Flat", l2)
	must(t, ix.Add(randomVectors(1, 12, testDim), nil))
	return serialize(t, ix)
}

func TestBadFilesAreNamed(t *testing.T) {
	withNaN := smallGraphFile(t)
	binary.LittleEndian.PutUint32(withNaN[len(withNaN)-4:], math.Float32bits(float32(math.NaN())))
	const headerSize = 37
	overlong := smallGraphFile(t)
	binary.LittleEndian.PutUint64(overlong[headerSize:], 1<<31)
	for cause, data := range map[string][]byte{
		"unexpected EOF":       nil,
		"null":                 []byte("null"),
		"not recognized":       []byte("some other file"),
		"stored vector 11":     withNaN,
		"longer than the file": overlong,
	} {
		path := filepath.Join(t.TempDir(), "bad.faiss")
		must(t, os.WriteFile(path, data, 0o600))
		_, err := ReadFile(path)
		expectError(t, err, path)
		expectError(t, err, cause)
	}
}

func TestCorruptGraphFilesFailOrStayInBounds(t *testing.T) {
	file := smallGraphFile(t)
	for i := 0; i < len(file); i += chooseSize(7, 1) {
		if _, err := readBytes(file[:i]); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("truncated to %d bytes: got %v", i, err)
		}
		for _, flip := range []byte{0x01, 0xff} {
			corrupt := slices.Clone(file)
			corrupt[i] ^= flip
			ix, err := readBytes(corrupt)
			if err != nil {
				continue
			}
			_, labels := search(t, ix, make([]float32, testDim), 4, Params{EfSearch: 4})
			if len(labels) == 0 || slices.Min(labels) < 0 || slices.Max(labels) >= int64(ix.Len()) {
				t.Errorf("byte %d flipped: labels %v", i, labels)
			}
			must(t, ix.Close())
		}
	}
}

// fullDisk accepts capacity bytes, then writes short and returns err.
type fullDisk struct {
	capacity int
	err      error
}

func (d *fullDisk) Write(p []byte) (int, error) {
	n := min(len(p), d.capacity)
	d.capacity -= n
	if n < len(p) {
		return n, d.err
	}
	return n, nil
}

func TestWriteErrorsAreReported(t *testing.T) {
	ix, _ := newFilledIndex(t, "IDMap,IVF8,Flat", l2)
	size, noSpace := len(serialize(t, ix)), errors.New("no space left")
	for _, capacity := range []int{0, size / 2, size - 1} {
		for cause, expected := range map[error]error{noSpace: noSpace, nil: io.ErrShortWrite} {
			if n, err := ix.WriteTo(&fullDisk{capacity, cause}); n != int64(capacity) || !errors.Is(err, expected) {
				t.Errorf("capacity %d: wrote %d, error %v", capacity, n, err)
			}
		}
	}
}
