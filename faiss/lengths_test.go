//go:build cgo && !nofaiss

package faiss

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter/internal/faisstest"
)

func TestLargeNumbersThatAreNotLengths(t *testing.T) {
	for _, description := range []string{"IDMap,Flat", "IDMap,HNSW4", "IVF8,Flat", "IVF1,Flat", "IDMap,IVF8,SQ8", "IVF8,PQ4x4fs"} {
		for _, n := range []int{0, 1, 3, 12} {
			ix := newEmptyIndex(t, description, l2)
			c := corpus{randomVectors(1, testLen, testDim), labelsOf(n, true)}
			for i := range c.ids {
				c.ids[i] += 1 << 35
			}
			must(t, ix.Train(c.flat))
			must(t, c.addTo(ix, 0, n))
			if description == "IVF8,Flat" {
				faisstest.AddDirectMap(ix.inner, true)
				settings, err := gofaiss.NewParameterSpace()
				must(t, err)
				must(t, settings.SetIndexParameter(ix.inner, "nprobe", 1e9))
				settings.Delete()
			}
			loaded, err := readBytes(serialize(t, ix))
			if err != nil {
				t.Fatalf("%s with %d vectors: %v", description, n, err)
			}
			contents, err := loaded.Contents()
			must(t, err)
			if ids := contents.IDs; !slices.Equal(ids, c.ids) {
				t.Errorf("%s: ids %v, error %v", description, ids, err)
			}
			must(t, loaded.Close())
		}
	}
}

func TestCorruptLengths(t *testing.T) {
	// Each of these gives the offset of a length in a file.
	after := func(marker string, bytesOn int) func([]byte) int {
		return func(file []byte) int { return bytes.LastIndex(file, []byte(marker)) + bytesOn }
	}
	const headerSize = 37
	for _, c := range []struct {
		description, length string
		offset              func([]byte) int
	}{
		{"HNSW4", "vectors", after("IxF2", headerSize)},
		{"IDMap,Flat", "ids", func(file []byte) int { return len(file) - (testLen+1)*wordSize }},
		{"IVF8,Flat", "number of lists", after("ilar", 4)},
		{"IVF8,Flat", "sizes of lists", after("full", 4)},
		{"IVF8,Flat", "third list", after("full", 4+3*wordSize)},
		{"PQ4x4np", "centroids", after("IxPq", headerSize+3*wordSize)},
	} {
		ix, _ := newFilledIndex(t, c.description, l2)
		file := serialize(t, ix)
		for _, length := range []uint64{1 << 31, 1 << 39, 1 << 63} {
			binary.NativeEndian.PutUint64(file[c.offset(file):], length)
			if _, err := readBytes(file); !errors.Is(err, errTooLong) {
				t.Errorf("%s, %s of %d: got %v", c.description, c.length, length, err)
			}
		}
	}
}
