package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"lotusfilter": main}) }

func hasFAISS() bool { return getFAISSVersion() != "none" }

// runSuccessfully runs lotusfilter, and returns its output.
func runSuccessfully(t *testing.T, args ...string) []byte {
	t.Helper()
	out, err := exec.Command("lotusfilter", args...).CombinedOutput()
	expect.True(t, err == nil, "%v: %v: %s", args, err, out)
	return out
}

func saveVectors(t *testing.T, vectors [][]float32) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "vectors.npy")
	expect.NoError(t, vecfile.WriteNPY(path, vectors))
	return path
}

// buildFile runs the command table or build, and returns the path of docs.lotus.
func buildFile(t *testing.T, command string, vectors [][]float32, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "docs.lotus")
	runSuccessfully(t, append([]string{command, saveVectors(t, vectors), "-o", path}, flags...)...)
	return path
}

// makePoints returns three groups of eleven near-duplicates on a line, or twelve short and eight long axes.
func makePoints(kind string) (vectors [][]float32) {
	if kind == "groups" {
		for i := range 33 {
			vectors = append(vectors, []float32{10*float32(i/11) + 0.001*float32(i%11)})
		}
		return vectors
	}
	for i := range 20 {
		vectors = append(vectors, make([]float32, 20))
		vectors[i][i] = 1
		if i < 12 {
			vectors[i][i] = 0.1
		}
	}
	return vectors
}

// writeFlatIndex is the script command faissindex VECTORS FILE METRIC. It is nil without FAISS.
var writeFlatIndex func(*testscript.TestScript, bool, []string)

func TestScripts(t *testing.T) {
	root := expect.Must(filepath.Abs("../.."))
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("ROOT", root)
			for _, name := range []string{"OMP_WAIT_POLICY", "LD_LIBRARY_PATH"} {
				// OpenMP warns of a variable that is set but empty.
				if value := os.Getenv(name); value != "" {
					env.Setenv(name, value)
				}
			}
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "faiss" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return hasFAISS(), nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE ARGS... runs lotusfilter, and expects that exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				err, _ := ts.Exec("lotusfilter", args[1:]...).(*exec.ExitError) //nolint:errorlint // Exec does not wrap
				if err == nil || strconv.Itoa(err.ExitCode()) != args[0] {
					ts.Fatalf("got %v, expected exit status %s", err, args[0])
				}
			},
			// vectors FILE N writes N clustered vectors.
			"vectors": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(vecfile.WriteNPY(ts.MkAbs(args[0]), oracle.Clustered(oracle.Rand(1), expect.Must(strconv.Atoi(args[1])), 16)))
			},
			// makePoints FILE KIND writes the points of that kind.
			"points": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(vecfile.WriteNPY(ts.MkAbs(args[0]), makePoints(args[1])))
			},
			"faissindex": writeFlatIndex,
			"sleep":      func(*testscript.TestScript, bool, []string) { time.Sleep(500 * time.Millisecond) },
		},
	})
}

func TestEveryFormatGivesTheSameTable(t *testing.T) {
	if testing.Short() {
		t.Skip("package vecfile tests the same files without a process for each")
	}
	samples := expect.Must(filepath.Glob("../../internal/vecfile/testdata/vectors.*"))
	expect.True(t, len(samples) > 10, "only %v", samples)
	var expected []byte
	for _, sample := range samples {
		out := filepath.Join(t.TempDir(), "t.lotus")
		runSuccessfully(t, "table", sample, "-o", out)
		got := expect.Must(os.ReadFile(out))
		if expected == nil {
			expected = got
		}
		expect.True(t, string(got) == string(expected), "%s gives another table than %s", sample, samples[0])
	}
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	fullDevice, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer fullDevice.Close()
	vectors, index := saveVectors(t, oracle.SetB()), buildFile(t, "build", oracle.SetB())
	for _, args := range [][]string{{"inspect", index}, {"learn", vectors}, {"eval", index, vectors}, {"version"}, {"--help"}} {
		cmd := exec.Command("lotusfilter", args...)
		var message strings.Builder
		cmd.Stdout, cmd.Stderr = fullDevice, &message
		err := cmd.Run()
		expect.True(t, cmd.ProcessState.ExitCode() == exitFailure && strings.Contains(message.String(), "no space"), "%v: %v: %s", args, err, &message)
	}
}
