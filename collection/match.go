package collection

import (
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/lotusfilter/lotusfilter"
)

// A match is the documents that a filter admits in one version of a catalog. It does not change.
type match struct {
	condition condition
	numbers   *roaring64.Bitmap
	// getSet returns the numbers in the form that the index can scan.
	getSet              func() *lotusfilter.Set
	nextNumber, version uint64
	size                int // in about bytes
}

// A matchCache holds the matches of recent filters, by their JSON.
type matchCache struct {
	sync.Mutex
	matches map[string]*match
	size    int
}

const (
	maxCacheSize = 64 << 20
	// After more upserts than this, a filter is evaluated again on the whole catalog.
	maxRecentCount = 256
)

// findMatch evaluates a filter. If it has done so for an earlier version, it
// examines only the documents that were upserted since.
func (c *catalog) findMatch(filter any) (*match, error) {
	encoded, err := encodeFilter(filter)
	if err != nil {
		return nil, err
	}
	c.matches.Lock()
	earlier := c.matches.matches[encoded]
	c.matches.Unlock()

	m := &match{nextNumber: c.nextNumber, version: c.version}
	switch {
	case earlier != nil && earlier.version == c.version:
		return earlier, nil
	case earlier != nil && c.nextNumber-earlier.nextNumber <= maxRecentCount:
		recent := newCatalog()
		for number := earlier.nextNumber; number < c.nextNumber; number++ {
			if r, isLive := c.records[number]; isLive {
				recent.add(r)
			}
		}
		m.condition, m.numbers = earlier.condition, roaring64.And(earlier.numbers, c.live)
		m.numbers.Or(m.condition(recent))
	default:
		if m.condition, err = parseFilter(encoded); err != nil {
			return nil, err
		}
		m.numbers = m.condition(c)
	}
	m.getSet = sync.OnceValue(func() *lotusfilter.Set { return lotusfilter.NewIDSet(listIDs(m.numbers)...) })
	m.size = 1024 + 16*len(encoded) + int(m.numbers.GetSizeInBytes())
	if c.isSelective(m) {
		m.size += 32 * int(m.numbers.GetCardinality())
	}
	c.matches.put(encoded, m)
	return m, nil
}

// isSelective says whether the index should get a match as a list, which it may then scan.
// For a larger one it traverses the graph, and making the list would take longer than that.
func (c *catalog) isSelective(m *match) bool {
	return int(m.numbers.GetCardinality()) <= len(c.records)/5
}

// put evicts random matches while the cache is too large.
func (c *matchCache) put(encoded string, m *match) {
	c.Lock()
	defer c.Unlock()
	if c.matches == nil {
		c.matches = map[string]*match{}
	}
	if replaced := c.matches[encoded]; replaced != nil {
		c.size -= replaced.size
	}
	c.matches[encoded], c.size = m, c.size+m.size
	for other, evicted := range c.matches {
		if c.size <= maxCacheSize {
			break
		}
		delete(c.matches, other)
		c.size -= evicted.size
	}
}

// listIDs returns numbers as the index's ids.
func listIDs(numbers *roaring64.Bitmap) []int64 {
	ids := make([]int64, 0, numbers.GetCardinality())
	for _, number := range numbers.ToArray() {
		ids = append(ids, int64(number))
	}
	return ids
}
