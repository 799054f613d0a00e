package hnsw

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/cpu"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/memory"
)

func readGraph(t *testing.T, file []byte, original *Graph) (*Graph, error) {
	g, err := Read(bytes.NewReader(file), int64(len(file)), original.Settings, original.Tuning())
	if err == nil {
		t.Cleanup(func() { expect.NoError(t, g.Close()) })
	}
	return g, err
}

func TestAReopenedGraphAnswersAndGrowsAsTheLiveOne(t *testing.T) {
	vectors := generateTopics(newRand(1), 1600)
	for _, built := range []int{0, 1, 1000} {
		g := buildGraph(t, Settings{Dim: 24, InnerProduct: built == 1}, vectors[:built], nil)
		addRows(t, g, vectors[built:built+built/3], nil)
		reopened := expect.Must(readGraph(t, saveGraph(t, g), g))
		for _, graph := range []*Graph{g, reopened} {
			addRows(t, graph, vectors[1400:1500], nil)
		}
		expect.True(t, slices.Equal(saveGraph(t, g), saveGraph(t, reopened)), "the graphs differ")
		for _, query := range vectors[1500:] {
			expect.Equal(t, searchLarge(reopened, query, 10), searchLarge(g, query, 10))
		}
	}
}

func TestAFileOpensOnEveryTier(t *testing.T) {
	g := buildGraph(t, Settings{}, generateSeparateClusters(newRand(1), chooseSize(500, 2000)), nil)
	file := saveGraph(t, g)
	cpu.Each(t, func(t *testing.T) { expectRowsFindThemselves(t, expect.Must(readGraph(t, file, g))) })
}

func TestCorruptionGivesAnErrorOrAGraphThatCanBeSearched(t *testing.T) {
	vectors := generateNoise(newRand(1), 20, 2, 1)
	g := buildGraph(t, Settings{M: 2}, vectors, nil)
	file := saveGraph(t, g)
	for offset := 0; offset < len(file); offset += chooseSize(5, 1) {
		_, err := readGraph(t, file[:offset], g)
		expect.True(t, err != nil && !errors.Is(err, memory.ErrOutOfMemory), "truncated at %d: %v", offset, err)
		for _, value := range []byte{0x01, 0x7f, 0xff} {
			corrupt := slices.Clone(file)
			corrupt[offset] = value
			opened, err := readGraph(t, corrupt, g)
			expect.True(t, !errors.Is(err, memory.ErrOutOfMemory), "byte %d: %v", offset, err)
			if err == nil {
				expect.True(t, len(searchLarge(opened, vectors[0], 3).Rows) > 0, "byte %d: nothing found", offset)
				expect.NoError(t, opened.Close())
			}
		}
	}
}

func TestRunningOutOfMemoryIsAnError(t *testing.T) {
	// No machine has memory for 2³⁰ vectors of 65,536 dimensions.
	_, err := newStorage(Settings{Dim: 1 << 16, M: 2}, make([]float32, 1<<16), 1<<30, nil)
	expect.Is(t, err, memory.ErrOutOfMemory)
}

func TestAFailedWriteIsReported(t *testing.T) {
	reader, writer := io.Pipe()
	expect.NoError(t, reader.Close())
	_, err := buildGraph(t, Settings{Dim: 1}, nil, nil).WriteTo(writer)
	expect.Is(t, err, io.ErrClosedPipe)
}

// The first rows are linked in a ring, as if by a build with FAISS, and the others
// have no links, as if added by a build without.
func TestAPartlyLinkedFileOpensInEveryBuild(t *testing.T) {
	vectors := generateNoise(newRand(1), 1200, 8, 1)
	for _, linkedCount := range []int{0, 20, len(vectors) - 100} {
		settings := Settings{Dim: 8, M: 8, EfConstruction: 40}
		store := expect.Must(newStorage(settings, make([]float32, 8), len(vectors), slices.Repeat([]int32{1}, linkedCount)))
		original := newGraph(store.emptyState(), Tuning{Recall: 1, ScanOnly: true})
		expect.NoError(t, original.appendRows(t.Context(), len(vectors), func(i int, vector []float32) { copy(vector, vectors[i]) }))
		for row := range linkedCount {
			original.topology = topology{linkedCount: linkedCount}
			setLinks(original.rowLinks(uint32(row)), []uint32{uint32((row + 1) % linkedCount)})
		}
		g := expect.Must(readGraph(t, saveGraph(t, original), original))
		expect.NoError(t, original.Close())
		addRows(t, g, generateNoise(newRand(2), 2500, 8, 1), nil) // past the capacity
		g = expect.Must(readGraph(t, saveGraph(t, g), g))

		expectRowsFindThemselves(t, g)
		if UsesFAISS {
			expect.True(t, g.linkedCount == g.Len() && g.Tuning().EfSearch10 > 0, "%d rows are linked, tuning is %+v", g.linkedCount, g.Tuning())
		} else {
			expect.True(t, g.linkedCount == linkedCount && g.Tuning().ScanOnly, "%d rows are linked, tuning is %+v", g.linkedCount, g.Tuning())
		}
	}
}
