package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lotusfilter/lotusfilter/collection"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
)

type importCommand struct {
	collectionFlags
	vectors, ids vecfile.Files
	attributes   []string
}

func newImportCommand() *cobra.Command {
	var c importCommand
	cmd := &cobra.Command{
		Use:   "import DIRECTORY VECTORS...",
		Short: "Upsert the documents of files into a collection",
		Long: `Upsert documents into the collection in DIRECTORY, and create it if there is none.
The columns other than the vector and the id become attributes, and so do the fields
of an object in a column named attributes or metadata.`,
		Example: `  lotusfilter import docs chunks.parquet --model all-MiniLM-L6-v2
  lotusfilter import docs chunks.jsonl --attributes tenant,date,text
  lotusfilter import docs vectors.npy --ids chunks.csv`,
		Args: requireArgsEndingInShards(2),
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.vectors.Column, "column", "", "column of the vectors (default: embedding, vector, or the only one that fits)")
	flags.StringArrayVar(&c.ids.Paths, "ids", nil, "`file` with the id and the attributes of each vector (default: VECTORS, or for a bare matrix its row numbers)")
	flags.StringVar(&c.ids.Column, "id-column", "", "column of the ids (default: custom_id, id, or the only one that fits)")
	flags.StringSliceVar(&c.attributes, "attributes", nil, "the only `columns` that become attributes")
	c.registerFlags(cmd)
	return cmd
}

func (c *importCommand) run(cmd *cobra.Command, args []string) (err error) {
	if c.vectors.Paths = args[1:]; c.ids.Paths == nil && c.vectors.HasColumns() {
		c.ids.Paths = c.vectors.Paths
	}
	progress.update("reading", 0)
	vectors, err := withFlags(c.vectors, "column").Vectors()
	if err != nil {
		return err
	}
	defer vectors.Close()
	documents, err := c.readDocuments(vectors)
	if err != nil {
		return err
	}

	target, err := c.open(cmd, args[0], collection.Config{Progress: progress.update})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	if c.ids.Paths == nil && target.Info().DocumentCount > 0 {
		return newUsageError("%s has documents, which row numbers as ids could replace: give --ids", args[0])
	}
	if err := upsertAll(cmd.Context(), target, documents); err != nil {
		return wrapError(c.vectors.String(), err)
	}
	progress.clear()
	fmt.Fprintf(stdout, "%s: upserted %d documents, and has %d\n", args[0], len(documents), target.Info().DocumentCount)
	return nil
}

func (c *importCommand) readDocuments(vectors *vecfile.Vectors) ([]collection.Document, error) {
	documents := make([]collection.Document, len(vectors.Rows))
	for i, vector := range vectors.Rows {
		documents[i] = collection.Document{ID: strconv.Itoa(i), Vector: vector, Attributes: map[string]any{}}
	}
	if c.ids.Paths == nil {
		return documents, nil
	}
	ids, idColumn, err := withFlags(c.ids, "id-column").IDsWithColumn()
	if err := cmp.Or(vecfile.CheckOrder(c.ids, c.vectors), err); err != nil {
		return nil, err
	}
	if err := checkIDCount(c.ids, ids.Len(), len(documents)); err != nil {
		return nil, err
	}
	rows := map[string]int{}
	for i, id := range formatIDs(ids) {
		if earlier, isRepeated := rows[id]; isRepeated {
			return nil, fmt.Errorf("%v: rows %d and %d have the id %.60q", c.ids, earlier, i, id)
		}
		documents[i].ID, rows[id] = id, i
	}
	return documents, c.readAttributes(documents, slices.Concat(idColumn, vectors.Columns))
}

// readAttributes takes them from the files of the vectors and of the ids, without the columns that hold those.
func (c *importCommand) readAttributes(documents []collection.Document, usedColumns []string) error {
	isUsed, isFound := map[string]bool{}, map[string]bool{}
	for _, column := range usedColumns {
		isUsed[strings.ToLower(column)] = true
	}
	isSelected := func(column string) bool {
		i := slices.IndexFunc(c.attributes, func(name string) bool { return column == name || strings.HasPrefix(column, name+".") })
		if i >= 0 {
			isFound[c.attributes[i]] = true
		}
		return i >= 0 || c.attributes == nil && !isUsed[strings.ToLower(column)]
	}
	for _, files := range slices.CompactFunc([]vecfile.Files{c.vectors, c.ids}, func(a, b vecfile.Files) bool { return slices.Equal(a.Paths, b.Paths) }) {
		if !files.HasColumns() {
			continue
		}
		rows, err := withFlags(files, "attributes").Attributes(isSelected)
		if err != nil {
			return fmt.Errorf("%w; --attributes selects the columns to keep", err)
		}
		if len(rows) != len(documents) {
			return fmt.Errorf("%v: cannot tell whether its first line is a header: give --header or --no-header with its name", files)
		}
		for i, row := range rows {
			maps.Copy(documents[i].Attributes, row)
		}
	}
	if i := slices.IndexFunc(c.attributes, func(name string) bool { return !isFound[name] }); i >= 0 {
		return fmt.Errorf("--attributes names %q, which is no column of %v", c.attributes[i], c.ids)
	}
	return nil
}

// upsertAll uses large batches, since one build is faster than many adds, unless the collection is far larger.
func upsertAll(ctx context.Context, target *collection.Collection, documents []collection.Document) error {
	const maxCoordinateCount, smallBatchSize = 64 << 20, 2000
	size := maxCoordinateCount / len(documents[0].Vector)
	if 4*len(documents) < target.Info().DocumentCount {
		size = min(size, smallBatchSize)
	}
	for start := 0; start < len(documents); start += size {
		progress.update("upserting", float64(start)/float64(len(documents)))
		_, err := target.Apply(ctx, collection.Batch{Upsert: documents[start:min(start+size, len(documents))]})
		if errors.Is(err, collection.ErrInvalid) && strings.Contains(err.Error(), "attribute") {
			err = fmt.Errorf("%w; --attributes selects the columns to keep", err)
		}
		if err != nil {
			return fmt.Errorf("after %d documents: %w", start, err)
		}
	}
	return nil
}
