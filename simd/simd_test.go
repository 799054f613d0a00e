package simd

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/lotusfilter/lotusfilter/internal/cpu"
)

// allocateGuarded returns n floats that end where an unreadable page begins. Their
// start is misaligned differently for each n.
func allocateGuarded(t *testing.T, n int) []float32 {
	page := os.Getpagesize()
	size := (4*n/page + 1) * page
	memory, err := unix.Mmap(-1, 0, size+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	if err := unix.Mprotect(memory[size:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	return unsafe.Slice((*float32)(unsafe.Pointer(&memory[size-4*n])), n)
}

func TestDistancesAreExactOnSmallIntegers(t *testing.T) {
	cpu.Each(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(1, 1))
		for n := range 200 {
			x, y := allocateGuarded(t, n), allocateGuarded(t, n)
			var dot, plain, scaled float32
			for i := range n {
				x[i], y[i] = float32(rng.IntN(21)-10), float32(rng.IntN(21)-10)
				dot += x[i] * y[i]
				plain += (x[i] - y[i]) * (x[i] - y[i])
				scaled += (2*x[i] - 3*y[i]) * (2*x[i] - 3*y[i])
			}
			got := [...]float32{Dot(x, y), SquaredL2(x, y), ScaledSquaredL2(x, y, 2, 3)}
			if expected := [...]float32{dot, plain, scaled}; got != expected {
				t.Fatalf("length %d: got %v, expected %v", n, got, expected)
			}
			before := slices.Clone(x)
			Lower(x, y)
			for i := range x {
				if x[i] != min(before[i], y[i]) {
					t.Fatalf("length %d: the minimum of %v and %v came out as %v", n, before[i], y[i], x[i])
				}
			}
			if n > 0 {
				NewCodes(y, 1).Set(0, x, 1) // must stay off the guard page
			}
		}
	})
}

func randomVectors(rng *rand.Rand, n, dim int, spread, offset float64) [][]float32 {
	vectors := make([][]float32, n)
	for i := range vectors {
		vectors[i] = make([]float32, dim)
		for d := range dim {
			vectors[i][d] = float32(offset + spread*rng.NormFloat64())
		}
	}
	return vectors
}

func TestDistanceIsSymmetric(t *testing.T) {
	cpu.Each(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(2, 2))
		for dim := 1; dim < 100; dim++ {
			v, a, b := randomVectors(rng, 2, dim, 1, 0), rng.Float32(), rng.Float32()
			if forward, backward := ScaledSquaredL2(v[0], v[1], a, b), ScaledSquaredL2(v[1], v[0], b, a); forward != backward {
				t.Fatalf("dimension %d: %v one way, %v the other", dim, forward, backward)
			}
		}
	})
}

func encode(vectors [][]float32) (*Codes, []uint32) {
	codes, all := NewCodes(vectors[0], len(vectors)), make([]uint32, len(vectors))
	for i, v := range vectors {
		codes.Set(i, v, 1)
		all[i] = uint32(i)
	}
	return codes, all
}

func euclidean(x, y []float32) float64 {
	var sum float64
	for i := range x {
		sum += (float64(x[i]) - float64(y[i])) * (float64(x[i]) - float64(y[i]))
	}
	return math.Sqrt(sum)
}

func TestSearchMissesNoPairAndAddsFew(t *testing.T) {
	cpu.Each(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(3, 3))
		var block Block
		for trial, dim := range []int{1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 33, 64, 100, 129, 384, 1000} {
			spread := math.Pow(1e5, float64(trial%5-2))
			vectors := randomVectors(rng, 40+rng.IntN(40), dim, spread, 1e4*spread*float64(trial%2))
			codes, all := encode(vectors)
			typical := spread * math.Sqrt(2*float64(dim))
			radii := make([]float32, len(vectors))
			cols := all[:1+rng.IntN(len(all))]
			block.Pack(codes, cols)
			for i := range radii {
				radii[i] = float32(typical * 1.2 * rng.Float64())
				if i < len(cols) {
					block.SetRadius(i, radii[i])
				}
			}
			visits := make([]int, len(all)*len(cols))
			block.Search(codes, all, func(row uint32) float32 { return radii[row] }, func(row uint32, col int, _ float32) {
				visits[int(row)*len(cols)+col]++
			})
			estimates := make([]float32, len(visits))
			block.Estimate(estimates, codes, all, 0)
			for pair, n := range visits {
				i, j := pair/len(cols), pair%len(cols)
				d, radius := euclidean(vectors[i], vectors[j]), float64(max(radii[i], radii[j]))
				if n > 1 || n == 0 && d <= radius || n == 1 && d > radius+0.15*typical {
					t.Fatalf("dimension %d: %d visits at distance %g, radius %g", dim, n, d, radius)
				}
				if got := math.Sqrt(math.Abs(float64(estimates[pair]))); math.Abs(got-d) > 0.07*typical {
					t.Fatalf("dimension %d: estimated %g for %g", dim, got, d)
				}
			}
		}
	})
}

func TestExtremeCodesDoNotSaturate(t *testing.T) {
	cpu.Each(t, func(t *testing.T) {
		const dim = 4096
		vectors := [][]float32{make([]float32, dim), make([]float32, dim), make([]float32, dim)}
		for d := range dim {
			vectors[1][d], vectors[2][d] = 1, -1
		}
		codes, all := encode(vectors)
		var block Block
		block.Pack(codes, all)
		got := make([]float32, 9)
		block.Estimate(got, codes, all, 0)
		for i, expected := range []float64{0, 1, 1, 1, 0, 4, 1, 4, 0} {
			if math.Abs(float64(got[i])/dim-expected) > 1e-4 {
				t.Fatalf("estimates %v, expected %v at %d", got, expected*dim, i)
			}
		}
	})
}

func BenchmarkSearch(b *testing.B) {
	const dim = 384
	vectors := randomVectors(rand.New(rand.NewPCG(4, 4)), 8192, dim, 1, 0)
	cpu.Each(b, func(b *testing.B) {
		codes, all := encode(vectors)
		var block Block
		cols := all[:512]
		block.Pack(codes, cols)
		for col := range cols {
			block.SetRadius(col, 0)
		}
		for b.Loop() {
			block.Search(codes, all, func(uint32) float32 { return 0 }, func(uint32, int, float32) {})
		}
		b.ReportMetric(2*dim*float64(len(cols)*len(all)*b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
	})
}

func ExampleSquaredL2() {
	fmt.Println(SquaredL2([]float32{0, 3}, []float32{4, 0}))
	// Output: 25
}
