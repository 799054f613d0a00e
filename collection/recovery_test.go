package collection

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/table"
)

// applyAndClose returns the files of a collection after a batch.
func applyAndClose(t *testing.T, directory string, batch Batch) (store, checkpoint []byte) {
	c := open(t, directory)
	expect.Must(c.Apply(ctx, batch))
	var backup bytes.Buffer
	expect.NoError(t, errors.Join(c.saveCheckpoint(), c.Backup(&backup), c.Close()))
	return backup.Bytes(), expect.Must(os.ReadFile(filepath.Join(directory, checkpointName)))
}

func writeCollection(t *testing.T, store, checkpoint []byte) (directory string) {
	directory = t.TempDir()
	for name, contents := range map[string][]byte{storeName: store, checkpointName: checkpoint} {
		if contents != nil {
			expect.NoError(t, os.WriteFile(filepath.Join(directory, name), contents, 0o600))
		}
	}
	return directory
}

func flipBit(data []byte, offset int) []byte {
	data = slices.Clone(data)
	data[offset] ^= 1
	return data
}

func TestNoCheckpointLosesADocument(t *testing.T) {
	directory, first, added := t.TempDir(), generateDocuments(1, 0, 300), generateDocuments(2, 290, 20)
	oldStore, oldCheckpoint := applyAndClose(t, directory, Batch{Upsert: first})
	store, checkpoint := applyAndClose(t, directory, Batch{Upsert: added, Delete: []string{"00000"}})
	_, foreign := applyAndClose(t, t.TempDir(), Batch{Upsert: generateDocuments(3, 0, 309)})
	_, otherDimension := applyAndClose(t, t.TempDir(), Batch{Upsert: []Document{{ID: "a", Vector: []float32{1}}}})
	current := slices.Concat(first[1:290], added)

	for name, c := range map[string]struct {
		store, checkpoint []byte
		expected          []Document
		isRebuilt         bool
	}{
		"current":              {store, checkpoint, current, false},
		"deleted":              {store, nil, current, true},
		"empty":                {store, []byte{}, current, true},
		"truncated":            {store, checkpoint[:len(checkpoint)/2], current, true},
		"corrupt":              {store, flipBit(checkpoint, len(checkpoint)/2), current, true},
		"older":                {store, oldCheckpoint, current, true},
		"newer than the store": {oldStore, checkpoint, first, false},
		"of other vectors":     {store, foreign, current, true},
		"of another dimension": {store, otherDimension, current, true},
	} {
		t.Run(name, func(t *testing.T) {
			var log strings.Builder
			directory := writeCollection(t, c.store, c.checkpoint)
			opened := expect.Must(Open(ctx, directory, Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}))
			expect.Equal(t, strings.Contains(log.String(), "building the index"), c.isRebuilt)
			expectContents(t, opened, c.expected)
			more := generateDocuments(4, 500, 5)
			upsert(t, opened, more...)
			expect.NoError(t, opened.Close())
			expectContents(t, open(t, directory), slices.Concat(c.expected, more))
		})
	}
}

func TestACheckpointThatIsReplacedWhileOpenIsSavedAgain(t *testing.T) {
	directory, documents := t.TempDir(), generateDocuments(1, 0, 20)
	applyAndClose(t, directory, Batch{Upsert: documents[:10]})
	_, foreign := applyAndClose(t, t.TempDir(), Batch{Upsert: generateDocuments(2, 0, 5)})
	c := open(t, directory)
	expect.NoError(t, os.WriteFile(filepath.Join(directory, checkpointName), foreign, 0o600))
	upsert(t, c, documents[10:]...)
	expect.NoError(t, c.Close())
	expectContents(t, open(t, directory), documents)
}

func TestACorruptStoreIsAnError(t *testing.T) {
	documents := generateDocuments(1, 0, 300)
	store, checkpoint := applyAndClose(t, t.TempDir(), Batch{Upsert: documents})
	for _, corrupt := range [][]byte{flipBit(store, bytes.Index(store, []byte(`{"n":77}`))+5), store[:len(store)/2]} {
		_, err := Open(ctx, writeCollection(t, corrupt, checkpoint), quiet)
		expect.Is(t, err, table.ErrDamaged)
	}
	for _, missing := range [][]byte{nil, {}} {
		_, err := Open(ctx, writeCollection(t, missing, checkpoint), quiet)
		expect.ErrorContains(t, err, "restore that from a backup")
	}
}

// Users have such files, so this one must open in every later version.
func TestGoldenStore(t *testing.T) {
	c := expect.Must(Open(ctx, writeCollection(t, expect.Must(os.ReadFile("testdata/format1.db")), nil), Config{Logger: quiet.Logger}))
	defer c.Close()
	expect.Equal(t, c.Info(), Info{DocumentCount: 2, Dim: 2, Metric: "cosine", Model: "minilm"})
	expect.Equal(t, listAll(t, c), []Document{
		{"a#1", []float32{3, 4}, attributes{"date": time.Date(2025, 1, 31, 0, 0, 0, 0, time.UTC), "public": true, "tags": []string{"x"}, "tenant": "acme", "year": 2025.0}},
		{"b", []float32{1, 0}, attributes{}},
	})
	expect.Equal(t, searchIDs(t, c, Query{Vector: []float32{1, 0}, K: 2, Where: Filter{"tags": "x"}}), []string{"a#1"})
}
