package cutoff

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/format"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
)

const trailerSize = 12

// The tests of package table and of the root package describe these files.
var goldenTables = []string{"../../table/testdata/v1.lotus", "../../table/testdata/v2.lotus", "../../table/testdata/v3.lotus"}

func decodeBytes(data []byte) (*View, error) {
	return decodeFile(bytes.NewReader(data), int64(len(data)), nil, nil)
}

func saveTable(table *Table, path string, writeIndex IndexWriter) error {
	return SaveFile(path, func(destination Destination) error { return table.SaveTo(destination, writeIndex) })
}

func TestCorruptionGivesTheRightError(t *testing.T) {
	for _, path := range goldenTables {
		data := expect.Must(os.ReadFile(path))
		for offset := range data {
			_, err := decodeBytes(data[:offset])
			expect.Is(t, err, map[bool]error{true: format.ErrForeign, false: format.ErrDamaged}[offset == 0])

			flipped := slices.Clone(data)
			flipped[offset] ^= 0x10
			_, err = decodeBytes(flipped)
			switch {
			case offset < 8:
				expect.Is(t, err, format.ErrForeign)
			case offset < 12:
				expect.Is(t, err, format.ErrVersion)
			default:
				expect.Is(t, err, format.ErrDamaged)
			}
		}
		_, err := decodeBytes(append(data, 0))
		expect.Is(t, err, format.ErrDamaged)
	}
}

func TestTableWithOtherSectionsIsReadOnly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.lotus")
	table := New(expect.Must(Open(goldenTables[2], false, nil)))
	for _, tag := range []format.Tag{format.Graph, "opt.future"} {
		expect.NoError(t, saveTable(table, path, func(w *format.Writer) { w.StreamFrom(tag, strings.NewReader("data")) }))
		expect.Is(t, saveTable(New(expect.Must(Open(path, false, nil))), path, nil), ErrReadOnly)

		ofIndex := expect.Must(Open(path, false, func(*View, *format.Reader) error { return nil }))
		expect.Must(New(ofIndex).Write(t.Context())).Done()
	}
}

func TestFailedSaveLeavesNoFile(t *testing.T) {
	directory := t.TempDir()
	err := saveTable(New(expect.Must(Open(goldenTables[2], false, nil))), filepath.Join(directory, "t.lotus"), func(w *format.Writer) {
		w.Stream(format.Graph, func(io.Writer) error { return io.ErrShortWrite })
	})
	expect.Is(t, err, io.ErrShortWrite)
	expect.Equal(t, len(expect.Must(os.ReadDir(directory))), 0)
}

// getGoldenMember returns the vector of an id from 20 to 319 in the cluster files.
func getGoldenMember(id int64) []float32 {
	i := id - 20
	return []float32{8 + float32(i%10)/1024, 8 + float32(i/10%10)/1024, float32(i/100) / 1024}
}

func TestMemberCodesBoundTheSavedVectors(t *testing.T) {
	for path, hasCodes := range map[string]bool{
		"table/testdata/v2-cluster.lotus": false, "testdata/v2-cluster-wrapped.lotus": false, "testdata/v2-cluster-index.lotus": true,
		"table/testdata/v3-cluster.lotus": true, "testdata/v3-cluster-wrapped.lotus": true, "testdata/v3-cluster-index.lotus": true,
	} {
		original := expect.Must(Open("../../"+path, false, nil))
		var file bytes.Buffer
		expect.Must(original.encodeFile(&file, nil))
		for _, v := range []*View{original, expect.Must(decodeBytes(file.Bytes()))} {
			c := v.Clusters()[v.Row(21)]
			expect.Equal(t, len(c.IDs), v.IDCount()-20)
			expect.Equal(t, c.MaxUncertainty < c.Spread/10, hasCodes)
			for i, id := range c.IDs {
				actual := space.Radius(simd.SquaredL2(getGoldenMember(id), getGoldenMember(c.IDs[0])))
				difference := actual - space.Radius(c.Codes.Distance(uint32(i), 0))
				expect.True(t, max(difference, -difference) <= 2*c.MaxUncertainty, "%s: the estimate for id %d is off by %v", path, id, difference)
			}
		}
	}
}

// checkDecode appends a valid trailer to body, so that it passes the checksum,
// and uses the table if it is accepted.
func checkDecode(t *testing.T, body []byte) {
	file := binary.LittleEndian.AppendUint64(slices.Clone(body), uint64(len(body)))
	view, err := decodeBytes(binary.LittleEndian.AppendUint32(file, crc32.Checksum(body, castagnoli)))
	if err != nil {
		isTyped := errors.Is(err, format.ErrForeign) || errors.Is(err, format.ErrVersion) || errors.Is(err, format.ErrDamaged)
		expect.True(t, isTyped, "untyped error: %v", err)
		return
	}
	var ids []int64
	for row := range uint32(view.Len()) {
		for _, other := range slices.Concat(view.NeighborRows(row), view.Within(row)) {
			view.Coverage(other)
		}
		for id := range view.IDs(row) {
			expect.True(t, view.Row(id) == row, "id %d has row %d, expected %d", id, view.Row(id), row)
			ids = append(ids, id)
		}
	}
	view.NearDuplicateGroups()
	view.MedianCoverage()
	view.applyEdit(Edit{Gone: ids[:len(ids)/2]}, nil, nil)
	view = expect.Must(view.Compacted())
	expect.Must(view.encodeFile(io.Discard, nil))
	expect.Equal(t, view.IDCount(), len(ids)-len(ids)/2)
}

// readBodies returns golden files of every format, without their trailers.
func readBodies() (bodies [][]byte) {
	for _, path := range append([]string{"../../table/testdata/v3-cluster.lotus", "../../testdata/v2-cluster-index.lotus"}, goldenTables...) {
		data := expect.Must(os.ReadFile(path))
		bodies = append(bodies, data[:len(data)-trailerSize])
	}
	return bodies
}

func TestMalformedFileWithValidChecksum(t *testing.T) {
	for _, body := range readBodies() {
		step := 1
		if testing.Short() {
			step = len(body)/200 | 1
		}
		for offset := 0; offset < len(body); offset += step {
			malformed := slices.Clone(body)
			malformed[offset] ^= 1 << (offset % 7)
			checkDecode(t, malformed)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, body := range readBodies() {
		f.Add(body)
	}
	f.Fuzz(checkDecode)
}
