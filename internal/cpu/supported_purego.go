//go:build purego

package cpu

// Supported lists the only tier that needs no assembly.
func Supported() []Tier { return []Tier{Portable} }
