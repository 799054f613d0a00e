//go:build cgo && !nofaiss

package hnsw

/*
#cgo CXXFLAGS: -std=c++20
#cgo LDFLAGS: -lfaiss
#cgo linux LDFLAGS: -fopenmp
#cgo darwin LDFLAGS: -lomp

#cgo noescape hnsw_traverse
#cgo nocallback hnsw_traverse

#include "faiss.h"
*/
import "C"

import (
	"runtime"
	"slices"
	"unsafe"

	"github.com/lotusfilter/lotusfilter/internal/cpu"
	"github.com/lotusfilter/lotusfilter/internal/memory"
)

// UsesFAISS is true in this build: every row gets links, which FAISS traverses.
const UsesFAISS = true

// A faissTraverser is an IndexHNSWFlat whose vectors and links are views of a
// storage. FAISS's type for the offsets cannot be a view, so it has a copy of those.
type faissTraverser struct {
	index   unsafe.Pointer
	offsets []uint64
}

// traversalScratch is the memory that a searcher reuses from one traversal to the next.
type traversalScratch struct {
	visitedTable unsafe.Pointer
	queryCode    []uint8
}

func newTraverser(s *storage) (traverser, error) {
	var offsets *C.size_t
	index := C.hnsw_new_index(C.int(s.Dim), C.int(s.M), C.bool(s.InnerProduct), (*C.float)(&s.vectors[0]), C.size_t(s.capacity),
		(*C.int32_t)(unsafe.Pointer(&s.links[0])), C.size_t(len(s.links)), &offsets)
	if index == nil {
		return nil, memory.ErrOutOfMemory
	}
	t := &faissTraverser{index: index, offsets: unsafe.Slice((*uint64)(unsafe.Pointer(offsets)), len(s.offsets))}
	copy(t.offsets, s.offsets)
	return t, nil
}

func (t *faissTraverser) linkOffsets() []uint64 { return t.offsets }

func (t *faissTraverser) setTopology(top topology, bottomLevel int) {
	C.hnsw_set_topology(t.index, C.int64_t(top.linkedCount), C.int32_t(top.entryPoint), C.int(top.maxLevel), C.int(bottomLevel))
}

func (t *faissTraverser) free() { C.hnsw_free_index(t.index) }

func (t *faissTraverser) traverse(s *searcher, params searchParams, maxHitCount int) error {
	if s.scratch.visitedTable == nil {
		s.scratch.visitedTable = C.hnsw_new_visited_table(C.int(s.capacity))
		if s.scratch.visitedTable == nil {
			return memory.ErrOutOfMemory
		}
		runtime.AddCleanup(s, func(table unsafe.Pointer) { C.hnsw_free_visited_table(table) }, s.scratch.visitedTable)
	}
	// A row is expanded about once for each entry of the queue, and few have more unvisited links.
	const visitsPerEntry = 32
	resumedCount := 0
	if params.resumes {
		resumedCount = len(s.visited)
	}
	visitedCapacity := min(resumedCount+visitsPerEntry*maxHitCount, s.capacity)
	s.hits, s.visited = resize(s.hits, maxHitCount), slices.Grow(s.visited[:resumedCount], visitedCapacity-resumedCount)[:visitedCapacity]
	counts := C.hnsw_traverse(t.index, s.scratch.visitedTable, s.exportQuery(params.precision), C.hnsw_params{
		ef_search: C.int(params.efSearch), max_hit_count: C.int(maxHitCount), max_visited_count: C.int(len(s.visited)),
		resumed_count: C.int(resumedCount), use_vectors: C.bool(params.precision == onVectors),
		target_row: C.int32_t(params.targetRow), excluded_row: C.int32_t(params.excludedRow),
	}, (*C.hnsw_hit)(unsafe.Pointer(&s.hits[0])), (*C.hnsw_hit)(unsafe.Pointer(&s.visited[0])))
	if counts.hit_count < 0 {
		return memory.ErrOutOfMemory
	}
	s.hits, s.visited = s.hits[:counts.hit_count], s.visited[:counts.visited_count]
	return nil
}

// exportQuery returns the query and the codes in the form that the C++ kernels take.
func (s *searcher) exportQuery(precision precision) C.hnsw_query {
	const cacheLine, queryOffset, shortOffset = 64, 128, 7.5
	values, terms, stride, codeOffset := s.codes.Layout()
	code, constant, normWeight, dotWeight := s.quantized.Layout()
	if s.scratch.queryCode == nil {
		s.scratch.queryCode = make([]uint8, (stride+cacheLine-1)/cacheLine*cacheLine)
	}
	query := C.hnsw_query{
		vector: (*C.float)(&s.query[0]), inner_product: C.bool(s.innerProduct), code: (*C.uint8_t)(&s.scratch.queryCode[0]),
		constant: C.float(constant), norm_weight: C.float(normWeight), dot_weight: C.float(dotWeight),
		bias_weight: C.int32_t(queryOffset / codeOffset), short_bias: C.float(-shortOffset * float32(s.quantized.Sum())),
		row_codes: (*C.uint8_t)(values), row_terms: terms, stride: C.int(stride),
		use_avx2: cpu.Active == cpu.AVX2, use_avx512: cpu.Active == cpu.AVX512,
	}
	flip := uint64(queryOffset * 0x0101010101010101) // flipping the sign bit adds queryOffset
	if precision == onShortCodes {
		query.row_codes, query.row_terms = (*C.uint8_t)(&s.short.values[0]), unsafe.Pointer(&s.short.terms[0])
		query.stride, query.is_short, flip = C.int(s.short.stride), true, 0
	}
	exported := unsafe.Slice((*uint64)(unsafe.Pointer(&s.scratch.queryCode[0])), stride/8)
	for i, word := range unsafe.Slice((*uint64)(unsafe.Pointer(&code[0])), stride/8) {
		exported[i] = word ^ flip
	}
	return query
}
