package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// runCLI times the lotusfilter on the PATH, from its start to its exit, on
// a small part of each data set and on the whole.
func (r *run) runCLI() {
	if _, err := exec.LookPath("lotusfilter"); err != nil {
		check(fmt.Errorf("%w; run make install", err))
	}
	for _, name := range r.Data {
		d := r.load(name)
		small := &dataset{name: d.name, base: head(d.base, 1000), test: head(d.test, 10)}
		r.addTarget(d.name+": filter on a small table, seconds", r.measureCommands(small)["filter"], lessOrEqual, 0.05)
		times := r.measureCommands(d)
		reading := measureSeconds(func() { must(space.Scales(r.ctx, r.open(r.getBaseFile(d)), d.dim(), false, 0)) })
		r.addTarget(d.name+": reading and checking the .npy file, over table", reading/times["table"], lessOrEqual, 0.1)
		r.release()
	}
}

// measureCommands runs each command at the paper's setting, and returns their median seconds.
func (r *run) measureCommands(d *dataset) map[string]float64 {
	const lambda = filter.DefaultLambda
	label := fmt.Sprintf("%s, %d × %d, %d queries", d.name, len(d.base), d.dim(), len(d.test))
	r.logf("%s: command line", label)
	vectors := r.getBaseFile(d)
	queries := r.saveFloats(d.test)
	tableFile := r.newTempPath(".lotus")
	index := r.newTempPath(".lotus")
	c := r.findManyCandidates(d, 500)
	ids := r.saveInts(head(c.ids, len(d.test))...)

	medians, row := map[string]float64{}, []any{label}
	timed := func(arguments ...string) (out string) {
		times := measureInterleaved(r.chooseSize(3, 1), func() float64 { return measureSeconds(func() { out = r.runCommand(arguments...) }) })[0]
		medians[arguments[0]] = times.median()
		row = append(row, times)
		return out
	}
	var learned struct{ Epsilon json.Number }
	check(json.Unmarshal(must(os.ReadFile(timed("learn", vectors, "--k=100", "--pool=500", "--json"))), &learned))
	timed("table", vectors, "-o", tableFile)
	timed("build", vectors, "-o", index, "--epsilon", learned.Epsilon.String())
	timed("inspect", index)
	timed("filter", tableFile, "--ids", ids, "--k=100", "--cutoff")
	search := func(lambda float64) []string {
		return []string{"search", index, queries, "--k=100", "--pool=500", fmt.Sprint("--diversity=", lambda)}
	}
	diverse := timed(search(lambda)...)
	plain := r.runCommand(search(0)...)
	r.getTable("Command line, seconds, K=100, S=500", "", "learn", "table", "build", "inspect", "filter", "search").add(row...)
	r.measureStream(label, index, d.test)

	f := func(path string) float64 { return d.computeMeanCost(readResults(path), lambda).F }
	r.addTarget(label+": f of search over that of plain search", f(diverse)/f(plain), lessOrEqual, 1)
	return medians
}

// runCommand runs lotusfilter, and returns a file that holds its output.
func (r *run) runCommand(arguments ...string) string {
	out := must(os.Create(r.newTempPath(".jsonl")))
	defer out.Close()
	cmd := exec.CommandContext(r.ctx, "lotusfilter", arguments...)
	cmd.Stdout, cmd.Stderr = out, r.Log
	if err := cmd.Run(); err != nil {
		check(fmt.Errorf("lotusfilter %s: %w", strings.Join(arguments, " "), err))
	}
	return out.Name()
}
