//go:build unix

package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

func TestServeSurvivesAKillAndStopsGracefully(t *testing.T) {
	directory := t.TempDir()
	start := func() (*exec.Cmd, func(path, body string) string) {
		cmd := exec.CommandContext(t.Context(), "lotusfilter", "serve", directory, "--listen", "127.0.0.1:0")
		cmd.Env = append(os.Environ(), tokenVariable+"=secret")
		log, address := bufio.NewScanner(expect.Must(cmd.StderrPipe())), ""
		expect.NoError(t, cmd.Start())
		for address == "" && log.Scan() {
			address = gjson.Get(log.Text(), "address").Str
		}
		return cmd, func(path, body string) string {
			request := expect.Must(http.NewRequest(http.MethodPost, "http://"+address+path, strings.NewReader(body)))
			request.Header.Set("Authorization", "Bearer secret")
			response := expect.Must(http.DefaultClient.Do(request))
			defer response.Body.Close()
			return string(expect.Must(io.ReadAll(response.Body)))
		}
	}
	killed, post := start()
	expect.Equal(t, post("/v1/documents", `{"upsert":[{"id":"a","vector":[3,4]}]}`), `{"deleted":0,"upserted":1}`+"\n")
	output, err := exec.Command("lotusfilter", "serve", directory, "--listen", "127.0.0.1:0").CombinedOutput()
	expect.True(t, err != nil && strings.Contains(string(output), "open in another process"), "got %s", output)
	expect.NoError(t, killed.Process.Kill())
	expect.ErrorContains(t, killed.Wait(), "killed")

	stopped, post := start()
	expect.Equal(t, gjson.Get(post("/v1/search", `{"vector":[3,4],"k":1}`), "hits.0.id").Str, "a")
	expect.NoError(t, stopped.Process.Signal(syscall.SIGTERM))
	expect.NoError(t, stopped.Wait())
}
