package lotusfilter_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

var soak = flag.Duration("soak", 0, "how long TestSoak runs")

// A liveCorpus has a vector for every id, though only a window of them is in an index.
type liveCorpus [][]float32

func (c liveCorpus) items(from, to int) (items lotusfilter.Items) {
	for id := from; id < to; id++ {
		items.IDs, items.Vectors = append(items.IDs, int64(id)), append(items.Vectors, c[id%len(c)])
	}
	return items
}

// serve checks searches on 64 goroutines until the index is closed, and returns
// a function that waits for them.
func (c liveCorpus) serve(search searchFunc) func() error {
	var group errgroup.Group
	for worker := range 64 {
		group.Go(func() error {
			for i := worker; ; i += 64 {
				hits, report, err := search(context.Background(), c[i%len(c)], lotusfilter.Query{K: 5, Rule: filter.Adaptive(0.3)})
				if errors.Is(err, lotusfilter.ErrClosed) {
					return nil
				}
				var found [][]float32
				for _, hit := range hits {
					found = append(found, c[hit.ID%int64(len(c))])
				}
				if err != nil || len(hits) != 5 || oracle.Below(oracle.MinPairwiseDistance(oracle.L2, found), float64(report.Gap)) {
					return fmt.Errorf("hits %v, report %+v: %w", hits, report, err)
				}
			}
		})
	}
	return group.Wait
}

// advanceWindow moves an index's window of ids on by step.
func (c liveCorpus) advanceWindow(ix *lotusfilter.Index, from, window, step int) error {
	return errors.Join(
		ix.Add(ctx, c.items(from+window, from+window+step)),
		ix.Replace(ctx, c.items(from+step, from+2*step)),
		ix.Delete(c.items(from, from+step).IDs...),
	)
}

func TestSearchesDuringWrites(t *testing.T) {
	const window, step, steps = 400, 10, 6
	c := liveCorpus(oracle.Clustered(oracle.Rand(1), 600, 8))
	path := filepath.Join(t.TempDir(), "live.lotus")

	ix := build(t, c[:window], configB)
	wait := c.serve(ix.Search)
	for i := range steps {
		expect.NoError(t, c.advanceWindow(ix, i*step, window, step))
	}
	expect.NoError(t, errors.Join(ix.Save(path), ix.Compact(ctx), ix.Close(), wait()))
}

// TestSoak runs only when asked to: go test -run Soak -v . -soak 5m
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("needs -soak")
	}
	const window, step = 10_000, 200
	c := liveCorpus(oracle.Clustered(oracle.Rand(1), 3*window, 64))
	ix, path := build(t, c[:window], lotusfilter.Config{}), filepath.Join(t.TempDir(), "soak.lotus")
	wait := c.serve(ix.Search)
	var peaks [3]struct{ KiB, Threads int } // in each third of the time
	for i, start := 0, time.Now(); time.Since(start) < *soak; i++ {
		peak := &peaks[min(2, 3*time.Since(start) / *soak)]
		expect.NoError(t, c.advanceWindow(ix, i*step, window, step))
		if i%10 == 9 {
			expect.NoError(t, errors.Join(ix.Compact(ctx), ix.Save(path)))
		}
		peak.KiB, peak.Threads = max(peak.KiB, readProcessStatus("VmRSS:")), max(peak.Threads, readProcessStatus("Threads:"))
	}
	expect.NoError(t, errors.Join(ix.Close(), wait()))
	t.Logf("peaks: %+v", peaks)
	expect.True(t, peaks[2].KiB < peaks[1].KiB*11/10 && peaks[2].Threads <= peaks[1].Threads+2, "memory or threads grow")
}

func readProcessStatus(field string) (value int) {
	_, rest, _ := strings.Cut(string(expect.Must(os.ReadFile("/proc/self/status"))), field)
	expect.Must(fmt.Sscan(rest, &value))
	return value
}
