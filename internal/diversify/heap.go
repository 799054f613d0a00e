package diversify

import (
	"math"

	"github.com/lotusfilter/lotusfilter/internal/space"
)

// A heapEntry is a candidate with the score that it had when it was last evaluated.
// Entries order as integers: deferred ones last, then by score, and then by index.
type heapEntry uint64

const (
	deferredBit  heapEntry = 1 << 63
	maxHeapEntry heapEntry = math.MaxUint64
)

func newHeapEntry(index int, score float32, deferred bool) heapEntry {
	// The shifts free the top bit, and leave the index in the low 16.
	entry := heapEntry(space.NewNeighbor(uint32(index)<<1, score) >> 1)
	if deferred {
		entry |= deferredBit
	}
	return entry
}

func (e heapEntry) index() int       { return int(uint16(e)) }
func (e heapEntry) isDeferred() bool { return e&deferredBit != 0 }

// A scoreHeap is a binary min-heap. Among dense data, the calls through
// container/heap's interface would take a quarter of the rule's time.
type scoreHeap []heapEntry

func (h *scoreHeap) push(entry heapEntry) {
	*h = append(*h, entry)
	h.siftUp(len(*h)-1, entry)
}

// siftUp stores entry in the free slot, or as far above it as it belongs.
func (h scoreHeap) siftUp(slot int, entry heapEntry) {
	for slot > 0 && entry < h[(slot-1)/2] {
		h[slot] = h[(slot-1)/2]
		slot = (slot - 1) / 2
	}
	h[slot] = entry
}

// pop moves the slot that the root frees down to a leaf, and fills it with the last entry.
func (h *scoreHeap) pop() heapEntry {
	heap := *h
	root, last := heap[0], len(heap)-1
	slot := 0
	for child := 1; child < last; child = 2*slot + 1 {
		if child+1 < last && heap[child+1] < heap[child] {
			child++
		}
		heap[slot], slot = heap[child], child
	}
	heap.siftUp(slot, heap[last])
	*h = heap[:last]
	return root
}
