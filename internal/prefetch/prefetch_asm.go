//go:build !purego && (amd64 || arm64)

package prefetch

//go:noescape
func fetchAt(start, size uintptr, indexes []uint32)

func fetchRange(from, to uintptr)
