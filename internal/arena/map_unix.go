//go:build unix

package arena

import "golang.org/x/sys/unix"

func mapBlock(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
}

func unmapBlock(block []byte) {
	_ = unix.Munmap(block) // fails only for memory that is not mapped
}

// ReleasePages lets the system reclaim the pages of memory, which must be
// page-aligned. Its contents become undefined.
func ReleasePages(memory []byte) {
	_ = unix.Madvise(memory, unix.MADV_DONTNEED) // only advice
}
