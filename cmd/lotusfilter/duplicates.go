package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/internal/api"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/table"
)

type duplicatesCommand struct {
	threshold    float32
	hasThreshold bool
}

func newDuplicatesCommand() *cobra.Command {
	var c duplicatesCommand
	cmd := &cobra.Command{
		Use:   "duplicates PATH",
		Short: "List every group of near-duplicates in a table, an index or a collection",
		Long: `Print a JSON line for each group of near-duplicates, the largest first. Two vectors are
in one group if a chain of pairs that are closer than the threshold connects them.`,
		Example: `  lotusfilter duplicates docs.lotus
  lotusfilter duplicates docs.lotus --threshold 0.02`,
		Args: cobra.ExactArgs(1),
		RunE: c.run,
	}
	cmd.Flags().Float32Var(&c.threshold, "threshold", 0, "`distance` in the table's metric; 0 lists identical vectors (default: the near-duplicate threshold that inspect shows)")
	return cmd
}

func (c *duplicatesCommand) run(cmd *cobra.Command, args []string) error {
	const smallestThreshold = 1e-30 // as an ε, 0 would mean none
	if err := checkRange("threshold", c.threshold, 0, 1e38); err != nil {
		return err
	}
	if c.hasThreshold = cmd.Flags().Changed("threshold"); c.hasThreshold {
		c.threshold = max(c.threshold, smallestThreshold)
	}
	open := c.openFile
	if info, err := os.Stat(args[0]); err == nil && info.IsDir() {
		open = c.openCollection
	}
	t, err := open(cmd, args[0])
	if progress.clear(); err != nil {
		return err
	}
	defer t.Close()
	return (*cutoff.Table)(t).Read(func(view *cutoff.View) error {
		bucket := view.NearDuplicateBucket
		if c.hasThreshold {
			bucket = view.Bucket(c.threshold)
		}
		for _, ids := range view.FindGroups(bucket) {
			if err := printJSON(duplicateGroup{len(ids), listNames(view, ids)}); err != nil {
				return err
			}
		}
		return nil
	})
}

// openFile returns the file's own table, unless the file has the vectors to build one for exactly the threshold.
func (c *duplicatesCommand) openFile(cmd *cobra.Command, path string) (*table.Table, error) {
	t, err := table.Open(path)
	if err != nil || !c.hasThreshold {
		return t, err
	}
	info := t.Info()
	index, err := lotusfilter.Open(path)
	if err != nil { // it is a table alone, or has a FAISS index
		return t, c.checkThreshold(path, info)
	}
	defer index.Close()
	defer t.Close()
	var items table.Items
	err = (*cutoff.Table)(t).Read(func(view *cutoff.View) error {
		for id := range view.All() {
			vector, err := index.Vector(id)
			if err != nil {
				return err
			}
			if items.IDs, items.Vectors = append(items.IDs, id), append(items.Vectors, vector); info.Named {
				items.Names = append(items.Names, view.Name(id))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c.buildTable(cmd, info.Metric, items)
}

// checkThreshold returns an error unless a table has the pairs that decide the groups at the threshold.
// It has none between the members of a duplicate cluster, which are one group at the threshold that formed it.
func (c *duplicatesCommand) checkThreshold(path string, info table.Info) error {
	minThreshold, maxThreshold := float32(0), max(info.Reach, info.Floor)
	if info.Crowds > 0 && info.EpsilonGiven {
		minThreshold = max(min(info.Floor, info.Epsilon), info.Epsilon/4)
	} else if info.Crowds > 0 {
		minThreshold = info.Floor
	}
	if c.threshold < minThreshold || c.threshold > maxThreshold {
		return fmt.Errorf("%s has the pairs for a --threshold from %v to %v: build a table with --epsilon %v", path, minThreshold, maxThreshold, c.threshold)
	}
	return nil
}

func (c *duplicatesCommand) openCollection(cmd *cobra.Command, directory string) (*table.Table, error) {
	source, err := openExistingCollection(cmd, directory)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	var items table.Items
	for document, err := range source.All() {
		if err != nil {
			return nil, err
		}
		items.Vectors, items.Names = append(items.Vectors, document.Vector), append(items.Names, document.ID)
	}
	metric, _ := api.ParseMetric(source.Info().Metric)
	return c.buildTable(cmd, metric, items)
}

func (c *duplicatesCommand) buildTable(cmd *cobra.Command, metric table.Metric, items table.Items) (*table.Table, error) {
	config := table.Config{Metric: metric, IDs: items.IDs, Names: items.Names, Epsilon: c.threshold, Progress: progress.update}
	if len(items.Vectors) == 0 {
		config.Dim = 1
	}
	return table.Build(cmd.Context(), items.Vectors, config)
}

func listNames(view *cutoff.View, ids []int64) []any {
	return mapSlice(ids, func(id int64) any {
		if view.Named() {
			return view.Name(id)
		}
		return id
	})
}
