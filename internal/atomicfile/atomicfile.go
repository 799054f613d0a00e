// Package atomicfile replaces a file atomically, one process at a time.
//
// The new contents go to a temporary file whose name depends only on the target's, and
// which its writer keeps locked. So writers of one path exclude each other, and each
// removes the file that a killed one has left.
package atomicfile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// A File holds the next contents of Target, which no other File replaces until this one is closed.
type File struct {
	// Target is the absolute path that symbolic links lead to.
	Target    string
	temporary *os.File
	lock      *lock
	mode      *fs.FileMode // the target's, if it exists
}

// Create waits for other writers of path, and starts its next contents. A symbolic
// link is followed, and an existing file keeps its permissions.
func Create(path string) (*File, error) {
	target, old, err := resolveLinks(path)
	if err == nil {
		target, err = filepath.Abs(target)
	}
	if err != nil {
		return nil, err
	}
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	// A hash keeps the name short. Some file systems ignore case.
	directory, name := filepath.Split(target)
	hash := sha256.Sum256([]byte(strings.ToLower(name)))
	f := &File{Target: target}
	// The owner must be able to open the file, to lock it.
	if err := f.createTemporary(filepath.Join(directory, fmt.Sprintf(".lotus-%x", hash[:12])), mode|0o600); err != nil {
		return nil, err
	}
	if old != nil {
		f.mode = &mode
	}
	return f, nil
}

// createTemporary creates and locks the file at path. It never writes to an existing one,
// which another user may own.
func (f *File) createTemporary(path string, mode fs.FileMode) error {
	for {
		file, createErr := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if createErr != nil && !errors.Is(createErr, fs.ErrExist) {
			return createErr
		}
		lock, err := acquireLock(path)
		switch {
		case err != nil || !lock.isAtPath():
			// While this call waited, another writer renamed or removed the file.
		case createErr != nil:
			err = os.Remove(path) // Its writer is dead, or has yet to lock it and will start again.
		case lock.isOn(file):
			f.temporary, f.lock = file, lock
			return nil
		}
		lock.release()
		_ = file.Close()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
}

func (f *File) Write(p []byte) (int, error) { return f.temporary.Write(p) }

// Commit replaces the target. After any failure it has either its old contents or the new ones.
func (f *File) Commit() error {
	if f.mode != nil {
		if err := f.temporary.Chmod(*f.mode); err != nil {
			return err
		}
	}
	if err := errors.Join(f.temporary.Sync(), f.temporary.Close()); err != nil {
		return err
	}
	if !f.lock.isAtPath() {
		return errors.New("another process has removed the temporary file")
	}
	if err := os.Rename(f.temporary.Name(), f.Target); err != nil {
		return err
	}
	return SyncDirectory(filepath.Dir(f.Target))
}

// Close discards the contents unless they were committed, and admits the next writer.
func (f *File) Close() {
	_ = f.temporary.Close()
	if f.lock.isAtPath() {
		_ = os.Remove(f.temporary.Name()) // If this fails, the next writer removes it.
	}
	f.lock.release()
}

// resolveLinks returns the path that symbolic links lead to, and the file that is
// there, or nil if there is none yet.
func resolveLinks(path string) (string, fs.FileInfo, error) {
	const maxLinks = 40 // as in Linux
	for range maxLinks {
		directory, name := filepath.Split(path)
		directory, err := filepath.EvalSymlinks(directory + ".")
		if err != nil {
			return "", nil, err
		}
		path = filepath.Join(directory, name)
		info, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return path, nil, nil
		case err != nil:
			return "", nil, err
		case info.Mode().IsRegular():
			return path, info, nil
		case info.Mode()&fs.ModeSymlink == 0:
			// Renaming would replace a device such as /dev/null with a regular file.
			return "", nil, errors.New("the path exists, and is not a regular file")
		}
		path, err = os.Readlink(path)
		if err != nil {
			return "", nil, err
		}
		if !filepath.IsAbs(path) {
			path = directory + string(filepath.Separator) + path
		}
	}
	return "", nil, errors.New("too many levels of symbolic links")
}

// SyncDirectory makes a rename durable. Windows cannot sync a directory.
func SyncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}
