//go:build !unix

package arena

func mapBlock(size int) ([]byte, error) { return make([]byte, size), nil }

func unmapBlock([]byte) {}

// ReleasePages has no effect on Go's heap.
func ReleasePages([]byte) {}
