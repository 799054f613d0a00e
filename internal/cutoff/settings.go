package cutoff

import "github.com/lotusfilter/lotusfilter/internal/space"

// A Metric says how vectors are ranked and how far apart they are.
type Metric = space.Metric

// The default thresholds, as fractions of a table's distance scale.
const (
	// NearDuplicateFraction is the distance below which two vectors are near-duplicates.
	NearDuplicateFraction = space.NearDuplicateFraction
	// PenaltyRadiusFraction is the largest distance at which a rule penalizes a pair.
	PenaltyRadiusFraction = 0.30
)

// MaxNeighbors is the largest NeighborCount.
const MaxNeighbors = 1000

// Settings are the parameters that a build fixes for a table, and those that a
// rebuild needs. Their JSON keys are part of the file format.
type Settings struct {
	Metric Metric `json:"metric"`
	Dim    int    `json:"dim"`
	Shape

	// DistanceScale is the distance between unrelated vectors; see [space.ScaleEstimate].
	DistanceScale float32 `json:"distance_scale"`
	// NearDuplicateBucket is at least 1, and so above exact duplicates.
	NearDuplicateBucket uint8 `json:"near_duplicate_bucket"`
	EpsilonBucket       uint8 `json:"epsilon_bucket"`
	// EpsilonGiven reports that the user chose a positive ε, and so the cutoff rule.
	EpsilonGiven bool `json:"epsilon_given"`

	// Exact reports that no pair is missing. Recall is the measured fraction of
	// pairs found, and SearchRecall the recall of the index's graph, if any.
	Exact        bool    `json:"exact"`
	Recall       float64 `json:"recall"`
	SearchRecall float64 `json:"search_recall"`
	// ExactRows is how many of an approximate table's first rows lack no pair with each other.
	ExactRows int `json:"exact_rows,omitempty"`

	// Decoded reports that some vectors came from a FAISS index's lossy codes. CoarseCodes
	// reports that the last build's did, from codes so short that equal ones prove no duplicate.
	Decoded     bool `json:"decoded,omitempty"`
	CoarseCodes bool `json:"coarse_codes,omitempty"`
	// IndexMetric, unless nil, is the metric of the FAISS index that the table was built from.
	IndexMetric *Metric `json:"index_metric,omitempty"`

	// StoresMemberVectors reports that clusters hold float32 vectors as well as codes.
	StoresMemberVectors bool `json:"-"`

	// Method, RecallGoal and MaxBytes are as the user gave them.
	Method     uint8   `json:"method"`
	RecallGoal float64 `json:"recall_goal"`
	MaxBytes   int64   `json:"max_bytes"`
	// BuiltRows and BuiltIDs are the row count and the id count of the last build.
	BuiltRows int `json:"built_rows"`
	BuiltIDs  int `json:"built_ids"`
	// BuiltRowLength is its mean row length, and SampleScale the distance scale of a sample
	// of its vectors. Each may be 0 until a write measures it.
	BuiltRowLength float32 `json:"built_row_length,omitempty"`
	SampleScale    float32 `json:"sample_scale,omitempty"`
	// WrittenIDs counts the items that were added or replaced since. ScaleDrifted reports
	// that a later sample had a very different scale.
	WrittenIDs   int  `json:"written_ids,omitempty"`
	ScaleDrifted bool `json:"scale_drifted,omitempty"`
}

// SetDistanceScale sets the distance scale and the near-duplicate threshold. The
// threshold is above exact duplicates, and at most MinCoverage.
func (s *Settings) SetDistanceScale(distanceScale float32) {
	s.DistanceScale = distanceScale
	s.NearDuplicateBucket = min(max(s.Buckets.AtLeast(NearDuplicateFraction*distanceScale), 1), s.MinCoverage)
}
