//go:build cgo && !nofaiss

package faiss

import (
	"encoding/binary"
	"fmt"
	"io"
)

var errTooLong = fmt.Errorf("an array is longer than the file: %w", io.ErrUnexpectedEOF)

const (
	// wordSize is the size of a length, a count or an id in FAISS's format.
	wordSize = 8
	// headerFiller appears twice in the header of every index.
	headerFiller = 1 << 20
	// nprobePosition is how many reads after the filler an IVF has its nprobe:
	// the trained flag, the metric and the number of lists come between.
	nprobePosition = 4
	// noCodeSize is the code size of fast-scan lists. As a length, FAISS rejects it.
	noCodeSize = 1<<64 - 1
	// maxUncheckedLength is above the settings that a small file may hold, and costs
	// only tens of megabytes if it is a corrupt length.
	maxUncheckedLength = 1 << 22
)

// A lengthCheck follows FAISS's reads and rejects a length that the file is too
// small for. FAISS zero-fills an array before it reads it, so one corrupt length
// could otherwise cost all of memory.
//
// A length is a word that is read alone. So are counts and settings, which are
// no larger, and three things that can be: an IVF's nprobe, the only item of an
// array, and the only id of an inverted list.
type lengthCheck struct {
	fileSize uint64

	length           uint64 // the latest read, if it may have been a length; otherwise 0
	afterBytes       bool   // the latest read was of single bytes, as codes are
	sinceFiller      int    // reads since a header's filler
	listsFormat      string // "full" or "sprs" while the sizes of inverted lists are due
	codeSize         uint64 // of those lists
	singleEntryLists int    // lists of one entry that are still to come
}

// check takes the bytes of one read, which holds items of itemSize bytes.
func (c *lengthCheck) check(data []byte, itemSize int) error {
	previous, afterBytes := c.length, c.afterBytes
	c.length = 0
	c.afterBytes = itemSize == 1
	c.sinceFiller++

	switch {
	case len(data) == 4 && isListsFormat(string(data)):
		c.listsFormat = string(data)
		c.codeSize = previous // 0 if there is one list, which only loosens the check
	case c.listsFormat != "" && previous > 0:
		return c.checkListSizes(data)
	case itemSize != wordSize || len(data) != wordSize:
		// This is an array, or a field too small to be a length.
	case previous == 1:
		// This is the only item of an array.
	case c.sinceFiller == nprobePosition && previous > 0:
		// This is an nprobe, which may be any number.
	case afterBytes && c.singleEntryLists > 0:
		c.singleEntryLists--
	default:
		return c.checkLength(binary.NativeEndian.Uint64(data))
	}
	return nil
}

func isListsFormat(name string) bool { return name == "full" || name == "sprs" }

func (c *lengthCheck) checkLength(length uint64) error {
	if length == noCodeSize {
		return nil
	}
	c.length = length
	if length == headerFiller {
		c.sinceFiller = 0
	}
	if length == 0 {
		c.listsFormat = "" // no sizes follow when all lists are empty
	}
	if length > maxUncheckedLength && c.lastIsTooLong() {
		return errTooLong
	}
	return nil
}

// checkListSizes takes the size of every list, or in the sparse format pairs of
// a list's number and its size.
func (c *lengthCheck) checkListSizes(words []byte) error {
	start, step := 0, wordSize
	if c.listsFormat == "sprs" {
		start, step = wordSize, 2*wordSize
	}
	c.listsFormat = ""
	maxEntryCount := c.fileSize / (c.codeSize + wordSize)
	for offset := start; offset+wordSize <= len(words); offset += step {
		entries := binary.NativeEndian.Uint64(words[offset:])
		if entries > maxEntryCount {
			return errTooLong
		}
		maxEntryCount -= entries
		if entries == 1 {
			c.singleEntryLists++
		}
	}
	return nil
}

// lastIsTooLong reports whether the latest read was a length that cannot be true.
func (c *lengthCheck) lastIsTooLong() bool { return c.length > c.fileSize }
