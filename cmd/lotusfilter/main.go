// Command lotusfilter builds cutoff tables and indexes, and runs diverse
// searches on them. docs/cli.md is its manual.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lotusfilter/lotusfilter/simd"
	"github.com/lotusfilter/lotusfilter/table"
)

// Exit codes.
const (
	exitFailure  = 1
	exitUsage    = 2
	exitBadFile  = 3
	exitBySignal = 128 // plus the signal's number, as shells have it
)

// isServing says that the first signal only cancels the command's context, and a second ends the program.
var isServing atomic.Bool

// saveLock is held while a file is written. An interrupt ends the program at any
// other moment, even inside FAISS, and so leaves no partial file.
var saveLock sync.Mutex

func main() {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		received := <-signals
		isGraceful := isServing.Load()
		if cancel(); isGraceful {
			received = <-signals
		}
		saveLock.Lock()
		fmt.Fprintln(os.Stderr, "\nlotusfilter: interrupted")
		os.Exit(exitBySignal + int(received.(syscall.Signal)))
	}()
	os.Exit(runCommand(ctx))
}

// A usageError is an error in the command line.
type usageError struct{ error }

func newUsageError(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// newRootCommand sets *started once the command line has passed Cobra's checks.
func newRootCommand(started *bool) *cobra.Command {
	const maxThreads = 1024
	var threads int
	root := &cobra.Command{
		Use:   "lotusfilter",
		Short: "Diverse nearest-neighbour search",
		Long: `Diverse nearest-neighbour search: ten different, relevant results instead of ten near-duplicates.

Vectors, queries and ids may be .npy, .fvecs, .bvecs, .ivecs, .fbin, .parquet,
.jsonl, .csv, .tsv or .txt, as one file, several, a directory or a quoted pattern.
Results go to standard output, progress to standard error.`,
		Example: `  lotusfilter demo "read a file"
  lotusfilter build docs.npy -o docs.lotus --metric cosine
  lotusfilter search docs.lotus queries.npy --k 10`,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			// Cobra checks these only later, when a failure no longer looks like usage.
			if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
				return err
			}
			if err := checkRange("threads", threads, 0, maxThreads); err != nil {
				return err
			}
			runtime.GOMAXPROCS(threads)
			*started = true
			return nil
		},
	}
	root.SetOut(stdout)
	root.PersistentFlags().IntVar(&threads, "threads", 0, "cores to use (default: all)")
	registerHints(root)
	root.AddCommand(newDemoCommand(), newLearnCommand(), newTableCommand(), newBuildCommand(),
		newFilterCommand(), newSearchCommand(), newEvalCommand(), newInspectCommand(), newDuplicatesCommand(),
		newServeCommand(), newImportCommand(), newExportCommand(), newVersionCommand())
	return root
}

// runCommand returns the exit code.
func runCommand(ctx context.Context) int {
	started := false
	cmd, err := newRootCommand(&started).ExecuteContextC(ctx)
	if ctx.Err() != nil && !isServing.Load() {
		select {} // the signal's handler ends the program
	}
	progress.clear()
	if err = cmp.Or(err, stdout.err); err == nil {
		return 0
	}
	if errors.Is(err, table.ErrTooBig) {
		err = fmt.Errorf("%w (--epsilon, --neighbors and --max-size)", err)
	}
	fmt.Fprintln(os.Stderr, "lotusfilter:", err)
	switch {
	case !started && stdout.err == nil || errors.As(err, new(usageError)):
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	case errors.Is(err, table.ErrForeign), errors.Is(err, table.ErrVersion), errors.Is(err, table.ErrDamaged):
		return exitBadFile
	}
	return exitFailure
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the versions of lotusfilter and FAISS, and the SIMD kernel",
		Args:  cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			version := "(devel)"
			if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
				version = info.Main.Version
			}
			fmt.Fprintf(stdout, "lotusfilter %s, %s\nFAISS %s\nkernel %s\n", version, runtime.Version(), getFAISSVersion(), simd.Kernel())
		},
	}
}
