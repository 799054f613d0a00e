// Package cpu chooses the set of vector instructions that the kernels use.
package cpu

// A Tier is a set of kernels. On one architecture, a CPU that runs a tier runs
// all those before it.
type Tier int

// The tiers. NEON needs dot products, AVX2 needs FMA, and AVX512 needs VNNI.
const (
	Portable Tier = iota
	NEON
	AVX2
	AVX512
)

// Active is the tier in use. It is a variable so that tests can run every tier
// that the machine supports.
var Active = Supported()[0]

func (t Tier) String() string {
	return [...]string{"portable", "neon", "avx2", "avx512"}[t]
}

// Each runs a test or a benchmark once with each supported tier active.
func Each[T interface{ Run(string, func(T)) bool }](t T, test func(T)) {
	best := Active
	defer func() { Active = best }()
	for _, tier := range Supported() {
		Active = tier
		t.Run(tier.String(), test)
	}
}
