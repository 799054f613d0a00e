package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/hnsw"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
	"github.com/lotusfilter/lotusfilter/table"
)

// buildFlags are the flags of table and build.
type buildFlags struct {
	trainingFlags
	config              lotusfilter.Config
	output, labelColumn string
	ids                 vecfile.Files
	epsilon             float32
	exact, approximate  bool
	maxMiB              int32
}

// An artifact is a table or an index.
type artifact interface {
	Save(path string) error
	Info() table.Info
}

func newTableCommand() *cobra.Command {
	var f buildFlags
	cmd := f.configure(f.buildTable, &cobra.Command{
		Use:   "table VECTORS... -o FILE",
		Short: "Build a cutoff table, from vectors or from a FAISS index",
		Example: `  lotusfilter table docs.npy -o docs.lotus --metric cosine
  lotusfilter table docs.parquet --ids docs.parquet -o docs.lotus --epsilon 0.2
  lotusfilter table my.faiss -o my.lotus`,
	})
	cmd.Flags().StringVar(&f.labelColumn, "label-column", "", "column of --ids with each one's label in the FAISS index (default: paired by order)")
	return cmd
}

func newBuildCommand() *cobra.Command {
	var f buildFlags
	cmd := f.configure(f.buildIndex, &cobra.Command{
		Use:   "build VECTORS... -o PATH",
		Short: "Build a ready-made index: an HNSW graph with its table",
		Example: `  lotusfilter build docs.npy -o docs.lotus --metric cosine
  lotusfilter build shards/ --ids shards/ -o docs.lotus --metric cosine`,
	})
	cmd.Flags().IntVar(&f.config.M, "hnsw-m", 32, "links for each vector in the HNSW graph")
	return cmd
}

// configure gives cmd the flags, and makes it save the result of build.
func (f *buildFlags) configure(build func(context.Context) (artifact, error), cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVarP(&f.output, "output", "o", "", "`file` to write (required)")
	flags.StringArrayVar(&f.ids.Paths, "ids", nil, "`file` with an integer or a string id for each vector (default: row numbers)")
	flags.StringVar(&f.ids.Column, "id-column", "", "column of the ids (default: custom_id, id, or the only one that fits)")
	f.registerFlags(cmd)
	flags.Float32Var(&f.epsilon, "epsilon", 0, "the cutoff ε; a positive one makes --cutoff the default rule (default: learned)")
	f.config.Neighbors = flags.Int("neighbors", 32, "nearest vectors that a row holds even beyond ε; 0 gives the paper's table")
	flags.BoolVar(&f.exact, "exact", false, "compare all pairs, however long it takes")
	flags.BoolVar(&f.approximate, "approximate", false, "compare neighbouring clusters only, however small the input")
	flags.Float64Var(&f.config.Recall, "recall", 0.99, "fraction of pairs that an approximate build must find")
	flags.Int32Var(&f.maxMiB, "max-size", 0, "reject a table above this many `MiB` (default: 1024, or four times the vectors)")
	mustRegister(cmd.MarkFlagRequired("output"))
	cmd.MarkFlagsMutuallyExclusive("exact", "approximate")

	cmd.Args = requireArgsEndingInShards(1)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		f.vectors.Paths = paths
		if err := f.loadConfig(flags.Changed("epsilon")); err != nil {
			return err
		}
		built, err := build(cmd.Context())
		progress.clear()
		if err != nil {
			return err
		}
		saveLock.Lock()
		defer saveLock.Unlock()
		if err := built.Save(f.output); err != nil {
			return err
		}
		info := built.Info()
		fmt.Fprintf(stdout, "%s: %d vectors, %d rows, %d entries, ε = %v, %s\n", f.output, info.IDs, info.Rows, info.Entries, info.Epsilon,
			formatRecall(info.Exact, info.Decoded, info.Recall))
		return nil
	}
	return cmd
}

// loadConfig completes f.config from the other flags and the files that they name.
func (f *buildFlags) loadConfig(hasEpsilon bool) (err error) {
	c := &f.config
	err = cmp.Or(
		checkRange("neighbors", *c.Neighbors, 0, table.MaxNeighbors),
		checkRange("epsilon", f.epsilon, 0, 1e38),
		checkRange("recall", c.Recall, 0, 1),
		checkRange("max-size", f.maxMiB, 0, math.MaxInt32),
		checkRange("hnsw-m", cmp.Or(c.M, hnsw.MinM), hnsw.MinM, hnsw.MaxM),
		validateOutput(f.output, slices.Concat(f.vectors.Paths, f.ids.Paths, f.queries.Paths)),
	)
	if err != nil {
		return err
	}
	if c.Training, err = f.loadTraining(); err != nil {
		return err
	}
	c.Metric, c.MaxBytes, c.Progress = f.metric.Metric, int64(f.maxMiB)<<20, progress.update
	if hasEpsilon {
		c.Epsilon = &f.epsilon
	}
	if f.exact {
		c.Method = table.Exact
	} else if f.approximate {
		c.Method = table.Approximate
	}
	ids, err := readOptionalIDs(f.ids, "id-column", f.vectors)
	c.IDs, c.Names = ids.Numbers, ids.Names
	return err
}

func (f *buildFlags) buildIndex(ctx context.Context) (artifact, error) {
	return f.withVectors(func(vectors [][]float32) (artifact, error) { return lotusfilter.Build(ctx, vectors, f.config) })
}

// withVectors calls build with the vectors, if there are as many as ids.
func (f *buildFlags) withVectors(build func(vectors [][]float32) (artifact, error)) (artifact, error) {
	return withVectors(f.vectors, func(vectors [][]float32) (artifact, error) {
		if err := checkIDCount(f.ids, len(f.config.IDs)+len(f.config.Names), len(vectors)); err != nil {
			return nil, err
		}
		return build(vectors)
	})
}

func (f *buildFlags) buildTable(ctx context.Context) (artifact, error) {
	c, paths := f.config, f.vectors.Paths
	if len(paths) == 1 && isFAISSFile(paths[0]) {
		if err := f.loadLabels(&c); err != nil {
			return nil, err
		}
		return buildTableFromFAISS(ctx, paths[0], c)
	}
	if f.labelColumn != "" {
		return nil, newUsageError("--label-column is for a FAISS index")
	}
	config := table.Config{
		Metric: c.Metric, IDs: c.IDs, Names: c.Names, Epsilon: f.epsilon,
		Neighbors: c.Neighbors, Method: c.Method, Recall: c.Recall, MaxBytes: c.MaxBytes, Progress: c.Progress,
	}
	return f.withVectors(func(vectors [][]float32) (artifact, error) {
		if c.Epsilon == nil {
			return filter.LearnTable(ctx, vectors, config, c.Training)
		}
		return table.Build(ctx, vectors, config)
	})
}

// loadLabels pairs the ids of --ids, as names, with the FAISS labels beside them.
func (f *buildFlags) loadLabels(c *lotusfilter.Config) error {
	if f.labelColumn == "" {
		return nil
	}
	labels, err := withFlags(vecfile.Files{Paths: f.ids.Paths, Column: f.labelColumn}, "label-column").IDs()
	if err == nil && labels.Numbers == nil {
		err = fmt.Errorf("%v: column %s must hold integers", f.ids, f.labelColumn)
	}
	c.IDs, c.Names = labels.Numbers, formatIDs(vecfile.IDs{Numbers: c.IDs, Names: c.Names})
	return err
}

// validateOutput rejects, before the build, a path in a missing directory or among the inputs.
func validateOutput(output string, inputs []string) error {
	if _, err := os.Stat(filepath.Dir(output)); err != nil {
		return fmt.Errorf("cannot write %s: %w", output, err)
	}
	shards, err := vecfile.Files{Paths: inputs}.Shards()
	existing, _ := os.Stat(output) // SameFile is false for a missing file.
	for _, shard := range shards {
		if input, _ := os.Stat(shard); os.SameFile(existing, input) {
			return newUsageError("the output %s is one of the inputs", output)
		}
	}
	return err
}

func formatRecall(exact, decoded bool, recall float64) string {
	if decoded {
		return fmt.Sprintf("approximate, of decoded vectors, recall %.2f%%", 100*recall)
	}
	if exact {
		return "exact"
	}
	return fmt.Sprintf("approximate, recall %.2f%%", 100*recall)
}
