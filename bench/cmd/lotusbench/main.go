// Command lotusbench runs the benchmarks of docs/benchmarks.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/lotusfilter/lotusfilter/bench"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "lotusbench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if slices.Equal(os.Args[1:], []string{bench.BuilderArgument}) {
		return bench.ServeBuild(ctx, os.Stdin, os.Stdout)
	}
	c := bench.Config{Results: os.Stdout, Log: os.Stderr}
	suites := flag.String("suites", strings.Join(bench.Suites[:4], ","), "what to run, of "+strings.Join(bench.Suites, ","))
	data := flag.String("data", "text,images", "data for compare, service, options, speed, dropin and cli: text, images, questions, packages, generated:ROWSxDIM or a vector file")
	settings := flag.String("settings", "100/500/0.3,10/100/0.3", "K/S/λ for compare")
	flag.StringVar(&c.Queries, "queries", "", "queries for a vector file (default: hold out some of its vectors)")
	flag.StringVar(&c.Out, "out", "bench-results", "directory for JSON, Markdown and plots")
	flag.BoolVar(&c.AVX2, "avx2", false, "on a CPU with AVX-512, use the AVX2 kernels, as do the peers that can")
	flag.BoolVar(&c.Quick, "quick", false, "small data, to check that all works; the targets are for the full sizes")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; name data with -data", flag.Arg(0))
	}
	c.Suites, c.Data = strings.Split(*suites, ","), strings.Split(*data, ",")
	for setting := range strings.SplitSeq(*settings, ",") {
		var s bench.Setting
		if _, err := fmt.Sscanf(setting, "%d/%d/%g", &s.K, &s.CandidateCount, &s.Lambda); err != nil {
			return fmt.Errorf("setting %q is not K/S/λ: %w", setting, err)
		}
		c.Settings = append(c.Settings, s)
	}
	return bench.Run(ctx, c)
}
