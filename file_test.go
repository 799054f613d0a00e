package lotusfilter_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/hnsw"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// The golden files were saved by the release of their format, and must never be
// regenerated. The index and wrapped files hold set B with ε = 1, and the learned
// files hold it with a learned ε. From format 2 on, those also have training queries
// and a duplicate cluster of 300 around 9.
//
// The cluster files hold a grid of 20 vectors and a duplicate cluster with the ids
// 20 to 319. Id 20 is deleted, except in the wrapped files.
const goldenIndex = "testdata/v1-index.lotus"

// getGoldenMember returns the vector of a cluster member in the cluster files.
func getGoldenMember(id int64) []float32 {
	i := id - 20
	return []float32{8 + float32(i%10)/1024, 8 + float32(i/10%10)/1024, float32(i/100) / 1024}
}

// openAndResave returns the index of a file, and a copy made by saving and opening it.
func openAndResave(t *testing.T, path string) []*lotusfilter.Index {
	original := expect.Must(lotusfilter.Open(path))
	savedPath := filepath.Join(t.TempDir(), "index.lotus")
	expect.NoError(t, original.Save(savedPath))
	resaved := expect.Must(lotusfilter.Open(savedPath))
	t.Cleanup(func() { expect.NoError(t, errors.Join(original.Close(), resaved.Close())) })
	expect.Equal(t, resaved.Info(), original.Info())
	return []*lotusfilter.Index{original, resaved}
}

func searchSavedSetB(t *testing.T, path string) []int64 {
	ix := expect.Must(lotusfilter.Open(path))
	defer ix.Close()
	return searchFunc(ix.Search).ids(t, oracle.QueryB(), lotusfilter.Query{K: 6, Rule: filter.Cutoff()})
}

func TestEveryFormatOpens(t *testing.T) {
	for _, version := range []string{"v1", "v2", "v3"} {
		for _, ix := range openAndResave(t, "testdata/"+version+"-index.lotus") {
			expect.Equal(t, searchFunc(ix.Search).ids(t, oracle.QueryB(), lotusfilter.Query{K: 6}), []int64{0, 2, 4, 5})
		}
		for _, ix := range openAndResave(t, "testdata/"+version+"-learned.lotus") {
			// A learned ε does not make the cutoff the default rule, so every id is returned.
			idCount := ix.Info().IDs
			expect.Equal(t, searchFunc(ix.Search).ids(t, oracle.QueryB(), lotusfilter.Query{K: 2, Rule: filter.Distinct(1)}), []int64{0, 2})
			expect.Equal(t, len(searchFunc(ix.Search).ids(t, oracle.QueryB(), lotusfilter.Query{K: idCount})), idCount)
			ids := expect.Must(ix.Apply(ctx, lotusfilter.Batch{Items: lotusfilter.Items{Vectors: [][]float32{{-5}}}}))
			expect.NoError(t, ix.Compact(ctx))
			expect.Equal(t, searchFunc(ix.Search).ids(t, []float32{-6}, lotusfilter.Query{K: 1}), ids)
		}
	}

	_, err := lotusfilter.Open("table/testdata/v1.lotus")
	expect.ErrorContains(t, err, "a table alone")
	_, err = lotusfilter.Open("testdata/v3-wrapped.lotus")
	expect.ErrorContains(t, err, "the other kind of index")
	_, err = lotusfilter.Open("faiss/testdata/flat_l2.faiss")
	expect.Is(t, err, table.ErrForeign)
}

func TestSavedClusterKeepsEveryMember(t *testing.T) {
	for _, version := range []string{"v2", "v3"} {
		for _, ix := range openAndResave(t, "testdata/"+version+"-cluster-index.lotus") {
			for range 2 { // before and after a rebuild from the saved vectors
				expect.Equal(t, []int{ix.Info().IDs, ix.Info().Crowds}, []int{319, 1})
				for id := int64(21); id < 320; id++ {
					hits, _, err := ix.Search(ctx, getGoldenMember(id), lotusfilter.Query{K: 1})
					expect.True(t, err == nil && hits[0].ID == id && hits[0].Distance == 0, "id %d: got %v, %v", id, hits, err)
				}
				expect.NoError(t, ix.Compact(ctx))
			}
		}
	}
}

func TestCurrentFormatSavesTheSameBytes(t *testing.T) {
	if !hnsw.UsesFAISS {
		t.Skip("a build without FAISS saves its own tuning")
	}
	for _, name := range []string{"index", "learned", "cluster-index"} {
		golden, path := "testdata/v3-"+name+".lotus", filepath.Join(t.TempDir(), "index.lotus")
		ix := expect.Must(lotusfilter.Open(golden))
		expect.NoError(t, errors.Join(ix.Save(path), ix.Close()))
		expect.True(t, slices.Equal(expect.Must(os.ReadFile(path)), expect.Must(os.ReadFile(golden))), "saving %s changed it", golden)
	}
}

func TestTruncationsAndBitFlipsAreRejected(t *testing.T) {
	path, step := filepath.Join(t.TempDir(), "corrupt.lotus"), 1
	if testing.Short() {
		step = 23
	}
	for _, golden := range []string{"testdata/v2-index.lotus", "testdata/v3-index.lotus"} {
		data := expect.Must(os.ReadFile(golden))
		for offset := 0; offset < len(data); offset += step {
			flipped := slices.Clone(data)
			flipped[offset] ^= 1 << (offset % 8)
			for _, corrupt := range [][]byte{data[:offset], flipped} {
				expect.NoError(t, os.WriteFile(path, corrupt, 0o666))
				_, err := lotusfilter.Open(path)
				isTyped := errors.Is(err, table.ErrForeign) || errors.Is(err, table.ErrVersion) || errors.Is(err, table.ErrDamaged)
				expect.True(t, isTyped, "%s, offset %d: %v", golden, offset, err)
				expect.NoError(t, os.Remove(path))
			}
		}
	}
}
