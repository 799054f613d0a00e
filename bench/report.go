package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/klauspost/cpuid/v2"

	"github.com/lotusfilter/lotusfilter/faiss"
	"github.com/lotusfilter/lotusfilter/simd"
)

// A report is the outcome of one suite.
type report struct {
	Machine string
	Peers   map[string]string `json:",omitempty"`
	Targets []target
	Tables  []*resultTable
	Plots   []*figure
}

// A target is a figure with the bound that it is meant to meet.
type target struct {
	What     string
	Value    float64
	Relation relation
	Bound    float64
	Passed   bool
}

type relation string

const (
	greaterOrEqual relation = "≥"
	lessOrEqual    relation = "≤"
	greater        relation = ">"
)

// A resultTable is a table of results.
type resultTable struct {
	Title   string
	Columns []string
	Rows    [][]any
}

func describeMachine() string {
	return fmt.Sprintf("%s (family %d), %d threads, %s kernels, %s, FAISS %s",
		strings.TrimSpace(cpuid.CPU.BrandName), cpuid.CPU.Family, runtime.GOMAXPROCS(0), simd.Kernel(), runtime.Version(), faiss.Version())
}

func (r *run) addTarget(what string, value float64, rel relation, bound float64) {
	passed := map[relation]bool{greaterOrEqual: value >= bound, lessOrEqual: value <= bound, greater: value > bound}[rel]
	if math.IsNaN(value) || math.IsInf(value, 0) { // JSON has no such numbers
		r.logf("%s: cannot be measured on these data", what)
		return
	}
	r.report.Targets = append(r.report.Targets, target{what, value, rel, bound, passed})
}

// getTable returns the table with that title, which it starts if there is none.
func (r *run) getTable(title string, columns ...string) *resultTable {
	for _, g := range r.report.Tables {
		if g.Title == title {
			return g
		}
	}
	g := &resultTable{Title: title, Columns: columns}
	r.report.Tables = append(r.report.Tables, g)
	return g
}

func (g *resultTable) add(cells ...any) { g.Rows = append(g.Rows, cells) }

// formatNumber gives four significant digits, without an exponent.
func formatNumber(v float64) string {
	if v == 0 {
		return "0"
	}
	exponent := int(math.Floor(math.Log10(math.Abs(v))))
	decimals := min(6, max(0, 3-exponent))
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

func (g *resultTable) formatMarkdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "### %s\n\n", g.Title)
	w := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	fmt.Fprintf(w, "| %s\t|\n%s|\n", strings.Join(g.Columns, "\t| "), strings.Repeat("|---\t", len(g.Columns)))
	for _, row := range g.Rows {
		for _, cell := range row {
			switch v := cell.(type) {
			case nil:
				cell = "–"
			case float64:
				cell = formatNumber(v)
			case float32:
				cell = formatNumber(float64(v))
			}
			fmt.Fprintf(w, "| %v\t", cell)
		}
		fmt.Fprintln(w, "|")
	}
	check(w.Flush())
	return text.String() + "\n"
}

// writeReport prints a suite's report, and writes it as Markdown, JSON and plots.
func (r *run) writeReport(suite string) {
	text := fmt.Sprintf("## %s\n\n%s", suite, r.report.Machine)
	for _, peer := range slices.Sorted(maps.Keys(r.report.Peers)) {
		text += fmt.Sprintf(", %s %s", peer, r.report.Peers[peer])
	}
	text += "\n\n"
	for _, g := range r.report.Tables {
		text += g.formatMarkdown()
	}
	targets := resultTable{Title: "Targets", Columns: []string{"", "Measured", "Target", ""}}
	for _, t := range r.report.Targets {
		verdict := "MISSED"
		if t.Passed {
			verdict = "met"
		}
		targets.add(t.What, t.Value, fmt.Sprintf("%s %.4g", t.Relation, t.Bound), verdict)
	}
	if len(targets.Rows) > 0 {
		text += targets.formatMarkdown()
	}
	fmt.Fprint(r.Results, text)
	check(os.WriteFile(filepath.Join(r.Out, suite+".md"), []byte(text), 0o666))
	check(os.WriteFile(filepath.Join(r.Out, suite+".json"), must(json.MarshalIndent(r.report, "", " ")), 0o666))
	for _, f := range r.report.Plots {
		check(f.draw(filepath.Join(r.Out, f.Name+".png")))
	}
}
