// The tutorial builds programs of its own, which these tags would not reach.
//go:build !race && !purego && cgo && !nofaiss

package lotusfilter_test

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

// block matches a fenced block with its language, and the file that the line before it names.
var block = regexp.MustCompile("(?s)(?:`([\\w/]+\\.go)`:\n\n)?```(\\w*)\n(.*?)```")

// readPage returns a page with a free address, and with the path of this clone.
func readPage(t *testing.T, path string) string {
	if testing.Short() {
		t.Skip("it builds and runs programs")
	}
	t.Parallel()
	listener := expect.Must(net.Listen("tcp", "127.0.0.1:0"))
	expect.NoError(t, listener.Close())
	return strings.NewReplacer("localhost:8080", listener.Addr().String(), "PATH/TO/CLONE", fmt.Sprintf("%q", expect.Must(os.Getwd()))).
		Replace(string(expect.Must(os.ReadFile(path))))
}

// followPage saves the Go blocks of a text, and runs its shell and Python blocks, in a directory
// outside the repository. The output must have the text blocks, and the expected strings.
func followPage(t *testing.T, text string, expected ...string) {
	script := "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n"
	for _, match := range block.FindAllStringSubmatch(text, -1) {
		switch file, body := cmp.Or(match[1], "main.go"), match[3]; match[2] {
		case "go":
			script += fmt.Sprintf("mkdir -p %s\ncat >%s <<'END'\n%sEND\n", path.Dir(file), file, body)
		case "python":
			script += "python3 <<'END'\n" + body + "END\n"
		case "sh":
			script += body
		case "text":
			expected = append(expected, strings.TrimSpace(body))
		}
	}
	bin := t.TempDir()
	out, err := exec.Command("go", "build", "-o", bin, "./cmd/lotusfilter").CombinedOutput()
	expect.True(t, err == nil, "%v\n%s", err, out)

	shell := exec.Command("bash", "-e", "-o", "pipefail", "-c", script)
	shell.Dir = t.TempDir()
	// Without the checksum database, the modules that are cached need no network.
	shell.Env = append(os.Environ(), "PATH="+bin+string(filepath.ListSeparator)+os.Getenv("PATH"), "GOSUMDB=off")
	out, err = shell.CombinedOutput()
	t.Logf("%s", out)
	expect.True(t, err == nil && len(expected) > 0, "got %v, with %d expected outputs", err, len(expected))
	for _, text := range expected {
		expect.True(t, strings.Contains(string(out), text), "the output lacks:\n%s", text)
	}
}

func TestTutorial(t *testing.T) { followPage(t, readPage(t, tutorial)) }

func TestHTTPClientsInTheManual(t *testing.T) {
	clients, _, _ := strings.Cut(readPage(t, "docs/collections.md"), "| Request |")
	followPage(t, clients, `"upserted":3`, `"id":"b#1"`, "['a#2', 'b#1']")
}

// make test is what runs this test, so it is only planned here.
func TestREADME(t *testing.T) {
	text := strings.NewReplacer(
		"make demo", fmt.Sprintf("make -C %q demo", expect.Must(os.Getwd())),
		"make test", fmt.Sprintf("make -C %q --dry-run test; go mod init example", expect.Must(os.Getwd())),
	).Replace(readPage(t, "README.md"))
	followPage(t, text, "atomically adds delta", "\n0 3\n")
}
