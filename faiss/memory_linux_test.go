//go:build cgo && !nofaiss && !race

package faiss

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// The cap on memory holds for a whole process, so the test runs itself in a new one.
func TestOutOfMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a large index")
	}
	const child = "LOTUS_TEST_MEMORY_CAP"
	if os.Getenv(child) == "" {
		command := exec.Command(os.Args[0], "-test.run=^TestOutOfMemory$")
		command.Env = append(os.Environ(), child+"=1", "MALLOC_ARENA_MAX=1")
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	const megabytes = 1 << 20
	large := make([]float32, 256*megabytes/4)
	flat := newEmptyIndex(t, "Flat", l2)
	must(t, flat.Add(large, nil))
	file := bytes.NewBuffer(make([]byte, 0, 257*megabytes))
	_, err := flat.WriteTo(file)
	must(t, err)
	indexes := map[*Index]corpus{}
	for _, description := range []string{"HNSW8", "IVF8,Flat", "IDMap2,Flat", "IDMap,IVF8,PQ4x4np,RFlat"} {
		ix, c := newFilledIndex(t, description, l2)
		indexes[ix] = c
	}
	added := large[:len(large)*5/8]
	ids := labelsOf(len(added)/testDim, true)

	capMemory(t, 200*megabytes)
	if _, err := readBytes(file.Bytes()); !errors.Is(err, ErrOutOfMemory) {
		t.Errorf("reading a sound file gave %v", err)
	}
	// The vectors would fit, and their links or their ids would not.
	for ix, c := range indexes {
		if err := (corpus{added, ids}).addTo(ix, 0, len(ids)); !errors.Is(err, ErrOutOfMemory) {
			t.Errorf("adding gave %v", err)
		}
		expectContents(t, ix, c)
	}
}

// capMemory lets the address space of the process grow by so many bytes.
func capMemory(t *testing.T, more uint64) {
	status, err := os.ReadFile("/proc/self/statm")
	must(t, err)
	var pages uint64
	_, err = fmt.Sscan(string(status), &pages)
	must(t, err)
	limit := pages*uint64(os.Getpagesize()) + more
	must(t, syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit}))
}
