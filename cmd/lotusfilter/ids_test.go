package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

func TestStringsOfDigitsStayStrings(t *testing.T) {
	ids := []string{"934567890123456781", "934567890123456782"}
	directory := t.TempDir()
	var jsonl, npy bytes.Buffer
	fmt.Fprintf(&npy, "\x93NUMPY\x01\x00\x76\x00%-117s\n", "{'descr': '|S18', 'fortran_order': False, 'shape': (2,), }")
	type row struct {
		ID string `parquet:"id"`
	}
	for _, id := range ids {
		fmt.Fprintf(&jsonl, "{\"id\": %q}\n", id)
		npy.WriteString(id)
	}
	expect.NoError(t, errors.Join(
		os.WriteFile(filepath.Join(directory, "ids.jsonl"), jsonl.Bytes(), 0o666),
		os.WriteFile(filepath.Join(directory, "ids.npy"), npy.Bytes(), 0o666),
		parquet.WriteFile(filepath.Join(directory, "ids.parquet"), []row{{ids[0]}, {ids[1]}}),
	))

	vectors := [][]float32{{0}, {5}}
	for _, name := range []string{"ids.jsonl", "ids.npy", "ids.parquet"} {
		path := filepath.Join(directory, name)
		index := buildFile(t, "build", vectors, "--ids", path)
		var found struct{ IDs []string }
		expect.NoError(t, json.Unmarshal(runSuccessfully(t, "search", index, saveVectors(t, vectors[:1]), "--k=2", "--allow", path), &found))
		expect.Equal(t, found.IDs, ids)
	}

	// A table with numbers still takes candidates that a store gives as strings.
	candidates := filepath.Join(directory, "candidates.jsonl")
	expect.NoError(t, os.WriteFile(candidates, []byte(`{"ids": ["1", "0"]}`), 0o666))
	out := runSuccessfully(t, "filter", buildFile(t, "table", vectors), "--ids", candidates, "--k=2")
	expect.True(t, bytes.HasPrefix(out, []byte(`{"ids":[1,0]`)), "got %s", out)
}
