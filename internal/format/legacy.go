package format

import (
	"encoding/binary"
	"encoding/json"
)

// Formats 1 and 2 have the arrays of format 3 in a fixed order, with their lengths
// and the settings in binary headers. This file presents them as sections.

// A legacyHeader starts a file of format 1 or 2. The buckets follow it.
type legacyHeader struct {
	_                                  [12]byte // the magic and the version
	Metric                             uint8
	Exact                              bool
	EpsilonBucket, NearDuplicateBucket uint8
	Dim, NeighborCount                 uint32
	Recall                             float64
	NextID                             uint64

	RowCount, EntryCount, OtherIDCount, NameCount, NameBytes uint64
}

// A format2Header follows the buckets.
type format2Header struct {
	DistanceScale            float32
	MinCoverage              uint8
	EpsilonGiven             bool
	Method, PenaltyBucket    uint8
	RecallGoal, SearchRecall float64
	MaxBytes                 int64
	BuiltRows, BuiltIDs      uint64
	ClusterCount             uint64
}

// An index header follows the arrays, unless the file is a table alone.
type (
	format1IndexHeader struct {
		Kind              uint8
		Learned           bool
		Method            uint8
		_                 [13]byte
		M, EfConstruction int64
		MaxBytes          int64
		RecallGoal        float64
		Training          legacyTraining
	}
	format2IndexHeader struct {
		Kind                    uint8
		Learned                 bool
		_                       [6]byte
		M, EfConstruction       int64
		Training                legacyTraining
		QueryCount, MemberCount uint64
	}
	legacyTraining struct {
		K              int64   `json:"k"`
		CandidateCount int64   `json:"candidate_count"`
		Lambda         float64 `json:"lambda"`
	}
)

const readyMadeKind, wrappedKind = 1, 2

func (r *Reader) listLegacySections() {
	var (
		h     legacyHeader
		h2    format2Header
		index format2IndexHeader
	)
	r.readNext(&h)
	bucketsOffset := r.offset
	r.listSection(Buckets, 256, 4)
	if r.Version == 2 {
		r.readNext(&h2)
	}
	r.listLegacyArrays(&h, h2.ClusterCount)
	hasIndex := r.offset < r.size

	if r.Version == 1 {
		var old format1IndexHeader // a table alone does not say that ε was learned, so it counts as given
		if hasIndex {
			r.readNext(&old)
		}
		// The near-duplicate threshold was a tenth of the distance to the tenth
		// neighbour, and the distance scale is at most 2.5 times that distance.
		const scalePerThreshold = 25
		var threshold float32
		r.readValue(bucketsOffset+4*int64(h.NearDuplicateBucket), &threshold)
		h2 = format2Header{
			DistanceScale: scalePerThreshold * threshold, MinCoverage: max(h.EpsilonBucket, h.NearDuplicateBucket),
			EpsilonGiven: h.EpsilonBucket > 0 && !old.Learned, Method: old.Method, RecallGoal: old.RecallGoal, MaxBytes: old.MaxBytes,
			BuiltRows: h.RowCount, BuiltIDs: h.RowCount + h.OtherIDCount,
		}
		index = format2IndexHeader{Kind: old.Kind, Learned: old.Learned, M: old.M, EfConstruction: old.EfConstruction, Training: old.Training}
	} else if hasIndex {
		r.readNext(&index)
	}

	r.addJSONSection(Settings, map[string]any{
		"metric": h.Metric, "dim": h.Dim, "next_id": h.NextID,
		"neighbor_count": h.NeighborCount, "min_coverage": h2.MinCoverage, "penalty_bucket": h2.PenaltyBucket,
		"distance_scale": h2.DistanceScale, "near_duplicate_bucket": h.NearDuplicateBucket,
		"epsilon_bucket": h.EpsilonBucket, "epsilon_given": h2.EpsilonGiven,
		"exact": h.Exact, "recall": h.Recall, "search_recall": h2.SearchRecall,
		"method": h2.Method, "recall_goal": h2.RecallGoal, "max_bytes": h2.MaxBytes,
		"built_rows": h2.BuiltRows, "built_ids": h2.BuiltIDs,
	})
	if hasIndex {
		r.listLegacyIndex(&index, 4*uint64(h.Dim))
	}
}

func (r *Reader) listLegacyArrays(h *legacyHeader, clusterCount uint64) {
	list := func(tag Tag, count, elementSize uint64) {
		r.listSection(tag, count, elementSize)
		r.offset = alignUp(r.offset)
	}
	list(Rows, h.RowCount, 8)
	list(Signatures, h.RowCount, 2)
	list(Neighbors, h.EntryCount, 4)
	list(EntryBuckets, h.EntryCount, 1)
	list(FirstIDs, h.RowCount, 8)
	list(OtherIDs, h.OtherIDCount, 8)
	list(OtherRows, h.OtherIDCount, 4)
	list(NamedIDs, h.NameCount, 8)
	list(NameLengths, h.NameCount, 2)
	list(Names, h.NameBytes, 1)
	if r.Version == 2 {
		list(Hashes, h.RowCount, 2)
		list(ClusterRows, clusterCount, 4)
		list(ClusterSpreads, clusterCount, 4)
		list(ClusterCenters, clusterCount, 4*uint64(h.Dim))
	}
}

func (r *Reader) listLegacyIndex(h *format2IndexHeader, vectorSize uint64) {
	const tuningSize = 24
	switch h.Kind {
	case wrappedKind:
		r.listSection(FAISSIndex, uint64(r.size-r.offset), 1)
	case readyMadeKind:
		header := map[string]any{"m": h.M, "ef_construction": h.EfConstruction}
		if h.Learned {
			header["training"] = h.Training
		}
		r.addJSONSection(IndexHeader, header)
		if r.Version == 2 {
			r.listSection(GraphTuning, 1, tuningSize)
		}
		r.listSection(TrainingQueries, h.QueryCount, vectorSize)
		r.listSection(MemberVectors, h.MemberCount, vectorSize)
		r.listSection(Graph, uint64(r.size-r.offset), 1)
	default:
		r.fail(Corruptf("its index has the unknown kind %d", h.Kind))
	}
}

// readNext decodes a value of fixed size at r.offset, and advances past it.
func (r *Reader) readNext(value any) {
	r.readValue(r.offset, value)
	r.offset += int64(binary.Size(value))
}

// addJSONSection adds a section that is not in the file.
func (r *Reader) addJSONSection(tag Tag, value map[string]any) {
	data, err := json.Marshal(value)
	r.fail(WrapCorrupt(err))
	r.sections = append(r.sections, &section{tag: tag, data: data})
}
