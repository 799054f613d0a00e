package collection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"go.etcd.io/bbolt"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// A Batch is one change to a collection. Its deletes come before its upserts, so
// one batch can replace all the chunks of a page.
type Batch struct {
	// Upsert holds documents to add, or to replace those that have their ids.
	Upsert []Document
	// Delete holds ids. Those that no document has are ignored.
	Delete []string
	// DeleteWhere, if assigned, is a [Filter] or its JSON as a json.RawMessage.
	DeleteWhere any
}

// A change is a batch that has been checked and numbered.
type change struct {
	added    []storedDocument // sorted by id
	removed  *roaring64.Bitmap
	settings settings
}

// Apply applies a batch atomically, and returns the number of documents that it deleted
// and did not upsert again. When it returns nil, the batch is on disk and searches see
// it. Otherwise nothing has changed.
func (c *Collection) Apply(ctx context.Context, batch Batch) (deletedCount int, err error) {
	select {
	case c.writing <- struct{}{}:
		defer func() { <-c.writing }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	if c.isClosed {
		return 0, ErrClosed
	}
	change, deletedCount, err := c.resolve(batch)
	if err != nil || len(change.added) == 0 && change.removed.IsEmpty() {
		return 0, err
	}

	// The index goes first, since a commit cannot be undone. Searches ignore the
	// numbers that the catalog lacks, so they see nothing until it is published.
	index, err := c.addToIndex(ctx, change)
	if err != nil {
		return 0, err
	}
	if err = ctx.Err(); err == nil {
		err = c.commit(change)
	}
	if err != nil {
		return 0, errors.Join(err, c.abandon(change, index))
	}
	c.publish(change, index)
	c.collectGarbage()
	c.checkpoints.noteChanges(len(change.added)+deletedCount, len(c.catalog.records))
	return deletedCount, nil
}

func (c *Collection) resolve(batch Batch) (_ *change, deletedCount int, err error) {
	change := &change{removed: roaring64.New(), settings: c.settings}
	if batch.DeleteWhere != nil {
		m, err := c.catalog.findMatch(batch.DeleteWhere)
		if err != nil {
			return nil, 0, err
		}
		change.removed.Or(m.numbers)
	}
	remove := func(id string) (found bool) {
		number, found := c.catalog.numbers[id]
		if found {
			change.removed.Add(number)
		}
		return found
	}
	for _, id := range batch.Delete {
		remove(id)
	}
	for i, document := range batch.Upsert {
		change.settings.Dim = cmp.Or(change.settings.Dim, len(document.Vector))
		attributes, err := encodeAttributes(document.Attributes)
		if err := cmp.Or(checkID(document.ID), change.settings.checkVector(document.Vector), err); err != nil {
			return nil, 0, invalidf("document %.60q: %w", document.ID, err)
		}
		change.added = append(change.added, storedDocument{record{c.catalog.nextNumber + uint64(i), strings.Clone(document.ID), attributes}, document.Vector})
		if remove(document.ID) {
			deletedCount--
		}
	}
	// bbolt inserts sorted keys in linear time, and others in quadratic time.
	slices.SortFunc(change.added, func(a, b storedDocument) int { return strings.Compare(a.id, b.id) })
	for i := 1; i < len(change.added); i++ {
		if id := change.added[i].id; id == change.added[i-1].id {
			return nil, 0, invalidf("document %.60q is upserted twice", id)
		}
	}
	return change, deletedCount + int(change.removed.GetCardinality()), nil
}

func (s *settings) checkVector(vector []float32) error {
	if len(vector) == 0 || len(vector) > space.MaxDim {
		return fmt.Errorf("the vector has %d dimensions, expected 1 to %d", len(vector), space.MaxDim)
	}
	_, err := space.Scale(vector, cmp.Or(s.Dim, len(vector)), metrics[s.Metric] == lotusfilter.Cosine)
	return err
}

// addToIndex returns the index, which is new for the first upsert.
func (c *Collection) addToIndex(ctx context.Context, change *change) (*lotusfilter.Index, error) {
	if len(change.added) == 0 {
		return c.index, nil
	}
	items := listItems(change.added)
	if c.index == nil {
		return c.buildIndex(ctx, change.settings, items)
	}
	return c.index, c.index.Add(ctx, items)
}

// listItems sorts documents by number, because the index prefers the first of identical vectors.
func listItems(documents []storedDocument) (items lotusfilter.Items) {
	for _, d := range slices.SortedFunc(slices.Values(documents), func(a, b storedDocument) int { return cmp.Compare(a.number, b.number) }) {
		items.IDs, items.Vectors = append(items.IDs, int64(d.number)), append(items.Vectors, d.vector)
	}
	return items
}

func (c *Collection) buildIndex(ctx context.Context, s settings, items lotusfilter.Items) (*lotusfilter.Index, error) {
	return lotusfilter.Build(ctx, items.Vectors, lotusfilter.Config{Metric: metrics[s.Metric], Dim: s.Dim, IDs: items.IDs, Progress: c.progress})
}

func (c *Collection) commit(change *change) error {
	return c.store.db.Update(func(tx *bbolt.Tx) error {
		documents := tx.Bucket(documentsBucket)
		documents.FillPercent = 0.9 // a page holds only a few documents
		for _, number := range change.removed.ToArray() {
			if err := documents.Delete([]byte(c.catalog.records[number].id)); err != nil {
				return err
			}
		}
		for _, d := range change.added {
			if err := documents.Put([]byte(d.id), d.encode()); err != nil {
				return err
			}
		}
		if change.settings == c.settings {
			return nil
		}
		return putSettings(tx, change.settings)
	})
}

// abandon takes an uncommitted change out of the index. Its numbers are
// not used again, since a checkpoint may already have them.
func (c *Collection) abandon(change *change, index *lotusfilter.Index) error {
	if index != c.index {
		return index.Close()
	}
	c.mu.Lock()
	first := c.catalog.nextNumber
	c.catalog.nextNumber += uint64(len(change.added))
	c.garbage.AddRange(first, c.catalog.nextNumber)
	c.mu.Unlock()
	c.collectGarbage()
	return nil
}

func (c *Collection) publish(change *change, index *lotusfilter.Index) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settings, c.index = change.settings, index
	c.garbage.Or(change.removed)
	for _, number := range change.removed.ToArray() {
		c.catalog.remove(number)
	}
	for _, d := range change.added {
		c.catalog.add(d.record)
	}
}

// collectGarbage deletes it from the index. If that fails it stays invisible, and the next write retries.
func (c *Collection) collectGarbage() {
	if c.garbage.IsEmpty() {
		return
	}
	if _, err := c.index.Apply(context.Background(), lotusfilter.Batch{Delete: listIDs(c.garbage)}); err != nil {
		c.logger.Warn("deleting from the index failed", "count", c.garbage.GetCardinality(), "error", err)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.garbage.Clear()
}
