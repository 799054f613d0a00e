package atomicfile

import (
	"fmt"
	"io/fs"
	"os"
)

// A lock is an exclusive lock on the file that was at path. The system releases it when the process ends.
type lock struct {
	path string
	info fs.FileInfo
	file *os.File // nil on systems without locks
}

// acquireLock waits for the lock on the file at path.
func acquireLock(path string) (*lock, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; remove it", path)
	}
	l := &lock{path: path, info: info}
	if l.file, err = openLocked(path); l.file != nil {
		l.info, err = l.file.Stat()
	}
	return l, err
}

func (l *lock) isAtPath() bool {
	info, err := os.Lstat(l.path)
	return err == nil && os.SameFile(info, l.info)
}

func (l *lock) isOn(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && os.SameFile(info, l.info)
}

func (l *lock) release() {
	if l != nil {
		_ = l.file.Close()
	}
}
