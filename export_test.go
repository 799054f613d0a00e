package lotusfilter

import "testing"

// RebuildInBackground makes no write wait for a rebuild until the test ends, however small the index.
func RebuildInBackground(t *testing.T) {
	original := maxSmallSize
	maxSmallSize = 0
	t.Cleanup(func() { maxSmallSize = original })
}
