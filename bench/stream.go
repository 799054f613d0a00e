package bench

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
)

// measureStream compares a search through the standard input of "lotusfilter search"
// with the same search in this process. A round trip runs from writing a line
// to having read its answer, so it leaves out the client's own JSON library.
func (r *run) measureStream(label, indexFile string, queries [][]float32) {
	const k = 10
	cmd := exec.CommandContext(r.ctx, "lotusfilter", "search", indexFile, "-", fmt.Sprint("--k=", k), "--distinct=1")
	cmd.Stderr = r.Log
	input := must(cmd.StdinPipe())
	output := bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	index := must(lotusfilter.Open(indexFile))
	defer index.Close()

	lines := make([][]byte, len(queries))
	for i, query := range queries {
		// Python and JavaScript hold numbers as float64, and print about 17 digits.
		wide := make([]float64, len(query))
		for j, x := range query {
			wide[j] = float64(x)
		}
		lines[i] = append(must(json.Marshal(map[string]any{"vector": wide})), '\n')
	}
	roundTrip := func(i int) {
		must(input.Write(lines[i]))
		if answer := must(output.ReadSlice('\n')); !bytes.HasPrefix(answer, []byte(`{"ids"`)) {
			check(fmt.Errorf("lotusfilter search answered %s", answer))
		}
	}
	search := func(i int) {
		_, _, err := index.Search(r.ctx, queries[i], lotusfilter.Query{K: k, Rule: filter.Distinct(1)})
		check(err)
	}
	typical := func(fn func(i int)) func() float64 {
		return func() float64 { return measureLatencies(len(queries), fn).median() }
	}
	times := measureInterleaved(9, typical(search), typical(roundTrip))
	check(input.Close())
	check(cmd.Wait())

	added := make(samples, len(times[0]))
	for round := range added {
		added[round] = times[1][round] - times[0][round]
	}
	r.getTable("A search through the stream, median µs, K=10", "", "in process", "round trip", "added").add(label, times[0], times[1], added)

	// The target is for 384 dimensions, and longer lines take longer to read.
	const targetMicros, targetDim = 100.0, 384.0
	r.addTarget(label+": µs that the stream adds to a search", added.median(), lessOrEqual, targetMicros*max(1, float64(len(queries[0]))/targetDim))
}
