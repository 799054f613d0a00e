package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
	"github.com/lotusfilter/lotusfilter/table"
)

type filterCommand struct {
	requestFlags
	ids, distances vecfile.Files
	like           string
	scores         metricFlag
	conversion     scoreConversion
	table          *table.Table

	// Without a table, the candidates bring their vectors.
	vectors, queries, sample vecfile.Files
	metric                   metricFlag
	scale                    table.Scale
}

func newFilterCommand() *cobra.Command {
	var c filterCommand
	cmd := &cobra.Command{
		Use:   "filter {TABLE --ids FILE | --vectors FILE} --k K",
		Short: "Diversify the candidates that any index returned",
		Long: `Diversify the candidates that any index returned: one list for each query, best
first. It needs a table, or else the candidates' vectors. Prints one JSON line a query.
With - for --ids or --vectors, it answers each JSON line of standard input as it comes.` + defaultRuleHelp,
		Example: `  lotusfilter filter docs.lotus --ids I.npy --distances D.npy --k 10
  lotusfilter filter docs.lotus --ids I.npy --k 10 --prefer versions.csv --hidden
  lotusfilter filter --vectors R.npy --ids I.npy --queries queries.npy --metric cosine --k 10
  echo '{"ids":[7,3,9],"k":2}' | lotusfilter filter docs.lotus --ids -`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&c.ids.Paths, "ids", nil, "`file` of the candidates' ids, or - for a stream (required with TABLE)")
	flags.StringVar(&c.ids.Column, "id-column", "", "column of the ids (default: ids)")
	flags.StringArrayVar(&c.distances.Paths, "distances", nil, "`file` of their scores, such as FAISS's D")
	flags.StringVar(&c.distances.Column, "distance-column", "", "column of the distances (default: distances)")
	flags.Var(&c.scores, "scores", "what the scores are: squared L2, 1−cos, or inner products (default: those of the FAISS index that TABLE was made of, or else the metric's)")
	c.registerFlags(cmd)
	flags.Lookup("scores").DefValue = ""
	flags.StringVar(&c.like, "like", "", "the candidates are those of this stored `id`: exclude it and its near-duplicates")
	flags.BoolVar(&c.defaults.PassUnknown, "pass-unknown", false, "accept ids that the table lacks, and count them")
	flags.StringArrayVar(&c.vectors.Paths, "vectors", nil, "instead of TABLE: `file` of the candidates' vectors, or - for a stream")
	flags.StringVar(&c.vectors.Column, "column", "", "column of the vectors (default: vectors or embeddings)")
	flags.Var(&c.metric, "metric", "how to compare --vectors: squared L2, 1−cos, or inner product")
	flags.StringArrayVar(&c.queries.Paths, "queries", nil, "`file` of the queries, to measure the distances of --vectors")
	flags.StringArrayVar(&c.sample.Paths, "sample", nil, "`file` of random vectors of the corpus, to measure its distance scale (default: measured on the candidates)")
	flags.Float32Var(&c.scale.Unit, "unit", 0, "that distance scale itself, as inspect shows it")
	cmd.MarkFlagsMutuallyExclusive("sample", "unit")
	cmd.MarkFlagsMutuallyExclusive("distances", "queries")
	return cmd
}

func (c *filterCommand) validateArgs(cmd *cobra.Command, hasTable, stream bool) error {
	isOtherFile := func(files vecfile.Files) bool { return files.Paths != nil && isStream(files) != stream }
	switch {
	case hasTable && slices.ContainsFunc([]string{"vectors", "column", "metric", "queries", "sample", "unit"}, cmd.Flags().Changed):
		return newUsageError("--vectors, --column, --metric, --queries, --sample and --unit are for use without TABLE")
	case hasTable && c.ids.Paths == nil:
		return newUsageError(`required flag "ids" not set`)
	case !hasTable && c.vectors.Paths == nil:
		return newUsageError("give TABLE, or the candidates' --vectors")
	case slices.ContainsFunc([]vecfile.Files{c.ids, c.distances, c.vectors, c.queries}, isOtherFile):
		return newUsageError(`in a stream, each line holds its own "ids" and "distances", or "vectors"`)
	case stream, c.distances.Paths != nil, c.queries.Paths != nil:
	case c.defaults.Rule.NeedsDistances():
		return newUsageError("--diversity needs --distances")
	case c.defaults.MaxDistance != nil:
		return newUsageError("--max-distance needs --distances")
	}
	return cmp.Or(checkRange("unit", c.scale.Unit, 0, math.MaxFloat32), c.validateFlags(cmd, stream))
}

func (c *filterCommand) run(cmd *cobra.Command, args []string) (err error) {
	ctx, stream := cmd.Context(), isStream(c.ids) || isStream(c.vectors)
	if err := c.validateArgs(cmd, len(args) > 0, stream); err != nil {
		return err
	}
	if len(args) > 0 {
		err = c.openTable(args[0])
	} else {
		c.conversion = scoreConversion{c.metric.Metric, c.metric.Metric}
		err = cmp.Or(c.loadScale(ctx), c.loadFiles(anyNames{}))
	}
	if err == nil && cmd.Flags().Changed("like") {
		err = c.defaults.setLike(c.like)
	}
	if cmd.Flags().Changed("scores") {
		c.conversion.from = c.scores.Metric
	}
	switch {
	case err != nil:
		return err
	case stream:
		return serveStream(func(line gjson.Result) (response, error) { return c.filterLine(ctx, line) })
	default:
		return c.filterFiles(ctx)
	}
}

// openTable opens a table, which stays open until the program ends.
func (c *filterCommand) openTable(path string) (err error) {
	if isFAISSFile(path) {
		return fmt.Errorf("%s is a FAISS index: use the command search, or give its table, which the command table makes", path)
	}
	if c.table, err = table.Open(path); err != nil {
		return err
	}
	err = (*cutoff.Table)(c.table).Read(func(view *cutoff.View) error {
		c.conversion = scoreConversion{from: *cmp.Or(view.IndexMetric, &view.Metric), to: view.Metric}
		return nil
	})
	return cmp.Or(err, c.loadFiles(c.table))
}

func (c *filterCommand) filterFiles(ctx context.Context) error {
	lists, err := c.readLists()
	if err != nil {
		return err
	}
	var scale table.Scale
	if c.table == nil {
		if scale, err = c.getScale(ctx, lists...); err != nil {
			return wrapError(c.vectors.String(), err)
		}
	}
	return printResponses(ctx, 0, len(lists), c.getMainInput().String()+": query", func(i int) (response, error) {
		lists[i].scale = scale
		return c.filterCandidates(&c.defaults, lists[i])
	})
}

func (c *filterCommand) readLists() (lists []candidateList, err error) {
	for _, paired := range []vecfile.Files{c.distances, c.vectors, c.queries} {
		if err := vecfile.CheckOrder(c.getMainInput(), paired); err != nil {
			return nil, err
		}
	}
	if c.ids.Paths != nil {
		ids, err := withFlags(c.ids, "id-column").Candidates()
		if err != nil {
			return nil, err
		}
		lists = mapSlice(ids, func(ids vecfile.IDs) candidateList { return candidateList{ids: ids} })
	}
	if c.vectors.Paths != nil {
		if lists, err = c.readVectorFiles(lists); err != nil {
			return nil, err
		}
	}
	if c.distances.Paths == nil {
		return lists, nil
	}
	distances, err := withFlags(c.distances, "distance-column").Distances()
	if err != nil {
		return nil, err
	}
	for i := range min(len(lists), len(distances)) {
		lists[i].distances = distances[i]
	}
	return lists, c.checkQueryCount(c.distances, len(distances), len(lists))
}

// getMainInput returns the files that set the number of queries.
func (c *filterCommand) getMainInput() vecfile.Files {
	if c.ids.Paths == nil {
		return c.vectors
	}
	return c.ids
}

func (c *filterCommand) checkQueryCount(files vecfile.Files, count, expected int) error {
	if count != expected {
		return fmt.Errorf("%v has %d queries, but %v has %d", files, count, c.getMainInput(), expected)
	}
	return nil
}

func (c *filterCommand) filterLine(ctx context.Context, line gjson.Result) (_ response, err error) {
	idField := listField{c.ids.Column, []string{"ids", "candidates"}}
	distanceField := listField{c.distances.Column, []string{"distances"}}
	r, list, dataFields := c.defaults, candidateList{}, []listField{idField, distanceField}
	if c.table != nil || idField.getValue(line).Type != gjson.Null {
		ids, err := idField.getList(line)
		if err != nil {
			return response{}, err
		}
		// Without a table, ids come back as the line has them.
		keys, err := parseJSONKeys(ids, r.named && (c.table != nil || slices.ContainsFunc(ids.Array(), isJSONString)))
		if err != nil {
			return response{}, err
		}
		list.ids.Numbers, list.ids.Names = splitKeys(keys)
	}
	if distances := distanceField.getValue(line); line.IsObject() && distances.Type != gjson.Null {
		if list.distances, err = vecfile.ParseFloats(distances); err != nil {
			return response{}, fmt.Errorf("distances: %w", err)
		}
	}
	if c.table == nil {
		vectorsField, queryField := listField{c.vectors.Column, []string{"vectors", "embeddings"}}, listField{"", []string{"vector", "embedding"}}
		dataFields = append(dataFields, vectorsField, queryField)
		if err = list.parseVectors(line, vectorsField, queryField); err == nil {
			list.scale, err = c.getScale(ctx, list)
		}
	}
	if err := cmp.Or(err, r.applyLine(line, dataFields...)); err != nil {
		return response{}, err
	}
	return c.filterCandidates(&r, list)
}

func isJSONString(value gjson.Result) bool { return value.Type == gjson.String }
