package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/bench/internal/synthetic"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
	"github.com/lotusfilter/lotusfilter/table"
)

// BuilderArgument must, as the only argument of the benchmark's executable,
// make it call [ServeBuild]. Tables are built in a process of their own so that
// their peak memory can be measured.
const BuilderArgument = "-serve-build"

type buildRequest struct {
	Vectors, Out      string
	Rows, ClusterSize int
	Epsilon           float32
	Neighbors         *int
	Method            table.Method
	Recall            float64
	// Index asks for a ready-made index with default settings, instead of a table.
	Index bool
}

type buildResult struct {
	Seconds float64
	// PeakBytes is the process's peak resident memory, mapped vectors included,
	// less what it held before it opened them. It is 0 except on Linux.
	PeakBytes float64
	FileBytes float64 `json:"-"`
	table     *table.Table
}

// ServeBuild carries out one request to build a table.
func ServeBuild(ctx context.Context, in io.Reader, out io.Writer) (err error) {
	defer catch(&err)
	var o buildRequest
	check(json.NewDecoder(in).Decode(&o))
	before := readProcessMemory("VmRSS")
	vectors := must(vecfile.Open(o.Vectors, "")).Rows[:o.Rows]
	// The first ClusterSize vectors become near-duplicates of the last.
	vectors = append(synthetic.DrawAround(vectors[o.Rows-1], tightSigma, o.ClusterSize, 4), vectors[o.ClusterSize:]...)
	// Reading them all once brings them into memory, where the peers have theirs.
	must(space.Scales(ctx, vectors, len(vectors[0]), false, 0))
	var b buildResult
	var artifact interface{ Save(path string) error }
	b.Seconds = measureSeconds(func() {
		if o.Index {
			artifact = must(lotusfilter.Build(ctx, vectors, lotusfilter.Config{}))
			return
		}
		config := table.Config{Epsilon: o.Epsilon, Neighbors: o.Neighbors, Method: o.Method, Recall: o.Recall}
		artifact = must(table.Build(ctx, vectors, config))
	})
	b.PeakBytes = readProcessMemory("VmHWM") - before
	check(artifact.Save(o.Out))
	return json.NewEncoder(out).Encode(b)
}

func readProcessMemory(field string) float64 {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), field+":")
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return 1024 * kibibytes
}

// build builds a table of d, or of its first o.Rows, and opens it from its file.
func (r *run) build(d *dataset, o buildRequest) (b buildResult) {
	o.Vectors = r.getBaseFile(d)
	o.Out = r.newTempPath(".lotus")
	if o.Rows == 0 {
		o.Rows = len(d.base)
	}
	cmd := exec.CommandContext(r.ctx, must(os.Executable()), BuilderArgument)
	cmd.Stdin = bytes.NewReader(must(json.Marshal(o)))
	cmd.Stderr = r.Log
	check(json.Unmarshal(must(cmd.Output()), &b))
	b.table = must(table.Open(o.Out))
	b.FileBytes = float64(must(os.Stat(o.Out)).Size())
	r.closeLater(b.table)
	return b
}
