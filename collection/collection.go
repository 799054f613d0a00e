// Package collection keeps documents, each with an id, a vector and attributes, in a
// directory, and searches them for diverse results under a filter. It needs no cgo.
//
// A write is atomic, and durable when it returns. The documents are in an embedded
// transactional store. The index file beside it is only a checkpoint, which [Open]
// brings up to date, or builds again if it is missing or corrupt.
package collection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lotusfilter/lotusfilter"
)

var (
	// ErrInvalid is wrapped by the errors for a bad document, filter or query.
	ErrInvalid = errors.New("invalid request")
	// ErrNotFound is wrapped by the error for an id that no document has.
	ErrNotFound = errors.New("not found")
	// ErrLocked says that the collection is open elsewhere, as in another process.
	ErrLocked = errors.New("the collection is open in another process")
	// ErrClosed is returned by calls on a collection that has been closed.
	ErrClosed = lotusfilter.ErrClosed
)

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// Config holds the settings of [Open]. The zero value is usable.
type Config struct {
	// Metric is "cosine", "l2" or "ip". The default is the collection's own, or "cosine" for a new one.
	Metric string
	// Model names the embedding model. The first name is recorded, and Open rejects any other.
	Model string
	// Logger gets checkpoints and rebuilds. The default is slog.Default().
	Logger *slog.Logger
	// Progress is as in [lotusfilter.Config], for the first batch and for an index that Open builds again.
	Progress func(stage string, fraction float64)
}

// Info describes a collection.
type Info struct {
	DocumentCount int
	// Dim is 0 until the first upsert sets it.
	Dim           int
	Metric, Model string
}

// A Collection is an open directory of documents. It is safe for concurrent use,
// and searches continue during writes.
type Collection struct {
	store    *store
	progress func(stage string, fraction float64)
	logger   *slog.Logger

	// writing admits one writer, who may read the fields below without mu.
	writing chan struct{}

	// mu is held for reading through a whole search, and for writing only to publish a change.
	mu       sync.RWMutex
	settings settings
	catalog  *catalog
	index    *lotusfilter.Index // nil until the first upsert
	// garbage holds the numbers that have left the catalog, and not yet the index.
	garbage  *roaring64.Bitmap
	isClosed bool

	checkpoints checkpointer
}

// Open opens the collection in a directory, and creates it if there is none.
// Only one process can have it open; any other gets [ErrLocked].
func Open(ctx context.Context, directory string, config Config) (_ *Collection, err error) {
	c := &Collection{logger: cmp.Or(config.Logger, slog.Default()), progress: config.Progress, writing: make(chan struct{}, 1), catalog: newCatalog(), garbage: roaring64.New()}
	if _, known := metrics[config.Metric]; !known && config.Metric != "" {
		return nil, invalidf("the metric is %q, expected cosine, l2 or ip", config.Metric)
	}
	if c.store, err = openStore(directory); err != nil {
		return nil, fmt.Errorf("%s: %w", directory, err)
	}
	if c.settings, err = c.store.loadSettings(config); err == nil {
		err = c.load(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", directory, errors.Join(err, c.release()))
	}
	c.startCheckpoints()
	return c, nil
}

// Info describes the collection.
func (c *Collection) Info() Info {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return Info{DocumentCount: len(c.catalog.records), Dim: c.settings.Dim, Metric: c.settings.Metric, Model: c.settings.Model}
}

// Close waits for the calls in progress, saves a checkpoint, and frees the collection.
// Whatever it returns, no write is lost. Closing again does nothing.
func (c *Collection) Close() error {
	c.writing <- struct{}{}
	defer func() { <-c.writing }()
	c.mu.Lock()
	wasClosed := c.isClosed
	c.isClosed = true
	c.mu.Unlock()
	if wasClosed {
		return nil
	}
	return errors.Join(c.stopCheckpoints(), c.release())
}

func (c *Collection) release() (err error) {
	if c.index != nil {
		err = c.index.Close()
	}
	return errors.Join(err, c.store.db.Close())
}
