package grow

import (
	"slices"
	"testing"
)

func TestToKeepsValues(t *testing.T) {
	var s, expected []int
	for _, n := range []int{0, 3, 4, 600_000, 1_000_000} {
		from := len(s)
		s = To(s, n)
		for i := from; i < n; i++ {
			s[i], expected = i+1, append(expected, i+1)
		}
		if !slices.Equal(s, expected) {
			t.Fatalf("growing from %d to %d lost values", from, n)
		}
	}
}
