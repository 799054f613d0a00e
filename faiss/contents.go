//go:build cgo && !nofaiss

package faiss

// #include "shim.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/lotusfilter/lotusfilter/internal/memory"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
)

// batchValues is about how many values are decoded in one call, which then stay in the cache.
const batchValues = 1 << 17

// Contents lists the vectors of an index. It is valid until the index next changes.
type Contents struct {
	// IDs holds the labels: those of an IDMap in the order in which they were added, and
	// any others in ascending order.
	IDs []int64
	// Ordered is false for an IVF whose labels are not 0 to Len−1, and whose lists show
	// that they were added in another order than that of IDs.
	Ordered bool
	// Rows, unless nil, is the index's own storage of the vectors, in the same order. The caller must not change it.
	Rows []float32

	index       *Index
	changeCount int
	entries     []C.lotus_entry
}

// Contents lists the vectors of the index, without decoding them.
func (ix *Index) Contents() (*Contents, error) {
	c := &Contents{index: ix}
	err := ix.read("list contents", func() error {
		const bytesPerID = 24
		if err := memory.Check("listing the ids", bytesPerID*int64(ix.count())); err != nil {
			return err
		}
		var ordered C.bool
		c.changeCount, c.entries = ix.changeCount, make([]C.lotus_entry, ix.count())
		err := shimError(C.lotus_list_all(*ix.ptr, unsafe.SliceData(c.entries), &ordered))
		c.IDs, c.Ordered = listLabels(c.entries), bool(ordered)
		if ix.hasOwnRows() {
			c.Rows = ix.rows()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

func listLabels(entries []C.lotus_entry) []int64 {
	labels := make([]int64, len(entries))
	for i, entry := range entries {
		labels[i] = int64(entry.label)
	}
	return labels
}

// Decode fills flat with the vectors from IDs[first] on. Unless the index is lossless
// they are approximations, and one that cannot decode gives [ErrNoVectors].
func (c *Contents) Decode(first int, flat []float32) error {
	ix := c.index
	return ix.read("get vectors", func() error {
		n := len(flat) / ix.dim()
		switch {
		case ix.changeCount != c.changeCount:
			return errors.New("the index has changed since its contents were listed")
		case first < 0 || n > len(c.entries)-first:
			return fmt.Errorf("%d vectors from index %d on exceed the count of %d", n, first, len(c.entries))
		}
		return ix.decode(c.entries[first:][:n], flat)
	})
}

// ForEachBatch decodes all vectors in batches, on all cores, and calls process with each
// and the index of its first vector. process must not retain the batch.
func (c *Contents) ForEachBatch(ctx context.Context, process func(first int, flat []float32) error) error {
	dim := c.index.dim()
	return parallel.Spans(ctx, 0, len(c.IDs), getBatchSize(dim), func(buffer *[]float32, from, to int) error {
		if c.Rows != nil {
			return process(from, c.Rows[from*dim:to*dim])
		}
		if *buffer == nil {
			*buffer = make([]float32, min(getBatchSize(dim), len(c.IDs))*dim)
		}
		flat := (*buffer)[:(to-from)*dim]
		if err := c.Decode(from, flat); err != nil {
			return err
		}
		return process(from, flat)
	})
}

func getBatchSize(dim int) int { return max(batchValues/dim, 1) }

// RoundTrip returns what vectors would be decoded as, once they were added. For a
// lossless index that is flat itself.
func (ix *Index) RoundTrip(flat []float32) (decoded []float32, err error) {
	const op = "encode vectors"
	err = ix.read(op, func() error {
		if !ix.isTrained() {
			return errUntrained
		}
		return ix.checkRows("vector", flat)
	})
	if err != nil || ix.traits.lossless {
		return flat, err
	}
	if err := memory.Check("decoding the vectors", 4*int64(len(flat))); err != nil {
		return nil, err
	}
	dim, decoded := ix.dim(), make([]float32, len(flat))
	return decoded, parallel.Spans(context.Background(), 0, len(flat)/dim, getBatchSize(dim), func(_ *parallel.None, from, to int) error {
		return ix.read(op, func() error {
			return decodeError(C.lotus_round_trip(*ix.ptr, C.int64_t(to-from), floats(flat[from*dim:]), floats(decoded[from*dim:])))
		})
	})
}
