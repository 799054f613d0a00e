// Package bench measures lotusfilter beside the paper's baselines and the real
// peers, lotf and pyversity, in one run. docs/benchmarks.md has the method and
// the current figures; bench/setup.sh installs the peers and makes the data.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/lotusfilter/lotusfilter/internal/cpu"
)

// A Setting is K results from CandidateCount candidates, scored with Lambda.
type Setting struct {
	K, CandidateCount int
	Lambda            float64
}

func (s Setting) String() string { return fmt.Sprintf("K=%d, S=%d", s.K, s.CandidateCount) }

func (s Setting) check() error {
	lambdaInRange := s.Lambda >= 0 && s.Lambda <= 1
	sizesInOrder := 1 <= s.K && s.K <= s.CandidateCount
	if !lambdaInRange || !sizesInOrder {
		return fmt.Errorf("%v, λ=%v: expected 1 ≤ K ≤ S and λ from 0 to 1", s, s.Lambda)
	}
	return nil
}

// Config says what to run.
type Config struct {
	// Suites are any of [Suites].
	Suites []string
	// Data are "text", "images", "questions", "packages", "generated:ROWSxDIM" or the path of a vector file.
	Data []string
	// Queries is a file of queries for a user's data. Without it, vectors are held out.
	Queries  string
	Settings []Setting
	// AVX2 holds our kernels to that tier, and those of FAISS and DEG among the peers.
	AVX2 bool
	// Quick shrinks every data set, to check that all works.
	Quick bool
	// Out is the directory for the JSON, the Markdown and the plots.
	Out string
	// Results gets the tables as they are finished, and Log the progress.
	Results, Log io.Writer
}

var suites = map[string]func(*run){
	"kernel":        (*run).runKernel,
	"compare":       (*run).runCompare,
	"large":         (*run).runLarge,
	"service":       (*run).runService,
	"answers":       (*run).runAnswers,
	"answers-large": (*run).runAnswersLarge,
	"rules":         (*run).runRules,
	"options":       (*run).runOptions,
	"crowds":        (*run).runClusters,
	"speed":         (*run).runSpeed,
	"findable":      (*run).runFindable,
	"rebuild":       (*run).runRebuild,
	"dropin":        (*run).runDropIn,
	"codecs":        (*run).runCodecs,
	"cli":           (*run).runCLI,
	"scale":         (*run).runScale,
	"paper":         (*run).runPaper,
}

// Suites lists the suites. The first four are those to run by default.
var Suites = []string{"kernel", "compare", "large", "service", "answers", "answers-large", "rules", "options", "crowds", "speed", "findable", "rebuild", "dropin", "codecs", "cli", "scale", "paper"}

// A run is one benchmark in progress. Any failure ends it, so its methods
// report errors through must and check, and Run returns them.
type run struct {
	Config
	ctx           context.Context
	tempDirectory string
	files         int
	child         *peerProcess
	report        report
	cleanup       []func()
}

type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// catch is deferred wherever must and check may be called.
func catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case failure:
		*err = p.error
	default:
		panic(p)
	}
}

// Run runs the benchmark. A missed target is reported, and is not an error.
func Run(ctx context.Context, c Config) (err error) {
	defer catch(&err)
	for _, name := range c.Suites {
		if suites[name] == nil {
			return fmt.Errorf("no suite %q; there are %s", name, strings.Join(Suites, ", "))
		}
	}
	for _, s := range c.Settings {
		check(s.check())
	}
	if c.AVX2 {
		if !slices.Contains(cpu.Supported(), cpu.AVX2) {
			return errors.New("this CPU has no AVX2")
		}
		cpu.Active = cpu.AVX2
		check(os.Setenv("FAISS_SIMD_LEVEL", "AVX2"))
	}
	check(os.MkdirAll(c.Out, 0o777))
	check(os.MkdirAll(getCacheDir(), 0o777))
	r := &run{Config: c, ctx: ctx, tempDirectory: must(os.MkdirTemp(getCacheDir(), "run-"))}
	defer os.RemoveAll(r.tempDirectory)
	defer r.release()
	for _, name := range c.Suites {
		r.report = report{Machine: describeMachine()}
		r.logf("suite %s on %s", name, r.report.Machine)
		suites[name](r)
		r.release()
		r.writeReport(name)
	}
	return nil
}

// release frees what a suite or a data set held.
func (r *run) release() {
	for _, fn := range slices.Backward(r.cleanup) {
		fn()
	}
	r.cleanup = nil
	runtime.GC()
}

func (r *run) closeLater(c io.Closer) { r.cleanup = append(r.cleanup, func() { _ = c.Close() }) }

func (r *run) logf(format string, args ...any) {
	check(r.ctx.Err())
	fmt.Fprintf(r.Log, "%s  %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

// newTempPath returns a new path that lasts as long as the run.
func (r *run) newTempPath(extension string) string {
	r.files++
	return filepath.Join(r.tempDirectory, fmt.Sprint(r.files, extension))
}

// chooseSize returns full, or quick in a quick run.
func (r *run) chooseSize(full, quick int) int {
	if r.Quick {
		return quick
	}
	return full
}

// getCacheDir agrees with setup.sh.
func getCacheDir() string {
	own, shared := os.Getenv("LOTUS_CACHE"), os.Getenv("XDG_CACHE_HOME")
	switch {
	case own != "":
		return own
	case shared != "":
		return filepath.Join(shared, "lotusfilter")
	}
	return filepath.Join(must(os.UserHomeDir()), ".cache", "lotusfilter")
}
