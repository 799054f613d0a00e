//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// func fetchAt(start, size uintptr, indexes []uint32)
TEXT ·fetchAt(SB), NOSPLIT, $0-40
	MOVQ  start+0(FP), AX
	MOVQ  size+8(FP), BX
	MOVQ  indexes_base+16(FP), SI
	MOVQ  indexes_len+24(FP), CX
	TESTQ CX, CX
	JZ    done

loop:
	MOVL       (SI), DX
	IMULQ      BX, DX
	PREFETCHT0 (AX)(DX*1)
	ADDQ       $4, SI
	DECQ       CX
	JNZ        loop

done:
	RET

// func fetchRange(from, to uintptr)
TEXT ·fetchRange(SB), NOSPLIT, $0-16
	MOVQ from+0(FP), AX
	MOVQ to+8(FP), BX

loop:
	PREFETCHT0 (AX)
	ADDQ       $const_cacheLine, AX
	CMPQ       AX, BX
	JB         loop
	RET
