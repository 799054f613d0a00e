//go:build cgo && !nofaiss

package lotusfilter_test

import (
	"archive/zip"
	"cmp"
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gofaiss "github.com/DataIntelligenceCrew/go-faiss"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/faiss"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

// operations say which changes a kind of index takes, as docs/drop-in.md does.
type operations struct{ add, addWithIDs, remove bool }

func getExpectedOperations(description string) operations {
	inner, isMapped := strings.CutPrefix(description, "IDMap,")
	isRefined := strings.Contains(inner, "RFlat") || strings.Contains(inner, "Refine")
	isIVF, isGraph := strings.Contains(inner, "IVF") && !isRefined, strings.Contains(inner, "HNSW")
	if isMapped {
		return operations{addWithIDs: true, remove: !isIVF && !isGraph && !isRefined}
	}
	return operations{add: true, addWithIDs: isIVF, remove: isIVF}
}

// A kindModel is a wrapped index beside the vectors that it was given.
type kindModel struct {
	*testing.T
	w *lotusfilter.Wrapped
	// untouched is a second copy of the index, which gives the vectors as the codec stores them.
	untouched *faiss.Index
	vectors   map[int64][]float32
	queries   [][]float32
}

// faiss/testdata/generate.py wrote the files.
func TestEveryKindOfFileFromPython(t *testing.T) {
	flat := make([]float32, 300*wrapDim)
	expect.Must(binary.Decode(expect.Must(os.ReadFile("faiss/testdata/vectors.f32")), binary.LittleEndian, flat))
	vectors := slices.Collect(slices.Chunk(flat, wrapDim))
	archive := expect.Must(zip.OpenReader("faiss/testdata/kinds.zip"))
	defer archive.Close()
	expect.Equal(t, len(archive.File), 68)
	for i, file := range archive.File {
		if testing.Short() && i%5 != 0 {
			continue
		}
		t.Run(file.Name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "index")
			expect.NoError(t, os.WriteFile(path, expect.Must(fs.ReadFile(archive, file.Name)), 0o600))
			m := &kindModel{T: t, untouched: expect.Must(faiss.ReadFile(path)), vectors: map[int64][]float32{}, queries: vectors[297:]}
			defer m.untouched.Close()
			m.run(path, filepath.Base(file.Name), vectors)
		})
	}
}

func (m *kindModel) run(path, description string, vectors [][]float32) {
	const storedCount = 200
	ids, names := idsFrom(0, storedCount), make([]string, storedCount)
	for i := range ids {
		if strings.HasPrefix(description, "IDMap") {
			ids[i] = 9000 - 7*int64(i)
		}
		names[i] = fmt.Sprint("row ", i)
	}
	index := expect.Must(gofaiss.ReadIndex(path, 0))
	named := expect.Must(lotusfilter.BuildTable(ctx, index, lotusfilter.Config{Names: names}))
	for i, name := range names {
		id, _ := named.ID(name)
		expect.Equal(m, id, ids[i])
	}
	m.w = wrapOwn(m.T, index)
	m.record(ids, vectors[:storedCount])
	expect.Equal(m, m.w.Info().Exact, m.untouched.Traits().Lossless)
	m.check()

	expected, nextID := getExpectedOperations(description), int64(storedCount)
	for step := range 2 {
		gone := []int64{ids[storedCount-1-step], ids[step], ids[40+step], ids[100+step]}
		if m.try(expected.remove, func() error { _, err := removeIDs(m.w, gone...); return err }) {
			maps.DeleteFunc(m.vectors, func(id int64, _ []float32) bool { return slices.Contains(gone, id) })
		}
		m.check()
		// One of each batch is a copy of a stored vector.
		added := append(slices.Clone(vectors[storedCount+40*step:][:19]), vectors[50+step])
		if m.try(expected.add, func() error { return m.w.Add(slices.Concat(added...)) }) {
			m.record(idsFrom(nextID, len(added)), added)
			nextID += int64(len(added))
		}
		m.check()
		added, given := vectors[storedCount+20+40*step:][:20], idsFrom(10_000*int64(step+1), 20)
		if m.try(expected.addWithIDs, func() error { return m.w.AddWithIDs(slices.Concat(added...), given) }) {
			m.record(given, added)
			nextID = slices.Max(given) + 1
		}
		m.check()

		before := observe(m, m.w, m.queries)
		expect.NoError(m, m.w.Save(path+".lotus"))
		m.w = expect.Must(lotusfilter.OpenWrapped(path + ".lotus"))
		m.Cleanup(m.w.Delete)
		expect.Equal(m, observe(m, m.w, m.queries), before)
	}
	expect.NoError(m, m.w.Compact(ctx))
	m.check()
	expect.NoError(m, m.w.Reset())
	clear(m.vectors)
	if expected.add {
		expect.NoError(m, m.w.Add(slices.Concat(vectors[:30]...)))
	} else {
		expect.NoError(m, m.w.AddWithIDs(slices.Concat(vectors[:30]...), idsFrom(0, 30)))
	}
	m.record(idsFrom(0, 30), vectors[:30])
	m.check()
}

func (m *kindModel) record(ids []int64, vectors [][]float32) {
	for i, id := range ids {
		m.vectors[id] = expect.Must(m.untouched.RoundTrip(vectors[i]))
	}
}

// try expects a change to succeed, or else to leave the saved file as it was.
func (m *kindModel) try(isSupported bool, change func() error) bool {
	if isSupported {
		expect.NoError(m, change())
		return true
	}
	save := func() string {
		path := filepath.Join(m.TempDir(), "saved.lotus")
		expect.NoError(m, m.w.Save(path))
		return string(expect.Must(os.ReadFile(path)))
	}
	before := save()
	expect.True(m, change() != nil && save() == before, "the change succeeded, or changed the index")
	return false
}

func (m *kindModel) check() {
	m.Helper()
	ids := slices.Sorted(maps.Keys(m.vectors))
	expect.Equal(m, []int{m.w.Info().IDs, int(m.w.Ntotal())}, []int{len(ids), len(ids)})
	for i, query := range m.queries {
		// Every vector is there once, with its own score.
		all := expect.Must(dropReport(m.w.Find(ctx, query, lotusfilter.Query{K: len(ids) + 1, Rule: filter.Adaptive(0)})))
		expect.Equal(m, slices.Sorted(slices.Values(idsOf(all))), ids)
		for _, hit := range all {
			m.checkScore(query, hit)
		}

		hits, report, err := m.w.Find(ctx, query, lotusfilter.Query{K: 10})
		expect.NoError(m, err)
		var results [][]float32
		for _, hit := range hits {
			results = append(results, m.vectors[hit.ID])
		}
		expect.True(m, len(hits) == 10 && (report.Gap > 0 || m.untouched.Traits().Coarse) && !oracle.Below(oracle.MinPairwiseDistance(oracle.L2, results), float64(report.Gap)), "%v, %+v", hits, report)

		// The worst hits are those that a fast-scan search omits.
		for _, count := range []int{3, len(all) / 2} {
			allowed := idsOf(all[len(all)-count:])
			hits = expect.Must(dropReport(m.w.Find(ctx, query, lotusfilter.Query{K: count, Only: lotusfilter.NewIDSet(allowed...)})))
			expect.Equal(m, slices.Sorted(slices.Values(idsOf(hits))), slices.Sorted(slices.Values(allowed)))
		}

		like := ids[i*len(ids)/len(m.queries)]
		hits = expect.Must(dropReport(m.w.Like(ctx, like, lotusfilter.Query{K: 5})))
		expect.True(m, len(hits) == 5 && !slices.Contains(idsOf(hits), like), "like %d: %v", like, hits)
		m.checkScore(m.vectors[like], hits[0])
	}
}

func (m *kindModel) checkScore(query []float32, hit lotusfilter.Hit) {
	m.Helper()
	if strings.Contains(m.Name(), "RaBitQ") {
		return // its score is an estimate for the original vector, and not that of the decoded one
	}
	expected := oracle.L2(query, m.vectors[hit.ID])
	if m.w.MetricType() == gofaiss.MetricInnerProduct {
		expected = oracle.Dot(query, m.vectors[hit.ID])
	}
	tolerance := cmp.Or(0.3*float64(strings.Count(m.Name(), "x4fs")), 1e-3) // fast-scan rounds its scores
	expect.True(m, math.Abs(float64(hit.Distance)-expected) < tolerance, "%+v, expected the score %v", hit, expected)
}

func dropReport(hits []lotusfilter.Hit, _ lotusfilter.Report, err error) ([]lotusfilter.Hit, error) {
	return hits, err
}
