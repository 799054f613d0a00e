// Package expect holds the few assertions that all tests share.
package expect

import (
	"errors"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// T is a test, plain or property-based.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Must returns v, and panics on an error, which fails the test.
func Must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// NoError fails the test on an error.
func NoError(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Equal fails the test unless got equals expected. Empty slices equal nil ones.
func Equal[V any](t T, got, expected V) {
	t.Helper()
	if diff := cmp.Diff(expected, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("-expected +got:\n%s", diff)
	}
}

// True fails the test, with the message, unless ok.
func True(t T, ok bool, format string, args ...any) {
	t.Helper()
	if !ok {
		t.Fatalf(format, args...)
	}
}

// Is fails the test unless err is target.
func Is(t T, err, target error) {
	t.Helper()
	True(t, errors.Is(err, target), "got error %v, expected %v", err, target)
}

// ErrorContains fails the test unless err has all the phrases.
func ErrorContains(t T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		True(t, err != nil && strings.Contains(err.Error(), phrase), "got error %v, expected one that says %q", err, phrase)
	}
}
