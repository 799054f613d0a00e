package format

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

func encodeFile(t *testing.T, writeSections func(*Writer)) []byte {
	var file bytes.Buffer
	w := NewWriter(&file)
	writeSections(w)
	expect.NoError(t, w.Close())
	return file.Bytes()
}

func newReader(data []byte) (*Reader, error) {
	return NewReader(bytes.NewReader(data), int64(len(data)), nil)
}

func TestSectionsRoundTrip(t *testing.T) {
	data := encodeFile(t, func(w *Writer) {
		WriteArray(w, Names, []byte("odd"))
		WriteArray(w, Neighbors, []uint32{7, 8, 9})
		w.WriteJSON(Settings, map[string]int{"Dim": 3})
		w.StreamFrom(Graph, strings.NewReader("links"))
	})
	for _, mapping := range [][]byte{nil, slices.Clone(data)} {
		r := expect.Must(NewReader(bytes.NewReader(data), int64(len(data)), mapping))
		var settings struct{ Dim int }
		r.ReadJSON(Settings, &settings)
		expect.Equal(t, settings.Dim, 3)
		expect.Equal(t, ReadArray[byte](r, Names), []byte("odd"))
		expect.Equal(t, ReadArray[int64](r, OtherIDs), nil)
		neighbors := ReadArray[uint32](r, Neighbors)
		expect.Equal(t, neighbors, []uint32{7, 8, 9})
		clear(mapping)
		expect.Equal(t, neighbors[0] == 0, mapping != nil) // a mapped section is not a copy

		expect.Equal(t, r.HasUnread(), true)
		expect.NoError(t, r.Stream(Graph, func(section io.Reader, length int64) error {
			expect.Equal(t, string(expect.Must(io.ReadAll(section))), "links")
			expect.Equal(t, length, 5)
			return nil
		}))
		expect.Equal(t, r.HasUnread(), false)
		expect.NoError(t, r.Err())

		ReadArray[uint16](r, Names)
		expect.Is(t, r.Err(), ErrDamaged)
	}
}

func TestAdditionsOfALaterRelease(t *testing.T) {
	_, err := newReader(encodeFile(t, func(w *Writer) { WriteArray(w, "future", []byte{1}) }))
	expect.Is(t, err, ErrVersion)
	expect.ErrorContains(t, err, `"future"`)

	r := expect.Must(newReader(encodeFile(t, func(w *Writer) { WriteArray(w, "opt.future", []byte{1}) })))
	expect.Equal(t, r.HasUnread(), true)

	r = expect.Must(newReader(encodeFile(t, func(w *Writer) { w.WriteJSON(Settings, map[string]int{"A": 1, "Dim": 3}) })))
	var settings struct{ Dim int }
	r.ReadJSON(Settings, &settings)
	expect.NoError(t, r.Err())
	expect.Equal(t, settings.Dim, 3)
	expect.Equal(t, r.HasUnread(), true)
}

func TestRepeatedSectionIsRejected(t *testing.T) {
	_, err := newReader(encodeFile(t, func(w *Writer) {
		WriteArray(w, Names, []byte{1})
		WriteArray(w, Names, []byte{2})
	}))
	expect.Is(t, err, ErrDamaged)
}

func TestStreamDetectsAChangeAfterVerification(t *testing.T) {
	data := encodeFile(t, func(w *Writer) { w.StreamFrom(Graph, strings.NewReader("links")) })
	r := expect.Must(newReader(data))
	copy(data[preambleSize:], "other")
	expect.Is(t, r.Stream(Graph, func(io.Reader, int64) error { return nil }), ErrDamaged)
}

func TestCloseReturnsTheFirstError(t *testing.T) {
	w := NewWriter(io.Discard)
	w.Stream(Graph, func(io.Writer) error { return io.ErrShortWrite })
	WriteArray(w, Names, []byte{1})
	expect.Is(t, w.Close(), io.ErrShortWrite)
}
