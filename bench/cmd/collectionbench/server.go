package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lotusfilter/lotusfilter/collection"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/server"
)

const clientCount = 64

// measureServer runs the server and its clients in this process. The server logs each request to a file.
func (b *benchmark) measureServer(loadDuration time.Duration) {
	listener, logFile := expect.Must(net.Listen("tcp", "127.0.0.1:0")), expect.Must(os.Create(b.directory+"/log"))
	defer logFile.Close()
	serving, stop := context.WithCancel(ctx)
	var served sync.WaitGroup
	defer served.Wait()
	defer stop()
	served.Go(func() {
		check(server.Serve(serving, listener, b.collection, server.Config{Timeout: time.Minute, Logger: slog.New(slog.NewJSONHandler(logFile, nil))}))
	})
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clientCount, WriteBufferSize: 64 << 10}}
	post := func(path string, body []byte) {
		response := expect.Must(client.Post("http://"+listener.Addr().String()+path, "application/json", bytes.NewReader(body)))
		defer response.Body.Close()
		if reply := expect.Must(io.ReadAll(response.Body)); response.StatusCode != http.StatusOK {
			panic(string(reply))
		}
	}
	var vectors, bodies [][]byte
	for _, query := range b.queries {
		vector := expect.Must(json.Marshal(query))
		vectors, bodies = append(vectors, vector), append(bodies, fmt.Appendf(nil, `{"k":%d,"vector":%s}`, k, vector))
	}
	micros := measureInTurns(3*len(bodies), func(i int) { b.search(i, collection.Query{}) }, func(i int) { post("/v1/search", bodies[i%len(bodies)]) })
	fmt.Fprintf(b.out, "A search over HTTP takes %.0f µs, %.2f times the library's %.0f: target ≤ 3, %s\n", micros[1], micros[1]/micros[0], micros[0], formatVerdict(micros[1] <= 3*micros[0]))

	// Half of the searches have one of a thousand filters, and one request in 500 is an upsert.
	var requestCount atomic.Int64
	b.measureMemory(loadDuration, func() {
		switch n := int(requestCount.Add(1)); {
		case n%500 == 0:
			row := n / 500 % len(b.vectors)
			post("/v1/documents", expect.Must(json.Marshal(map[string]any{"upsert": []any{b.newDocument(row, b.vectors[row])}})))
		case n%2 == 0:
			post("/v1/search", bodies[n%len(bodies)])
		default:
			post("/v1/search", fmt.Appendf(nil, `{"k":%d,"where":{"rank":%d},"vector":%s}`, k, n/2%1000, vectors[n%len(vectors)]))
		}
	})
	fmt.Fprintf(b.out, "The clients made %.0f requests a second.\n", float64(requestCount.Load())/loadDuration.Seconds())
}

// measureMemory prints the process's anonymous memory in each tenth of a load.
func (b *benchmark) measureMemory(duration time.Duration, sendRequest func()) {
	debug.FreeOSMemory() // that of the earlier measurements
	var clients sync.WaitGroup
	var isDone atomic.Bool
	for range clientCount {
		clients.Go(func() {
			for !isDone.Load() {
				sendRequest()
			}
		})
	}
	var samples []int
	for range 10 {
		time.Sleep(duration / 10)
		status, _ := os.ReadFile("/proc/self/status") // only Linux has it, and others show 0
		_, rest, _ := strings.Cut(string(status), "RssAnon:")
		kibibytes, _ := strconv.Atoi(strings.Fields(rest + " 0")[0])
		samples = append(samples, kibibytes>>10)
	}
	isDone.Store(true)
	clients.Wait()
	fmt.Fprintf(b.out, "MiB under %d clients for %v: %v: target within 10%% of the first half, %s\n",
		clientCount, duration, samples, formatVerdict(10*slices.Max(samples[5:]) <= 11*slices.Max(samples[:5])))
}
