package vecfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lotusfilter/lotusfilter/internal/mmap"
)

var extensions = strings.Fields(".npy .fvecs .ivecs .bvecs .fbin .ibin .u8bin .i8bin .parquet .jsonl .ndjson .csv .tsv .txt")

func getExtension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// Shards lists the files that the paths stand for, in the order of reading.
func (f Files) Shards() (shards []string, err error) {
	for _, path := range f.Paths {
		found := []string{path}
		info, err := os.Stat(path)
		switch {
		case err == nil && info.IsDir():
			found, err = listFiles(path)
		case err != nil:
			if matches, _ := filepath.Glob(path); matches != nil {
				found, err = matches, nil
			}
		}
		if err != nil {
			return nil, err
		}
		slices.SortStableFunc(found, compareNumbered)
		shards = append(shards, found...)
	}
	return shards, nil
}

// CheckOrder rejects two inputs whose rows are paired, if one is a directory or a pattern,
// and the other lists files in another order, as a shell does with part-10 and part-2.
func CheckOrder(a, b Files) error {
	for _, pair := range [][2]Files{{a, b}, {b, a}} {
		listed, expanded := pair[0], pair[1]
		shards, _ := expanded.Shards() // reading them reports the error
		if len(shards) > len(expanded.Paths) && !slices.IsSortedFunc(listed.Paths, compareNumbered) {
			return fmt.Errorf("%v is read in the order of its numbers, but %v is listed in another: give both as patterns in quotes", expanded, listed)
		}
	}
	return nil
}

var digits = regexp.MustCompile(`\d+`)

// compareNumbered puts part-2 before part-10.
func compareNumbered(a, b string) int {
	pad := func(number string) string { return fmt.Sprintf("%020s", number) }
	return strings.Compare(digits.ReplaceAllStringFunc(a, pad), digits.ReplaceAllStringFunc(b, pad))
}

// listFiles skips hidden files, and metadata such as Spark's _temporary.
func listFiles(directory string) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(directory), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		hidden := strings.ContainsAny(entry.Name()[:1], "._")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden, entry.IsDir(), !slices.Contains(extensions, getExtension(path)):
			return nil
		case len(files) > 0 && getExtension(path) != getExtension(files[0]):
			return fmt.Errorf("it holds both %s and %s files: give a pattern in quotes, such as '%s'",
				getExtension(files[0]), getExtension(path), filepath.Join(filepath.Dir(files[0]), "*"+filepath.Ext(files[0])))
		}
		files = append(files, filepath.Join(directory, path))
		return nil
	})
	return files, wrapError(directory, err)
}

// A reader decodes files, in any format, into a sink.
type reader struct {
	Files
	content *content
	out     sink
	// columnNames are those that were selected in the first file that has names.
	columnNames []string

	path    string // the file being read
	rows    int    // its rows so far
	sawList bool   // some row was a list, not a bare value
	// listLengths holds the row count of each list of vectors.
	listLengths []int
	mappings    []*mmap.File // the files that the sink's rows may point into
}

// ErrNoRows says that the files are well formed, but hold nothing.
var ErrNoRows = errors.New("it is empty, or has no rows")

func (f Files) read(c *content, out sink) (*reader, error) {
	r := &reader{Files: f, content: c, out: out}
	shards, err := f.Shards()
	rows := 0 // A shard may be empty, but not all of them.
	for i := 0; i < len(shards) && err == nil; i++ {
		r.path, r.rows = shards[i], 0
		err = wrapError(r.path, r.readFile())
		rows += r.rows
	}
	if err == nil && rows == 0 {
		err = wrapError(f.String(), ErrNoRows)
	}
	return r, err
}

func (r *reader) readFile() error {
	// Opening a pipe blocks until it has a writer, so call Stat first.
	info, err := os.Stat(r.path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file: save it as one first")
	case !slices.Contains(extensions, getExtension(r.path)):
		return fmt.Errorf("unknown format: the name must end in one of %v", extensions)
	case info.Size() == 0:
		return nil
	}
	file, err := os.Open(r.path)
	if err != nil {
		return err
	}
	defer file.Close()
	switch whole := io.NewSectionReader(file, 0, info.Size()); getExtension(r.path) {
	case ".parquet":
		return r.readParquet(whole)
	case ".jsonl", ".ndjson":
		return r.readJSONLines(whole)
	case ".csv", ".tsv", ".txt":
		return r.readDelimited(whole)
	}
	return r.readBinary()
}

// endRow finishes a row, which the file wrote as a list or as one bare value.
func (r *reader) endRow(list bool) error {
	r.rows++
	r.sawList = r.sawList || list
	return r.out.endRow()
}

func wrapError(location string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", location, err)
}

func wrapRowError(row int, err error) error   { return wrapError("row "+strconv.Itoa(row), err) }
func wrapLineError(line int, err error) error { return wrapError("line "+strconv.Itoa(line), err) }
