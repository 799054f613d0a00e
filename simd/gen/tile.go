package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The shape of simd's tile and columns, in bytes.
const (
	tileRows = 8
	tileCols = 32
	quad     = 4
	rowBytes = 4 * tileCols // a row of results, or one quad of a panel

	tileEstimates = tileRows * rowBytes
	tileNear      = 2 * tileRows * rowBytes
	tileStep      = tileNear + 4*tileRows
	tileNorm      = tileStep + 4*tileRows
	tileMargin    = tileNorm + 4*tileRows
	tileRadius    = tileMargin + 4*tileRows
	tileBias      = tileRadius + 4*tileRows

	columnStep   = 0
	columnNorm   = 1 * rowBytes
	columnMargin = 2 * rowBytes
	columnRadius = 3 * rowBytes
)

// The kernels get a tile and its columns as pointers to their first values.
const dotsSignature = "func(t *int32, rows []int8, panel []uint8)"

// rowStride returns the length of one row's code, and three times that.
func rowStride() (stride, triple reg.Register) {
	stride, triple = length("rows"), GP64()
	SHRQ(Imm(3), stride)
	LEAQ(Mem{Base: stride, Index: stride, Scale: 2}, triple)
	return stride, triple
}

func fourRows(first, stride, triple reg.Register) []Mem {
	return []Mem{
		{Base: first},
		{Base: first, Index: stride, Scale: 1},
		{Base: first, Index: stride, Scale: 2},
		{Base: first, Index: triple, Scale: 1},
	}
}

// tileDotsAVX512 keeps the whole tile in sixteen registers.
func tileDotsAVX512() {
	function("tileDotsAVX512", dotsSignature)
	upper, lower, panel, n := base("rows"), GP64(), base("panel"), GP64()
	stride, triple := rowStride()
	LEAQ(Mem{Base: upper, Index: stride, Scale: 4}, lower)
	MOVQ(stride, n)
	sums := avx512.zeroes(2 * tileRows)
	while("quads", n, quad, func() {
		left, right := ZMM(), ZMM()
		VMOVDQU32(Mem{Base: panel}, left)
		VMOVDQU32(Mem{Base: panel, Disp: 64}, right)
		for i, row := range append(fourRows(upper, stride, triple), fourRows(lower, stride, triple)...) {
			code := avx512.broadcast(row)
			VPDPBUSD(code, left, sums[2*i])
			VPDPBUSD(code, right, sums[2*i+1])
		}
		ADDQ(Imm(quad), upper)
		ADDQ(Imm(quad), lower)
		ADDQ(U32(rowBytes), panel)
	})
	dots := Load(Param("t"), GP64())
	for i, sum := range sums {
		VMOVDQU32(sum, Mem{Base: dots, Disp: 64 * i})
	}
	VZEROUPPER()
	RET()
}

// tileDotsAVX2 has registers for a quarter of the tile at a time. It adds two
// quads' products as 16-bit values, which saves one multiplication in four.
func tileDotsAVX2() {
	function("tileDotsAVX2", dotsSignature)
	ones := GLOBL("wordOnes", RODATA|NOPTR)
	for i := range 4 {
		DATA(8*i, U64(0x0001_0001_0001_0001))
	}
	stride, triple := rowStride()
	dots, firstRow := Load(Param("t"), GP64()), base("rows")
	rowsLeft, bytesLeft := GP64(), GP64()
	MOVQ(U32(tileRows), rowsLeft)
	while("rows", rowsLeft, 4, func() {
		MOVQ(U32(rowBytes), bytesLeft)
		while("columns", bytesLeft, 64, func() {
			panel, row, n := base("panel"), GP64(), GP64()
			LEAQ(Mem{Base: panel, Index: bytesLeft, Scale: 1, Disp: -64}, panel)
			MOVQ(firstRow, row)
			MOVQ(stride, n)
			sums := avx2.zeroes(8)
			while("quads", n, 2*quad, func() {
				var cols [2][2]reg.VecVirtual // by half, then by quad
				for i := range 4 {
					cols[i%2][i/2] = YMM()
					VMOVDQU(Mem{Base: panel, Disp: 32*(i%2) + rowBytes*(i/2)}, cols[i%2][i/2])
				}
				for i, address := range fourRows(row, stride, triple) {
					first, second := avx2.broadcast(address), avx2.broadcast(address.Offset(quad))
					for half, col := range cols {
						u, v := YMM(), YMM()
						VPMADDUBSW(first, col[0], u)
						VPMADDUBSW(second, col[1], v)
						VPADDW(v, u, u)
						VPMADDWD(ones, u, u)
						VPADDD(u, sums[2*i+half], sums[2*i+half])
					}
				}
				ADDQ(Imm(2*quad), row)
				ADDQ(U32(2*rowBytes), panel)
			})
			for i, sum := range sums {
				VMOVDQU(sum, Mem{Base: dots, Index: bytesLeft, Scale: 1, Disp: rowBytes*(i/2) + 32*(i%2) - 64})
			}
		})
		LEAQ(Mem{Base: firstRow, Index: stride, Scale: 4}, firstRow)
		ADDQ(U32(4*rowBytes), dots)
	})
	VZEROUPPER()
	RET()
}

func (set isa) tileBounds() {
	function("tileBounds"+set.name, "func(t *int32, cols *float32) uint32")
	results, terms, cols := Load(Param("t"), GP64()), Load(Param("t"), GP64()), Load(Param("cols"), GP64())
	anyNear, n := GP32(), GP64()
	XORL(anyNear, anyNear)
	MOVQ(U32(tileRows), n)
	while("rows", n, 1, func() {
		term := func(field int) reg.VecVirtual { return set.broadcast(Mem{Base: terms, Disp: field}) }
		bias, step, norm, margin, radius := term(tileBias), term(tileStep), term(tileNorm), term(tileMargin), term(tileRadius)
		near := GP32()
		XORL(near, near)
		for lane := 0; lane < tileCols; lane += set.lanes {
			column := func(field int) Mem { return Mem{Base: cols, Disp: field + 4*lane} }
			estimate, limit := set.vec(), set.vec()
			VPADDD(Mem{Base: results, Disp: 4 * lane}, bias, estimate)
			VCVTDQ2PS(estimate, estimate)
			VMULPS(column(columnStep), estimate, estimate)
			VFMADD213PS(column(columnNorm), step, estimate)
			VADDPS(norm, estimate, estimate)
			VMOVUPS(estimate, Mem{Base: results, Disp: tileEstimates + 4*lane})
			VMAXPS(column(columnRadius), radius, limit)
			VADDPS(margin, limit, limit)
			VADDPS(column(columnMargin), limit, limit)
			VMULPS(limit, limit, limit)
			bits := set.compareLessOrEqual(estimate, limit)
			SHLL(Imm(uint64(lane)), bits)
			ORL(bits, near)
		}
		MOVL(near, Mem{Base: terms, Disp: tileNear})
		ORL(near, anyNear)
		ADDQ(U32(rowBytes), results)
		ADDQ(Imm(4), terms)
	})
	Store(anyNear, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

// compareLessOrEqual returns a bit for each lane in which a ≤ b. It may overwrite b.
func (set isa) compareLessOrEqual(a, b reg.VecVirtual) reg.Register {
	const lessOrEqual = 2
	bits := GP32()
	if set.lanes == avx2.lanes {
		VCMPPS(Imm(lessOrEqual), b, a, b)
		VMOVMSKPS(b, bits)
	} else {
		mask := K()
		VCMPPS(Imm(lessOrEqual), b, a, mask)
		KMOVW(mask, bits)
	}
	return bits
}
