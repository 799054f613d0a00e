//go:build !unix

package mmap

import "os"

// mapFile reads the file instead. Windows cannot replace a mapped file, which
// saving over an open one needs.
func mapFile(f *os.File, size int) ([]byte, error) {
	data := make([]byte, size)
	_, err := f.ReadAt(data, 0)
	return data, err
}

func unmap([]byte) error { return nil }
