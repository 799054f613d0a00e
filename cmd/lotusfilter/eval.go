package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
	"github.com/lotusfilter/lotusfilter/table"
)

type evalFlags struct {
	config        eval.Config
	qrels, column string
	ids, queryIDs vecfile.Files
	opening       indexFlags
	asJSON        bool
}

func newEvalCommand() *cobra.Command {
	var f evalFlags
	cmd := &cobra.Command{
		Use:   "eval INDEX|VECTORS QUERIES",
		Short: "Compare the rules with plain search on your own data",
		Long: `Compare plain search with each rule at a few strengths: the near-duplicates that a
rule keeps, and the hits that it removes. With --qrels, also score the results and
recommend a setting. INDEX may be a FAISS index. Vectors are searched exactly.`,
		Example: `  lotusfilter eval docs.lotus queries.npy
  lotusfilter eval docs.lotus queries.npy --k 5 --qrels test.tsv --query-ids queries.txt
  lotusfilter eval docs.npy queries.npy --metric cosine --qrels test.qrels --json`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0], args[1]) },
	}
	flags := cmd.Flags()
	flags.IntVar(&f.config.K, "k", 10, "number of results")
	flags.StringVar(&f.qrels, "qrels", "", "`file` of relevance labels, in TREC's or BEIR's format")
	flags.StringArrayVar(&f.queryIDs.Paths, "query-ids", nil, "`file` with the id that the labels give each query (default: row numbers from 0)")
	flags.StringVar(&f.queryIDs.Column, "query-id-column", "", "column of the query ids")
	flags.StringVar(&f.column, "column", "", "column of the vectors and the queries")
	flags.StringArrayVar(&f.ids.Paths, "ids", nil, "`file` with the id of each of VECTORS (default: row numbers from 0)")
	flags.StringVar(&f.ids.Column, "id-column", "", "column of the ids")
	flags.Var(&f.opening.metric, "metric", "how to compare VECTORS, or cosine for a FAISS index: squared L2, 1−cos, or inner product")
	f.opening.registerFlags(cmd)
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	return cmd
}

func (f *evalFlags) run(cmd *cobra.Command, path, queriesPath string) error {
	if err := checkRange("k", f.config.K, 1, filter.MaxPool); err != nil {
		return err
	}
	evaluate := f.evaluateVectors
	if isLotusFile(path) || isFAISSFile(path) {
		evaluate = f.evaluateIndex
	} else if slices.ContainsFunc([]string{"table", "nprobe", "ef-search", "without-codes"}, cmd.Flags().Changed) {
		return newUsageError("--table, --nprobe, --ef-search and --without-codes are for an index; %s is searched exactly", path)
	}
	ids, err := readOptionalIDs(f.ids, "id-column", vecfile.Files{Paths: []string{path}})
	if err != nil {
		return err
	}
	queryFiles := withFlags(vecfile.Files{Paths: []string{queriesPath}, Column: f.column}, "column")
	queries, err := queryFiles.Vectors()
	if err != nil {
		return err
	}
	defer queries.Close()
	queryIDs, err := readOptionalIDs(f.queryIDs, "query-id-column", queryFiles)
	if err != nil {
		return err
	}
	f.config.Queries, f.config.QueryIDs = queries.Rows, formatIDs(queryIDs)
	if f.config.Labels, err = readLabels(f.qrels); err != nil {
		return err
	}
	report, err := evaluate(cmd, path, ids)
	if err != nil {
		return err
	}
	if f.asJSON {
		return printJSON(report)
	}
	printOutcomes(report)
	if report.Labelled == 0 {
		printDiscardedPairs(report)
	} else {
		printRecommendation(report)
	}
	return nil
}

// isLotusFile checks the contents, as an index may have any name. A corrupt
// file counts, so that opening it gives the right error.
func isLotusFile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	t, err := table.Map(path)
	if err != nil {
		return errors.Is(err, table.ErrDamaged) || errors.Is(err, table.ErrVersion)
	}
	defer t.Close()
	return true
}

func readLabels(path string) (eval.Labels, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	labels, err := eval.ReadQrels(file)
	return labels, wrapError(path, err)
}

func (f *evalFlags) evaluateIndex(cmd *cobra.Command, path string, ids vecfile.IDs) (eval.Report, error) {
	index, err := f.opening.open(cmd, path, lotusfilter.Config{IDs: ids.Numbers, Names: ids.Names})
	if err != nil {
		return eval.Report{}, err
	}
	defer index.Close()
	if _, isReadyMade := index.(*lotusfilter.Index); isReadyMade && f.opening.efSearch > 0 {
		return eval.Report{}, newUsageError("--ef-search is for a FAISS index; %s is evaluated at its default", path)
	}
	return index.Evaluate(cmd.Context(), f.config)
}

// evaluateVectors builds the table that the commands table and build would.
func (f *evalFlags) evaluateVectors(cmd *cobra.Command, path string, ids vecfile.IDs) (eval.Report, error) {
	ctx := cmd.Context()
	return withVectors(vecfile.Files{Paths: []string{path}, Column: f.column}, func(vectors [][]float32) (eval.Report, error) {
		config := table.Config{Metric: f.opening.metric.Metric, IDs: ids.Numbers, Names: ids.Names, Progress: progress.update}
		t, err := filter.LearnTable(ctx, vectors, config, filter.Training{})
		progress.clear()
		if err != nil {
			return eval.Report{}, err
		}
		return eval.CompareExact(ctx, t, table.Items{Vectors: vectors, IDs: ids.Numbers, Names: ids.Names}, f.config)
	})
}

func printOutcomes(r eval.Report) {
	fmt.Fprintf(stdout, "Means over %d queries, for %d results each.\n\n", r.Queries, r.K)
	fmt.Fprintf(stdout, "%-15s %6s %12s %10s %10s", "", "Hits", "Near-copies", "Displaced", "Discarded")
	if r.Labelled > 0 {
		fmt.Fprintf(stdout, " %10s %6s %7s", "Needs met", "nDCG", "α-nDCG")
	}
	for _, o := range r.Outcomes {
		if o.Name != eval.PlainSearch {
			o.Name = "--" + o.Name
		}
		fmt.Fprintf(stdout, "\n%-15s %6.2f %12.2f %10.2f %10.2f", o.Name, o.Hits, o.NearCopies, o.Displaced, o.Discarded)
		if o.Scores != nil {
			fmt.Fprintf(stdout, " %10.3f %6.3f %7.3f", o.Scores.NeedsMet, o.Scores.NDCG, o.Scores.AlphaNDCG)
		}
	}
	fmt.Fprint(stdout, `

Near-copies: hits that are a near-duplicate of an earlier hit.
Displaced:   hits of plain search that are gone, with no near-duplicate in the result.
Discarded:   those that are gone, with a near-duplicate but no exact duplicate in it.
`)
}

func printDiscardedPairs(r eval.Report) {
	for _, o := range r.Outcomes {
		if len(o.DiscardedPairs) > 0 && (o.Rule == filter.Balanced(1) || o.Rule == filter.Distinct(1)) {
			fmt.Fprintf(stdout, "\n--%s discards, for example:\n", o.Name)
			for _, pair := range o.DiscardedPairs {
				fmt.Fprintf(stdout, "  %q, and keeps %q\n", pair.Discarded, pair.Kept)
			}
		}
	}
	fmt.Fprintln(stdout, "\nIf your near-duplicates are repeats, use --distinct 1; if they are different facts,")
	fmt.Fprintln(stdout, "use --balanced 1. Only labels can measure the loss: give some with --qrels.")
}

func printRecommendation(r eval.Report) {
	if r.Labelled < r.Queries {
		fmt.Fprintf(stdout, "The scores are over the %d queries that have a relevant document.\n", r.Labelled)
	}
	if r.Missing > 0 {
		fmt.Fprintf(stdout, "Relevant labels that name no vector, and so lower every score: %d.\n", r.Missing)
	}
	const format = "\nRecommended: --%s, which did best on half of the labelled queries.\nOn the other %d it meets %.3f of the needs"
	switch best := r.Recommendation; {
	case best == nil:
		fmt.Fprintln(stdout, "Too few queries have labels to recommend a setting.")
	case best.Name == eval.PlainSearch:
		fmt.Fprintf(stdout, format+". It is plain search.\n", "diversity 0", best.Queries, best.Scores.NeedsMet)
	default:
		gain, margin := best.Scores.NeedsMet-best.Plain.NeedsMet, 2*best.StandardError
		fmt.Fprintf(stdout, format, best.Name, best.Queries, best.Scores.NeedsMet)
		fmt.Fprintf(stdout, ", and plain search %.3f: a gain of %.3f ± %.3f.\n", best.Plain.NeedsMet, gain, margin)
		if math.Abs(gain) <= margin {
			fmt.Fprintln(stdout, "A difference so small may be chance.")
		}
	}
}
