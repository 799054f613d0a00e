package lotusfilter

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/format"
	"github.com/lotusfilter/lotusfilter/internal/hnsw"
	"github.com/lotusfilter/lotusfilter/internal/learn"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// Save writes the index to one file atomically: after any failure, path holds
// either the old file or the new one. Searches and changes continue meanwhile, and the
// file has every change that returned before the call.
//
// If the index was opened from path, or first saved there, and another save has
// replaced that file since, Save returns [table.ErrConflict].
func (ix *Index) Save(path string) error { return cutoff.SaveFile(path, ix.saveTo) }

// WriteTo writes the contents of the file that [Index.Save] would write.
func (ix *Index) WriteTo(w io.Writer) (int64, error) { return cutoff.SaveStream(w, ix.saveTo) }

func (ix *Index) saveTo(destination cutoff.Destination) error {
	return ix.guard.Snapshot(func(x *index) error { return destination(x.getView(), x.writeSections) })
}

// Open loads what [Index.Save] wrote, and does not keep the file open. It verifies
// the whole file before FAISS reads any of it; an invalid or corrupt one gives
// [table.ErrForeign], [table.ErrVersion] or [table.ErrDamaged].
func Open(path string) (*Index, error) {
	x := new(index)
	if err := x.finishReading(cutoff.Open(path, false, x.readSections)); err != nil {
		return nil, err
	}
	return newIndex(x), nil
}

// Read is [Open] for a stream, all of which it holds in memory until it returns.
func Read(r io.Reader) (*Index, error) {
	x := new(index)
	if err := x.finishReading(cutoff.Read(r, x.readSections)); err != nil {
		return nil, err
	}
	return newIndex(x), nil
}

// Reload replaces the index's contents with those of a file, atomically and without
// failing any search. It needs memory for both meanwhile. If it fails, as for a
// file of another dimension or metric, the index is unchanged.
func (ix *Index) Reload(path string) error {
	w, err := ix.guard.Write(context.Background())
	if err != nil {
		return err
	}
	defer w.Done()
	next := new(index)
	if err := next.finishReading(cutoff.Open(path, false, next.readSections)); err != nil {
		return err
	}
	if err := next.view.CheckReplaces(w.Value().view); err != nil {
		return errors.Join(fmt.Errorf("%s: %w", path, err), next.close())
	}
	ix.replace(w, next)
	return nil
}

// An indexHeader holds the parameters that a rebuild needs beyond the table's
// settings. Its JSON is part of the file format.
type indexHeader struct {
	M              int `json:"m"`
	EfConstruction int `json:"ef_construction"`
	// Training is nil if ε was given.
	Training *savedTraining `json:"training,omitempty"`
}

type savedTraining struct {
	K              int     `json:"k"`
	CandidateCount int     `json:"candidate_count"`
	Lambda         float64 `json:"lambda"`
}

// writeSections writes all of the index but its table.
func (x *index) writeSections(w *format.Writer) {
	header := indexHeader{M: x.graphSettings.M, EfConstruction: x.graphSettings.EfConstruction}
	if t := x.training; t != nil {
		header.Training = &savedTraining{K: t.K, CandidateCount: t.Pool, Lambda: *t.Lambda}
		format.WriteArray(w, format.TrainingQueries, slices.Concat(t.Queries...))
	}
	w.WriteJSON(format.IndexHeader, header)
	w.Stream(format.GraphTuning, func(section io.Writer) error {
		return binary.Write(section, binary.LittleEndian, x.graph.Tuning())
	})
	w.StreamFrom(format.Graph, x.graph)
}

// readSections reads all of the index but its table.
func (x *index) readSections(view *cutoff.View, r *format.Reader) error {
	if err := checkIndexKind(r, format.Graph); err != nil {
		return err
	}
	if err := x.readHeader(view, r); err != nil {
		return err
	}
	return format.WrapCorrupt(x.readGraph(view, r))
}

// finishReading takes the result of the call that was given readSections.
func (x *index) finishReading(view *cutoff.View, err error) error {
	if err != nil && x.graph != nil {
		return errors.Join(err, x.graph.Close())
	}
	x.view, x.searchSlots = view, newSearchSlots()
	return err
}

// checkIndexKind returns an error unless the file has the section of the expected kind of index.
func checkIndexKind(r *format.Reader, expected format.Tag) error {
	switch {
	case r.Has(expected):
		return nil
	case r.Has(format.Graph) || r.Has(format.FAISSIndex):
		return fmt.Errorf("%w: Open reads what Index.Save wrote, and OpenWrapped what Wrapped.Save wrote", format.ErrOtherIndex)
	}
	return errors.New("the file holds a table alone, not an index")
}

func (x *index) readHeader(view *cutoff.View, r *format.Reader) error {
	var header indexHeader
	r.ReadJSON(format.IndexHeader, &header)
	x.graphSettings = hnsw.Settings{Dim: view.Dim, InnerProduct: view.Metric == InnerProduct, M: header.M, EfConstruction: header.EfConstruction}
	queries := format.ReadArray[float32](r, format.TrainingQueries)
	if t := header.Training; t != nil {
		x.training = &learn.Training{Metric: view.Metric, K: t.K, Pool: t.CandidateCount, Lambda: &t.Lambda}
		x.training.Queries = slices.Collect(slices.Chunk(queries, view.Dim))
	}
	switch {
	case len(queries)%view.Dim != 0:
		return format.Corruptf("its training queries have %d coordinates, expected a multiple of %d", len(queries), view.Dim)
	case !view.StoresMemberVectors:
		return format.Corruptf("section %q is missing", format.MemberVectors)
	}
	return r.Err()
}

func (x *index) readGraph(view *cutoff.View, r *format.Reader) error {
	if r.Version == 1 {
		return x.migrateGraph(view, r)
	}
	var tuning hnsw.Tuning
	err := r.Stream(format.GraphTuning, func(section io.Reader, _ int64) error {
		return binary.Read(section, binary.LittleEndian, &tuning)
	})
	if err != nil {
		return err
	}
	return r.Stream(format.Graph, func(section io.Reader, length int64) (err error) {
		settings := x.graphSettings
		settings.Neighbors = newNeighborFunc(view)
		x.graph, err = hnsw.Read(section, length, settings, tuning)
		if err != nil {
			return err
		}
		return x.checkRowCount(view)
	})
}

// newNeighborFunc lists neighbours for a graph whose row count has not been checked yet.
func newNeighborFunc(view *cutoff.View) hnsw.Neighbors {
	return func(row uint32) []uint32 {
		if int(row) >= view.Len() {
			return nil
		}
		return view.NeighborRows(row)
	}
}

// migrateGraph reads and repairs a format 1 graph, and measures the distance
// scale, which that format lacks.
func (x *index) migrateGraph(view *cutoff.View, r *format.Reader) error {
	ctx := context.Background()
	err := r.Stream(format.Graph, func(section io.Reader, length int64) (err error) {
		x.graph, err = hnsw.Migrate(ctx, section, length, x.graphSettings, newNeighborFunc(view))
		if err != nil {
			return err
		}
		return x.checkRowCount(view)
	})
	if err != nil {
		return err
	}
	stored := space.Space{Vector: x.graph.Vector, Scales: slices.Repeat([]float32{1}, view.Len()), Codes: x.graph.Codes()}
	estimate, err := stored.EstimateScale(ctx, 0)
	view.SetDistanceScale(estimate.DistanceScale)
	return err
}

func (x *index) checkRowCount(view *cutoff.View) error {
	if x.graph.Len() != view.Len() {
		return fmt.Errorf("its graph has %d rows, but its table has %d", x.graph.Len(), view.Len())
	}
	return nil
}
