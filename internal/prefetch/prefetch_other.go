//go:build purego || !(amd64 || arm64)

package prefetch

func fetchAt(_, _ uintptr, _ []uint32) {}

func fetchRange(_, _ uintptr) {}
