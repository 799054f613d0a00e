// Package simd holds the distance kernels and the tile range search that
// builds cutoff tables.
//
// The widest kernel that the CPU can run is chosen at start-up: AVX-512 with
// VNNI, AVX2 with FMA, NEON with dot products, or portable Go. The purego
// build tag forces the last.
//
// Like the standard library's slice functions, these are building blocks that
// panic on mismatched lengths. The packages above check their input first.
package simd

import "github.com/lotusfilter/lotusfilter/internal/cpu"

//go:generate go -C gen run . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg simd

// Kernel names the kernels in use: "avx512", "avx2", "neon" or "portable".
func Kernel() string { return cpu.Active.String() }

// Dot returns the inner product of x and y.
func Dot(x, y []float32) float32 {
	mustMatch(len(x), len(y))
	return dot(x, y)
}

// SquaredL2 returns the squared Euclidean distance between x and y. It
// subtracts before it squares, so it stays accurate for near-duplicates far from
// the origin, and it is symmetric to the last bit.
func SquaredL2(x, y []float32) float32 {
	return ScaledSquaredL2(x, y, 1, 1)
}

// ScaledSquaredL2 returns [SquaredL2] of a·x and b·y, which gives cosine
// distances without a normalised copy of the vectors.
func ScaledSquaredL2(x, y []float32, a, b float32) float32 {
	mustMatch(len(x), len(y))
	return scaledL2(x, y, a, b)
}

// Lower sets each dst[i] to the minimum of itself and src[i], neither being NaN.
// It keeps each candidate's distance to the nearest selected one in a greedy selection.
func Lower(dst, src []float32) {
	mustMatch(len(dst), len(src))
	lower(dst, src)
}

func mustMatch(a, b int) {
	if a != b {
		panic("simd: vectors differ in length")
	}
}
