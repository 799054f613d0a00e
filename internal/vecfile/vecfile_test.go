package vecfile

import (
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// What bench/python/make_vecfile_fixtures.py writes into testdata.
var (
	fixtureVectors = [][]float32{{7, 200, 3, 0}, {7, 5, 128, 0}, {255, 1, 9, 64}}
	fixtureIDs     = IDs{Numbers: []int64{900, 7, 1 << 40}}
	fixtureNames   = IDs{Names: []string{"a b", "é", "007"}}
)

func getFixturePath(name string) string { return filepath.Join("testdata", name) }

func listFixtures(t testing.TB, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(getFixturePath(pattern))
	if len(paths) == 0 {
		t.Fatalf("no fixture matches %s: %v", pattern, err)
	}
	return paths
}

func writeFile(t *testing.T, name, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func encodeLittleEndian(t *testing.T, values ...any) string {
	t.Helper()
	var data []byte
	for _, value := range values {
		var err error
		if data, err = binary.Append(data, binary.LittleEndian, value); err != nil {
			t.Fatal(err)
		}
	}
	return string(data)
}

func newFiles(path, column string) Files {
	return Files{Paths: []string{path}, Column: column, ColumnFlag: "column"}
}

// readVectors gives Vectors the shape of the other readers.
func readVectors(path, column string) ([][]float32, error) {
	v, err := newFiles(path, column).Vectors()
	if err != nil {
		return nil, err
	}
	var rows [][]float32
	for _, row := range v.Rows {
		rows = append(rows, append([]float32(nil), row...))
	}
	return rows, v.Close()
}

func readIDs(path, column string) (IDs, error) { return newFiles(path, column).IDs() }

func readCandidates(path, column string) ([]IDs, error) {
	return newFiles(path, column).Candidates()
}

func readDistances(path, column string) ([][]float32, error) {
	return newFiles(path, column).Distances()
}

func expect[T any](t *testing.T, read func(path, column string) (T, error), path, column string, expected T) {
	t.Helper()
	got, err := read(path, column)
	if err != nil {
		t.Error(err)
	} else if diff := cmp.Diff(expected, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-expected +got):\n%s", path, diff)
	}
}

func expectError[T any](t *testing.T, read func(path, column string) (T, error), path, column, cause string) {
	t.Helper()
	got, err := read(path, column)
	if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, %v; expected an error naming the file and %q", got, err, cause)
	}
}

func TestEveryFormatGivesTheSameVectors(t *testing.T) {
	x, four := fixtureVectors, int32(4)
	paths := append(listFixtures(t, "vectors.*"),
		writeFile(t, "x.fvecs", encodeLittleEndian(t, four, x[0], four, x[1], four, x[2])),
		writeFile(t, "x.FBIN", encodeLittleEndian(t, int32(3), four, x[0], x[1], x[2])),
		writeFile(t, "x.bvecs", encodeLittleEndian(t, four, []byte{7, 200, 3, 0}, four, []byte{7, 5, 128, 0}, four, []byte{255, 1, 9, 64})),
		writeFile(t, "x.ivecs", encodeLittleEndian(t, []int32{4, 7, 200, 3, 0, 4, 7, 5, 128, 0, 4, 255, 1, 9, 64})),
	)
	for _, path := range paths {
		expect(t, readVectors, path, "", x)
	}
}

func TestEveryFormatGivesTheSameIDs(t *testing.T) {
	expect(t, readIDs, getFixturePath("names.npy"), "", fixtureNames)
	for _, path := range listFixtures(t, "ids.*") {
		expect(t, readIDs, path, "", fixtureIDs)
	}
	for _, name := range []string{"vectors.parquet", "vectors.jsonl", "vectors.arrays.csv"} {
		expect(t, readIDs, getFixturePath(name), "", fixtureIDs)
		expect(t, readIDs, getFixturePath(name), "title", fixtureNames)
	}
	expect(t, readIDs, writeFile(t, "x.ivecs", encodeLittleEndian(t, []int32{1, 8, 1, 6})), "", IDs{Numbers: []int64{8, 6}})
}

func TestEveryFormatGivesTheSameResults(t *testing.T) {
	for _, path := range listFixtures(t, "padded_ids.*") {
		expect(t, readCandidates, path, "", []IDs{{Numbers: []int64{4, 2, 9}}, {Numbers: []int64{5, -1, -1}}})
	}
	for _, path := range listFixtures(t, "padded_distances.*") {
		expect(t, readDistances, path, "", [][]float32{{0.5, 1, 2}, {3, math.MaxFloat32, float32(math.Inf(1))}})
	}
	for _, path := range listFixtures(t, "ragged.*") {
		expect(t, readCandidates, path, "", []IDs{{Numbers: []int64{4, 2}}, {}, {Numbers: []int64{5}}})
		expect(t, readDistances, path, "", [][]float32{{0.5, 1}, {}, {3}})
	}
	expect(t, readCandidates, getFixturePath("ids.npy"), "", []IDs{fixtureIDs})
}

func TestWrittenNPYIsWhatNumPyWritesAndIsMapped(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.npy")
	if err := WriteNPY(path, fixtureVectors); err != nil {
		t.Fatal(err)
	}
	if readFile(t, path) != readFile(t, getFixturePath("vectors.f4.npy")) {
		t.Error("the file differs from NumPy's")
	}
	v, err := Open(path, "")
	if err != nil {
		t.Fatal(err)
	}
	if len(v.mappings) != 1 || cap(v.Rows[0]) != 4 {
		t.Error("rows should be slices of the mapping that append cannot overwrite")
	}
	for range 2 {
		if err := v.Close(); err != nil {
			t.Error(err)
		}
	}

	if err := WriteNPYInt64(path, [][]int64{fixtureIDs.Numbers}); err != nil {
		t.Fatal(err)
	}
	expect(t, readIDs, path, "", fixtureIDs)
	if err := WriteNPY(path, [][]float32{{1}, {2, 3}}); err == nil {
		t.Error("ragged rows were written")
	}
}

func TestBadBinaryFilesAreRejected(t *testing.T) {
	good := readFile(t, getFixturePath("vectors.f4.npy"))
	for _, c := range []struct{ name, contents, cause string }{
		{"x.npy", "", "empty"},
		{"x.npz", good, "unknown format"},
		{"x.npy", "1,2,3\n4,5,6\n7,8,9\n", "not a NumPy"},
		{"x.npy", good[:len(good)-1], "declares 3 x 4"},
		{"x.npy", good + good, "declares 3 x 4"},
		{"x.npy", good[:40], "corrupt NumPy header"},
		{"x.npy", good[:6] + "\x09" + good[7:], "version 9 of NumPy's format is not supported"},
		{"x.npy", "\x93NUMPY\x02\x00\xff\xff\xff\xff{}", "longer than the file"},
		{"x.npy", strings.Replace(good, "(3, 4), }"+strings.Repeat(" ", 9), "(3000000000, 4), }", 1), "3000000000"},
		{"x.npy", strings.Replace(good, "(3, 4), }   ", "(3, 2, 2), }", 1), "one or two axes"},
		{"x.npy", strings.Replace(good, "<f4", "<c8", 1), "dtype"},
		{"x.fbin", encodeLittleEndian(t, []int32{1 << 30, 1 << 30, 0}), "declares"},
		{"x.fbin", encodeLittleEndian(t, []int32{1 << 30, 0}), "has no rows"},
		{"x.fvecs", encodeLittleEndian(t, []int32{1, 0, -1, 0}), "row 1: it declares"},
		{"x.fvecs", encodeLittleEndian(t, []int32{1, 0, 2, 0, 0}), "row 1: the vector has 2 values, but the first has 1"},
		{"x.parquet", "PAR1\xff\xff\xff\x7fPAR1", "not a Parquet"},
	} {
		expectError(t, readVectors, writeFile(t, c.name, c.contents), "", c.cause)
	}
	expectError(t, readVectors, getFixturePath("nulls.parquet"), "", `one of ["a" "b"]`)
	expectError(t, readVectors, getFixturePath("nulls.parquet"), "c", `no column is named "c"`)
	expectError(t, readVectors, getFixturePath("nulls.parquet"), "a", "row 1: a value is missing")
	expectError(t, readVectors, getFixturePath("nulls.parquet"), "b", "row 1: a value is missing")
	expectError(t, readCandidates, getFixturePath("padded_distances.npy"), "", "must be integers")
}

// FuzzDecode checks that any bytes give an error, or vectors of one length.
func FuzzDecode(f *testing.F) {
	for _, path := range listFixtures(f, "*.*") {
		f.Add(filepath.Ext(path), []byte(readFile(f, path)))
	}
	f.Fuzz(func(t *testing.T, ext string, data []byte) {
		if !slices.Contains(extensions, ext) {
			return
		}
		path := writeFile(t, "x"+ext, string(data))
		_, _ = readIDs(path, "") // Ids have no shape to check, but must not panic.
		_, _ = readCandidates(path, "")
		rows, _ := readVectors(path, "")
		for _, row := range rows {
			if len(row) == 0 || len(row) != len(rows[0]) {
				t.Fatalf("rows of %d and %d values", len(rows[0]), len(row))
			}
		}
	})
}
