//go:build linux

package collection

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

var killCount = flag.Int("kills", 12, "the number of kills in TestKills")

const (
	childVariable = "LOTUS_TEST_WRITER"
	writerCount   = 3
	// Each writer keeps this many batches, and deletes the one before.
	keptCount, batchSize = 20, 25
)

func TestMain(m *testing.M) {
	if directory := os.Getenv(childVariable); directory != "" {
		writeUntilKilled(directory)
	}
	os.Exit(m.Run())
}

// newBatch also replaces the writer's document "last", which names the batch.
func newBatch(writer, sequence int) Batch {
	documents := generateDocuments(uint64(writerCount*sequence+writer), 0, batchSize)
	for i := range documents {
		documents[i].ID, documents[i].Attributes = fmt.Sprint(writer, "/", sequence, "/", i), attributes{"writer": float64(writer), "sequence": float64(sequence)}
	}
	documents[0].ID = fmt.Sprint(writer, "/last")
	return Batch{Upsert: documents, DeleteWhere: Filter{"writer": writer, "sequence": Filter{"$lte": sequence - keptCount}}}
}

func getLastSequence(c *Collection, writer int) int {
	last, _ := c.Get(fmt.Sprint(writer, "/last"))
	sequence, _ := last.Attributes["sequence"].(float64)
	return int(sequence)
}

// writeUntilKilled prints a line for each batch that is acknowledged. The churn causes checkpoints and rebuilds.
func writeUntilKilled(directory string) {
	fmt.Println("starting")
	c := expect.Must(Open(ctx, directory, quiet))
	var writers sync.WaitGroup
	for writer := range writerCount {
		writers.Go(func() {
			for sequence := getLastSequence(c, writer) + 1; ; sequence++ {
				if _, err := c.Apply(ctx, newBatch(writer, sequence)); err != nil {
					log.Fatal(err)
				}
				fmt.Println(writer, sequence)
			}
		})
	}
	writers.Wait()
}

// expectWholeBatches checks that each writer's documents are those of its last batches, up to an acknowledged one at least.
func expectWholeBatches(t *testing.T, c *Collection, acknowledged [writerCount]int) {
	expectedCount := 0
	for writer := range writerCount {
		last := getLastSequence(c, writer)
		expect.True(t, last >= acknowledged[writer], "writer %d has batch %d, but %d was acknowledged", writer, last, acknowledged[writer])
		for sequence := max(1, last-keptCount+1); sequence <= last; sequence++ {
			documents := newBatch(writer, sequence).Upsert
			if sequence < last {
				documents = documents[1:]
			}
			for _, d := range documents {
				got, err := c.Get(d.ID)
				expect.True(t, err == nil && oracle.L2(got.Vector, d.Vector) == 0, "document %s is %v, %v", d.ID, got, err)
			}
			found := searchIDs(t, c, Query{Vector: documents[0].Vector, K: 100, Rule: plain, Where: Filter{"writer": writer, "sequence": sequence}})
			expect.True(t, len(found) == len(documents) && found[0] == documents[0].ID, "batch %d of writer %d has %v", sequence, writer, found)
			expectedCount += len(documents)
		}
	}
	expect.Equal(t, c.Info().DocumentCount, expectedCount)
}

func TestKills(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts many processes")
	}
	rng, directory := oracle.Rand(1), t.TempDir()
	var acknowledged [writerCount]int
	var rebuildLog bytes.Buffer
	checkpointCount := 0
	for range *killCount {
		child := exec.Command(os.Args[0])
		child.Env, child.Stderr = append(os.Environ(), childVariable+"="+directory), os.Stderr
		lines := bufio.NewScanner(expect.Must(child.StdoutPipe()))
		expect.NoError(t, child.Start())
		// The kill comes a moment after a random line, of which the first precedes Open.
		for lineCount := max(0, rng.IntN(40)-5); lines.Scan(); lineCount-- {
			if lineCount == 0 {
				time.AfterFunc(time.Duration(rng.Int64N(int64(20*time.Millisecond))), func() { _ = child.Process.Kill() })
			}
			var writer, sequence int
			if _, err := fmt.Sscan(lines.Text(), &writer, &sequence); err == nil {
				acknowledged[writer] = sequence
			}
		}
		expect.ErrorContains(t, child.Wait(), "killed")

		// The check opens a copy, so that the next child recovers from the kill itself.
		copied := t.TempDir()
		expect.NoError(t, exec.Command("cp", "-r", directory+"/.", copied).Run())
		if len(expect.Must(os.ReadDir(copied))) > 2 {
			checkpointCount++ // its temporary file is there
		}
		c, err := Open(ctx, copied, Config{Metric: "l2", Logger: slog.New(slog.NewTextHandler(&rebuildLog, nil))})
		expect.NoError(t, err)
		expectWholeBatches(t, c, acknowledged)
		expect.NoError(t, c.Close())
		expect.NoError(t, os.RemoveAll(copied))
	}
	t.Logf("%v batches were acknowledged; %d kills left a partial checkpoint", acknowledged, checkpointCount)
	expect.True(t, acknowledged[0] > 0, "no batch was acknowledged")
	// Before the first checkpoint there is none. Any later one must be usable.
	expect.Equal(t, strings.Count(rebuildLog.String(), "building the index"), strings.Count(rebuildLog.String(), "no such file"))
}

// A limit on the size of files fails the same calls as a full disk does.
func TestAFullDiskLosesNothing(t *testing.T) {
	// The limit would also apply to the files that go test has this process write.
	const variable = "LOTUS_TEST_LIMITED"
	if os.Getenv(variable) == "" {
		child := exec.Command(os.Args[0], "-test.run", t.Name())
		child.Env = append(os.Environ(), variable+"=1")
		output, err := child.CombinedOutput()
		expect.True(t, err == nil, "%v\n%s", err, output)
		return
	}
	directory := t.TempDir()
	c := open(t, directory)
	expect.Must(c.Apply(ctx, newBatch(0, 1)))

	var original syscall.Rlimit
	expect.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original))
	setLimit := func(size uint64) {
		expect.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: original.Max}))
	}
	signal.Ignore(syscall.SIGXFSZ)
	defer setLimit(original.Cur)
	setLimit(64 << 10)
	last := 1
	for ; ; last++ {
		if _, err := c.Apply(ctx, newBatch(0, last+1)); err != nil {
			expect.ErrorContains(t, err, "too large")
			break
		}
	}
	setLimit(1)
	expect.ErrorContains(t, c.saveCheckpoint(), "too large")
	expect.Equal(t, getLastSequence(c, 0), last)
	expectWholeBatches(t, c, [writerCount]int{last})
	expect.Equal(t, c.index.Info().IDs, c.Info().DocumentCount)

	setLimit(original.Cur)
	expect.Must(c.Apply(ctx, newBatch(0, last+1)))
	setLimit(1)
	expect.ErrorContains(t, c.Close(), "too large")
	expectWholeBatches(t, open(t, directory), [writerCount]int{last + 1})
}
