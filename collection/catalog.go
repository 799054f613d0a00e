package collection

import (
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/tidwall/gjson"
)

// A record is one version of a document, without its vector. Its number is its id in the
// index. Every upsert takes a new number, so a number always means the same contents.
type record struct {
	number     uint64
	id         string
	attributes string // as JSON
}

// A catalog holds the records in memory, and indexes their attributes. Its
// methods may run concurrently, except for add and remove.
type catalog struct {
	records map[uint64]record
	numbers map[string]uint64 // by id
	live    *roaring64.Bitmap
	columns map[string]*column
	// nextNumber is above every number that has been used. version counts the changes.
	nextNumber, version uint64

	matches matchCache
}

func newCatalog() *catalog {
	return &catalog{records: map[uint64]record{}, numbers: map[string]uint64{}, live: roaring64.New(), columns: map[string]*column{}}
}

func (c *catalog) add(r record) {
	c.records[r.number], c.numbers[r.id] = r, r.number
	c.live.Add(r.number)
	c.nextNumber, c.version = max(c.nextNumber, r.number+1), c.version+1
	for name := range gjson.Parse(r.attributes).Keys() {
		col := c.columns[name.Str]
		if col == nil {
			col = &column{name: strings.Clone(name.Str)}
			c.columns[col.name] = col
		}
		if col.recordCount++; col.postings != nil {
			col.add(r)
		}
	}
}

func (c *catalog) remove(number uint64) {
	r := c.records[number]
	delete(c.records, number)
	delete(c.numbers, r.id)
	c.live.Remove(number)
	c.version++
	for name := range gjson.Parse(r.attributes).Keys() {
		col := c.columns[name.Str]
		if col.recordCount--; col.recordCount == 0 {
			delete(c.columns, name.Str)
		} else if col.postings != nil {
			col.remove(r)
		}
	}
}

// find returns the numbers of the records whose attribute, or id, has a key in one of the ranges.
func (c *catalog) find(name string, ranges ...keyRange) *roaring64.Bitmap {
	if col := c.columns[name]; col != nil {
		return col.find(c.records, ranges)
	}
	numbers := roaring64.New()
	for _, r := range ranges {
		if number, found := c.numbers[r.first.text]; found && name == idAttribute {
			numbers.Add(number)
		}
	}
	return numbers
}
