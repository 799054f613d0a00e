//go:build unix

package atomicfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// openLocked opens a file, and waits for its exclusive lock. On a file system that has no locks
// it returns the file as it is. The earlier of two concurrent writers then fails in [File.Commit].
func openLocked(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|unix.O_NOFOLLOW, 0)
	for err == nil && errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX), unix.EINTR) {
	}
	return file, err
}
