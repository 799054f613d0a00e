//go:build !purego

package cpu

import (
	"runtime"

	"github.com/klauspost/cpuid/v2"
)

// Supported lists the tiers that this CPU runs, best first.
func Supported() []Tier {
	hasAVX2 := cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3)
	hasAVX512 := cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512DQ, cpuid.AVX512VNNI)
	switch {
	case runtime.GOARCH == "amd64" && hasAVX2 && hasAVX512:
		return []Tier{AVX512, AVX2, Portable}
	case runtime.GOARCH == "amd64" && hasAVX2:
		return []Tier{AVX2, Portable}
	case runtime.GOARCH == "arm64" && cpuid.CPU.Supports(cpuid.ASIMD, cpuid.ASIMDDP):
		return []Tier{NEON, Portable}
	}
	return []Tier{Portable}
}
