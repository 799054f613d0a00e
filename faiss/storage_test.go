//go:build cgo && !nofaiss

package faiss

import (
	"bytes"
	"os"
	"slices"
	"testing"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter/internal/faisstest"
)

func mustAdopt(t testing.TB, raw gofaiss.Index) *Index {
	t.Helper()
	ix, err := Adopt(raw)
	must(t, err)
	t.Cleanup(func() { ix.Close() })
	return ix
}

func remove(t *testing.T, ix *Index, ids ...int64) (int, error) {
	t.Helper()
	sel, err := gofaiss.NewIDSelectorBatch(ids)
	must(t, err)
	defer sel.Delete()
	return ix.Remove(sel, nil)
}

// expectContents checks every way of reading ix against c.
func expectContents(t *testing.T, ix *Index, c corpus) {
	t.Helper()
	if ix.Len() != len(c.ids) {
		t.Fatalf("%d vectors, expected %d", ix.Len(), len(c.ids))
	}
	expectVectors(t, ix, c)
	_, found := search(t, ix, row(c.flat, 0), len(c.ids), Params{Exhaustive: true})
	if !slices.Equal(slices.Sorted(slices.Values(found)), c.ids) {
		t.Errorf("a scan finds %d vectors, or other ones than the %d added", len(found), len(c.ids))
	}
}

func expectReadOnly(t *testing.T, ix *Index, c corpus, cause string) {
	t.Helper()
	_, removeErr := remove(t, ix, c.ids[0])
	vector := row(c.flat, 0)
	for _, err := range []error{ix.Add(vector, nil), ix.Add(vector, []int64{1}), removeErr, ix.Reset(), ix.Train(c.flat)} {
		expectError(t, err, "read-only")
		expectError(t, err, cause)
	}
	expectContents(t, ix, c)
}

func TestMappedArraysAreReadOnlyAndWrittenWhole(t *testing.T) {
	for _, description := range []string{"Flat", "HNSW8", "IDMap,Flat", "IVF8,Flat", "IDMap,IVF8,SQ8", "RR8,SQ8", "PQ4x4np,RFlat"} {
		t.Run(description, func(t *testing.T) {
			original, c := newFilledIndex(t, description, l2)
			ix := mustAdopt(t, faisstest.Reread(t, original.inner, faisstest.MapArrays))
			expectReadOnly(t, ix, c, "IO_FLAG_MMAP_IFC")
			if !bytes.Equal(serialize(t, ix), serialize(t, original)) {
				t.Error("the mapped index writes another file than the original")
			}
		})
	}
}

func TestListsOnDiskAreNeitherChangedNorWritten(t *testing.T) {
	mapped, c := newFilledIndex(t, "IVF8,Flat", l2)
	nested, _ := newFilledIndex(t, "IDMap,IVF8,PQ4x4np,RFlat", l2)
	onDisk, _ := newFilledIndex(t, "IVF8,Flat", l2)
	faisstest.MoveListsToDisk(t, onDisk.inner)
	for name, raw := range map[string]gofaiss.Index{
		"mapped":    faisstest.Reread(t, mapped.inner, faisstest.MapLists),
		"nested":    faisstest.Reread(t, nested.inner, faisstest.MapLists),
		"on disk":   faisstest.Reread(t, onDisk.inner, 0),
		"read-only": faisstest.Reread(t, onDisk.inner, faisstest.ReadOnly),
	} {
		t.Run(name, func(t *testing.T) {
			ix := mustAdopt(t, raw)
			expectReadOnly(t, ix, c, "on disk or mapped")
			var file bytes.Buffer
			_, err := ix.WriteTo(&file)
			expectError(t, err, "would hold no vectors")
			if file.Len() > 0 {
				t.Errorf("a rejected write gave %d bytes", file.Len())
			}
		})
	}
}

func TestListsWhoseFileIsTruncated(t *testing.T) {
	ix, _ := newFilledIndex(t, "IVF8,Flat", l2)
	must(t, os.Truncate(faisstest.MoveListsToDisk(t, ix.inner), 100))
	raw := faisstest.Reread(t, ix.inner, faisstest.ReadOnly)
	defer raw.Delete()
	_, err := Adopt(raw)
	expectError(t, err, "truncated")
}

func TestOtherFlatLayoutsAreDecoded(t *testing.T) {
	ix := mustAdopt(t, faisstest.Backwards(t, testDim))
	c := corpus{randomVectors(1, testLen, testDim), labelsOf(testLen, false)}
	must(t, ix.Add(c.flat, nil))
	expectContents(t, ix, c)
	expectExhaustiveScan(t, ix, c)
}

func TestDeduplicatingIVF(t *testing.T) {
	const n = testLen / 2
	ix, distinct := newEmptyIndex(t, "IVF8,FlatDedup", l2), randomVectors(1, n, testDim)
	c := corpus{slices.Repeat(distinct, 2), labelsOf(2*n, true)}
	must(t, ix.Train(distinct))
	must(t, ix.Add(distinct, c.ids[:n]))
	expectContents(t, ix, corpus{distinct, c.ids[:n]})
	must(t, ix.Add(distinct, c.ids[n:]))
	expectContents(t, ix, c)
	if _, got := search(t, ix, row(c.flat, 0), 1, Params{Only: &[]int64{c.ids[n]}}); !slices.Equal(got, c.ids[n:n+1]) {
		t.Errorf("allowing only a copy gave %v", got)
	}

	// These are the first of one pair and the second of another.
	if removed, err := remove(t, ix, c.ids[0], c.ids[2*n-1]); removed != 2 {
		t.Fatalf("removed %d, error %v", removed, err)
	}
	c = corpus{c.flat[testDim : (2*n-1)*testDim], c.ids[1 : 2*n-1]}
	expectContents(t, ix, c)
	expectContents(t, mustAdopt(t, faisstest.Reread(t, ix.inner, 0)), c)

	must(t, ix.Reset())
	must(t, ix.Add(row(c.flat, 0), c.ids[:1]))
	expectContents(t, ix, corpus{row(c.flat, 0), c.ids[:1]})
}

func TestDirectMapThatIsAHashTable(t *testing.T) {
	ix, c := newFilledIndex(t, "IVF8,Flat", l2)
	faisstest.AddDirectMap(ix.inner, true)
	if removed, err := remove(t, ix, c.ids[:10]...); removed != 10 {
		t.Fatalf("removed %d, error %v", removed, err)
	}
	expectContents(t, ix, corpus{c.flat[10*testDim:], c.ids[10:]})
	must(t, ix.Add(c.flat[:10*testDim], c.ids[:10]))
	expectContents(t, ix, c)
}

func TestDirectMapThatIsAnArray(t *testing.T) {
	ix := newEmptyIndex(t, "IVF8,Flat", l2)
	c := corpus{randomVectors(1, testLen, testDim), labelsOf(testLen, false)}
	must(t, ix.Train(c.flat))
	faisstest.AddDirectMap(ix.inner, false)
	must(t, ix.Add(c.flat, nil))
	expectError(t, ix.Add(row(c.flat, 0), []int64{9000}), "direct map is an array")
	_, err := remove(t, ix, 0)
	expectError(t, err, "direct map is an array")
	expectContents(t, ix, c)
}
