//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Go's assembler lacks these instructions. Operands are register numbers in
// Go's order, destination last, and every lane is 32 bits wide.
#define ENCODE(op, m, n, d) WORD $(op | (m)<<16 | (n)<<5 | (d))
#define FADD4(m, n, d)  ENCODE(0x4E20D400, m, n, d)
#define FSUB4(m, n, d)  ENCODE(0x4EA0D400, m, n, d)
#define FMUL4(m, n, d)  ENCODE(0x6E20DC00, m, n, d)
#define FMAX4(m, n, d)  ENCODE(0x4E20F400, m, n, d)
#define FADDP4(m, n, d) ENCODE(0x6E20D400, m, n, d)
#define FCMGE4(m, n, d) ENCODE(0x6E20E400, m, n, d)
#define SCVTF4(n, d)    ENCODE(0x4E21D800, 0, n, d)
#define SDOT4(m, n, d)  ENCODE(0x4E809400, m, n, d)

#define ZERO4(a, b, c, d) \
	VEOR a.B16, a.B16, a.B16; \
	VEOR b.B16, b.B16, b.B16; \
	VEOR c.B16, c.B16, c.B16; \
	VEOR d.B16, d.B16, d.B16

// SUM adds all lanes of V0 to V3 into F0.
#define SUM \
	FADD4(1, 0, 0);  \
	FADD4(3, 2, 2);  \
	FADD4(2, 0, 0);  \
	FADDP4(0, 0, 0); \
	FADDP4(0, 0, 0)

// func dotNEON(x, y []float32) float32
TEXT ·dotNEON(SB), NOSPLIT, $0-52
	MOVD x_base+0(FP), R0
	MOVD x_len+8(FP), R2
	MOVD y_base+24(FP), R1
	ZERO4(V0, V1, V2, V3)
	CBZ  R2, done

loop:
	VLD1.P 64(R0), [V4.S4, V5.S4, V6.S4, V7.S4]
	VLD1.P 64(R1), [V8.S4, V9.S4, V10.S4, V11.S4]
	VFMLA  V4.S4, V8.S4, V0.S4
	VFMLA  V5.S4, V9.S4, V1.S4
	VFMLA  V6.S4, V10.S4, V2.S4
	VFMLA  V7.S4, V11.S4, V3.S4
	SUB    $16, R2
	CBNZ   R2, loop

done:
	SUM
	FMOVS F0, ret+48(FP)
	RET

// DIFFERENCE sets register x to V16·x − V17·y.
#define DIFFERENCE(x, y) \
	FMUL4(16, x, x); \
	FMUL4(17, y, y); \
	FSUB4(y, x, x)

// func scaledL2NEON(x, y []float32, a, b float32) float32
TEXT ·scaledL2NEON(SB), NOSPLIT, $0-60
	MOVD  x_base+0(FP), R0
	MOVD  x_len+8(FP), R2
	MOVD  y_base+24(FP), R1
	FMOVS a+48(FP), F16
	FMOVS b+52(FP), F17
	VDUP  V16.S[0], V16.S4
	VDUP  V17.S[0], V17.S4
	ZERO4(V0, V1, V2, V3)
	CBZ   R2, done

loop:
	VLD1.P 64(R0), [V4.S4, V5.S4, V6.S4, V7.S4]
	VLD1.P 64(R1), [V8.S4, V9.S4, V10.S4, V11.S4]
	DIFFERENCE(4, 8)
	DIFFERENCE(5, 9)
	DIFFERENCE(6, 10)
	DIFFERENCE(7, 11)
	VFMLA  V4.S4, V4.S4, V0.S4
	VFMLA  V5.S4, V5.S4, V1.S4
	VFMLA  V6.S4, V6.S4, V2.S4
	VFMLA  V7.S4, V7.S4, V3.S4
	SUB    $16, R2
	CBNZ   R2, loop

done:
	SUM
	FMOVS F0, ret+56(FP)
	RET

// COLUMNS adds four columns' products with the quads in V24 and V25.
#define COLUMNS(i) \
	SDOT4(24, 16+i, i); \
	SDOT4(25, 16+i, 8+i)

// func twoRowDotsNEON(dots *[tileCols]int32, rows []int8, panel []uint8)
TEXT ·twoRowDotsNEON(SB), NOSPLIT, $0-56
	MOVD dots+0(FP), R0
	MOVD rows_base+8(FP), R1
	MOVD rows_len+16(FP), R4
	MOVD panel_base+32(FP), R3
	LSR  $1, R4
	ADD  R4, R1, R2
	ZERO4(V0, V1, V2, V3)
	ZERO4(V4, V5, V6, V7)
	ZERO4(V8, V9, V10, V11)
	ZERO4(V12, V13, V14, V15)
	CBZ  R4, done

loop:
	VLD1R.P 4(R1), [V24.S4]
	VLD1R.P 4(R2), [V25.S4]
	VLD1.P  64(R3), [V16.B16, V17.B16, V18.B16, V19.B16]
	VLD1.P  64(R3), [V20.B16, V21.B16, V22.B16, V23.B16]
	COLUMNS(0)
	COLUMNS(1)
	COLUMNS(2)
	COLUMNS(3)
	COLUMNS(4)
	COLUMNS(5)
	COLUMNS(6)
	COLUMNS(7)
	SUB     $4, R4
	CBNZ    R4, loop

done:
	VST1.P [V0.S4, V1.S4, V2.S4, V3.S4], 64(R0)
	VST1.P [V4.S4, V5.S4, V6.S4, V7.S4], 64(R0)
	VST1.P [V8.S4, V9.S4, V10.S4, V11.S4], 64(R0)
	VST1.P [V12.S4, V13.S4, V14.S4, V15.S4], 64(R0)
	RET

// ROW broadcasts a field of the current row, at R3.
#define ROW(field, v) \
	ADD   $field, R3, R7; \
	VLD1R (R7), [v.S4]

// func tileBoundsNEON(t *tile, cols *columns) uint32
TEXT ·tileBoundsNEON(SB), NOSPLIT, $0-20
	MOVD  t+0(FP), R3
	ADD   $tile_dots, R3, R0
	ADD   $tile_estimates, R3, R1
	MOVD  $const_tileRows, R4
	MOVD  $0, R6
	VMOVQ $0x0000000200000001, $0x0000000800000004, V23

row:
	ROW(tile_bias, V16)
	ROW(tile_step, V17)
	ROW(tile_norm, V18)
	ROW(tile_margin, V19)
	ROW(tile_radius, V20)
	MOVD cols+8(FP), R2
	MOVD $(const_tileCols/4), R5
	VEOR V21.B16, V21.B16, V21.B16 // the row's bits
	VMOV V23.B16, V22.B16          // the bits of these four columns

four:
	VLD1.P 16(R0), [V0.S4]
	FMOVQ  columns_step(R2), F1
	FMOVQ  columns_norm(R2), F2
	FMOVQ  columns_margin(R2), F3
	FMOVQ  columns_radius(R2), F4
	VADD   V16.S4, V0.S4, V0.S4
	SCVTF4(0, 0)
	FMUL4(1, 0, 0)
	VFMLA  V17.S4, V0.S4, V2.S4
	FADD4(18, 2, 2)
	VST1.P [V2.S4], 16(R1)
	FMAX4(20, 4, 4)
	FADD4(19, 4, 4)
	FADD4(3, 4, 4)
	FMUL4(4, 4, 4)
	FCMGE4(2, 4, 4)
	VAND   V22.B16, V4.B16, V4.B16
	VORR   V4.B16, V21.B16, V21.B16
	VSHL   $4, V22.S4, V22.S4
	ADD    $16, R2
	SUB    $1, R5
	CBNZ   R5, four

	VADDV V21.S4, V21
	VMOV  V21.S[0], R7
	MOVW  R7, tile_near(R3)
	ORR   R7, R6
	ADD   $4, R3
	SUB   $1, R4
	CBNZ  R4, row
	MOVW  R6, ret+16(FP)
	RET

// func rowDotsNEON(dots []int32, query, codes []int8, rows []uint32)
TEXT ·rowDotsNEON(SB), NOSPLIT, $0-96
	MOVD dots_base+0(FP), R0
	MOVD dots_len+8(FP), R1
	MOVD query_len+32(FP), R2
	MOVD codes_base+48(FP), R3
	MOVD rows_base+72(FP), R4
	MOVD rows_len+80(FP), R5
	ADD  R5<<2, R4, R5
	SUB  $4, R5                // the address of the last row index
	CBZ  R1, done

row:
	ADD     $(4*const_prefetchRows), R4, R7
	CMP     R5, R7
	CSEL    HI, R5, R7, R7
	MOVWU   (R7), R7
	MADD    R2, R3, R7, R7         // the code to prefetch
	MOVWU.P 4(R4), R6
	MADD    R2, R3, R6, R6         // the code to multiply
	MOVD    query_base+24(FP), R8
	MOVD    R2, R9
	ZERO4(V0, V1, V2, V3)

wide:
	PRFM   (R7), PLDL1KEEP
	CMP    $64, R9
	BLO    narrow
	VLD1.P 64(R6), [V4.B16, V5.B16, V6.B16, V7.B16]
	VLD1.P 64(R8), [V8.B16, V9.B16, V10.B16, V11.B16]
	SDOT4(4, 8, 0)
	SDOT4(5, 9, 1)
	SDOT4(6, 10, 2)
	SDOT4(7, 11, 3)
	ADD    $64, R7
	SUB    $64, R9
	B      wide

narrow:
	CBZ     R9, sum
	FMOVD.P 8(R6), F4
	FMOVD.P 8(R8), F8
	SDOT4(4, 8, 0)
	SUB     $8, R9
	B       narrow

sum:
	VADD    V1.S4, V0.S4, V0.S4
	VADD    V3.S4, V2.S4, V2.S4
	VADD    V2.S4, V0.S4, V0.S4
	VADDV   V0.S4, V0
	FMOVS.P F0, 4(R0)
	SUB     $1, R1
	CBNZ    R1, row

done:
	RET
