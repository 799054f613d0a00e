//go:build cgo && !nofaiss

package faiss

// #include "shim.h"
import "C"

import (
	"cmp"
	"slices"
	"unsafe"
)

// lookupCost is about how many vectors a scan skips in the time that it takes
// to look one up by its label and score it.
const lookupCost = 16

// prefersLabelLookup reports whether it is fastest to score the vectors of p.Only one by one.
func (ix *Index) prefersLabelLookup(p Params) bool {
	possible := p.Only != nil && p.Exhaustive && bool(ix.traits.plain_codes)
	return possible && lookupCost*len(*p.Only) <= ix.count()
}

// searchLabels is an exhaustive search of the given labels, in time proportional to their number.
func (ix *Index) searchLabels(query []float32, only []int64, scores []float32, labels []int64) (found int, err error) {
	entries, err := ix.appendEntries(make([]C.lotus_entry, 0, len(only)), only...)
	if err != nil {
		return 0, err
	}
	allScores := make([]float32, len(entries))
	if err := shimError(C.lotus_score(*ix.ptr, floats(query), C.int64_t(len(entries)), unsafe.SliceData(entries), floats(allScores))); err != nil {
		return 0, err
	}

	type scored struct {
		label int64
		cost  float32 // lower is better
	}
	all, sign := make([]scored, len(entries)), float32(1)
	if ix.Traits().InnerProduct {
		sign = -1
	}
	for i, entry := range entries {
		all[i] = scored{int64(entry.label), sign * allScores[i]}
	}
	slices.SortFunc(all, func(a, b scored) int {
		return cmp.Or(cmp.Compare(a.cost, b.cost), cmp.Compare(a.label, b.label))
	})
	found = min(len(all), len(labels))
	for i, s := range all[:found] {
		scores[i], labels[i] = sign*s.cost, s.label
	}
	return found, nil
}

// searchDecoded is searchLabels for the given labels or, if only is nil, for all. A fast-scan
// search needs it to be exhaustive, as FAISS omits the vectors whose 16-bit score is the worst possible.
func (ix *Index) searchDecoded(query []float32, only *[]int64, scores []float32, labels []int64) (found int, err error) {
	if only != nil {
		return ix.searchLabels(query, *only, scores, labels)
	}
	entries, ordered := make([]C.lotus_entry, ix.count()), C.bool(false)
	if err := shimError(C.lotus_list_all(*ix.ptr, unsafe.SliceData(entries), &ordered)); err != nil {
		return 0, err
	}
	return ix.searchLabels(query, listLabels(entries), scores, labels)
}
