package collection

import (
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/tidwall/btree"
)

// A column is the index of one attribute.
type column struct {
	name        string
	recordCount int
	build       sync.Once
	postings    *btree.BTreeG[*posting] // nil until a filter needs them
}

// A posting holds the numbers of the records that have one key.
type posting struct {
	key
	// While only one record has had the key, as is usual for a time, numbers is nil.
	first   uint64
	numbers *roaring64.Bitmap
}

func (c *column) add(r record) {
	for _, value := range findAttribute(r.attributes, c.name).Array() {
		k, _ := parseKey(value) // it was checked before it was stored
		added := &posting{key: k, first: r.number}
		switch p, found := c.postings.Get(added); {
		case !found:
			added.text = strings.Clone(k.text) // it may outlive the record
			c.postings.Set(added)
		case p.numbers == nil:
			p.numbers = roaring64.BitmapOf(p.first, r.number)
		default:
			p.numbers.Add(r.number)
		}
	}
}

func (c *column) remove(r record) {
	for _, value := range findAttribute(r.attributes, c.name).Array() {
		k, _ := parseKey(value)
		p, found := c.postings.Get(&posting{key: k}) // a list may repeat an item
		if found && (p.numbers == nil || p.numbers.CheckedRemove(r.number) && p.numbers.IsEmpty()) {
			c.postings.Delete(p)
		}
	}
}

// A keyRange is the keys from first to last.
type keyRange struct{ first, last key }

// find returns the numbers of the records that have a key in one of the ranges. Calls may be concurrent.
func (c *column) find(records map[uint64]record, ranges []keyRange) *roaring64.Bitmap {
	c.build.Do(func() {
		c.postings = btree.NewBTreeGOptions(func(a, b *posting) bool { return compareKeys(a.key, b.key) < 0 }, btree.Options{NoLocks: true})
		for _, r := range records {
			c.add(r)
		}
	})
	numbers := roaring64.New()
	operands := []*roaring64.Bitmap{numbers}
	for _, r := range ranges {
		c.postings.Ascend(&posting{key: r.first}, func(p *posting) bool {
			switch {
			case compareKeys(p.key, r.last) > 0:
				return false
			case p.numbers == nil:
				numbers.Add(p.first)
			default:
				operands = append(operands, p.numbers)
			}
			return true
		})
	}
	if len(operands) > 16 { // ParOr is linear in their sizes, where repeated Or is quadratic
		return roaring64.ParOr(1, operands...)
	}
	return roaring64.FastOr(operands...)
}
