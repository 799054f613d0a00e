package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// sum emits the body of a function that adds up a term for each pair of
// coordinates of x and y. The term gets the instruction set to use.
func (set isa) sum(term func(set isa, x, y Mem, total reg.Register)) {
	const chains = 4 // hides the latency of the additions
	x, y, n := base("x"), base("y"), length("x")
	loop := func(name string, set isa, totals ...reg.VecVirtual) {
		floats := uint64(len(totals) * set.lanes)
		while(name, n, floats, func() {
			for i, total := range totals {
				term(set, Mem{Base: x, Disp: 4 * set.lanes * i}, Mem{Base: y, Disp: 4 * set.lanes * i}, set.view(total))
			}
			ADDQ(U32(4*floats), x)
			ADDQ(U32(4*floats), y)
		})
	}
	totals := set.zeroes(chains)
	loop("wide", set, totals...)
	VADDPS(totals[1], totals[0], totals[0])
	VADDPS(totals[3], totals[2], totals[2])
	VADDPS(totals[2], totals[0], totals[0])
	if set.lanes > avx2.lanes {
		high := YMM()
		VEXTRACTF32X8(Imm(1), totals[0], high)
		VADDPS(high, totals[0].AsY(), totals[0].AsY())
	}
	loop("narrow", avx2, totals[0])
	Store(fold(totals[0], VADDPS), ReturnIndex(0))
	VZEROUPPER()
	RET()
}

// view returns the part of v that fits this instruction set.
func (set isa) view(v reg.VecVirtual) reg.Register {
	if set.lanes == avx2.lanes {
		return v.AsY()
	}
	return v
}

func (set isa) dot() {
	function("dot"+set.name, "func(x, y []float32) float32")
	set.sum(func(set isa, x, y Mem, total reg.Register) {
		v := set.vec()
		VMOVUPS(x, v)
		VFMADD231PS(y, v, total)
	})
}

func (set isa) scaledL2() {
	function("scaledL2"+set.name, "func(x, y []float32, a, b float32) float32")
	a, b := set.broadcastParam("a"), set.broadcastParam("b")
	set.sum(func(set isa, x, y Mem, total reg.Register) {
		u, v := set.vec(), set.vec()
		VMULPS(x, set.view(a), u)
		VMULPS(y, set.view(b), v)
		VSUBPS(v, u, u)
		VFMADD231PS(u, u, total)
	})
}

func lower() {
	function("lowerAVX2", "func(dst, src []float32)")
	dst, src, n := base("dst"), base("src"), length("dst")
	while("eight", n, 8, func() {
		v := YMM()
		VMOVUPS(Mem{Base: src}, v)
		VMINPS(Mem{Base: dst}, v, v)
		VMOVUPS(v, Mem{Base: dst})
		ADDQ(Imm(32), dst)
		ADDQ(Imm(32), src)
	})
	VZEROUPPER()
	RET()
}

// eachOffset emits a loop that hands body scale·x − center, eight at a time.
func eachOffset(body func(offset reg.VecVirtual)) {
	x, center, n := base("x"), base("center"), length("x")
	scale := avx2.broadcastParam("scale")
	while("eight", n, 8, func() {
		offset := YMM()
		VMULPS(Mem{Base: x}, scale, offset)
		VSUBPS(Mem{Base: center}, offset, offset)
		body(offset)
		ADDQ(Imm(32), x)
		ADDQ(Imm(32), center)
	})
}

func maxOffset() {
	function("maxOffsetAVX2", "func(x, center []float32, scale float32) float32")
	extent, noSign := avx2.zeroes(1)[0], YMM()
	VPCMPEQD(extent, extent, noSign)
	VPSRLD(Imm(1), noSign, noSign)
	eachOffset(func(offset reg.VecVirtual) {
		VANDPS(noSign, offset, offset)
		VPMAXSD(offset, extent, extent) // positive floats order like integers
	})
	Store(fold(extent, VPMAXSD), ReturnIndex(0))
	VZEROUPPER()
	RET()
}

func quantize() {
	function("quantizeAVX2", "func(code []int8, x, center []float32, scale, inverseStep float32) (values, squares int32, residual float32)")
	code, inverseStep := base("code"), avx2.broadcastParam("inverseStep")
	sums := avx2.zeroes(3)
	values, squares, residual := sums[0], sums[1], sums[2]
	eachOffset(func(exact reg.VecVirtual) {
		q, t := YMM(), YMM()
		VMULPS(inverseStep, exact, exact)
		VCVTPS2DQ(exact, q)
		VCVTDQ2PS(q, t)
		VSUBPS(t, exact, exact)
		VFMADD231PS(exact, exact, residual)
		VPADDD(q, values, values)
		VPMULLD(q, q, t)
		VPADDD(t, squares, squares)
		VEXTRACTI128(Imm(1), q, t.AsX())
		VPACKSSDW(t.AsX(), q.AsX(), q.AsX())
		VPACKSSWB(q.AsX(), q.AsX(), q.AsX())
		VMOVQ(q.AsX(), Mem{Base: code})
		ADDQ(Imm(8), code)
	})
	for i, sum := range []reg.VecVirtual{values, squares} {
		result := GP32()
		VMOVD(fold(sum, VPADDD), result)
		Store(result, ReturnIndex(i))
	}
	Store(fold(residual, VADDPS), Return("residual"))
	VZEROUPPER()
	RET()
}
