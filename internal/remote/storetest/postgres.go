//go:build unix

package storetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

// StartPostgres starts a server that listens only on a socket of its own, until the test ends.
func StartPostgres(t testing.TB) (url string) {
	bin := RequireEnv(t, "LOTUS_PG_BIN", "name the bin directory of a PostgreSQL with pgvector")
	dir := expect.Must(os.MkdirTemp("", "pg")) // t.TempDir is too long for a socket, and closed to others
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	var user *syscall.Credential
	if os.Geteuid() == 0 { // PostgreSQL does not run as root
		const nobody = 65534
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		expect.NoError(t, os.Chown(dir, nobody, nobody))
	}
	run := func(program string, args ...string) {
		cmd := exec.Command(filepath.Join(bin, program), append([]string{"-D", "data"}, args...)...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: user}
		out, err := cmd.CombinedOutput()
		expect.True(t, err == nil, "%s: %v\n%s", program, err, out)
	}
	run("initdb", "--username=test", "--auth=trust", "--no-sync")
	run("pg_ctl", "start", "--wait", "--log=log", "--options=-c listen_addresses= -c shared_buffers=1GB -c max_wal_size=4GB -k "+dir)
	t.Cleanup(func() { run("pg_ctl", "stop", "--mode=immediate") })
	return "user=test dbname=postgres host=" + dir
}
