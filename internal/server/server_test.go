package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lotusfilter/lotusfilter/collection"
	"github.com/lotusfilter/lotusfilter/internal/expect"
)

type fixture struct {
	*testing.T
	address string
	log     *bytes.Buffer
	// stop ends the server gracefully, and returns its error.
	stop func() error
}

const documents = `{"upsert":[
	{"id":"a#1","vector":[1,0,0],"attributes":{"tenant":"acme","page":"a","date":"2024-01-31"}},
	{"id":"a#2","vector":[1,0.01,0],"attributes":{"tenant":"acme","page":"a","date":"2025-01-31"}},
	{"id":"b/../1","vector":[1,1,0],"attributes":{"tenant":"acme","page":"b"}},
	{"id":7,"vector":[0,0,2],"attributes":{"tenant":"globex","tags":["x"]}}]}`

func startServer(t *testing.T, config Config) fixture {
	f := fixture{T: t, log: new(bytes.Buffer)}
	if config.Logger = slog.New(slog.NewJSONHandler(f.log, nil)); config.Timeout == 0 {
		config.Timeout = time.Minute
	}
	c := expect.Must(collection.Open(t.Context(), t.TempDir(), collection.Config{Model: "minilm"}))
	listener := expect.Must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- errors.Join(Serve(ctx, listener, c, config), c.Close()) }()
	f.address, f.stop = listener.Addr().String(), sync.OnceValue(func() error {
		cancel()
		return <-served
	})
	t.Cleanup(func() { expect.NoError(t, f.stop()) })
	return f
}

// call sends a request such as "POST /v1/search", with headers as names and values in turn.
func (f fixture) call(route string, body io.Reader, headers ...string) (status int, reply string) {
	method, path, _ := strings.Cut(route, " ")
	request := expect.Must(http.NewRequest(method, "http://"+f.address+path, body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response := expect.Must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return response.StatusCode, string(expect.Must(io.ReadAll(response.Body)))
}

// expectReply checks the value at a gjson path of a successful reply.
func (f fixture) expectReply(route, body, path, expected string) {
	f.Helper()
	status, reply := f.call(route, strings.NewReader(body))
	expect.True(f, status == http.StatusOK && strings.TrimSpace(gjson.Get(reply, path).Raw) == expected, "%s gave %d %s, expected %s", body, status, reply, expected)
}

func TestDocumentsAndSearches(t *testing.T) {
	f := startServer(t, Config{})
	f.expectReply("POST /v1/search", `{"vector":[1],"k":1}`, "hits", `[]`)
	f.expectReply("POST /v1/documents", documents, "@this", `{"deleted":0,"upserted":4}`)
	f.expectReply("GET /v1/documents/7", "", "@this", `{"id":"7","vector":[0,0,2],"attributes":{"tags":["x"],"tenant":"globex"}}`)
	for _, id := range []string{"a#1", "b/../1"} {
		f.expectReply("GET /v1/documents/"+url.PathEscape(id), "", "id", `"`+id+`"`)
	}
	for options, expected := range map[string]string{
		`"k":2`:                                        `["a#1","b/../1"]`,
		`"k":2,"diversity":0,"shown":null`:             `["a#1","a#2"]`,
		`"k":2,"prefer_by":"date"`:                     `["a#2","b/../1"]`,
		`"k":2,"diversity":0,"group_by":"page"`:        `["a#1","b/../1"]`,
		`"k":1,"shown":["a#2"],"model":"minilm"`:       `["b/../1"]`,
		`"k":2,"max_distance":0.1`:                     `["a#1"]`,
		`"k":9,"where":{"tenant":"globex"}`:            `["7"]`,
		`"k":9,"where":{"tenant":{"$in":[]}}`:          `[]`,
		`"k":9,"allow":[]`:                             `[]`,
		`"k":9,"allow":[7,"a#2"],"where":{"page":"a"}`: `["a#2"]`,
		`"k":9,"where":{"date":{"$gte":"2025-01-01"}}`: `["a#2"]`,
	} {
		f.expectReply("POST /v1/search", `{"vector":[1,0,0],`+options+`}`, "hits.#.id", expected)
	}
	f.expectReply("POST /v1/search", `{"like":"a#1","k":1}`, "hits.0.attributes", `{"page":"b","tenant":"acme"}`)
	f.expectReply("POST /v1/search", `{"vector":[1,0,0],"k":2,"hidden":true}`, "hits.0.hidden.0.[id,near_duplicate]", `["a#2",true]`)

	_, backup := f.call("GET /v1/backup", nil)
	f.expectReply("POST /v1/documents", `{"delete":[7],"delete_where":{"page":"a"}}`, "deleted", `3`)
	status, _ := f.call("GET /v1/documents/7", nil)
	expect.Equal(t, status, http.StatusNotFound)

	directory := t.TempDir()
	expect.NoError(t, os.WriteFile(filepath.Join(directory, "documents.db"), []byte(backup), 0o600))
	restored := expect.Must(collection.Open(t.Context(), directory, collection.Config{Logger: slog.New(slog.DiscardHandler)}))
	defer restored.Close()
	expect.Equal(t, restored.Info(), collection.Info{DocumentCount: 4, Dim: 3, Metric: "cosine", Model: "minilm"})
}

func TestDiversify(t *testing.T) {
	f := startServer(t, Config{})
	const vectors = `{"vectors":[[1,0],[1,0.001],[1,1],[0,1]],"k":2`
	f.expectReply("POST /v1/diversify", vectors+`,"hidden":true}`, "[positions,hidden]", `[[0,2],[[1],[]]]`)
	f.expectReply("POST /v1/diversify", vectors+`,"vector":[1,0],"diversity":0}`, "positions", `[0,1]`)
	f.expectReply("POST /v1/diversify", vectors+`,"metric":"l2","unit":20,"distinct":0,"distances":[0,0,1,2]}`, "positions", `[0,3]`)
	f.expectReply("POST /v1/diversify", `{"vectors":[],"k":2}`, "positions", `[]`)
}

func TestBadRequests(t *testing.T) {
	f := startServer(t, Config{})
	f.expectReply("POST /v1/documents", documents, "upserted", "4")
	const query = `search {"vector":[1,0,0],"k":1,`
	for request, phrase := range map[string]string{
		`search {"vector":[1,0,0],"k":1`:       "not valid JSON",
		`search [1]`:                           "JSON object",
		`search {"vector":[1,0,0]}`:            "expected 1 to 1000",
		`search {"vector":[1,0,0],"k":1001}`:   "expected 1 to 1000",
		`search {"vector":[1,0],"k":1}`:        "has 2 dimensions",
		`search {"vector":[0,0,0],"k":1}`:      "zero",
		`search {"vector":[1e99,0,0],"k":1}`:   "Inf",
		`search {"k":1}`:                       "needs a vector",
		query + `"filter":{"tenant":"acme"}}`:  "no option has this name",
		query + `"where":null}`:                "not null",
		query + `"where":{}}`:                  "at least one condition",
		query + `"where":{"a":1},"where":{}}`:  "given twice",
		query + `"where":{"a":{"$like":"x"}}}`: "one of the operators",
		query + `"allow":null}`:                "expected a list",
		query + `"balanced":1,"distinct":1}`:   "only one of",
		query + `"balanced":-1}`:               "-1",
		query + `"model":"e5"}`:                "minilm",
		query + `"where":` + strings.Repeat(`{"$or":[`, 20) + `{"a":1}` + strings.Repeat(`]}`, 20) + `}`: "limit of 16",
		query + `"where":` + strings.Repeat(`[`, 1<<20):                                                  "depth",
		`documents {"delete_where":null}`:                                                                "not null",
		`documents {"delete":["a#1"],"upsert":[{"id":"x","vector":[1]}]}`:                                "has 1 dimensions",
		`documents {"upsert":[{"id":"x","vector":[1,0,0],"metadata":{}}]}`:                               "metadata",
		`documents {"upsert":[{"id":"x","vector":[1,0,0],"attributes":{"a":1,"a":2}}]}`:                  "given twice",
		"documents {\"delete\":[\"caf\xe9\"]}":                                                           "UTF-8",
		`diversify {"k":1}`:                                                                              "vectors",
		`diversify {"k":1,"vectors":[[1],[1,2]]}`:                                                        "dimensions",
		`diversify {"k":1,"vectors":[[1]],"metric":"dot"}`:                                               "l2, cosine or ip",
	} {
		endpoint, body, _ := strings.Cut(request, " ")
		status, reply := f.call("POST /v1/"+endpoint, strings.NewReader(body))
		expect.True(t, status == http.StatusBadRequest && strings.Contains(gjson.Get(reply, "error").Str, phrase), "%.100s gave %d %.300s", request, status, reply)
	}
	f.expectReply("GET /v1/documents/a%231", "", "id", `"a#1"`)
}

func TestGuard(t *testing.T) {
	open, locked := startServer(t, Config{}), startServer(t, Config{Token: "secret", Hosts: []string{"search.internal"}})
	const token = "Bearer secret"
	for _, c := range []struct {
		server   fixture
		path     string
		expected int
		headers  []string
	}{
		{open, "/v1/backup", 200, []string{"Host", "LOCALHOST:1", "Sec-Fetch-Site", "none"}},
		{open, "/v1/backup", 200, []string{"Host", "[::1]:1"}},
		{open, "/v1/backup", 403, []string{"Host", "attacker.example"}},
		{open, "/v1/backup", 403, []string{"Host", "192.0.2.1"}},
		{open, "/v1/backup", 403, []string{"Origin", "https://attacker.example"}},
		{open, "/v1/backup", 403, []string{"Sec-Fetch-Site", "same-site"}},
		{locked, "/healthz", 200, []string{"Host", "192.0.2.1"}},
		{locked, "/healthz/../v1/backup", 401, nil},
		{locked, "/metrics", 401, nil},
		{locked, "/v1/backup", 401, []string{"Authorization", "Bearer secre"}},
		{locked, "/v1/backup", 200, []string{"Authorization", token, "Host", "search.internal:8080"}},
		{locked, "/v1/backup", 403, []string{"Authorization", token, "Host", "attacker.example"}},
	} {
		status, reply := c.server.call("GET "+c.path, nil, c.headers...)
		expect.True(t, status == c.expected, "%s with %v gave %d %.100q", c.path, c.headers, status, reply)
	}
	expect.Is(t, Serve(t.Context(), publicListener{}, nil, Config{}), ErrTokenRequired)
}

// A publicListener only says that it listens on every interface.
type publicListener struct{ net.Listener }

func (publicListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv6unspecified} }

// startRequest sends the headers of a request, and waits until the server reads its body.
func (f fixture) startRequest(length int) net.Conn {
	conn := expect.Must(net.Dial("tcp", f.address))
	f.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "POST /v1/documents HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", length)
	expect.Must(io.ReadFull(conn, make([]byte, len("HTTP/1.1 100 Continue\r\n\r\n"))))
	return conn
}

func TestLimitsOnSizeAndTime(t *testing.T) {
	f := startServer(t, Config{})
	unsized := io.MultiReader(strings.NewReader(strings.Repeat(" ", MaxBodySize+1)))
	status, reply := f.call("POST /v1/documents", unsized)
	expect.True(t, status == http.StatusRequestEntityTooLarge && strings.Contains(reply, "64 MiB"), "got %d %s", status, reply)
	expect.True(t, strings.Contains(string(expect.Must(io.ReadAll(f.startRequest(MaxBodySize+1)))), "64 MiB"), "the declared size was not rejected")

	stalled := startServer(t, Config{Timeout: 300 * time.Millisecond}).startRequest(100)
	expect.True(t, strings.Contains(string(expect.Must(io.ReadAll(stalled))), "408 Request Timeout"), "a stalled body did not time out")
}

func TestStopLetsRequestsFinish(t *testing.T) {
	f := startServer(t, Config{})
	conn := f.startRequest(len(documents))
	stopped := make(chan error)
	go func() { stopped <- f.stop() }()
	for other, err := net.Dial("tcp", f.address); err == nil; other, err = net.Dial("tcp", f.address) {
		other.Close()
	}
	fmt.Fprint(conn, documents)
	expect.True(t, strings.Contains(string(expect.Must(io.ReadAll(conn))), `"upserted":4`), "the request did not finish")
	expect.NoError(t, <-stopped)
}

func TestMetricsLogsAndSchema(t *testing.T) {
	f := startServer(t, Config{})
	_, schema := f.call("GET /openapi.json", nil)
	// Each operation exists, and takes its example.
	for path, operations := range gjson.Get(schema, "paths").ForEach {
		for method, operation := range operations.ForEach {
			name := strings.TrimPrefix(operation.Get("requestBody.content.application/json.schema.$ref").Str, "#/components/schemas/")
			route := strings.ToUpper(method.Str) + " " + strings.Replace(path.Str, "{id}", "a%231", 1)
			status, reply := f.call(route, strings.NewReader(gjson.Get(schema, "components.schemas."+name+".examples.0").Raw))
			expect.True(t, status == http.StatusOK, "%s gave %d %s", route, status, reply)
		}
	}
	_, metrics := f.call("GET /metrics", nil)
	for _, line := range []string{`lotusfilter_request_duration_seconds_count{route="POST /v1/search",status="200"} 1`, "lotusfilter_documents 1"} {
		expect.True(t, strings.Contains(metrics, line), "the metrics lack %s", line)
	}
	expect.NoError(t, f.stop())
	for line := range strings.Lines(f.log.String()) {
		expect.True(t, json.Valid([]byte(line)) && gjson.Get(line, "status").Int() == 200 && !strings.Contains(line, "a#1"), "the log has %s", line)
	}
}
