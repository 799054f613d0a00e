package main

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
)

type searchCommand struct {
	requestFlags
	queries vecfile.Files
	like    []string
	opening indexFlags
	index   index
}

func newSearchCommand() *cobra.Command {
	var c searchCommand
	cmd := &cobra.Command{
		Use:   "search PATH QUERIES... --k K",
		Short: "Search an index for diverse results",
		Long: `Search an index that build made, a FAISS index or a saved wrapped one. Prints one JSON
line a query. With - for QUERIES, it answers each JSON line of standard input as it comes.` + defaultRuleHelp,
		Example: `  lotusfilter search docs.lotus queries.npy --k 10
  lotusfilter search docs.lotus queries.npy --k 10 --groups chunks.csv --per-group 2
  lotusfilter search my.faiss queries.npy --k 10 --table my.lotus
  lotusfilter search docs.lotus --like manual/install --k 10
  echo '{"vector":[0.1,0.7],"k":2}' | lotusfilter search docs.lotus -`,
		Args: func(cmd *cobra.Command, args []string) error {
			if c.like != nil {
				return cobra.ExactArgs(1)(cmd, args)
			}
			return requireArgsEndingInShards(2)(cmd, args)
		},
		RunE: c.run,
	}
	c.registerFlags(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&c.like, "like", nil, "instead of QUERIES: search for this stored `id`, excluding it and its near-duplicates")
	flags.StringVar(&c.queries.Column, "column", "", "column of the queries (default: embedding, vector, or the only one that fits)")
	flags.IntVar(&c.defaults.Pool, "pool", 0, "initial candidate count (default: chosen from k)")
	c.opening.registerFlags(cmd)
	flags.Var(&c.opening.metric, "metric", "cosine, for a FAISS index of unit vectors (default: the index's own)")
	flags.Lookup("metric").DefValue = ""
	return cmd
}

func (c *searchCommand) run(cmd *cobra.Command, args []string) (err error) {
	c.queries.Paths = args[1:]
	err = cmp.Or(
		c.validateFlags(cmd, isStream(c.queries)),
		checkRange("pool", c.defaults.Pool, 0, filter.MaxPool),
	)
	if err != nil {
		return err
	}
	c.defaults.EfSearch, c.defaults.NProbe = c.opening.efSearch, c.opening.nprobe
	if c.index, err = c.opening.open(cmd, args[0], lotusfilter.Config{}); err != nil {
		return err
	}
	defer c.index.Close()
	if err := c.loadFiles(c.index); err != nil {
		return err
	}
	ctx := cmd.Context()
	if isStream(c.queries) {
		return serveStream(func(line gjson.Result) (response, error) { return c.searchLine(ctx, line) })
	}
	if c.like != nil {
		return printResponses(ctx, 0, len(c.like), "--like number", func(i int) (response, error) {
			r := c.defaults
			if err := r.setLike(c.like[i]); err != nil {
				return response{}, err
			}
			return c.search(ctx, &r, nil)
		})
	}
	queries, err := withFlags(c.queries, "column").Vectors()
	if err != nil {
		return err
	}
	defer queries.Close()
	// An idle P stops Go's scheduler from retaking those of workers that are in C.
	workerCount := runtime.GOMAXPROCS(0)
	runtime.GOMAXPROCS(workerCount + 1)
	return printResponses(ctx, workerCount, len(queries.Rows), c.queries.String()+": row", func(i int) (response, error) {
		return c.search(ctx, &c.defaults, queries.Rows[i])
	})
}

func (c *searchCommand) searchLine(ctx context.Context, line gjson.Result) (response, error) {
	r, vectorField := c.defaults, listField{c.queries.Column, []string{"vector", "embedding"}}
	if err := r.applyLine(line, vectorField); err != nil {
		return response{}, err
	}
	list, err := vectorField.getList(line)
	switch {
	case r.like != nil && err == nil:
		return response{}, errors.New(`give a vector or "like", not both`)
	case r.like != nil:
		return c.search(ctx, &r, nil)
	case err != nil:
		return response{}, err
	}
	vector, err := vecfile.ParseFloats(list)
	if err != nil {
		return response{}, err
	}
	return c.search(ctx, &r, vector)
}

// search searches for the vector, or for the stored item r.like if that is set.
func (c *searchCommand) search(ctx context.Context, r *request, vector []float32) (_ response, err error) {
	var hits []lotusfilter.Hit
	var report lotusfilter.Report
	switch {
	case r.like == nil:
		hits, report, err = c.index.Search(ctx, vector, r.Query)
	case r.named:
		hits, report, err = c.index.LikeName(ctx, r.like.name, r.Query)
	default:
		hits, report, err = c.index.Like(ctx, r.like.id, r.Query)
	}
	return r.newResponse(hits, report.Report, true), err
}
