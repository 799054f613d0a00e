// Package prefetch asks the CPU to start loading memory that will soon be read.
package prefetch

import "unsafe"

const cacheLine = 64

// At starts loading s[i] for each of the indexes. Nothing is read, so they may be out of range.
func At[T any](s []T, indexes []uint32) {
	var element T
	fetchAt(address(s, 0), unsafe.Sizeof(element), indexes)
}

// All starts loading all of s.
func All[T any](s []T) {
	fetchRange(address(s, 0)&^(cacheLine-1), address(s, len(s)))
}

func address[T any](s []T, i int) uintptr {
	var element T
	return uintptr(unsafe.Pointer(unsafe.SliceData(s))) + uintptr(i)*unsafe.Sizeof(element)
}
