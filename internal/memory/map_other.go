//go:build !unix

package memory

func canMap(int) bool { return true }
