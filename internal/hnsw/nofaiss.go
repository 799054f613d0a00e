//go:build !cgo || nofaiss

package hnsw

// UsesFAISS is false in this build: rows get no links, and every search is a scan.
const UsesFAISS = false

type traversalScratch struct{}

func newTraverser(*storage) (t traverser, err error) { return nil, nil }
