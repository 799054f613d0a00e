// Package lotusfilter is diverse nearest-neighbour search: where a vector index
// returns ten near-duplicates, it returns ten different, relevant results.
//
// [Build] creates a ready-made [Index], an HNSW graph with a cutoff table. With
// cgo, FAISS searches the graph, and [Wrap] makes an existing go-faiss index
// diverse. Without cgo, or with the build tag nofaiss, an Index is searched by
// an exact scan. For any other store, use the packages table and filter directly.
//
// The method is LotusFilter (Yusuke Matsui, CVPR 2025, arXiv 2506.04790).
package lotusfilter

import "github.com/lotusfilter/lotusfilter/table"

// A Metric says how vectors are ranked and how far apart they are.
type Metric = table.Metric

// The metrics. Every distance, ε included, is in the metric's own terms.
const (
	L2           = table.L2           // squared Euclidean distance
	Cosine       = table.Cosine       // 1 − cos
	InnerProduct = table.InnerProduct // ranks by the inner product, separates by squared L2
)

// Items are Vectors with their IDs or Names; see [table.Items].
type Items = table.Items

// ErrClosed is returned by calls on an index that has been closed.
var ErrClosed = table.ErrClosed
