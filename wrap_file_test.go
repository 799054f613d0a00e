//go:build cgo && !nofaiss

package lotusfilter_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

// openWrappedAndResave returns the wrapped index of a file, and a copy made by
// saving and opening it. file_test.go describes the golden files.
func openWrappedAndResave(t *testing.T, path string) []*lotusfilter.Wrapped {
	original := expect.Must(lotusfilter.OpenWrapped(path))
	t.Cleanup(original.Delete)
	savedPath := filepath.Join(t.TempDir(), "wrapped.lotus")
	expect.NoError(t, original.Save(savedPath))
	resaved := expect.Must(lotusfilter.OpenWrapped(savedPath))
	t.Cleanup(resaved.Delete)
	expect.Equal(t, resaved.Info(), original.Info())
	return []*lotusfilter.Wrapped{original, resaved}
}

func TestEveryWrappedFormatOpens(t *testing.T) {
	for _, version := range []string{"v1", "v2", "v3"} {
		for _, w := range openWrappedAndResave(t, "testdata/"+version+"-wrapped.lotus") {
			expect.Equal(t, searchFunc(w.Find).ids(t, oracle.QueryB(), lotusfilter.Query{K: 6}), []int64{0, 2, 4, 5})
		}
	}
	for _, version := range []string{"v2", "v3"} {
		for _, w := range openWrappedAndResave(t, "testdata/"+version+"-cluster-wrapped.lotus") {
			expect.Equal(t, []int{w.Info().IDs, w.Info().Crowds}, []int{320, 1})
			expect.Equal(t, searchFunc(w.Find).ids(t, getGoldenMember(177), lotusfilter.Query{K: 1}), []int64{177})
		}
	}
	_, err := lotusfilter.OpenWrapped("testdata/v3-index.lotus")
	expect.ErrorContains(t, err, "the other kind of index")
}

func TestWrappedFileIsDeterministic(t *testing.T) {
	var files [2][]byte
	for i, w := range openWrappedAndResave(t, "testdata/v3-cluster-wrapped.lotus") {
		path := filepath.Join(t.TempDir(), "wrapped.lotus")
		expect.NoError(t, w.Save(path))
		files[i] = expect.Must(os.ReadFile(path))
	}
	expect.Equal(t, string(files[1]), string(files[0]))
}
