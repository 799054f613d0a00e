package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
)

// trainingFlags name the vectors, and the setting to learn ε for.
type trainingFlags struct {
	vectors, queries vecfile.Files
	metric           metricFlag
	training         filter.Training
}

func (f *trainingFlags) registerFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Var(&f.metric, "metric", "squared L2, 1−cos, or inner product")
	flags.StringVar(&f.vectors.Column, "column", "", "column of the vectors (default: embedding, vector, or the only one that fits)")
	flags.IntVar(&f.training.K, "k", 100, "number of results to learn ε for")
	flags.IntVar(&f.training.Pool, "pool", 0, "number of candidates to learn ε for (default: 5 × k, at least 100)")
	f.training.Lambda = flags.Float64("diversity", filter.DefaultLambda, "λ to learn ε for, from 0 to 1")
	flags.StringArrayVar(&f.queries.Paths, "queries", nil, "`file` of typical queries to learn ε from (default: a sample of the vectors)")
	metrics := cobra.FixedCompletions([]string{"l2", "cosine", "ip"}, cobra.ShellCompDirectiveNoFileComp)
	mustRegister(cmd.RegisterFlagCompletionFunc("metric", metrics))
}

// loadTraining reads the queries, which stay open until the program ends.
func (f *trainingFlags) loadTraining() (filter.Training, error) {
	t := f.training
	t.Metric, t.Progress, f.queries.Column = f.metric.Metric, progress.update, f.vectors.Column
	err := cmp.Or(
		checkRange("k", t.K, 1, filter.MaxTrainingPool),
		checkRange("pool", cmp.Or(t.Pool, t.K), t.K, filter.MaxTrainingPool),
		validateRule(filter.Adaptive(*t.Lambda)),
	)
	if err != nil || f.queries.Paths == nil {
		return t, err
	}
	queries, err := withFlags(f.queries, "column").Vectors()
	if err == nil {
		t.Queries = queries.Rows
	}
	return t, err
}

const costWarning = `The cost f rewards results that lie far apart. It is not relevance: the ε with the
lowest f can exclude the passage that holds the answer. To see what a rule does to
your own queries, run lotusfilter eval.`

func newLearnCommand() *cobra.Command {
	var f trainingFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "learn VECTORS...",
		Short: "Find the cutoff ε with the lowest cost f, as the paper does",
		Long:  "Find the cutoff ε with the lowest cost f, as the paper does.\n\n" + costWarning,
		Example: `  lotusfilter learn docs.npy --k 10
  lotusfilter learn docs.npy --k 100 --pool 500 --diversity 0.3 --queries queries.npy --json`,
		Args: requireArgsEndingInShards(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.vectors.Paths = args
			training, err := f.loadTraining()
			if err != nil {
				return err
			}
			learned, err := withVectors(f.vectors, func(vectors [][]float32) (filter.Learned, error) {
				defer progress.clear()
				return filter.Learn(cmd.Context(), vectors, training)
			})
			if err != nil {
				return err
			}
			if asJSON {
				return printLearnedJSON(learned)
			}
			fmt.Fprintf(stdout, "ε = %v gives f = %.5g; plain search gives %.5g. Lower is better.\n", learned.Epsilon, learned.Cost, learned.PlainCost)
			printCurve(learned)
			fmt.Fprintf(stdout, "\n%s\n", costWarning)
			return nil
		},
	}
	f.registerFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printLearnedJSON(l filter.Learned) error {
	type point struct {
		Epsilon float32 `json:"epsilon"`
		Cost    float64 `json:"cost"`
	}
	curve := mapSlice(l.Curve, func(p filter.Point) point { return point{p.Epsilon, p.Cost} })
	return printJSON(struct {
		point
		PlainCost float64 `json:"plain_cost"`
		Threshold float32 `json:"floor"`
		Curve     []point `json:"curve"`
	}{point{l.Epsilon, l.Cost}, l.PlainCost, l.Floor, curve})
}

func printCurve(l filter.Learned) {
	if len(l.Curve) == 0 {
		return
	}
	// The curve is dense near ε, so show it at even steps.
	const steps = 20
	var points []filter.Point
	var costs []float64
	var next float32
	for _, p := range l.Curve {
		if p.Epsilon >= next || p.Epsilon == l.Epsilon {
			points = append(points, p)
			costs = append(costs, p.Cost)
			next = p.Epsilon + l.Curve[len(l.Curve)-1].Epsilon/steps
		}
	}
	minCost, maxCost := slices.Min(costs), slices.Max(costs)
	fmt.Fprintf(stdout, "\n%10s %10s\n", "ε", "f")
	for _, p := range points {
		note := ""
		if p.Epsilon == l.Epsilon {
			note = " ← learned"
		}
		fmt.Fprintf(stdout, "%10.4g %10.5g  %s%s\n", p.Epsilon, p.Cost, formatBar(0.05+0.95*(p.Cost-minCost)/(maxCost-minCost)), note)
	}
}
