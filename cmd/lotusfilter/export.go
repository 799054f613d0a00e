package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/spf13/cobra"

	"github.com/lotusfilter/lotusfilter/collection"
	"github.com/lotusfilter/lotusfilter/internal/atomicfile"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
)

// A documentWriter writes documents in one format. Its errors may wait until finish.
type documentWriter struct {
	write  func(collection.Document) error
	finish func() error
}

type exportFormat struct {
	// isMatrix says that it holds only vectors.
	isMatrix bool
	// newWriter omits the column of vectors if info.Dim is 0.
	newWriter func(w io.Writer, info collection.Info) documentWriter
}

var exportFormats = map[string]exportFormat{
	".jsonl": {false, newJSONWriter}, ".ndjson": {false, newJSONWriter}, ".parquet": {false, newParquetWriter},
	".csv": {false, newDelimitedWriter(',')}, ".tsv": {false, newDelimitedWriter('\t')},
	".npy": {true, func(w io.Writer, info collection.Info) documentWriter {
		return newMatrixWriter(w, []byte(vecfile.FormatNPYHeader("<f4", info.DocumentCount, info.Dim)), []byte{})
	}},
	".fbin": {true, func(w io.Writer, info collection.Info) documentWriter {
		return newMatrixWriter(w, []int32{int32(info.DocumentCount), int32(info.Dim)}, []byte{})
	}},
	".fvecs": {true, func(w io.Writer, info collection.Info) documentWriter {
		return newMatrixWriter(w, []byte{}, int32(info.Dim))
	}},
}

func newExportCommand() *cobra.Command {
	var idsPath string
	cmd := &cobra.Command{
		Use:   "export DIRECTORY FILE",
		Short: "Write the documents of a collection to a file",
		Long: `Write the documents of the collection in DIRECTORY, in the order of their ids.
.jsonl, .parquet, .csv and .tsv get the columns id, vector and attributes.
.npy, .fvecs and .fbin hold only the vectors, and --ids gets the other two columns.`,
		Example: `  lotusfilter export docs docs.parquet
  lotusfilter export docs vectors.npy --ids documents.jsonl`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error { return runExport(cmd, args[0], args[1], idsPath) },
	}
	cmd.Flags().StringVar(&idsPath, "ids", "", "`file` to write the ids and the attributes to")
	return cmd
}

func findExportFormat(path string) exportFormat {
	return exportFormats[strings.ToLower(filepath.Ext(path))]
}

func runExport(cmd *cobra.Command, directory, path, idsPath string) error {
	switch format, idsFormat := findExportFormat(path), findExportFormat(idsPath); {
	case format.newWriter == nil:
		return newUsageError("%s must end in .jsonl, .parquet, .csv, .tsv, .npy, .fvecs or .fbin", path)
	case idsPath != "" && (!format.isMatrix || idsFormat.newWriter == nil || idsFormat.isMatrix):
		return newUsageError("--ids goes with .npy, .fvecs or .fbin, and must end in .jsonl, .parquet, .csv or .tsv")
	}
	source, err := openExistingCollection(cmd, directory)
	if err != nil {
		return err
	}
	paths := []string{path}
	if idsPath != "" {
		paths = append(paths, idsPath)
	}
	err = exportFiles(cmd.Context(), source, paths)
	if progress.clear(); err == nil {
		fmt.Fprintf(stdout, "%s: %d documents\n", path, source.Info().DocumentCount)
	}
	return errors.Join(err, source.Close())
}

func openExistingCollection(cmd *cobra.Command, directory string) (*collection.Collection, error) {
	if _, err := os.Stat(filepath.Join(directory, "documents.db")); err != nil {
		return nil, fmt.Errorf("%s is not a collection: %w", directory, err)
	}
	return collection.Open(cmd.Context(), directory, collection.Config{Progress: progress.update})
}

// exportFiles writes the vectors to the first path only. It replaces no file until all are written, since their rows are paired.
func exportFiles(ctx context.Context, source *collection.Collection, paths []string) error {
	saveLock.Lock()
	defer saveLock.Unlock()
	var files []*atomicfile.File
	for i, path := range paths {
		file, err := atomicfile.Create(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := writeDocuments(ctx, file, path, source, i == 0); err != nil {
			return err
		}
		files = append(files, file)
	}
	for _, file := range files {
		if err := file.Commit(); err != nil {
			return err
		}
	}
	return nil
}

func writeDocuments(ctx context.Context, w io.Writer, path string, source *collection.Collection, hasVectors bool) error {
	buffer, info, count := bufio.NewWriterSize(w, 1<<20), source.Info(), 0
	if !hasVectors {
		info.Dim = 0
	}
	writer := findExportFormat(path).newWriter(buffer, info)
	for document, err := range source.All() {
		if !hasVectors {
			document.Vector = nil
		}
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = writer.write(document)
		}
		if err != nil {
			return err
		}
		count++
		progress.update("writing "+path, float64(count)/float64(info.DocumentCount))
	}
	return errors.Join(writer.finish(), buffer.Flush())
}

func newJSONWriter(w io.Writer, _ collection.Info) documentWriter {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return documentWriter{func(d collection.Document) error { return encoder.Encode(d) }, func() error { return nil }}
}

func newParquetWriter(w io.Writer, info collection.Info) documentWriter {
	columns := parquet.Group{"id": parquet.String(), "attributes": parquet.String()}
	if info.Dim > 0 {
		columns["vector"] = parquet.List(parquet.Leaf(parquet.FloatType))
	}
	rows := parquet.NewGenericWriter[map[string]any](w, parquet.NewSchema("document", columns), parquet.MaxRowsPerRowGroup(10_000))
	return documentWriter{func(d collection.Document) error {
		attributes, err := json.Marshal(d.Attributes)
		if err == nil {
			_, err = rows.Write([]map[string]any{{"id": d.ID, "attributes": string(attributes), "vector": d.Vector}})
		}
		return err
	}, rows.Close}
}

func newDelimitedWriter(separator rune) func(io.Writer, collection.Info) documentWriter {
	return func(w io.Writer, info collection.Info) documentWriter {
		rows, columnCount := csv.NewWriter(w), 2+min(info.Dim, 1)
		rows.Comma = separator
		_ = rows.Write([]string{"id", "attributes", "vector"}[:columnCount])
		return documentWriter{func(d collection.Document) error {
			vector, vectorErr := json.Marshal(d.Vector)
			attributes, err := json.Marshal(d.Attributes)
			return errors.Join(vectorErr, err, rows.Write([]string{d.ID, string(attributes), string(vector)}[:columnCount]))
		}, func() error {
			rows.Flush()
			return rows.Error()
		}}
	}
}

// newMatrixWriter writes header, and then rowHeader before each vector.
func newMatrixWriter(w io.Writer, header, rowHeader any) documentWriter {
	err := binary.Write(w, binary.LittleEndian, header)
	return documentWriter{func(d collection.Document) error {
		return errors.Join(binary.Write(w, binary.LittleEndian, rowHeader), binary.Write(w, binary.LittleEndian, d.Vector))
	}, func() error { return err }}
}
