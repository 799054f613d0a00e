// Package vecfile reads vectors, ids and search results from the files that
// people keep them in, as docs/cli.md describes. Errors name the file, and the line
// (from 1) or the row (from 0).
//
// A line or a column is skipped only if it cannot be data, or the file's own metadata says so.
// Shards are joined by the names of their columns. Anything that could be read in two ways is
// an error that names the flag which resolves it.
package vecfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lotusfilter/lotusfilter/internal/mmap"
)

// Files is one data set, which may be split into shards.
type Files struct {
	// Paths are files, directories of them, or patterns such as part-*.npy.
	Paths []string
	// Column is a name, a dotted path, a pattern that ends in *, or positions such as 2 or 2-5.
	// If it is empty, the column with a default name is read, or the only one that fits.
	Column string
	// ColumnFlag is the flag that sets Column, for errors to name. ColumnFormat, if
	// set, is the flag's value with %s for the column.
	ColumnFlag, ColumnFormat string
	Hints                    Hints
	// IsID, if set, knows the ids that exist, and so tells a first id from a header.
	IsID func(text string) bool
}

// String names the files in a message.
func (f Files) String() string {
	if len(f.Paths) > 1 {
		return fmt.Sprintf("%s and %d more", f.Paths[0], len(f.Paths)-1)
	}
	return strings.Join(f.Paths, "")
}

// Open reads the vectors of one file, directory or pattern.
func Open(path, column string) (*Vectors, error) {
	return Files{Paths: []string{path}, Column: column}.Vectors()
}

// Vectors holds at least one vector, all of one length.
type Vectors struct {
	// Rows may lie in a read-only mapping: do not write to them, nor use them after Close.
	Rows [][]float32
	// Columns names the columns that were read, if the file has names.
	Columns  []string
	mappings []*mmap.File
}

// Vectors reads vectors; a 1-d array is one vector. Binary float32 rows are
// mapped without a copy and not examined, so the caller must still check for NaN.
func (f Files) Vectors() (*Vectors, error) {
	out := &floatRows{vectors: true}
	r, err := f.read(vectorContent, out)
	v := &Vectors{out.rows, r.columnNames, r.mappings}
	if err != nil {
		return nil, errors.Join(err, v.Close())
	}
	return v, nil
}

// Close releases the rows. Closing again does nothing.
func (v *Vectors) Close() (err error) {
	v.Rows = nil
	for _, mapping := range v.mappings {
		err = errors.Join(err, mapping.Close())
	}
	return err
}

// IDs is a list of ids. Numbers holds them when every id in the file is an
// integer, and Names otherwise. In text, 7 and 7.0 are integers and 007 is not.
// What JSON, Parquet or NumPy types as a string is a name.
type IDs struct {
	Numbers []int64
	Names   []string
}

// Len returns the number of ids.
func (ids IDs) Len() int { return len(ids.Numbers) + len(ids.Names) }

// IDs reads a list of ids, laid out as a column or as a single row.
func (f Files) IDs() (IDs, error) {
	ids, _, err := f.IDsWithColumn()
	return ids, err
}

// IDsWithColumn also returns the name of the column, if it has one.
func (f Files) IDsWithColumn() (IDs, []string, error) {
	out := &idRows{}
	r, err := f.read(idContent, out)
	return out.all(), r.columnNames, err
}

// Texts reads the named column as it is written. A missing value is empty.
func (f Files) Texts() ([]string, error) {
	out := &idRows{named: true, anyText: true}
	_, err := f.read(idContent, out)
	return out.names, err
}

// Candidates reads one list of ids for each query. The lists may differ in
// length, and -1 padding is kept. A 1-d array or a single column is one query.
func (f Files) Candidates() ([]IDs, error) {
	out := &idRows{}
	r, err := f.read(candidateContent, out)
	if !r.sawList {
		return []IDs{out.all()}, err
	}
	return out.lists(), err
}

// Distances reads lists laid out as for [Files.Candidates], with the huge values that pad them.
func (f Files) Distances() ([][]float32, error) {
	out := &floatRows{}
	r, err := f.read(distanceContent, out)
	if !r.sawList {
		return [][]float32{slices.Concat(out.rows...)}, err
	}
	return out.rows, err
}

// CandidateVectors reads one list of vectors for each query: from an array with three
// axes, or from a list of lists on each JSON line. Any other file is one query.
func (f Files) CandidateVectors() (lists [][][]float32, err error) {
	out := &floatRows{allowsNaN: true}
	r, err := f.read(vectorListContent, out)
	if err != nil || r.listLengths == nil {
		return [][][]float32{out.rows}, err
	}
	rows := out.rows
	for _, length := range r.listLengths {
		lists, rows = append(lists, rows[:length]), rows[length:]
	}
	if len(rows) > 0 {
		return nil, fmt.Errorf("%v: it mixes vectors with lists of vectors", f)
	}
	return lists, nil
}
