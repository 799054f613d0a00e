package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"go.etcd.io/bbolt"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/collection"
	"github.com/lotusfilter/lotusfilter/internal/expect"
)

// copyFiles returns a copy of a collection, which for an open one is what a kill would leave. Like the
// original it is synced, or else the first commit to it would write all of it.
func (b *benchmark) copyFiles(directory string) string {
	copied := expect.Must(os.MkdirTemp(b.directory, "copy"))
	check(os.CopyFS(copied, os.DirFS(directory)))
	for _, entry := range expect.Must(os.ReadDir(copied)) {
		file := expect.Must(os.OpenFile(copied+"/"+entry.Name(), os.O_WRONLY, 0))
		check(errors.Join(file.Sync(), file.Close()))
	}
	return copied
}

// measureOpen returns the time to open a copy of a directory, which leaves that as it is.
func (b *benchmark) measureOpen(directory string) time.Duration {
	copied := b.copyFiles(directory)
	var opened *collection.Collection
	elapsed := measure(func() { opened = expect.Must(collection.Open(ctx, copied, quiet)) })
	check(errors.Join(opened.Close(), os.RemoveAll(copied)))
	return elapsed
}

func (b *benchmark) measureWrites() {
	b.reopen()
	copied := b.copyFiles(b.directory + "/docs")
	index := expect.Must(lotusfilter.Open(copied + "/index.lotus"))
	store := expect.Must(bbolt.Open(copied+"/documents.db", 0o600, nil))
	value, nextRow := make([]byte, 4*len(b.vectors[0])+100), len(b.vectors)
	// Each call adds each query once, so that no vector is a repeat.
	getQuery := func(i int) []float32 { return b.queries[i%len(b.queries)] }
	micros := measureInTurns(len(b.queries), func(i int) {
		nextRow++
		expect.Must(b.collection.Apply(ctx, collection.Batch{Upsert: []collection.Document{b.newDocument(nextRow, getQuery(i))}}))
	}, func(i int) {
		check(store.Update(func(tx *bbolt.Tx) error {
			return tx.Bucket([]byte("documents")).Put([]byte("new"+strconv.Itoa(i)), value)
		}))
	}, func(i int) { check(index.Add(ctx, lotusfilter.Items{Vectors: [][]float32{getQuery(i)}})) })
	check(index.Close())
	check(store.Close())
	ratio := micros[0] / (micros[1] + micros[2])
	fmt.Fprintf(b.out, "An upsert takes %.0f µs, %.2f times bbolt's commit (%.0f) and the index's add (%.0f): target ≤ 2, %s\n",
		micros[0], ratio, micros[1], micros[2], formatVerdict(ratio <= 2))
}

func (b *benchmark) measureRecovery() {
	// This kill comes just before a checkpoint is due, which is when 0.33% have changed. Under
	// sustained writes the pause between checkpoints lets more accumulate, and Open takes longer.
	b.reopen()
	closed := b.copyFiles(b.directory + "/docs")
	var documents []collection.Document
	for row := range len(b.vectors)/300 - 1 {
		vector := append([]float32{}, b.vectors[row*37%len(b.vectors)]...)
		vector[0], vector[1] = vector[1], vector[0]
		documents = append(documents, b.newDocument(row, vector))
	}
	expect.Must(b.collection.Apply(ctx, collection.Batch{Upsert: documents}))
	killed := b.copyFiles(b.directory + "/docs")

	const runCount = 7
	var cleanTimes, afterKillTimes []time.Duration
	for range runCount {
		cleanTimes, afterKillTimes = append(cleanTimes, b.measureOpen(closed)), append(afterKillTimes, b.measureOpen(killed))
	}
	slices.Sort(cleanTimes)
	slices.Sort(afterKillTimes)
	clean, afterKill := cleanTimes[runCount/2], afterKillTimes[runCount/2]
	fmt.Fprintf(b.out, "Opening takes %.2f s, and %.2f s after a kill with %d replaced documents: target ≤ 2×, %s\n",
		clean.Seconds(), afterKill.Seconds(), len(documents), formatVerdict(afterKill <= 2*clean))
}
