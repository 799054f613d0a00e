package collection

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"go.etcd.io/bbolt"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/simd"
)

// load reads the catalog and the checkpoint, and makes the index agree with the store.
func (c *Collection) load(ctx context.Context) error {
	if c.settings.Dim == 0 {
		return nil
	}
	index, err := lotusfilter.Open(c.store.checkpointPath)
	if err == nil {
		c.index = index
		err = c.catchUp(ctx)
	}
	if err == nil || ctx.Err() != nil || errors.As(err, new(storeError)) {
		return err
	}

	c.logger.Warn("building the index from the documents", "cause", err)
	if c.index != nil {
		_ = c.index.Close() // it is being discarded
	}
	c.index, c.catalog = nil, newCatalog()
	all, err := c.loadCatalog(ctx)
	if err != nil {
		return err
	}
	// A checkpoint that is not of this store must not meet the numbers that it gives out next.
	if err := os.Remove(c.store.checkpointPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	c.index, err = c.buildIndex(ctx, c.settings, listItems(all))
	c.checkpoints.changeCount.Store(math.MaxInt32)
	return err
}

// A storeError is a failure to read the documents, which a new index would not resolve.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

// loadCatalog fills the catalog, and returns the documents whose vectors the index lacks.
func (c *Collection) loadCatalog(ctx context.Context) (missing []storedDocument, err error) {
	var d storedDocument
	err = guardCorruption(func() error {
		return c.store.readDocuments(func(documents *bbolt.Bucket) error {
			return documents.ForEach(func(id, value []byte) error {
				if err := d.decode(id, value); err != nil {
					return err
				}
				if c.catalog.add(d.record); !c.isIndexed(&d) {
					missing, d.vector = append(missing, d), nil
				}
				return ctx.Err()
			})
		})
	})
	if err != nil {
		return nil, storeError{err}
	}
	return missing, nil
}

// isIndexed compares the vectors themselves, so that no checkpoint, however old or foreign, gives a wrong result.
func (c *Collection) isIndexed(d *storedDocument) bool {
	if c.index == nil {
		return false
	}
	indexed, err := c.index.Vector(int64(d.number))
	if err != nil || len(indexed) != len(d.vector) {
		return false
	}
	if metrics[c.settings.Metric] != lotusfilter.Cosine {
		return slices.Equal(indexed, d.vector)
	}
	factor := 1 / math.Sqrt(float64(simd.Dot(d.vector, d.vector)))
	return simd.ScaledSquaredL2(indexed, d.vector, 1, float32(factor)) < 1e-10
}

// catchUp applies to the checkpoint's index the changes that came after it.
func (c *Collection) catchUp(ctx context.Context) error {
	info := c.index.Info()
	if info.Dim != c.settings.Dim || info.Metric != metrics[c.settings.Metric] || info.Named {
		return fmt.Errorf("%s is of another collection", checkpointName)
	}
	missing, err := c.loadCatalog(ctx)
	if err != nil {
		return err
	}
	candidates, err := c.store.listCheckpointNumbers(uint64(info.NextID))
	if err != nil {
		return err
	}
	c.catalog.nextNumber = max(c.catalog.nextNumber, uint64(info.NextID))
	batch := lotusfilter.Batch{Items: listItems(missing), Delete: listIDs(roaring64.AndNot(candidates, c.catalog.live))}
	if len(batch.IDs)+len(batch.Delete) > 0 {
		if _, err := c.index.Apply(ctx, batch); err != nil {
			return err
		}
	}
	if count := c.index.Info().IDs; count != len(c.catalog.records) {
		return fmt.Errorf("%s has %d vectors for %d documents", checkpointName, count, len(c.catalog.records))
	}
	c.checkpoints.changeCount.Store(int64(len(batch.IDs) + len(batch.Delete)))
	return nil
}
