package table

import (
	"io"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
)

// Save writes the table to path atomically: after any failure, path holds either
// the old file or the new one. Readers and updates continue meanwhile.
//
// If the table was opened from path, or first saved there, and another save has
// replaced that file since, Save returns [ErrConflict].
func (t *Table) Save(path string) error { return cutoff.SaveFile(path, t.saveTo) }

// WriteTo writes the contents of the file that [Table.Save] would write.
func (t *Table) WriteTo(w io.Writer) (int64, error) { return cutoff.SaveStream(w, t.saveTo) }

func (t *Table) saveTo(destination cutoff.Destination) error {
	return t.unwrap().SaveTo(destination, nil)
}

// Open reads a saved table, after verifying all of it. An invalid or corrupt file gives
// [ErrForeign], [ErrVersion] or [ErrDamaged]. It also opens the table of a saved
// index, read-only.
func Open(path string) (*Table, error) { return newTable(cutoff.Open(path, false, nil)) }

// Map is like [Open], but maps the table's entries, so that processes can share
// their memory. Until Close the file may be removed or saved over, but writing
// into it, as cp does, can crash the process.
func Map(path string) (*Table, error) { return newTable(cutoff.Open(path, true, nil)) }

// Read is [Open] for a stream, all of which it holds in memory until it returns.
func Read(r io.Reader) (*Table, error) { return newTable(cutoff.Read(r, nil)) }

func newTable(view *cutoff.View, err error) (*Table, error) {
	if err != nil {
		return nil, err
	}
	return (*Table)(cutoff.New(view)), nil
}

// Reload replaces the table's contents with those of a file, atomically and
// without failing any search. If it fails, the table is unchanged.
func (t *Table) Reload(path string) error { return t.unwrap().Reload(path) }
