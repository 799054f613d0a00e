package main

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/internal/format"
	"github.com/lotusfilter/lotusfilter/internal/mmap"
)

// An index is a ready-made index or a wrapped FAISS one.
type index interface {
	idResolver
	io.Closer
	Search(ctx context.Context, query []float32, q lotusfilter.Query) ([]lotusfilter.Hit, lotusfilter.Report, error)
	Like(ctx context.Context, id int64, q lotusfilter.Query) ([]lotusfilter.Hit, lotusfilter.Report, error)
	LikeName(ctx context.Context, name string, q lotusfilter.Query) ([]lotusfilter.Hit, lotusfilter.Report, error)
	Evaluate(ctx context.Context, c eval.Config) (eval.Report, error)
}

// indexFlags say how to open and search an index.
type indexFlags struct {
	tablePath        string
	metric           metricFlag
	efSearch, nprobe int
	withoutCodes     bool
}

func (f *indexFlags) registerFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.tablePath, "table", "", "`file` that the command table made of a FAISS index (default: build it now)")
	flags.IntVar(&f.nprobe, "nprobe", 0, "lists that an IVF searches first (default: the index's own)")
	flags.IntVar(&f.efSearch, "ef-search", 0, "HNSW's efSearch (default: a FAISS index's own, or else chosen from k and the recall measured at the build)")
	flags.BoolVar(&f.withoutCodes, "without-codes", false, "search a FAISS HNSW on its floats: slower, in a quarter less memory")
}

// open opens any kind of index. config is for the table of a FAISS file.
func (f *indexFlags) open(cmd *cobra.Command, path string, config lotusfilter.Config) (index, error) {
	hasOwnTable := !isFAISSFile(path)
	switch configures := cmd.Flags().Changed("metric") || config.IDs != nil || config.Names != nil; {
	case min(f.efSearch, f.nprobe) < 0:
		return nil, newUsageError("--ef-search is %d and --nprobe is %d, expected 0 or more", f.efSearch, f.nprobe)
	case hasOwnTable && (configures || f.tablePath != ""):
		return nil, newUsageError("--table, --metric and --ids are for a FAISS file or vectors; %s has its own", path)
	case configures && f.tablePath != "":
		return nil, newUsageError("--metric and --ids are for building a table; %s has its own", f.tablePath)
	case !hasOwnTable:
		config.Metric, config.Progress = f.metric.Metric, progress.update
		defer progress.clear()
		return f.openFAISS(cmd.Context(), path, config)
	}
	opened, err := lotusfilter.Open(path)
	if errors.Is(err, format.ErrOtherIndex) {
		return f.openWrapped(path)
	}
	return opened, err
}

// isFAISSFile goes by the extension, or else by the header, which has a constant twice after the size.
func isFAISSFile(path string) bool {
	file, _, err := mmap.OpenRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var header struct {
		_         [16]byte
		Constants [2]uint64
	}
	hasHeader := binary.Read(file, binary.LittleEndian, &header) == nil && header.Constants == [2]uint64{1 << 20, 1 << 20}
	return hasHeader || slices.Contains([]string{".faiss", ".index"}, filepath.Ext(path)) && !isLotusFile(path)
}
