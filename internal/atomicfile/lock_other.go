//go:build !unix

package atomicfile

import "os"

// openLocked does nothing. Windows cannot remove a file that its writer has open, so
// the later of two concurrent writers fails in [Create].
func openLocked(string) (*os.File, error) { return nil, nil }
