//go:build cgo && !nofaiss

package faiss

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
)

func TestSearchesDuringAddsThenClose(t *testing.T) {
	ix, c := newFilledIndex(t, "HNSW8,Flat", l2)
	var searchers sync.WaitGroup
	for i := range 16 {
		searchers.Go(func() {
			distances, labels := make([]float32, 5), make([]int64, 5)
			for {
				found, err := ix.Search(row(c.flat, i), Params{}, distances, labels)
				if errors.Is(err, ErrClosed) {
					return
				}
				if err != nil || found != 5 || !slices.IsSorted(distances) {
					t.Errorf("found %v, error %v", distances[:found], err)
					return
				}
				runtime.Gosched()
			}
		})
	}
	for seed := range uint64(10) {
		must(t, ix.Add(randomVectors(10+seed, 200, testDim), nil))
	}
	must(t, ix.Close())
	searchers.Wait()
}

// An OpenMP team lives as long as the OS thread that started it, so callers that
// each hold a thread show any team as threads beyond their own.
func TestCallersKeepNoOpenMPTeam(t *testing.T) {
	threads := func() int {
		tasks, err := os.ReadDir("/proc/self/task")
		if err != nil {
			t.Skip("needs /proc to count threads")
		}
		return len(tasks)
	}
	const callers = 32
	before := threads()
	var indexes []*Index
	for _, description := range []string{"IDMap,HNSW8,Flat", "IDMap2,Flat", "IVF8,Flat", "PQ4x4np", "SQ8"} {
		ix, _ := newFilledIndex(t, description, l2)
		indexes = append(indexes, ix)
	}
	growing, batch := newEmptyIndex(t, "HNSW4,Flat", l2), randomVectors(2, 200, testDim)
	done := make(chan error)
	for range callers {
		go func() {
			runtime.LockOSThread()
			err := growing.Add(batch, nil)
			for _, ix := range indexes {
				_, searchErr := ix.Search(row(batch, 0), Params{}, make([]float32, 5), make([]int64, 5))
				err = errors.Join(err, searchErr)
			}
			done <- err
			<-t.Context().Done()
		}()
		must(t, <-done)
	}
	if extra := threads() - before - callers; extra >= callers/2*max(1, runtime.NumCPU()-1) {
		t.Errorf("%d callers left %d more threads than their own", callers, extra)
	}
}

// Each caller provokes errors in FAISS that only it can get, through the shim and through go-faiss.
func TestErrorsUnderLoad(t *testing.T) {
	var callers sync.WaitGroup
	for i := range 32 {
		lists := 100 + i
		ix := newEmptyIndex(t, fmt.Sprintf("IVF%d,Flat", lists), l2)
		unknownType := fmt.Sprint("T", lists)
		callers.Go(func() {
			for range chooseSize(3, 20) {
				_, err := readBytes([]byte(unknownType))
				expectError(t, err, fmt.Sprintf("(%q) not recognized", unknownType))
				expectError(t, ix.Train(make([]float32, testDim)), fmt.Sprintf("number of clusters (%d)", lists))
			}
		})
	}
	callers.Wait()
}
