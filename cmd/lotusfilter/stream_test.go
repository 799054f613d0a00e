package main

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
)

// newCommandWithTimeout returns a command that is killed if it waits for input that never comes.
func newCommandWithTimeout(t *testing.T, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, name, args...)
}

func TestStreamAnswersEachLineBeforeTheNext(t *testing.T) {
	path := buildFile(t, "table", [][]float32{{0}, {0.5}, {3}}, "--epsilon=1")
	cmd := newCommandWithTimeout(t, "lotusfilter", "filter", path, "--ids", "-", "--k=2")
	input := expect.Must(cmd.StdinPipe())
	output := bufio.NewReader(expect.Must(cmd.StdoutPipe()))
	expect.NoError(t, cmd.Start())
	for _, exchange := range []struct{ line, response string }{
		{"\ufeff[0,1,2]\r", `"ids":[0,2]`},
		{"x", `"error":"line 2: `},
		{"[" + strings.Repeat("0,", vecfile.MaxLine) + "0]", `"error":"line 3: it is longer than the limit`},
		{strings.Repeat("[", 1<<20), `"error":"line 4: `},
		{`{"ids":[0,2],"distances":[1,Infinity]}`, `"error":"line 5: `},
		{"[1,0,2]", `"ids":[1,2]`},
	} {
		expect.Must(input.Write([]byte(exchange.line + "\n")))
		response := expect.Must(output.ReadString('\n'))
		expect.True(t, strings.Contains(response, exchange.response), "%.40q got %s, expected %s", exchange.line, response, exchange.response)
	}
	expect.NoError(t, input.Close())
	expect.NoError(t, cmd.Wait())
}

func TestPythonInTheManual(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	manual := expect.Must(os.ReadFile("../../docs/cli.md"))
	program := regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(manual)[1]
	path := buildFile(t, "build", [][]float32{{0.6, 0.8}, {0.6, 0.801}, {1, 0.5}, {-1, 0.5}, {-1, -1}}, "--metric=cosine")

	cmd := newCommandWithTimeout(t, "python3", "-c", string(program))
	cmd.Dir = filepath.Dir(path)
	out, err := cmd.CombinedOutput()
	expect.Equal(t, string(out), "[0, 2] [3, 4]\n")
	expect.NoError(t, err)
}
