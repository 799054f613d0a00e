package simd

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/lotusfilter/lotusfilter/internal/prefetch"
)

// A tile is the unit of work of the kernels: its inner products stay in registers.
// Assembly cannot be preempted, so each call does just one.
const (
	tileRows = 8
	tileCols = 32
	// quad is how many dimensions one lane multiplies and adds at a time.
	quad = 4
)

// tile is shared with the assembly, which gen lays out to match.
type tile struct {
	dots      [tileRows][tileCols]int32
	estimates [tileRows][tileCols]float32
	near      [tileRows]uint32 // a bit for each column that may be in range
	step      [tileRows]float32
	norm      [tileRows]float32
	margin    [tileRows]float32
	radius    [tileRows]float32
	bias      [tileRows]int32
}

// columns holds the terms of one tile's columns.
type columns struct {
	step, norm, margin, radius [tileCols]float32
}

// A Block is a set of vectors, its columns, packed for range search. A few
// hundred columns keep it in the L2 cache while any number of rows are compared with it.
// The zero value is empty. A Block serves one goroutine at a time.
type Block struct {
	tile    tile
	size    int
	stride  int
	panels  []uint8 // for each tile: for each quad of dimensions: each column's
	columns []columns
	rows    []int8
}

// Pack makes the given members of c the block's columns, with infinite radius.
func (b *Block) Pack(c *Codes, members []uint32) {
	tiles := (len(members) + tileCols - 1) / tileCols
	b.size, b.stride = len(members), c.stride
	b.panels = cacheAligned(b.panels, tiles*tileCols*c.stride)
	b.columns = slices.Grow(b.columns[:0], tiles)[:tiles]
	b.rows = slices.Grow(b.rows[:0], tileRows*c.stride)[:tileRows*c.stride]
	// To add the offset to four codes at once, drop the bits above it and flip its own.
	flip, keep := uint32(c.offset)*0x01010101, uint32(2*c.offset-1)*0x01010101
	for col, member := range members {
		lane := col % tileCols
		panel := b.panel(col / tileCols)[lane*quad:]
		code := c.code(int(member))
		raw := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(code))), len(code))
		for d := 0; d < len(raw); d += 2 * quad {
			two := binary.LittleEndian.Uint64(raw[d:])
			to := (*[tileCols*quad + quad]uint8)(panel[d*tileCols:])
			binary.LittleEndian.PutUint32(to[:], uint32(two)&keep^flip)
			binary.LittleEndian.PutUint32(to[tileCols*quad:], uint32(two>>32)&keep^flip)
		}
		terms, to := c.terms[member], &b.columns[col/tileCols]
		to.step[lane], to.norm[lane], to.margin[lane] = -2*terms.step, terms.norm, terms.margin
		to.radius[lane] = float32(math.Inf(1))
	}
}

// SetRadius sets the Euclidean (not squared) radius of a column. It may be
// called during a search.
func (b *Block) SetRadius(col int, radius float32) {
	b.columns[col/tileCols].radius[col%tileCols] = radius
}

// Search calls visit for every pair of a row of c and a column that is no
// farther apart than the larger of their radii, and for some that are slightly
// farther. The estimate is the squared distance between their codes. Pairs come
// in an order that depends only on the arguments.
func (b *Block) Search(c *Codes, rows []uint32, radius func(row uint32) float32, visit func(row uint32, col int, estimate float32)) {
	t := &b.tile
	for len(rows) > 0 {
		group := rows[:min(tileRows, len(rows))]
		rows = rows[len(group):]
		b.load(c, group, rows)
		for i, row := range group {
			t.radius[i] = radius(row)
		}
		for p := range b.columns {
			if !b.compute(p) {
				continue
			}
			used := uint32(uint64(1)<<min(tileCols, b.size-p*tileCols) - 1)
			for i, row := range group {
				if t.near[i]&used == 0 {
					continue
				}
				for near := t.near[i] & used; near != 0; near &= near - 1 {
					lane := bits.TrailingZeros32(near)
					visit(row, p*tileCols+lane, t.estimates[i][lane])
				}
				t.radius[i] = radius(row)
			}
		}
	}
}

// Estimate sets dst[i*n+col] to the squared distance between the codes of
// rows[i] and of each of the block's n columns from firstCol on. It may set
// some of those before it too.
func (b *Block) Estimate(dst []float32, c *Codes, rows []uint32, firstCol int) {
	for first := 0; first < len(rows); first += tileRows {
		group := rows[first:min(first+tileRows, len(rows))]
		b.load(c, group, rows[first+len(group):])
		for p := firstCol / tileCols; p < len(b.columns); p++ {
			b.compute(p)
			for i := range group {
				copy(dst[(first+i)*b.size:][p*tileCols:b.size], b.tile.estimates[i][:])
			}
		}
	}
}

// load makes group the tile's rows, and prefetches those that come next.
func (b *Block) load(c *Codes, group, next []uint32) {
	mustMatch(c.stride, b.stride)
	t := &b.tile
	for i, row := range group {
		copy(b.rows[i*b.stride:], c.code(int(row)))
		terms := c.terms[row]
		t.step[i], t.norm[i], t.margin[i], t.bias[i] = terms.step, terms.norm, terms.margin, terms.bias
	}
	for _, row := range next[:min(tileRows, len(next))] {
		prefetch.All(c.terms[row : row+1])
		prefetch.All(c.code(int(row)))
	}
}

// compute fills the tile for panel p and reports whether any pair is near.
func (b *Block) compute(p int) bool {
	return computeTile(&b.tile, b.rows, b.panel(p), &b.columns[p])
}

func (b *Block) panel(p int) []uint8 {
	size := tileCols * b.stride
	return b.panels[p*size:][:size]
}

const cacheLine = 64

// cacheAligned returns n bytes that start on a cache line, in buf if they fit:
// a wide load that straddles two lines costs two.
func cacheAligned(buf []uint8, n int) []uint8 {
	if n <= cap(buf) {
		return buf[:n]
	}
	buf = make([]uint8, n+cacheLine)
	address := uintptr(unsafe.Pointer(&buf[0]))
	return buf[-address%cacheLine:][:n]
}
