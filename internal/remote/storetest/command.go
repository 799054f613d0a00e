package storetest

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

// BuildCommand compiles the command in a directory, and returns the program's path.
func BuildCommand(t testing.TB, dir string) string {
	program := filepath.Join(t.TempDir(), filepath.Base(dir))
	out, err := exec.Command("go", "build", "-o", program, dir).CombinedOutput()
	expect.True(t, err == nil, "%v\n%s", err, out)
	return program
}

// CheckCommand runs a worker's command on an unprepared store of 200 documents.
// change is a part of what it must say that it adds.
func CheckCommand(t *testing.T, dir, url, name, change string) {
	program := BuildCommand(t, dir)
	run := func(succeeds bool, args []string, phrases ...string) {
		t.Helper()
		out, err := exec.Command(program, args...).CombinedOutput()
		for _, phrase := range phrases {
			expect.True(t, (err == nil) == succeeds && strings.Contains(string(out), phrase), "expected %q, got %v\n%s", phrase, err, out)
		}
	}
	run(true, []string{url, name, "--dry-run"}, "Would add:", change)
	run(true, []string{url, name}, "Adding:", change, "Wrote 200 sketches; 0 documents are left.")
	run(true, []string{url, name, "--dry-run"}, "Would add nothing")
	run(true, []string{url, name}, "Wrote 0 sketches")
	run(false, []string{url, "missing"}, "missing")
}
