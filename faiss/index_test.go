//go:build cgo && !nofaiss

package faiss

import (
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"testing"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"
)

func TestVersion(t *testing.T) {
	if v := Version(); !regexp.MustCompile(`^\d+\.\d+\.\d+$`).MatchString(v) {
		t.Errorf("version %q", v)
	}
}

type embedder struct {
	_ int
	*gofaiss.IndexFlat
}

// This pins the private field of go-faiss that findCPointerField reads.
func TestAdoptSharesTheIndex(t *testing.T) {
	raw, err := gofaiss.NewIndexFlatL2(2)
	must(t, err)
	var adopted []*Index
	for _, index := range []gofaiss.Index{raw, raw.Index, embedder{IndexFlat: raw}, &gofaiss.IndexImpl{Index: raw}} {
		ix, err := Adopt(index)
		must(t, err)
		adopted = append(adopted, ix)
	}
	must(t, raw.Add([]float32{1, 2}))
	for _, ix := range adopted {
		contents, err := ix.Contents()
		must(t, err)
		flat := contents.Rows
		if len(flat) != 2 || &flat[0] != &raw.Xb()[0] {
			t.Errorf("the vectors %v are not the original's storage", flat)
		}
	}
	for _, ix := range adopted {
		must(t, ix.Close())
	}
	raw.Delete() // a double free, had Close not cleared the pointer
	_, err = Adopt(raw)
	expectError(t, err, "deleted")
}

func TestAdoptRejects(t *testing.T) {
	loop := &gofaiss.IndexImpl{}
	loop.Index = loop
	for _, index := range []gofaiss.Index{nil, (*gofaiss.IndexImpl)(nil), &gofaiss.IndexImpl{}, embedder{}} {
		_, err := Adopt(index)
		expectError(t, err, "nil")
	}
	_, err := Adopt(loop)
	expectError(t, err, "does not lead to an index")

	manhattan, err := gofaiss.NewIndexFlat(2, gofaiss.MetricL1)
	must(t, err)
	defer manhattan.Delete()
	_, err = Adopt(manhattan)
	expectError(t, err, "metric")

	for text, spoil := range map[string]func(gofaiss.Index) error{
		"stored vector 0": func(raw gofaiss.Index) error { return raw.AddWithIDs([]float32{float32(math.NaN())}, []int64{0}) },
		"id -1":           func(raw gofaiss.Index) error { return raw.AddWithIDs([]float32{1}, []int64{-1}) },
	} {
		raw, err := gofaiss.IndexFactory(1, "IDMap,Flat", gofaiss.MetricL2)
		must(t, err)
		must(t, spoil(raw))
		_, err = Adopt(raw)
		expectError(t, err, text)
		raw.Delete()
	}
}

func TestNonFiniteVectorsAreRejected(t *testing.T) {
	ix, c := newFilledIndex(t, "HNSW8,Flat", innerProduct)
	for _, value := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), 4e18} {
		bad := slices.Clone(c.flat[:4*testDim])
		bad[len(bad)-1] = float32(value)
		_, searchErr := ix.Search(row(bad, 3), Params{}, make([]float32, 1), make([]int64, 1))
		_, rangeErr := ix.RangeSearch(bad, 1)
		for i, err := range []error{ix.Add(bad, nil), ix.Train(bad), searchErr, rangeErr} {
			if !errors.Is(err, ErrNotFinite) {
				t.Errorf("%g, call %d: got %v", value, i, err)
			}
		}
		expectError(t, ix.Add(bad, nil), "vector 3 ")
	}
	if ix.Len() != testLen {
		t.Errorf("rejected adds left %d vectors", ix.Len())
	}
}

func TestChangesRejectBadInput(t *testing.T) {
	ix, c := newFilledIndex(t, "IDMap,PQ4x4np", l2)
	two := c.flat[:2*testDim]
	expectError(t, ix.Add(two[1:], []int64{1}), "whole number")
	expectError(t, ix.Add(two, []int64{1}), "1 ids for 2 vectors")
	expectError(t, ix.Add(two, []int64{1, -1}), "negative id")
	expectError(t, ix.Add(two, nil), "needs an id")
	expectError(t, ix.Train(c.flat), "invalidate")
	must(t, ix.Add(nil, []int64{}))
	must(t, ix.Add(nil, nil))
	if ix.Len() != testLen {
		t.Errorf("%d vectors, expected %d", ix.Len(), testLen)
	}

	expectError(t, newEmptyIndex(t, "Flat", l2).Add(two, []int64{1, 2}), "takes no ids")
	untrained := newEmptyIndex(t, "IVF8,Flat", l2)
	expectError(t, untrained.Add(two, nil), "not trained")
	expectError(t, untrained.Train(nil), "no vectors")
	expectError(t, untrained.Train(two), "training points")
	if untrained.Trained() {
		t.Error("failed training counts as training")
	}
}

func TestRemoveAndReset(t *testing.T) {
	for description, expected := range map[string]struct{ removes, renumbers bool }{
		"Flat": {true, true}, "PQ4x4np": {true, true}, "RR8,Flat": {true, true},
		"IDMap2,Flat": {true, false}, "IVF8,Flat": {true, false},
		"HNSW8,Flat": {}, "IDMap,HNSW8,Flat": {}, "IDMap,IVF8,Flat": {},
	} {
		ix, c := newFilledIndex(t, description, l2)
		first, err := gofaiss.NewIDSelectorBatch(c.ids[:1])
		must(t, err)
		removed, err := ix.Remove(first, nil)
		first.Delete()
		if (err == nil) != expected.removes || ix.Traits().Renumbers != expected.renumbers || removed != testLen-ix.Len() {
			t.Errorf("%s: removed %d, error %v, renumbers %t", description, removed, err, ix.Traits().Renumbers)
		}
		label := c.ids[5]
		if expected.renumbers {
			label--
		}
		if _, got := search(t, ix, row(c.flat, 5), 1, Params{Exhaustive: true}); got[0] != label {
			t.Errorf("%s: vector 5 has label %d, expected %d", description, got[0], label)
		}
		for _, sel := range []*gofaiss.IDSelector{nil, {}} {
			_, err = ix.Remove(sel, nil)
			expectError(t, err, "selector is nil")
		}
		must(t, ix.Reset())
		if ix.Len() != 0 {
			t.Errorf("%s: %d vectors after Reset", description, ix.Len())
		}
	}
}

func TestChangeThatFailsHalfwayBreaksTheIndex(t *testing.T) {
	ix, c := newFilledIndex(t, "Flat", l2)
	cause := errors.New("out of memory")
	expectError(t, ix.change("add", func() error { return errors.Join(ix.inner.Add(c.flat), cause) }), "out of memory")
	if _, err := ix.Contents(); !errors.Is(err, cause) {
		t.Errorf("got %v after a half-done add", err)
	}
}

func TestTraits(t *testing.T) {
	for description, expected := range map[string]Traits{
		"Flat":                 {Lossless: true, Renumbers: true},
		"PQ4x4np":              {Coarse: true, Renumbers: true},
		"IDMap,HNSW8":          {Lossless: true},
		"IDMap,L2norm,SQ8":     {Normalizes: true},
		"PCA4,L2norm,IVF8,SQ8": {Normalizes: true, StoresLabels: true},
	} {
		expected.Dim = testDim
		if got := newEmptyIndex(t, description, l2).Traits(); got != expected {
			t.Errorf("%s: got %+v, expected %+v", description, got, expected)
		}
	}
}

func TestCallsAfterClose(t *testing.T) {
	ix, c := newFilledIndex(t, "IDMap,Flat", l2)
	must(t, ix.Close())
	must(t, ix.Close())
	_, searchErr := ix.Search(row(c.flat, 0), Params{}, nil, nil)
	_, rangeErr := ix.RangeSearch(c.flat, 1)
	_, removeErr := ix.Remove(nil, nil)
	_, idsErr := ix.Contents()
	_, vectorsErr := ix.RoundTrip(c.flat)
	_, vectorErr := ix.Vector(c.ids[0])
	_, writeErr := ix.WriteTo(io.Discard)
	for i, err := range []error{
		searchErr, rangeErr, removeErr, idsErr, vectorsErr, writeErr, vectorErr, ix.Add(c.flat, nil),
		ix.Add(c.flat, c.ids), ix.Train(c.flat), ix.Reset(),
	} {
		if !errors.Is(err, ErrClosed) {
			t.Errorf("call %d: got %v", i, err)
		}
	}
	if ix.Len() != 0 || ix.Trained() {
		t.Error("a closed index reports contents")
	}
}
