package expect

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

// Property checks a property on the same random cases in every run. The flag
// -rapid.seed chooses others, and -short makes them fewer.
func Property(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		NoError(t, seed.Set("1"))
	}
	rapid.Check(t, property)
}
