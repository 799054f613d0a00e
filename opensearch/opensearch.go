// Package opensearch returns diverse results from an OpenSearch index that other
// programs may be writing to. It needs no cgo.
//
// [Open] changes nothing, and its searches compare the candidates' vectors.
// [Prepare] adds a field in which each document carries a short sketch of its
// vector, and [Store.Fill] fills it in. A search then fetches only the vectors
// of documents that have no current sketch.
package opensearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
)

// A Client is an *opensearch.Client of opensearch-go. An *opensearchapi.Client
// has one in its field Client.
type Client interface {
	Perform(*http.Request) (*http.Response, error)
}

// Config names an index and its fields.
type Config struct {
	// Index is an index, or an alias of one.
	Index string
	// Vector is a knn_vector field of floats, whose space is l2, cosinesimil or
	// innerproduct. The default is "embedding".
	Vector string
	// Sketch is the field that Prepare adds. The default is "lotus_sketch".
	Sketch string
	// Space is for a field whose mapping names none, in an index without index.knn.
	// The default is the one that Prepare saved, or else l2.
	Space string
	// Unit is the distance scale: the distance between unrelated vectors. By default
	// it is measured, which an empty index does not allow. The value that Prepare
	// saved overrides it.
	Unit float32
}

// A Store searches one index, and follows an alias that moves. It is safe for concurrent use.
type Store struct {
	client Client
	config Config
	layout atomic.Pointer[layout]
	// reloading is held while layout is replaced.
	reloading sync.Mutex
}

// Open reads an index's mapping and settings, checks that it can be searched, and changes nothing.
func Open(ctx context.Context, client Client, c Config) (*Store, error) {
	c.Vector = cmp.Or(c.Vector, "embedding")
	c.Sketch = cmp.Or(c.Sketch, "lotus_sketch")
	switch {
	case c.Index == "":
		return nil, errors.New("Config.Index is empty")
	case strings.Contains(c.Sketch, "."):
		return nil, fmt.Errorf("the field for sketches is %q, expected a name with no dot", c.Sketch)
	}
	s := &Store{client: client, config: c}
	l, err := s.readLayout(ctx)
	if err != nil {
		return nil, err
	}
	s.layout.Store(l)
	return s, nil
}

// reloadLayout returns the layout of the index that the name means now, which is
// outdated itself unless an alias has moved or the index has been created again.
func (s *Store) reloadLayout(ctx context.Context, outdated *layout) (*layout, error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if l := s.layout.Load(); l != outdated {
		return l, nil
	}
	if _, settings, err := s.readSettings(ctx); err != nil || settings.UUID == outdated.settings.UUID {
		return outdated, err
	}
	l, err := s.readLayout(ctx)
	if err != nil {
		return nil, err
	}
	s.layout.Store(l)
	return l, nil
}
