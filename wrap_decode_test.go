//go:build cgo && !nofaiss

package lotusfilter

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter/faiss"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

func TestDecodeToFile(t *testing.T) {
	const dim, vectorCount = 64, 5000 // several batches
	rng := oracle.Rand(1)
	expected := make([]float32, vectorCount*dim)
	for i := range expected {
		expected[i] = float32(rng.IntN(1024)) // exact in half precision
	}
	index := expect.Must(gofaiss.IndexFactory(dim, "SQfp16", gofaiss.MetricL2))
	defer index.Delete()
	expect.NoError(t, index.Add(expected))
	contents := expect.Must(expect.Must(faiss.Adopt(index)).Contents())

	directory := t.TempDir()
	t.Setenv("TMPDIR", directory)
	decoded, free, err := decodeToFile(t.Context(), contents, dim)
	expect.NoError(t, err)
	defer free()
	expect.Equal(t, slices.Equal(decoded, expected), true)
	expect.Equal(t, len(expect.Must(os.ReadDir(directory))), 0)

	t.Setenv("TMPDIR", filepath.Join(directory, "missing"))
	_, _, err = decodeToFile(t.Context(), contents, dim)
	expect.Is(t, err, table.ErrOutOfMemory)
}
