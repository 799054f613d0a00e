// Package grow lengthens large slices without stalling other goroutines.
package grow

import "runtime"

// To returns s with length n; the caller sets any new values. Growing by half
// keeps copies rare.
//
// append would copy and clear in steps that cannot be preempted. The garbage
// collector waits for those, and searches wait for it in turn.
func To[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	return Copy(make([]T, n, n+len(s)/2), s)
}

// Clone returns a copy of s with the same capacity, in steps as [To] does.
func Clone[T any](s []T) []T {
	if s == nil {
		return nil
	}
	return Copy(make([]T, len(s), cap(s)), s)
}

// Copy copies src to dst in steps as [To] does, and returns dst.
func Copy[T any](dst, src []T) []T {
	const step = 1 << 18
	for offset := 0; offset < len(src); offset += step {
		if offset > 0 {
			runtime.Gosched()
		}
		copy(dst[offset:], src[offset:min(offset+step, len(src))])
	}
	return dst
}
