package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/demo"
	"github.com/lotusfilter/lotusfilter/simd"
)

func newDemoCommand() *cobra.Command {
	var source string
	cmd := &cobra.Command{
		Use:     "demo [QUERY]",
		Short:   "Compare plain search with two rules on the docs of your Go standard library",
		Example: `  lotusfilter demo "parse a floating-point number"`,
		RunE: func(cmd *cobra.Command, words []string) error {
			return runDemo(cmd.Context(), source, cmp.Or(strings.Join(words, " "), "atomically add a delta"))
		},
	}
	cmd.Flags().StringVar(&source, "source", "", "`directory` of Go code to index instead")
	return cmd
}

func runDemo(ctx context.Context, source, question string) error {
	docs, err := demo.ReadDocs(ctx, source)
	if err != nil {
		return err
	}
	embedder := demo.NewEmbedder(docs)
	query := embedder.Embed(question)
	if query == nil {
		return fmt.Errorf("no word of %q is in the doc comments", question)
	}
	vectors := make([][]float32, len(docs))
	for i, doc := range docs {
		vectors[i] = embedder.Embed(doc.Text)
	}

	start := time.Now()
	index, err := lotusfilter.Build(ctx, vectors, lotusfilter.Config{Metric: lotusfilter.Cosine, Progress: progress.update})
	progress.clear()
	if err != nil {
		return err
	}
	defer index.Close()
	fmt.Fprintf(stdout, "Indexed %d Go doc comments in %.1f s (FAISS %s, %s kernels).\nQuery: %q\n",
		len(docs), time.Since(start).Seconds(), getFAISSVersion(), simd.Kernel(), question)

	columnCount, _, _ := term.GetSize(int(os.Stdout.Fd())) // 0 in a pipe
	for _, section := range []struct {
		title string
		rule  filter.Rule
	}{
		{"PLAIN SEARCH", filter.Adaptive(0)},
		{"BALANCED, the default: removes duplicates, demotes near-duplicates", filter.Balanced(1)},
		{"DISTINCT: removes near-duplicates", filter.Distinct(1)},
	} {
		var hits []lotusfilter.Hit
		latencies := make([]time.Duration, 21)
		for i := range latencies {
			start := time.Now()
			if hits, _, err = index.Search(ctx, query, lotusfilter.Query{K: 8, Rule: section.rule, Hidden: true}); err != nil {
				return err
			}
			latencies[i] = time.Since(start)
		}
		slices.Sort(latencies)
		fmt.Fprintf(stdout, "\n%s (%d µs)\n", section.title, latencies[len(latencies)/2].Microseconds())
		for _, hit := range hits {
			suppressed := ""
			if len(hit.Hidden) > 0 {
				suppressed = fmt.Sprint("+", len(hit.Hidden))
			}
			line := fmt.Sprintf("%.2f %-3s %s: %s", hit.Distance, suppressed, docs[hit.ID].Package, docs[hit.ID].Text)
			fmt.Fprintf(stdout, "%.*s\n", cmp.Or(columnCount, 120), line)
		}
	}
	fmt.Fprintln(stdout, "\nColumns: the distance to the query (1−cos), +N suppressed candidates, the doc.")
	return nil
}
