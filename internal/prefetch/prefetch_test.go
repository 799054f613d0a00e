package prefetch

import (
	"math"
	"slices"
	"testing"
)

func TestAnyAddressIsHarmless(t *testing.T) {
	for n := range 100 {
		values := slices.Repeat([]int64{7}, n)
		At(values, nil)
		At(values, []uint32{0, uint32(n), math.MaxUint32})
		All(values)
		if slices.ContainsFunc(values, func(v int64) bool { return v != 7 }) {
			t.Fatalf("prefetching changed %v", values)
		}
	}
	All([]byte(nil))
}
