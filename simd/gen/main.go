// Command gen writes the amd64 kernels of package simd. What each computes is
// defined by its counterpart in portable.go.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An isa is an instruction set, described by its vector size.
type isa struct {
	name  string
	lanes int
	vec   func() reg.VecVirtual
}

var (
	avx2   = isa{"AVX2", 8, YMM}
	avx512 = isa{"AVX512", 16, ZMM}
)

func main() {
	ConstraintExpr("!purego")
	for _, set := range []isa{avx2, avx512} {
		set.dot()
		set.scaledL2()
		set.tileBounds()
	}
	tileDotsAVX2()
	tileDotsAVX512()
	lower()
	maxOffset()
	quantize()
	rowDots()
	Generate()
}

func function(name, signature string) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
}

func base(slice string) reg.Register   { return Load(Param(slice).Base(), GP64()) }
func length(slice string) reg.Register { return Load(Param(slice).Len(), GP64()) }

func (set isa) zeroes(n int) []reg.VecVirtual {
	vs := make([]reg.VecVirtual, n)
	for i := range vs {
		vs[i] = set.vec()
		VXORPS(vs[i], vs[i], vs[i])
	}
	return vs
}

// broadcast fills a register with the 32 bits at m.
func (set isa) broadcast(m Mem) reg.VecVirtual {
	v := set.vec()
	VBROADCASTSS(m, v)
	return v
}

func (set isa) broadcastParam(name string) reg.VecVirtual {
	param, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return set.broadcast(param.Addr)
}

// while emits a loop that runs body as long as remaining is at least step.
func while(name string, remaining reg.Register, step uint64, body func()) {
	Label(name)
	CMPQ(remaining, Imm(step))
	JB(LabelRef(name + "_done"))
	body()
	SUBQ(Imm(step), remaining)
	JMP(LabelRef(name))
	Label(name + "_done")
}

// fold combines the eight low lanes of v with op and returns them as lane 0.
func fold(v reg.VecVirtual, op func(...Op)) reg.Register {
	low, other := v.AsX(), XMM()
	VEXTRACTF128(Imm(1), v.AsY(), other)
	op(other, low, low)
	for _, shuffle := range []uint64{0b01_00_11_10, 0b10_11_00_01} {
		VPSHUFD(Imm(shuffle), low, other)
		op(other, low, low)
	}
	return low
}
