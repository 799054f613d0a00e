package space

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// A Neighbor is a row and its distance, packed so that nearer ones are smaller.
type Neighbor uint64

// NewNeighbor packs a row and its distance.
func NewNeighbor(row uint32, distance float32) Neighbor {
	bits := math.Float32bits(distance)
	bits ^= uint32(int32(bits)>>31) | 1<<31 // negative floats order backwards
	return Neighbor(bits)<<32 | Neighbor(row)
}

// Row returns the neighbour's row.
func (n Neighbor) Row() uint32 { return uint32(n) }

// Distance returns the neighbour's distance.
func (n Neighbor) Distance() float32 {
	bits := uint32(n >> 32)
	return math.Float32frombits(bits ^ (^uint32(int32(bits)>>31) | 1<<31))
}

// A Heap keeps the nearest neighbours that fit its capacity. Once full, it is a max-heap.
type Heap []Neighbor

func newHeaps(n, k int) []Heap {
	heaps := make([]Heap, n)
	for i := range heaps {
		heaps[i] = make(Heap, 0, k)
	}
	return heaps
}

// Offer reports whether the heap is full and its farthest neighbour changed.
func (h *Heap) Offer(n Neighbor) bool {
	heap := *h
	if len(heap) < cap(heap) {
		*h = append(heap, n)
		if len(*h) < cap(heap) {
			return false
		}
		slices.Sort(*h)
		slices.Reverse(*h)
		return true
	}
	if n >= heap[0] {
		return false
	}
	parent := 0
	for child := 1; child < len(heap); child = 2*parent + 1 {
		larger := heap[child]
		if child+1 < len(heap) && heap[child+1] > larger {
			child, larger = child+1, heap[child+1]
		}
		if larger <= n {
			break
		}
		heap[parent], parent = larger, child
	}
	heap[parent] = n
	return true
}

// SelectLowest returns the k lowest distances as a heap in buffer, each with its index as its row.
func SelectLowest(buffer []Neighbor, distances []float32, k int) Heap {
	lowest, limit := Heap(slices.Grow(buffer[:0], k)[:0:k]), float32(math.Inf(1))
	for i, distance := range distances {
		if distance < limit && lowest.Offer(NewNeighbor(uint32(i), distance)) {
			limit = lowest[0].Distance()
		}
	}
	return lowest
}

// SortLowest moves the k nearest of distinct neighbours to the front, in order. It is a quicksort
// that skips the other parts, and whose partition has no branch to mispredict.
func SortLowest(neighbors []Neighbor, k int) {
	const maxUnpartitioned = 12
	for k > 0 && len(neighbors) > maxUnpartitioned {
		last := len(neighbors) - 1
		pivotIndex := rand.IntN(last)
		pivot, lowCount := neighbors[pivotIndex], 0
		neighbors[pivotIndex] = neighbors[last]
		for i, n := range neighbors[:last] {
			neighbors[i], neighbors[lowCount] = neighbors[lowCount], n
			_, isLow := bits.Sub64(uint64(n), uint64(pivot), 0)
			lowCount += int(isLow)
		}
		neighbors[last], neighbors[lowCount] = neighbors[lowCount], pivot
		SortLowest(neighbors[:lowCount], k)
		neighbors, k = neighbors[lowCount+1:], k-lowCount-1
	}
	if k > 0 {
		slices.Sort(neighbors)
	}
}
