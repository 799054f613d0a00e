// Package memory compares an estimate with the memory that the process can still get.
// Go's allocator cannot report a failure, and ends the process instead.
package memory

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/metrics"
	"syscall"
)

// ErrOutOfMemory is the error of a failed check or allocation, here or in FAISS.
// It wraps syscall.ENOMEM.
var ErrOutOfMemory error = outOfMemoryError{}

type outOfMemoryError struct{}

func (outOfMemoryError) Error() string { return "out of memory" }
func (outOfMemoryError) Unwrap() error { return syscall.ENOMEM }

const (
	// Go requests memory from the system in arenas of this size.
	heapArenaBytes = 64 << 20
	// A smaller size is not checked, since the last arena usually has that much free.
	minCheckedBytes = heapArenaBytes / 16
)

// Check returns [ErrOutOfMemory] unless size more bytes fit the process's resource
// limits, its control group and the machine. purpose names their use in the error.
func Check(purpose string, size int64) error {
	if size < minCheckedBytes || findExceededLimit(size) == "" {
		return nil
	}
	runtime.GC()
	if limit := findExceededLimit(size); limit != "" {
		return fmt.Errorf("%w: %s needs about %d MiB, which exceeds %s", ErrOutOfMemory, purpose, size>>20, limit)
	}
	return nil
}

// CanReserve reports whether the process may map size more bytes that it need not touch.
func CanReserve(size int64) bool { return canMap(int(min(size+heapArenaBytes, math.MaxInt))) }

// findExceededLimit describes a limit that size more bytes would exceed, or returns "".
func findExceededLimit(size int64) string {
	// Go reuses the free part of its heap. What it has released is mapped, but not resident.
	samples := []metrics.Sample{{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	resident := size - int64(samples[0].Value.Uint64())
	mapped := max(resident-int64(samples[1].Value.Uint64()), 0)

	root := os.DirFS("/")
	if available := getCgroupAvailable(root); resident > available {
		return fmt.Sprintf("the %d MiB that the control group has left", max(available, 0)>>20)
	}
	if available := getMachineAvailable(root); resident > available {
		return fmt.Sprintf("the %d MiB that the machine has available", available>>20)
	}
	if !CanReserve(mapped) {
		return "the process's memory limit"
	}
	return ""
}
