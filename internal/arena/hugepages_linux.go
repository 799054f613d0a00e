package arena

import "golang.org/x/sys/unix"

// adviseHugePages avoids a TLB miss at every step of a graph traversal.
func adviseHugePages(memory []byte) {
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // only advice
}
