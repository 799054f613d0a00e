// Package command is the command line that the stores' workers share.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/lotusfilter/lotusfilter/internal/remote"
)

// A Worker fills in a store's sketches.
type Worker interface {
	Fill(ctx context.Context, report func(remote.Progress)) (remote.Progress, error)
}

// Prepare connects to the store that the arguments name. It asks approve before
// it adds anything.
type Prepare func(ctx context.Context, args []string, approve func(change string) error) (Worker, error)

var errDryRun = errors.New("dry run")

// Main adds the shared flags and the work to cmd, runs it, and exits if it fails.
func Main(cmd *cobra.Command, distanceScale *float32, prepare Prepare) {
	cmd.Flags().Float32Var(distanceScale, "unit", 0, "the distance scale (the distance between unrelated vectors), for the first run (default: measured)")
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would be added, and change nothing")
	follow := cmd.Flags().Duration("follow", 0, "keep running, and poll for new work at this interval, such as 30s")
	cmd.SilenceUsage = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		worker, err := prepare(ctx, args, func(change string) error {
			if *dryRun {
				fmt.Fprintf(out, "Would add:\n%s\n", change)
				return errDryRun
			}
			fmt.Fprintf(out, "Adding:\n%s\n", change)
			return nil
		})
		switch {
		case errors.Is(err, errDryRun):
			return nil
		case err != nil:
			return err
		case *dryRun:
			fmt.Fprintln(out, "Would add nothing but sketches.")
			return nil
		case *follow > 0:
			fillPeriodically(ctx, worker, out, *follow)
			return nil
		}
		return fillWithProgressBar(ctx, worker, out)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := cmd.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

// fillPeriodically runs until ctx ends. It only logs errors, since an outage may be temporary.
func fillPeriodically(ctx context.Context, worker Worker, out io.Writer, interval time.Duration) {
	for {
		err := fillWithProgressBar(ctx, worker, out)
		if err != nil && ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, "Error:", err)
		}
		if remote.Sleep(ctx, interval) != nil {
			return
		}
	}
}

func fillWithProgressBar(ctx context.Context, worker Worker, out io.Writer) error {
	bar := progressbar.NewOptions(1,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetDescription("sketching"), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	progress, err := worker.Fill(ctx, func(p remote.Progress) {
		// A bar that is full stays finished, though another pass may find more.
		if p.Left > 0 {
			bar.ChangeMax(p.Written + p.Left)
			_ = bar.Set(p.Written) // a bar that cannot be drawn is no reason to stop
		}
	})
	_ = bar.Clear()
	if err != nil {
		return fmt.Errorf("after %d sketches: %w", progress.Written, err)
	}
	fmt.Fprintf(out, "Wrote %d sketches; %d documents are left.\n", progress.Written, progress.Left)
	return nil
}
