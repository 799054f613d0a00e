//go:build cgo && !nofaiss

package lotusfilter

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"unsafe"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter/faiss"
	"github.com/lotusfilter/lotusfilter/internal/arena"
	"github.com/lotusfilter/lotusfilter/internal/build"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/memory"
	"github.com/lotusfilter/lotusfilter/internal/mmap"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/table"
)

// BuildTable builds the table for a go-faiss index from the index alone, with
// its ids. The metric is the index's, unless config says [Cosine].
//
// The vectors of a compressed index are decoded, and the table is marked approximate. If
// they would take over half of the free memory, they go to a temporary file. An index that
// cannot decode gives [faiss.ErrNoVectors].
//
// config.Names are in the order in which the vectors were added to an IDMap, and otherwise
// in the order of their ids. To give them in another, put the id of each in config.IDs.
func BuildTable(ctx context.Context, index gofaiss.Index, config Config) (*table.Table, error) {
	checked, err := faiss.Adopt(index)
	if err != nil {
		return nil, err
	}
	contents, err := checked.Contents()
	if err != nil {
		return nil, err
	}
	if config.Names, err = orderNames(contents, config.IDs, config.Names); err != nil {
		return nil, err
	}
	traits := checked.Traits()
	flat, free, err := loadVectors(ctx, contents, traits.Dim, config.Progress)
	if err != nil {
		return nil, err
	}
	defer free()
	vectors := slices.Collect(slices.Chunk(flat, traits.Dim))

	indexMetric := getIndexMetric(traits)
	config.IDs, config.Dim = contents.IDs, traits.Dim
	if config.Metric == L2 {
		config.Metric = indexMetric
	}
	tableConfig, training := config.tableConfig()
	options := build.Options{Training: training, Decoded: !traits.Lossless, CoarseCodes: traits.Coarse}
	if !needsUnitVectors(config.Metric, traits) || checkLengths(contents.IDs, vectors, options.Decoded) == nil {
		options.IndexMetric = &indexMetric // its scores can be converted
	}
	view, _, err := build.New(ctx, vectors, tableConfig, options)
	if err != nil {
		return nil, err
	}
	return (*table.Table)(cutoff.New(view)), nil
}

// orderNames returns names in the order of contents.IDs. ids, unless nil, holds the id of each.
func orderNames(contents *faiss.Contents, ids []int64, names []string) ([]string, error) {
	switch {
	case names == nil && ids != nil:
		return nil, errors.New("the index has ids of its own, so no others can be given")
	case names == nil:
		return nil, nil
	case len(names) != len(contents.IDs):
		return nil, fmt.Errorf("%d names for %d vectors", len(names), len(contents.IDs))
	case ids == nil && !contents.Ordered:
		return nil, fmt.Errorf("%w: the IVF does not record the order in which its vectors were added", ErrUnpairedNames)
	case ids == nil:
		return names, nil
	case len(ids) != len(names):
		return nil, fmt.Errorf("%d ids for %d names", len(ids), len(names))
	}
	byID := make(map[int64]string, len(ids))
	for i, id := range ids {
		byID[id] = names[i]
	}
	ordered := make([]string, len(names))
	for i, id := range contents.IDs {
		var found bool
		if ordered[i], found = byID[id]; !found {
			return nil, fmt.Errorf("id %d of the index has no name", id)
		}
	}
	return ordered, nil
}

// ErrUnpairedNames is returned by [BuildTable] if it cannot tell which vector a name belongs to.
var ErrUnpairedNames = errors.New("each name needs the id of its vector")

// loadVectors returns the vectors of contents, which are valid until free is called or the index changes.
func loadVectors(ctx context.Context, contents *faiss.Contents, dim int, progress func(string, float64)) (flat []float32, free func(), err error) {
	count := len(contents.IDs) * dim
	if contents.Rows != nil || count == 0 {
		return contents.Rows, func() {}, nil
	}
	if progress != nil {
		progress("decoding", 0)
		defer progress("decoding", 1)
	}
	if memory.Check("decoding", 2*4*int64(count)) != nil {
		return decodeToFile(ctx, contents, dim)
	}
	var storage arena.Arena
	if flat, err = arena.Allocate[float32](&storage, count); err != nil {
		return nil, nil, err
	}
	err = contents.ForEachBatch(ctx, func(first int, batch []float32) error {
		copy(flat[first*dim:], batch)
		return nil
	})
	if err != nil {
		storage.Free()
		return nil, nil, err
	}
	return flat, storage.Free, nil
}

// decodeToFile is loadVectors with a mapped file, whose pages the system can evict.
func decodeToFile(ctx context.Context, contents *faiss.Contents, dim int) (flat []float32, free func(), err error) {
	file, err := os.CreateTemp("", "lotusfilter-")
	if err != nil {
		return nil, nil, fmt.Errorf("%w for the decoded vectors, and no file for them: %w", memory.ErrOutOfMemory, err)
	}
	defer file.Close()
	vectorBytes := 4 * int64(dim)
	err = errors.Join(os.Remove(file.Name()), contents.ForEachBatch(ctx, func(first int, batch []float32) error {
		_, err := file.WriteAt(space.Bytes(batch), int64(first)*vectorBytes)
		return err
	}))
	if err != nil {
		return nil, nil, err
	}
	mapping, err := mmap.Map(file, int64(len(contents.IDs))*vectorBytes)
	if err != nil {
		return nil, nil, fmt.Errorf("%w for the decoded vectors: %w", memory.ErrOutOfMemory, err)
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(&mapping.Data[0])), len(contents.IDs)*dim), func() { _ = mapping.Close() }, nil
}
