package opensearch

import (
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
	"github.com/lotusfilter/lotusfilter/table"
)

// TestCluster kills a worker and then a node. LOTUS_VECTORS may name a file of vectors to use.
func TestCluster(t *testing.T) {
	nodes := strings.Split(os.Getenv("LOTUS_OPENSEARCH_PIDS"), ",")
	if len(nodes) < 3 {
		t.Skip("this needs three nodes: run make test-cluster")
	}
	t.Parallel() // so that it waits for the tests that need all nodes

	vectors := storetest.GenerateUnrelated(oracle.Rand(1), 20_000)
	if path := os.Getenv("LOTUS_VECTORS"); path != "" {
		file := expect.Must(vecfile.Open(path, ""))
		defer file.Close()
		vectors = file.Rows
	}
	c := connect(t).create(t, table.Cosine, len(vectors[0]), storetest.NewDocuments(0, "a", vectors)).(collection)
	countSketches := func() int {
		var reply struct{ Count int }
		expect.NoError(t, c.call(http.MethodPost, "_count", object{"query": newExistsQuery("lotus_sketch")}, &reply))
		return reply.Count
	}

	program, start := storetest.BuildCommand(t, "./cmd/lotus-opensearch"), time.Now()
	var workers [2]*exec.Cmd
	var outputs [2]strings.Builder
	for i := range workers {
		workers[i] = exec.CommandContext(t.Context(), program, strings.Join(c.urls, ","), c.name)
		workers[i].Stdout, workers[i].Stderr = &outputs[i], os.Stderr
		expect.NoError(t, workers[i].Start())
	}
	for countSketches() < len(vectors)/2 {
		expect.True(t, time.Since(start) < 20*time.Minute, "the workers have stalled")
		time.Sleep(200 * time.Millisecond)
	}
	expect.NoError(t, workers[0].Process.Kill())
	expect.ErrorContains(t, workers[0].Wait(), "killed")
	expect.NoError(t, workers[1].Wait())
	t.Logf("after %v, the worker that was left said:\n%s", time.Since(start).Round(time.Second), &outputs[1])
	store := expect.Must(c.Open())
	expect.Equal(t, expect.Must(store.Fill(ctx, nil)), Progress{})
	expect.Equal(t, countSketches(), len(vectors))

	node := expect.Must(os.FindProcess(expect.Must(strconv.Atoi(nodes[0]))))
	searches, slowest := 0, time.Duration(0)
	time.AfterFunc(time.Second, func() { _ = node.Kill() })
	for start := time.Now(); time.Since(start) < 15*time.Second; searches++ {
		searchStart := time.Now()
		hits, _, err := store.Find(storetest.Query{Vector: vectors[searches%len(vectors)]}, Options{K: 10})
		expect.True(t, err == nil && len(hits) == 10, "got %v, %v", storetest.GetIDs(hits), err)
		slowest = max(slowest, time.Since(searchStart))
	}
	t.Logf("%d searches passed while a node was killed; the slowest took %v", searches, slowest)

	_, err := http.Get(c.urls[0])
	expect.True(t, err != nil, "the node is still there")
}
