package collection

import (
	"fmt"
	"io"
	"iter"

	"go.etcd.io/bbolt"
)

// Get returns a document as it was upserted, or an error that wraps [ErrNotFound].
func (c *Collection) Get(id string) (document Document, err error) {
	err = c.store.readDocuments(func(documents *bbolt.Bucket) error {
		value := documents.Get([]byte(id))
		if value == nil {
			return newNotFoundError(id)
		}
		document, err = decodeDocument([]byte(id), value)
		return err
	})
	return document, err
}

func newNotFoundError(id string) error { return fmt.Errorf("document %.60q is %w", id, ErrNotFound) }

func decodeDocument(id, value []byte) (Document, error) {
	var d storedDocument
	err := d.decode(id, value)
	return Document{ID: d.id, Vector: d.vector, Attributes: decodeAttributes(d.attributes)}, err
}

// All yields the documents in the order of their ids, as they are when the loop starts.
// It stops after an error. Close waits for the loop to end.
func (c *Collection) All() iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		err := c.store.readDocuments(func(documents *bbolt.Bucket) error {
			cursor := documents.Cursor()
			for id, value := cursor.First(); id != nil; id, value = cursor.Next() {
				if document, err := decodeDocument(id, value); err != nil || !yield(document, nil) {
					return err
				}
			}
			return nil
		})
		if err != nil {
			yield(Document{}, err)
		}
	}
}

// Backup writes a consistent copy of the collection, while searches and writes continue.
// To restore it, save it as documents.db in a new directory, and open that.
func (c *Collection) Backup(w io.Writer) error {
	return c.store.readDocuments(func(documents *bbolt.Bucket) error {
		_, err := documents.Tx().WriteTo(w)
		return err
	})
}
