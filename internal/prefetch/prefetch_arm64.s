//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// func fetchAt(start, size uintptr, indexes []uint32)
TEXT ·fetchAt(SB), NOSPLIT, $0-40
	MOVD start+0(FP), R3
	MOVD size+8(FP), R4
	MOVD indexes_base+16(FP), R0
	MOVD indexes_len+24(FP), R1
	CBZ  R1, done

loop:
	MOVWU.P 4(R0), R2
	MADD    R4, R3, R2, R2
	PRFM    (R2), PLDL1KEEP
	SUB     $1, R1
	CBNZ    R1, loop

done:
	RET

// func fetchRange(from, to uintptr)
TEXT ·fetchRange(SB), NOSPLIT, $0-16
	MOVD from+0(FP), R0
	MOVD to+8(FP), R1

loop:
	PRFM (R0), PLDL1KEEP
	ADD  $const_cacheLine, R0
	CMP  R1, R0
	BLO  loop
	RET
