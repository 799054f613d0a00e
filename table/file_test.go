package table_test

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/cutofftest"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// The golden files were saved by the release of their format, and must never be
// regenerated. These hold set B named a to f, a duplicate of its first vector named
// g, ε = 1, and f deleted. The root package's tests describe the cluster files.
const golden1, golden2, golden3 = "testdata/v1.lotus", "testdata/v2.lotus", "testdata/v3.lotus"

func TestEveryFormatOpens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "again.lotus")
	expect.NoError(t, expect.Must(table.Open(golden1)).Save(path))
	for _, path := range []string{golden1, golden2, golden3, path} {
		for _, open := range []func(string) (*table.Table, error){table.Open, table.Map} {
			tab := expect.Must(open(path))
			info := tab.Info()
			info.Unit, info.Floor, info.Reach = 0, 0, 0
			expect.Equal(t, info, table.Info{
				Dim: 1, IDs: 6, NextID: 7, Rows: 5, DeletedRows: 1, Entries: 30, Neighbors: 32,
				Epsilon: 1, EpsilonGiven: true, Named: true, Exact: true, Recall: 1,
			})
			view := cutofftest.View(tab)
			expect.NoError(t, view.VerifyIDs([]int64{0, 1, 2, 3, 4, 6}))
			expect.NoError(t, view.VerifyVectors([]int64{0, 1, 2, 3, 4, 6}, append(oracle.SetB()[:5], []float32{0}), false))
			expect.Equal(t, []string{view.Name(0), view.Name(5), view.Name(6)}, []string{"a", "", "g"})
			expect.Equal(t, view.Within(view.Row(6)), []uint32{view.Row(1)})
			expect.Equal(t, view.Within(view.Row(3)), []uint32{view.Row(2)})

			stored := newStoredFunc(cutofftest.MapByIndex(append(oracle.SetB(), []float32{0})))
			ids := expect.Must(tab.Apply(ctx, table.Update{Items: table.Items{Vectors: [][]float32{{7}}, Names: []string{"h"}}, Stored: stored}))
			expect.Equal(t, ids, []int64{7})
			expect.NoError(t, tab.Close())
		}
	}
	for _, path := range []string{golden2, golden3} {
		expect.Equal(t, readSavedBytes(t, expect.Must(table.Open(path))), expect.Must(os.ReadFile(golden3)))
	}
}

func readSavedBytes(t *testing.T, tab *table.Table) []byte {
	path := filepath.Join(t.TempDir(), "t.lotus")
	expect.NoError(t, tab.Save(path))
	return expect.Must(os.ReadFile(path))
}

func TestSavedClusterKeepsEveryMember(t *testing.T) {
	for _, golden := range []string{"testdata/v2-cluster.lotus", "testdata/v3-cluster.lotus"} {
		original, path := expect.Must(table.Map(golden)), filepath.Join(t.TempDir(), "t.lotus")
		expect.NoError(t, original.Save(path))
		resaved := expect.Must(table.Open(path))
		expect.Equal(t, resaved.Info(), original.Info())
		expect.Equal(t, []int{resaved.Info().IDs, resaved.Info().Rows, resaved.Info().Crowds}, []int{319, 21, 1})
		expect.Equal(t, readSavedBytes(t, resaved), expect.Must(os.ReadFile(path)))
		expect.NoError(t, original.Close())
	}
}

func TestOverwritingAnOpenFileAffectsNoReader(t *testing.T) {
	vectors, path := oracle.Clustered(oracle.Rand(1), 300, 4), filepath.Join(t.TempDir(), "t.lotus")
	expect.NoError(t, build(vectors, table.Config{}).Save(path))
	tab := expect.Must(table.Open(path))
	expect.NoError(t, os.WriteFile(path, []byte("as cp does"), 0o666))
	checkRows(t, tab, cutofftest.MapByIndex(vectors))
}

func TestSaveFollowsALink(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	expect.NoError(t, os.Symlink("target", link))
	expect.NoError(t, build(oracle.SetB()[:2], table.Config{}).Save(link))
	expect.NoError(t, os.Chmod(target, 0o600))
	expect.NoError(t, build(oracle.SetB(), table.Config{}).Save(link))
	expect.Equal(t, expect.Must(os.Readlink(link)), "target")
	expect.Equal(t, expect.Must(os.Stat(target)).Mode(), 0o600)
	expect.Equal(t, expect.Must(table.Open(target)).Info().IDs, 6)

	expect.NoError(t, os.Symlink("loop", filepath.Join(dir, "loop")))
	expect.ErrorContains(t, build(oracle.SetB(), table.Config{}).Save(filepath.Join(dir, "loop")), "symbolic links")
	expect.ErrorContains(t, build(oracle.SetB(), table.Config{}).Save(dir), "not a regular file")
}

func TestReload(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.lotus")
	tab := expect.Must(table.Map(golden2))
	defer tab.Close()
	expect.NoError(t, build([][]float32{{1, 2}}, table.Config{}).Save(path))
	expect.Is(t, tab.Reload(path), table.ErrMismatch)
	expect.Is(t, tab.Reload(path+".missing"), os.ErrNotExist)
	expect.Equal(t, tab.Names(""), []string{"a", "b", "c", "d", "e", "g"})

	expect.NoError(t, build(oracle.SetB()[:3], table.Config{Names: []string{"x/2", "y/1", "x/1"}}).Save(path))
	expect.NoError(t, tab.Reload(path))
	expect.Equal(t, tab.Names("x/"), []string{"x/1", "x/2"})
}

func TestClosed(t *testing.T) {
	tab := expect.Must(table.Open(golden2))
	expect.NoError(t, errors.Join(tab.Close(), tab.Close()))
	for _, tab := range []*table.Table{tab, new(table.Table)} {
		for _, err := range []error{tab.Delete(), tab.Compact(), apply(ctx, tab, table.Update{}), tab.Reload(golden2), tab.Save(filepath.Join(t.TempDir(), "t"))} {
			expect.Is(t, err, table.ErrClosed)
		}
	}
}

func TestASaveNeverOverwritesAnotherSave(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.lotus")
	expect.NoError(t, build(oracle.SetB(), table.Config{}).Save(path))
	first, second := expect.Must(table.Open(path)), expect.Must(table.Map(path))
	defer second.Close()
	expect.NoError(t, errors.Join(first.Delete(0), first.Save(path), second.Delete(1, 2)))
	expect.Is(t, second.Save(path), table.ErrConflict)
	expect.NoError(t, errors.Join(second.Reload(path), second.Delete(1), second.Save(path)))
	expect.Equal(t, expect.Must(table.Open(path)).Info().IDs, 4)
}

// A stream that is not being read blocks WriteTo, which then holds a mapped version of the table.
func TestUpdatesContinueWhileATableIsWritten(t *testing.T) {
	vectors, path := oracle.Gaussian(oracle.Rand(1), make([]float32, 4), 1, 501), filepath.Join(t.TempDir(), "t.lotus")
	expect.NoError(t, build(vectors[:500], table.Config{}).Save(path))
	tab, model := expect.Must(table.Map(path)), cutofftest.MapByIndex(vectors)
	defer tab.Close()
	reader, writer := io.Pipe()
	go func() {
		_, err := tab.WriteTo(writer)
		writer.CloseWithError(err)
	}()
	stream := bufio.NewReader(reader)
	expect.Must(stream.Peek(1))

	expect.NoError(t, tab.Delete(7))
	delete(model, 7)
	checkRows(t, expect.Must(table.Read(stream)), cutofftest.MapByIndex(vectors[:500]))
	expect.NoError(t, apply(ctx, tab, table.Update{Items: table.Items{Vectors: vectors[500:]}, Stored: newStoredFunc(model)}))
	checkRows(t, tab, model)
}
