package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const prefetchRows = 8 // as in package simd

// rowDots serves the AVX-512 tier too. VPMADDUBSW needs one unsigned operand, so
// the query's signs move to the code; two products of 127·127 fit 16 bits.
func rowDots() {
	function("rowDotsAVX2", "func(dots []int32, query, codes []int8, rows []uint32)")
	dots, rowCount, stride, codes := base("dots"), length("dots"), length("query"), base("codes")
	rows, lastRow := base("rows"), length("rows")
	LEAQ(Mem{Base: rows, Index: lastRow, Scale: 4, Disp: -4}, lastRow)
	ones := YMM()
	VPCMPEQW(ones, ones, ones)
	VPSRLW(Imm(15), ones, ones)
	codeOf := func(row reg.Register) reg.Register {
		address := GP64()
		MOVL(Mem{Base: row}, address.As32())
		IMULQ(stride, address)
		ADDQ(codes, address)
		return address
	}
	while("rows", rowCount, 1, func() {
		laterRow, remaining := GP64(), GP64()
		LEAQ(Mem{Base: rows, Disp: 4 * prefetchRows}, laterRow)
		CMPQ(laterRow, lastRow)
		CMOVQHI(lastRow, laterRow)
		code, laterCode, query, sum := codeOf(rows), codeOf(laterRow), base("query"), avx2.zeroes(1)[0]
		PREFETCHT0(Mem{Base: laterCode, Index: stride, Scale: 1, Disp: -1})
		MOVQ(stride, remaining)
		accumulate := func(q, c reg.VecVirtual) {
			VPSIGNB(q, c, c)
			VPABSB(q, q)
			VPMADDUBSW(c, q, c)
			VPMADDWD(ones, c, c)
			VPADDD(c, sum, sum)
		}
		loop := func(name string, size int) {
			while(name, remaining, uint64(size), func() {
				PREFETCHT0(Mem{Base: laterCode})
				for offset := 0; offset < size; offset += 32 {
					q, c := YMM(), YMM()
					if size < 32 {
						VMOVQ(Mem{Base: query}, q.AsX())
						VMOVQ(Mem{Base: code}, c.AsX())
					} else {
						VMOVDQU(Mem{Base: query, Disp: offset}, q)
						VMOVDQU(Mem{Base: code, Disp: offset}, c)
					}
					accumulate(q, c)
				}
				for _, pointer := range []reg.Register{query, code, laterCode} {
					ADDQ(Imm(uint64(size)), pointer)
				}
			})
		}
		loop("bytes64", 64)
		loop("bytes32", 32)
		loop("bytes8", 8)
		VMOVD(fold(sum, VPADDD), Mem{Base: dots})
		ADDQ(Imm(4), dots)
		ADDQ(Imm(4), rows)
	})
	VZEROUPPER()
	RET()
}
