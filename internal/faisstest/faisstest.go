//go:build cgo && !nofaiss

// Package faisstest makes, for tests, the kinds of FAISS index that go-faiss
// cannot make itself.
package faisstest

/*
#cgo CXXFLAGS: -std=c++20
#cgo LDFLAGS: -lfaiss
#include <stdbool.h>
#include <stdlib.h>

void* faisstest_backwards(int dim);
void faisstest_direct_map(void* ivf, bool hashed);
void faisstest_move_lists(void* ivf, const char* path);
*/
import "C"

import (
	"os"
	"path/filepath"
	"reflect"
	"syscall"
	"testing"
	"unsafe"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"
)

// RestartWithPassiveWaiting restarts the test binary with OMP_WAIT_POLICY=passive,
// which OpenMP reads before Go starts. Packages are tested concurrently, and
// OpenMP threads that spin on busy cores make small tests many times slower.
func RestartWithPassiveWaiting() {
	if path, err := os.Executable(); err == nil && os.Getenv("OMP_WAIT_POLICY") == "" {
		_ = syscall.Exec(path, os.Args, append(os.Environ(), "OMP_WAIT_POLICY=passive")) // on failure the tests run as they are
	}
}

// FAISS's flags for reading an index.
const (
	ReadOnly  = 2          // IO_FLAG_READ_ONLY
	MapLists  = 0x646f0008 // IO_FLAG_MMAP
	MapArrays = 512        // IO_FLAG_MMAP_IFC
)

// Backwards returns an empty L2 index of a subclass of IndexFlat that stores each
// vector backwards. It simulates FlatL2Panorama, which FAISS 1.11 lacks, and
// whose storage is not its vectors either.
func Backwards(t testing.TB, dim int) gofaiss.Index {
	t.Helper()
	index, err := gofaiss.IndexFactory(dim, "Flat", gofaiss.MetricL2)
	if err != nil {
		t.Fatal(err)
	}
	index.Delete()
	*pointer(index) = C.faisstest_backwards(C.int(dim))
	return index
}

// AddDirectMap gives an IVF a direct map, which is a hash table or an array.
func AddDirectMap(ivf gofaiss.Index, hashed bool) {
	C.faisstest_direct_map(*pointer(ivf), C.bool(hashed))
}

// MoveListsToDisk moves the inverted lists of an IVF to a file, and returns its path.
func MoveListsToDisk(t testing.TB, ivf gofaiss.Index) string {
	path := filepath.Join(t.TempDir(), "lists.ivfdata")
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	C.faisstest_move_lists(*pointer(ivf), name)
	return path
}

// Reread writes index to a file, and returns what FAISS reads from it under flags.
func Reread(t testing.TB, index gofaiss.Index, flags int) gofaiss.Index {
	t.Helper()
	path := filepath.Join(t.TempDir(), "index.faiss")
	if err := gofaiss.WriteIndex(index, path); err != nil {
		t.Fatal(err)
	}
	reread, err := gofaiss.ReadIndex(path, flags)
	if err != nil {
		t.Fatal(err)
	}
	return reread
}

// pointer returns the address of the C pointer in an index from go-faiss's IndexFactory or ReadIndex.
func pointer(index gofaiss.Index) *unsafe.Pointer {
	inner := reflect.ValueOf(index.(*gofaiss.IndexImpl).Index).Elem()
	return (*unsafe.Pointer)(inner.FieldByName("idx").Addr().UnsafePointer())
}
