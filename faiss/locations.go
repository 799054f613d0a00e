//go:build cgo && !nofaiss

package faiss

// #include "shim.h"
import "C"

import (
	"sync"
	"unsafe"
)

// locationCache maps labels to storage locations. An add moves no vector, and a removal
// only those after it in its list, so the cache is updated by reading the end of each list.
type locationCache struct {
	mu      sync.Mutex // among readers of the index
	byLabel map[int64]int64
	listed  []int64 // how many entries of each list are recorded
	count   int     // how many vectors are
}

func (c *locationCache) reset() {
	c.byLabel, c.count = nil, 0
	clear(c.listed)
}

// recordRemoval follows a removal, which has lowered c.listed.
func (c *locationCache) recordRemoval(labels []int64) {
	for _, label := range labels {
		delete(c.byLabel, label)
	}
	c.count = 0
	for _, count := range c.listed {
		c.count += int(count)
	}
}

// appendEntries appends the entries of those labels that the index has. It needs the read lock.
func (ix *Index) appendEntries(entries []C.lotus_entry, labels ...int64) ([]C.lotus_entry, error) {
	if ix.traits.labelled {
		if err := ix.updateLocations(); err != nil {
			return nil, err
		}
	}
	for _, label := range labels {
		location, found := label, label >= 0 && label < int64(ix.count())
		if ix.traits.labelled {
			location, found = ix.locations.byLabel[label]
		}
		if found {
			entries = append(entries, C.lotus_entry{label: C.int64_t(label), location: C.int64_t(location)})
		}
	}
	return entries, nil
}

// updateLocations completes the cache, which then stays as it is until the index changes.
func (ix *Index) updateLocations() error {
	c := &ix.locations
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.count == ix.count() {
		return nil
	}
	// A copy that shares an entry lengthens no list, so the cache must be rebuilt.
	if c.count > ix.count() || ix.traits.deduplicates {
		c.reset()
	}
	entries := make([]C.lotus_entry, ix.count()-c.count)
	if err := shimError(C.lotus_list_added(*ix.ptr, int64s(c.listed), C.int64_t(len(entries)), unsafe.SliceData(entries))); err != nil {
		c.reset()
		return err
	}
	if c.byLabel == nil {
		c.byLabel = make(map[int64]int64, len(entries))
	}
	for _, entry := range entries {
		c.byLabel[int64(entry.label)] = int64(entry.location)
	}
	c.count = ix.count()
	return nil
}
