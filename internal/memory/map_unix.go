//go:build unix

package memory

import "golang.org/x/sys/unix"

// canMap reports whether the resource limits and the overcommit policy allow size more bytes.
func canMap(size int) bool {
	data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return err == nil && unix.Munmap(data) == nil
}
