//go:build cgo && !nofaiss

// Package faiss makes checked, locked calls on a user's own FAISS index,
// through go-faiss and a small C++ shim.
//
// FAISS trusts its caller. A NaN hangs an HNSW search, an Add concurrent with a search
// corrupts the heap, a short slice is read past its end, and many searches
// start a team of threads. An [Index] turns such input into errors, is safe for
// concurrent use, and searches on the calling goroutine alone, so callers get
// their parallelism from goroutines.
//
// Vectors are passed flat: n vectors are one slice of n × Dim values. Scores
// are FAISS's own: squared distances, ascending, or inner products, descending.
//
// The package needs FAISS 1.11 or later with its C API; see docs/install.md.
package faiss
