// Package mmap gives read-only access to a whole file without copying it.
package mmap

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
)

// File is the contents of a file, mapped into memory where the system can and
// read into it elsewhere.
type File struct {
	// Data is the whole file. It must not be written to, nor used after Close.
	// A mapping starts on a page boundary.
	Data []byte
}

// Open maps the regular file at path. The file may be renamed or removed while
// it is mapped, but not truncated.
func Open(path string) (*File, error) {
	f, size, err := OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer f.Close() // The mapping outlives the descriptor.
	return Map(f, size)
}

// OpenRegular opens a file and returns its size. It rejects directories, pipes and devices.
func OpenRegular(path string) (f *os.File, size int64, err error) {
	// Opening a pipe blocks until it has a writer, so check the type first.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, 0, err
	case info.IsDir():
		return nil, 0, &fs.PathError{Op: "open", Path: path, Err: errors.New("is a directory, not a file")}
	case !info.Mode().IsRegular():
		return nil, 0, &fs.PathError{Op: "open", Path: path, Err: errors.New("is a pipe or a device; save it to a regular file first")}
	}
	f, err = os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	// The path may have been replaced meanwhile: the size must be this file's.
	info, err = f.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, info.Size(), nil
}

// Map maps the first size bytes of an open file.
func Map(f *os.File, size int64) (*File, error) {
	switch {
	case size == 0:
		return &File{}, nil
	case size > math.MaxInt:
		return nil, fmt.Errorf("%s: %d bytes do not fit this system's address space", f.Name(), size)
	}
	data, err := mapFile(f, int(size))
	if err != nil {
		return nil, &fs.PathError{Op: "mmap", Path: f.Name(), Err: err}
	}
	return &File{Data: data}, nil
}

// Close releases Data. Closing again does nothing.
func (f *File) Close() error {
	data := f.Data
	f.Data = nil
	if len(data) == 0 {
		return nil
	}
	return unmap(data)
}
