package cutoff

import (
	"errors"
	"fmt"
	"io"

	"github.com/lotusfilter/lotusfilter/internal/format"
	"github.com/lotusfilter/lotusfilter/internal/mmap"
)

// savedSettings is the JSON of the settings section.
type savedSettings struct {
	Settings
	NextID uint64 `json:"next_id"`
}

// An IndexReader reads the sections of the index that a table belongs to.
type IndexReader func(*View, *format.Reader) error

// Open reads a saved table, or maps its entries. If readIndex is nil and the file
// has other sections, the table is read-only, since saving it would lose them.
func Open(path string, mapped bool, readIndex IndexReader) (*View, error) {
	file, size, err := mmap.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	mapping := new(mmap.File)
	if mapped {
		mapping, err = mmap.Map(file, size)
		if err != nil {
			return nil, err
		}
	}
	v, err := decodeFile(file, size, mapping.Data, readIndex)
	if err == nil {
		err = v.origin.setPath(path)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), mapping.Close())
	}
	if mapped {
		v.mapping = mapping
	}
	return v, nil
}

// Read is [Open] for a stream, which it reads to its end.
func Read(stream io.Reader, readIndex IndexReader) (*View, error) {
	buffer, err := format.NewBuffer(stream)
	if err != nil {
		return nil, err
	}
	defer buffer.Free()
	return decodeFile(buffer, buffer.Size, nil, readIndex)
}

// CheckReplaces returns [ErrMismatch] unless v has the dimension and the metric of old.
func (v *View) CheckReplaces(old *View) error {
	if v.Dim != old.Dim || v.Metric != old.Metric {
		return fmt.Errorf("%w: it has dimension %d and metric %v, but the table in use has %d and %v", ErrMismatch, v.Dim, v.Metric, old.Dim, old.Metric)
	}
	return nil
}
