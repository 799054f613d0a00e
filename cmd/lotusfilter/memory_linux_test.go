package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// runWithMemoryLimit runs lotusfilter with a limit on its memory, and returns its output and exit code.
func runWithMemoryLimit(mib int, args ...string) (string, int) {
	script := fmt.Sprintf(`ulimit -d %d && exec lotusfilter "$@"`, mib<<10)
	cmd := exec.Command("sh", append([]string{"-c", script, "sh"}, args...)...)
	// OpenBLAS retries for ever if its threads cannot have their buffers.
	cmd.Env = append(os.Environ(), "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1")
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

func skipIfShortOrRace(t *testing.T) {
	if testing.Short() {
		t.Skip("the test reads or writes at least 100 MiB")
	}
	info, ok := debug.ReadBuildInfo()
	if ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector's own memory would count against the limit")
	}
}

func TestOutOfMemoryIsNotCorruption(t *testing.T) {
	skipIfShortOrRace(t)
	const dim = 32 << 10
	vectors := oracle.Gaussian(oracle.Rand(1), make([]float32, dim), 1, 800) // 100 MiB
	query := saveVectors(t, vectors[:1])
	small := buildFile(t, "build", vectors[:2], "--epsilon=1")
	large := buildFile(t, "build", vectors, "--epsilon=1", "--neighbors=4")

	// The program's own needs vary with the machine, so find a limit that it runs under.
	minMiB := 64
	if hasFAISS() {
		minMiB = 256
	}
	for mib := minMiB; mib <= 2048; mib += 32 {
		if _, code := runWithMemoryLimit(mib-32, "search", small, query, "--k=1"); code == 0 {
			out, code := runWithMemoryLimit(mib, "search", large, query, "--k=1")
			named := strings.Contains(out, "out of memory") && !strings.Contains(out, table.ErrDamaged.Error())
			expect.True(t, code == exitFailure && named, "under %d MiB: exit code %d, %.300s", mib, code, out)
			return
		}
	}
	t.Fatal("the program runs under no limit")
}

func TestAGigabyteOnOneLineIsRejectedUnderAMemoryLimit(t *testing.T) {
	skipIfShortOrRace(t)
	for _, name := range []string{"x.csv", "x.jsonl"} {
		path := filepath.Join(t.TempDir(), name)
		expect.NoError(t, os.WriteFile(path, []byte("[0.5,0.5,"), 0o600))
		expect.NoError(t, os.Truncate(path, 1<<30))
		out, code := runWithMemoryLimit(2048, "table", path, "-o", path+".lotus")
		expect.True(t, code == exitFailure && strings.Contains(out, "limit of 16 MiB"), "exit code %d, %.300s", code, out)
	}
}
