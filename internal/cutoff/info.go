package cutoff

import "math"

// Info describes a table.
type Info struct {
	Metric Metric
	Dim    int
	Named  bool // whether ids have names

	IDs         int   // vectors, exact duplicates included
	Rows        int   // distinct vectors; exact duplicates, and a duplicate cluster, count once
	Crowds      int   // duplicate clusters: rows that hold hundreds of near-duplicates
	NextID      int64 // above every id ever used, unless that is the highest int64
	DeletedRows int   // rows whose space compaction would reclaim
	Entries     int
	Neighbors   int // m: how many nearest rows a row lists, whatever their distance

	// Unit is the distance scale: the distance between unrelated vectors.
	Unit float32
	// Floor is the near-duplicate threshold.
	Floor float32
	// Epsilon is the distance of filter.Cutoff. EpsilonGiven says that the user
	// chose it, which makes the cutoff the default rule.
	Epsilon      float32
	EpsilonGiven bool
	// Reach is the coverage radius: the largest distance that filter.MinDistance accepts.
	Reach float32

	// Exact says that no pair is missing. Otherwise Recall is the fraction of
	// pairs that the build found, measured on a sample.
	Exact  bool
	Recall float64
	// Decoded says that the distances are those of vectors decoded from a compressed
	// FAISS index, and so approximate.
	Decoded bool
	// SearchRecall is the fraction of true neighbours that the graph of a ready-made
	// index finds, measured on a sample. It is 0 for any other table.
	SearchRecall float64

	// Rebuilding says that a rebuild is in progress. RebuildErr is the error of the last
	// automatic one, or nil. Such a failure loses no change, and a later write retries.
	Rebuilding bool
	RebuildErr error
}

// Info describes the table.
func (v *View) Info() Info {
	status := v.RebuildStatus()
	info := Info{
		Metric: v.Metric, Dim: v.Dim, Named: v.Named(),
		IDs: v.IDCount(), Rows: v.Len() - v.DeletedRows(), DeletedRows: v.DeletedRows(),
		Entries: v.Entries(), Neighbors: v.NeighborCount,
		Unit: v.DistanceScale, Floor: v.Distance(v.NearDuplicateBucket), Reach: v.Distance(v.MedianCoverage()),
		Epsilon: v.Distance(v.EpsilonBucket), EpsilonGiven: v.EpsilonGiven,
		NextID: int64(min(v.ids.next, math.MaxInt64)), Decoded: v.Decoded, Exact: v.Exact, Recall: v.Recall, SearchRecall: v.SearchRecall,
		Rebuilding: status.Running, RebuildErr: status.Err,
	}
	for _, cluster := range v.Clusters() {
		if len(cluster.IDs) > 0 {
			info.Crowds++
		}
	}
	return info
}
