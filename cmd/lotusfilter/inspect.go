package main

import (
	"fmt"
	"math"
	"math/bits"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/table"
)

// An inspection is what inspect prints.
type inspection struct {
	Rows                   int     `json:"rows"`
	Entries                int     `json:"entries"`
	Epsilon                float32 `json:"epsilon"`
	Recall                 float64 `json:"recall"`
	Exact                  bool    `json:"exact"`
	Vectors                int     `json:"vectors"`
	Dim                    int     `json:"dim"`
	Metric                 string  `json:"metric"`
	Neighbors              int     `json:"neighbors"`
	NearDuplicateThreshold float32 `json:"floor"`
	Deleted                int     `json:"deleted_rows"`
	Truncated              int     `json:"capped_rows"` // rows too long to list all others within ε

	DefaultRule    string  `json:"default_rule"`
	DistanceScale  float32 `json:"unit"`
	CoverageRadius float32 `json:"reach"`
	ClusterCount   int     `json:"crowds"`
	Decoded        bool    `json:"decoded,omitempty"`
	SearchRecall   float64 `json:"search_recall,omitempty"`

	Histogram []bucket         `json:"histogram"`
	Redundant int              `json:"redundant"` // vectors beyond the first of each duplicate group
	Groups    []duplicateGroup `json:"largest_groups"`
}

// A bucket counts the rows with From to To entries.
type bucket struct {
	From    int `json:"from"`
	To      int `json:"to"`
	Within  int `json:"rows_by_entries_within_epsilon"`
	Overall int `json:"rows_by_entries"`
}

type duplicateGroup struct {
	Size int   `json:"size"`
	IDs  []any `json:"ids"` // for inspect, only the first few
}

func newInspectCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "inspect PATH",
		Short:   "Check a table or an index, and show its settings and its near-duplicates",
		Example: "  lotusfilter inspect docs.lotus",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			t, err := table.Open(args[0])
			if err != nil {
				return err
			}
			defer t.Close()
			in, err := inspectTable(t)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(in)
			}
			in.printSettings()
			in.printHistogram()
			in.printGroups()
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func inspectTable(t *table.Table) (*inspection, error) {
	info := t.Info()
	in := &inspection{
		Vectors: info.IDs, Dim: info.Dim, Metric: info.Metric.String(),
		Rows: info.Rows, ClusterCount: info.Crowds, Deleted: info.DeletedRows, Entries: info.Entries, Neighbors: info.Neighbors,
		DefaultRule: "balanced", DistanceScale: info.Unit, NearDuplicateThreshold: info.Floor, Epsilon: info.Epsilon,
		CoverageRadius: info.Reach,
		Exact:          info.Exact, Decoded: info.Decoded, Recall: info.Recall, SearchRecall: info.SearchRecall,
		Histogram: []bucket{}, Groups: []duplicateGroup{},
	}
	if info.EpsilonGiven {
		in.DefaultRule = "cutoff"
	}
	err := (*cutoff.Table)(t).Read(func(view *cutoff.View) error {
		in.countRows(view)
		in.findGroups(view)
		return nil
	})
	return in, err
}

func (in *inspection) countRows(view *cutoff.View) {
	for row := range uint32(view.Len()) {
		if view.FirstID(row) < 0 {
			continue // The row is deleted.
		}
		neighbors, _ := view.Neighbors(row)
		in.getBucket(len(neighbors)).Overall++
		in.getBucket(len(view.Within(row))).Within++
		if view.Coverage(row) < view.EpsilonBucket {
			in.Truncated++
		}
	}
}

// getBucket adds buckets as needed: 0, 1, 2 to 3, 4 to 7 and so on.
func (in *inspection) getBucket(length int) *bucket {
	index := bits.Len(uint(length))
	for n := len(in.Histogram); n <= index; n++ {
		end := 1 << n
		in.Histogram = append(in.Histogram, bucket{From: end / 2, To: end - 1})
	}
	return &in.Histogram[index]
}

func (in *inspection) findGroups(view *cutoff.View) {
	const maxGroups, maxIDs = 10, 5
	for i, ids := range view.NearDuplicateGroups() {
		in.Redundant += len(ids) - 1
		if i < maxGroups {
			in.Groups = append(in.Groups, duplicateGroup{len(ids), listNames(view, ids[:min(maxIDs, len(ids))])})
		}
	}
}

func (in *inspection) printSettings() {
	printField := func(label, format string, args ...any) {
		fmt.Fprintf(stdout, "%-14s %s\n", label, fmt.Sprintf(format, args...))
	}
	printField("vectors", "%d × %d, %s", in.Vectors, in.Dim, in.Metric)
	printField("rows", "%d (%d duplicate clusters, %d truncated, and %d deleted)", in.Rows, in.ClusterCount, in.Truncated, in.Deleted)
	printField("entries", "%d, with m = %d; %s", in.Entries, in.Neighbors, formatRecall(in.Exact, in.Decoded, in.Recall))
	if in.SearchRecall > 0 {
		printField("search recall", "%.1f%%, measured on a sample", 100*in.SearchRecall)
	}
	printField("default rule", "%s", map[string]string{"cutoff": "--cutoff", "balanced": "--balanced 1, or --distinct 1 with --prefer"}[in.DefaultRule])
	printField("unit", "%.3g, the distance scale: that between unrelated vectors", in.DistanceScale)
	printField("floor", "%.3g, the near-duplicate threshold", in.NearDuplicateThreshold)
	printField("ε", "%v, the distance of --cutoff", in.Epsilon)
	if in.CoverageRadius == math.MaxFloat32 {
		printField("reach", "unlimited, as the table holds every pair")
	} else {
		printField("reach", "%v, the coverage radius: the largest --min-distance", in.CoverageRadius)
	}
}

func (in *inspection) printHistogram() {
	fmt.Fprintf(stdout, "\nRows by length\n%11s %10s %10s\n", "entries", "in all", "within ε")
	for _, b := range in.Histogram {
		span := fmt.Sprint(b.From)
		if b.To > b.From {
			span = fmt.Sprintf("%d–%d", b.From, b.To)
		}
		fmt.Fprintf(stdout, "%11s %10d %10d  %s\n", span, b.Overall, b.Within, formatBar(float64(b.Within)/float64(in.Rows)))
	}
}

func (in *inspection) printGroups() {
	percent := 100 * float64(in.Redundant) / float64(max(in.Vectors, 1))
	fmt.Fprintf(stdout, "\n%d vectors (%.1f%%) repeat another, exactly or within %.3g.\n", in.Redundant, percent, in.NearDuplicateThreshold)
	if len(in.Groups) > 0 {
		fmt.Fprintln(stdout, "Largest groups of near-duplicates")
	}
	for _, g := range in.Groups {
		ids := mapSlice(g.IDs, func(id any) string { return fmt.Sprintf("%#v", id) }) // quotes and escapes names
		if g.Size > len(ids) {
			ids = append(ids, "…")
		}
		fmt.Fprintf(stdout, "%11d  %s\n", g.Size, strings.Join(ids, ", "))
	}
}
