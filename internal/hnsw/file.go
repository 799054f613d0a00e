package hnsw

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/space"
)

// A saved graph is an IndexHNSWFlat in FAISS's own format, and then the centre of
// the codes. Arrays are written as they are in memory, each after its length. The
// arrays of level counts, offsets and links cover only the linked rows, so a graph
// saved without FAISS may have more vectors than those.

// A header precedes the links, and another the vectors.
type header struct {
	Kind      [4]byte
	Dim       int32
	RowCount  int64
	Unused    [2]int64
	IsTrained bool
	Metric    int32
}

// A footer follows the links.
type footer struct {
	EntryPoint                                    uint32
	MaxLevel, EfConstruction, EfSearch, UpperBeam int32
}

func (s Settings) headers(rowCount int64) (graph, vectors header) {
	const unused, faissInnerProduct, faissL2 = 1 << 20, 0, 1
	graph = header{[4]byte([]byte("IHNf")), int32(s.Dim), rowCount, [2]int64{unused, unused}, true, faissL2}
	vectors = graph
	vectors.Kind = [4]byte([]byte("IxF2"))
	if s.InnerProduct {
		graph.Metric, vectors.Metric = faissInnerProduct, faissInnerProduct
		vectors.Kind = [4]byte([]byte("IxFI"))
	}
	return graph, vectors
}

func (s Settings) levelOffsets() []int32 {
	offsets := make([]int32, len(s.levelProbabilities())+1)
	for level := range offsets {
		offsets[level] = int32(s.levelOffset(level))
	}
	return offsets
}

// WriteTo writes what [Read] reads.
func (g *Graph) WriteTo(w io.Writer) (int64, error) {
	const faissEfSearch = 16
	graphHeader, vectorHeader := g.headers(int64(g.rowCount))
	e := &encoder{w: w}
	e.writeValue(graphHeader)
	writeArray(e, g.levelProbabilities())
	writeArray(e, g.levelOffsets())
	writeArray(e, g.levelCounts[:g.linkedCount])
	writeArray(e, g.offsets[:g.linkedCount+1])
	writeArray(e, g.links[:g.offsets[g.linkedCount]])
	e.writeValue(footer{g.entryPoint, int32(g.maxLevel), int32(g.EfConstruction), faissEfSearch, 1})
	e.writeValue(vectorHeader)
	writeArray(e, g.vectors[:g.rowCount*g.Dim])
	writeArray(e, g.codes.Center)
	return e.byteCount, e.err
}

// An encoder writes until the first error.
type encoder struct {
	w         io.Writer
	byteCount int64
	err       error
}

// chunkSize is the size of a read or write: small enough to stay in the cache for a checksum.
const chunkSize = 1 << 18

func (e *encoder) writeValue(value any) {
	if e.err == nil {
		e.err = binary.Write(e.w, binary.LittleEndian, value)
		e.byteCount += int64(binary.Size(value))
	}
}

func writeArray[T any](e *encoder, array []T) {
	e.writeValue(uint64(len(array)))
	for chunk := range slices.Chunk(space.Bytes(array), chunkSize) {
		if e.err == nil {
			var n int
			n, e.err = e.w.Write(chunk)
			e.byteCount += int64(n)
		}
	}
}
