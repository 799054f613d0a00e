package cutoff

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/lotusfilter/lotusfilter/internal/atomicfile"
	"github.com/lotusfilter/lotusfilter/internal/format"
	"github.com/lotusfilter/lotusfilter/internal/mmap"
)

// A Destination is where a table is saved: a file or a stream.
type Destination func(*View, IndexWriter) error

// SaveFile waits for other saves of path, and then calls save, which must pass the
// destination the version to write. So the last of concurrent saves has the newest.
func SaveFile(path string, save func(Destination) error) error {
	file, err := atomicfile.Create(path)
	if err == nil {
		defer file.Close()
		err = save(func(v *View, writeIndex IndexWriter) error {
			if err := v.origin.checkUnchanged(path, file.Target); err != nil {
				return err
			}
			digest, err := v.encodeFile(file, writeIndex)
			if err != nil {
				return err
			}
			return errors.Join(file.Commit(), v.origin.recordSave(path, file.Target, digest))
		})
	}
	if err != nil {
		return fmt.Errorf("save %s: %w", path, err)
	}
	return nil
}

// SaveStream is [SaveFile] for a stream. It returns the number of bytes written.
func SaveStream(stream io.Writer, save func(Destination) error) (int64, error) {
	counter := &countingWriter{Writer: stream}
	err := save(func(v *View, writeIndex IndexWriter) error {
		_, err := v.encodeFile(counter, writeIndex)
		return err
	})
	return counter.byteCount, err
}

type countingWriter struct {
	io.Writer
	byteCount int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.byteCount += int64(n)
	return n, err
}

// An origin is the file that a table was opened from or, if there is none, first saved to.
// The table replaces that file only while it holds what the table last read or wrote.
type origin struct {
	mu sync.Mutex
	// path is absolute, and target is where its symbolic links led.
	path, target string
	digest       format.Digest
}

func (o *origin) setPath(path string) (err error) {
	if o.path, err = filepath.Abs(path); err == nil {
		// A path such as /dev/stdin may have no target.
		o.target, _ = filepath.EvalSymlinks(o.path)
	}
	return err
}

func (o *origin) isAt(path, target string) bool {
	absolute, _ := filepath.Abs(path)
	return o.path != "" && (absolute == o.path || target == o.target)
}

// checkUnchanged returns [ErrConflict] if target is the origin and holds another save.
// A file that is missing or is no complete save holds nothing to lose.
func (o *origin) checkUnchanged(path, target string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.isAt(path, target) {
		return nil
	}
	switch digest, err := readDigest(target); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, format.ErrForeign), errors.Is(err, format.ErrDamaged):
		return nil
	case errors.Is(err, format.ErrVersion), err == nil && digest != o.digest:
		return ErrConflict
	default:
		return err
	}
}

// recordSave follows a commit. Even one that has failed may have replaced the file.
func (o *origin) recordSave(path, target string, digest format.Digest) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.path != "" && !o.isAt(path, target) {
		return nil
	}
	if actual, err := readDigest(target); err == nil && actual != digest {
		return nil
	}
	o.digest = digest
	if o.path != "" {
		return nil
	}
	return o.setPath(path)
}

func readDigest(path string) (format.Digest, error) {
	file, size, err := mmap.OpenRegular(path)
	if err != nil {
		return format.Digest{}, err
	}
	defer file.Close()
	return format.ReadDigest(file, size)
}
