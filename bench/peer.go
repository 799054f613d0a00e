package bench

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"codeberg.org/sbinet/npyio"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
	"github.com/lotusfilter/lotusfilter/table"
)

//go:embed python/peers.py
var peersScript []byte

// A peerProcess runs python/peers.py, which documents the requests.
type peerProcess struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
}

type request map[string]any

type reply struct {
	Error             string
	Versions          map[string]string
	Seconds, Gflops   float64
	Epsilon           float32
	Recall            float64
	EfSearch          int `json:"ef_search"`
	Entries, Bytes    int
	Micros, Latencies samples
}

func (p *peerProcess) Close() error {
	_ = p.requests.Close() // which ends it
	return p.cmd.Wait()
}

// callPeer sends the peers a request to carry out on one thread, unless it says otherwise.
func (r *run) callPeer(op string, arguments request) (answer reply) {
	if r.child == nil {
		r.startPeers(peersScript)
	}
	arguments["op"] = op
	check(json.NewEncoder(r.child.requests).Encode(arguments))
	if err := r.child.replies.Decode(&answer); err != nil {
		check(fmt.Errorf("the peers' process ended during %q: %w", op, err))
	}
	if answer.Error != "" {
		check(fmt.Errorf("peers: %s: %s", op, answer.Error))
	}
	return answer
}

// callPeerOnAllCores gives the peers as many threads as we have.
func (r *run) callPeerOnAllCores(op string, arguments request) reply {
	arguments["threads"] = runtime.GOMAXPROCS(0)
	return r.callPeer(op, arguments)
}

// startPeers runs peers.py, or a script that imports it.
func (r *run) startPeers(source []byte) {
	script := r.newTempPath(".py")
	check(os.WriteFile(script, source, 0o666))
	check(os.WriteFile(filepath.Join(r.tempDirectory, "peers.py"), peersScript, 0o666))
	cmd := exec.CommandContext(r.ctx, filepath.Join(getCacheDir(), "venv", "bin", "python"), script)
	cmd.Stderr = r.Log
	child := &peerProcess{cmd, must(cmd.StdinPipe()), json.NewDecoder(must(cmd.StdoutPipe()))}
	if err := cmd.Start(); err != nil {
		check(fmt.Errorf("cannot start the peers; run bench/setup.sh: %w", err))
	}
	r.child = child
	r.closeLater(child)
	r.cleanup = append(r.cleanup, func() { r.child = nil })
	r.report.Peers = r.callPeer("info", request{}).Versions
}

func (r *run) saveFloats(lists [][]float32) string {
	path := r.newTempPath(".npy")
	check(vecfile.WriteNPY(path, lists))
	return path
}

func (r *run) saveInts(lists ...[]int64) string {
	path := r.newTempPath(".npy")
	check(vecfile.WriteNPYInt64(path, lists))
	return path
}

// fetchPeerResults returns the reply to a request, and the ids that it gave each query.
func (r *run) fetchPeerResults(op string, arguments request) (reply, [][]int64) {
	out := r.newTempPath(".npy")
	arguments["out"] = out
	answer := r.callPeer(op, arguments)
	return answer, readResults(out)
}

// readResults returns each query's ids from a file, without FAISS's padding.
func readResults(path string) (results [][]int64) {
	for _, ids := range must(vecfile.Files{Paths: []string{path}}.Candidates()) {
		results = append(results, slices.DeleteFunc(ids.Numbers, func(id int64) bool { return id < 0 }))
	}
	return results
}

// buildPeerTable has lotf build its table, and returns the lists of the given ids.
func (r *run) buildPeerTable(epsilon float32, efSearch int, ids []int64) (reply, [][]int64) {
	offsetsFile, neighborsFile := r.newTempPath(".npy"), r.newTempPath(".npy")
	answer := r.callPeerOnAllCores("table", request{
		"epsilon": epsilon, "ef_search": efSearch, "rows": ids, "out_offsets": offsetsFile, "out_neighbors": neighborsFile,
	})
	read := func(path string) (values []int64) {
		file := must(os.Open(path))
		defer file.Close()
		check(npyio.Read(file, &values))
		return values
	}
	offsets, neighbors := read(offsetsFile), read(neighborsFile)
	lists := make([][]int64, len(offsets)-1)
	for i := range lists {
		lists[i] = neighbors[offsets[i]:offsets[i+1]]
	}
	return answer, lists
}

// sendPeerTable hands lotf the pairs of a table whose ids count from 0.
func (r *run) sendPeerTable(t *table.Table) reply {
	offsets, neighbors := []int64{0}, []int64{}
	for _, list := range listIDsWithinEpsilon(t, makeSequentialIDs(t.Info().IDs)) {
		neighbors = append(neighbors, list...)
		offsets = append(offsets, int64(len(neighbors)))
	}
	return r.callPeer("table_from", request{"offsets": r.saveInts(offsets), "neighbors": r.saveInts(neighbors)})
}

// listIDsWithinEpsilon returns, for each id, the others that the table holds to be within ε.
func listIDsWithinEpsilon(t *table.Table, ids []int64) [][]int64 {
	lists := make([][]int64, len(ids))
	check((*cutoff.Table)(t).Read(func(view *cutoff.View) error {
		for i, id := range ids {
			own := view.Row(id)
			if view.EpsilonBucket > 0 {
				lists[i] = slices.DeleteFunc(slices.Collect(view.IDs(own)), func(other int64) bool { return other == id })
			}
			for _, row := range view.Within(own) {
				lists[i] = slices.AppendSeq(lists[i], view.IDs(row))
			}
		}
		return nil
	}))
	return lists
}

func makeSequentialIDs(n int) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = int64(i)
	}
	return ids
}
