package hnsw

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// Tuning holds the search parameters that measurements chose, and their
// recall. It has a fixed size, for encoding/binary.
type Tuning struct {
	// Recall is the recall@10 of a default search, for a sample of rows that were
	// each excluded from the graph. It is 1 if a default search scans.
	Recall float64
	// EfSearch10 and EfSearch100 are the efSearch values for the nearest 10 and 100.
	EfSearch10, EfSearch100 int32
	// UseVectors is set if the codes were too coarse for most of the sample.
	UseVectors bool
	// ScanOnly is set without FAISS. With FAISS, [Read] tunes such a graph.
	ScanOnly bool
	// UseShortCodes is set if those were precise enough for nearly all of the sample.
	UseShortCodes bool
	_             byte
	// FarDistance is a squared distance, or zero for none. A traversal whose best
	// row is farther has probably missed the query's region of the graph.
	FarDistance float32
}

const (
	tuningQueryCount, retuningQueryCount = 200, 100
	// A graph with fewer rows is scanned, until it has more than doubled.
	minTunedRowCount = 1000
	// The first results matter most, so the target is higher for 10 than for 100.
	targetRecall10, targetRecall100 = 0.985, 0.975
	// From an efSearch of highEfSearchRatio·k on, the target is reducedTargetRecall.
	highEfSearchRatio   = 16
	reducedTargetRecall = 0.96
	// A later sample raises efSearch below this recall, which chance rarely gives a tuned graph.
	retuningRecall = 0.93
)

// A tuner holds a sample of queries with their true nearest rows.
type tuner struct {
	*Graph
	ctx    context.Context
	tuning Tuning
	// Each query is made from a row, which its searches exclude.
	queryRows   []uint32
	queries     [][]float32
	groundTruth [][]space.Neighbor
}

// tune measures the tuning of a new graph.
func (g *Graph) tune(ctx context.Context) error {
	if !UsesFAISS || g.rowCount < minTunedRowCount {
		return ctx.Err()
	}
	t, err := newTuner(ctx, g, space.Sample(g.rowCount, tuningQueryCount, 7))
	if err != nil {
		return err
	}
	if !g.normsAffectRanking() {
		t.tuning.FarDistance = t.chooseFarDistance()
	}
	if err := t.raiseEffort(); err != nil {
		return err
	}
	g.tuning.Store(&t.tuning)
	return nil
}

// Retune measures the recall again, on a sample of recentRows and on one of all rows,
// and reports the lower. If either is poor, it first raises efSearch for that sample.
// Calls must not be concurrent.
func (g *Graph) Retune(ctx context.Context, recentRows []uint32) error {
	if !UsesFAISS || g.rowCount < minTunedRowCount {
		return nil
	}
	var recent []uint32
	for _, i := range space.Sample(len(recentRows), retuningQueryCount, 7) {
		recent = append(recent, recentRows[i])
	}
	tuning, minRecall := g.Tuning(), 1.0
	for _, rows := range [][]uint32{recent, space.Sample(g.rowCount, retuningQueryCount, 7)} {
		if g.prefersScan(g.chooseSearchParams(&tuning, 10, 10, 0)) {
			minRecall = 1
			break
		}
		t, err := newTuner(ctx, g, rows)
		if err != nil {
			return err
		}
		t.tuning = tuning
		if err = t.measureDefaultRecall(); err == nil && t.tuning.Recall < retuningRecall {
			err = t.raiseEffort()
		}
		if err != nil {
			return err
		}
		tuning, minRecall = t.tuning, min(minRecall, t.tuning.Recall)
	}
	tuning.Recall = minRecall
	g.tuning.Store(&tuning)
	return nil
}

// raiseEffort raises the search parameters until the sample has the target recall.
func (t *tuner) raiseEffort() error {
	tuning := &t.tuning
	const maxShortFallbackRate, maxFallbackRate = 0.15, 0.5
	tuning.UseShortCodes, tuning.UseVectors = true, false
	_, rates, err := t.measureRecall(10, minEfSearch)
	if err != nil {
		return err
	}
	tuning.UseShortCodes, tuning.UseVectors = rates.longerCodes <= maxShortFallbackRate, rates.vectors > maxFallbackRate
	if tuning.EfSearch10, err = t.chooseEfSearch(10, targetRecall10, max(minEfSearch, int(tuning.EfSearch10))); err != nil {
		return err
	}
	if tuning.EfSearch100, err = t.chooseEfSearch(100, targetRecall100, int(max(100, tuning.EfSearch10, tuning.EfSearch100))); err != nil {
		return err
	}
	return t.measureDefaultRecall()
}

// measureDefaultRecall sets t.tuning.Recall.
func (t *tuner) measureDefaultRecall() (err error) {
	t.tuning.Recall = 1
	if params := t.chooseSearchParams(&t.tuning, 10, 10, 0); len(t.queries) > 0 && !t.prefersScan(params) {
		t.tuning.Recall, _, err = t.measureRecall(10, params.efSearch)
	}
	return err
}

func newTuner(ctx context.Context, g *Graph, rows []uint32) (t *tuner, err error) {
	// A traversal can exclude only a row that is on no upper level.
	rows = slices.DeleteFunc(rows, func(row uint32) bool { return g.topLevel(row) > 0 })
	t = &tuner{Graph: g, ctx: ctx, tuning: g.Tuning(), queryRows: rows}
	for _, row := range rows {
		t.queries = append(t.queries, g.vector(row))
	}
	if g.normsAffectRanking() {
		return t, t.rankByInnerProduct()
	}
	all := &space.Space{Vector: g.vector, Scales: unitScales(g.rowCount), Codes: g.codes}
	t.groundTruth, err = all.FindNearest(ctx, all, rows, 100)
	return t, err
}

// rankByInnerProduct computes the ground truth for an inner product. Queries with a
// common offset all have the same results, so every second query is centred first.
func (t *tuner) rankByInnerProduct() error {
	t.groundTruth = make([][]space.Neighbor, len(t.queries))
	return parallel.For(t.ctx, 0, len(t.queries), func(_ *parallel.None, i int) error {
		if i%2 == 1 {
			t.queries[i] = slices.Clone(t.queries[i])
			for d, center := range t.codes.Center {
				t.queries[i][d] -= center
			}
		}
		s := t.acquireSearcher(t.queries[i], true)
		defer s.release()
		s.scan(nil, t.rowCount, 101, t.rowBounds)
		t.groundTruth[i] = slices.DeleteFunc(slices.Clone(s.best[:101]), func(n space.Neighbor) bool { return n.Row() == t.queryRows[i] })
		return nil
	})
}

// chooseFarDistance returns a distance that exceeds that of most rows' tenth neighbour,
// and approaches that of a random pair. Many good traversals would exceed either alone.
func (t *tuner) chooseFarDistance() float32 {
	const percentile, fractionOfMedian = 90, 0.55
	distances := make([]float32, len(t.groundTruth))
	for i, nearest := range t.groundTruth {
		distances[i] = nearest[9].Distance()
	}
	slices.Sort(distances)
	return max(distances[len(distances)*percentile/100], fractionOfMedian*t.medianDistance())
}

// chooseEfSearch raises efSearch until recall@k reaches targetRecall, or a scan is as cheap.
func (t *tuner) chooseEfSearch(k int, targetRecall float64, efSearch int) (int32, error) {
	for ; !t.prefersScan(newSearchParams(efSearch)); efSearch += efSearch / 4 {
		if efSearch >= highEfSearchRatio*k {
			targetRecall = reducedTargetRecall
		}
		recall, _, err := t.measureRecall(k, efSearch)
		if err != nil || recall >= targetRecall {
			return int32(efSearch), err
		}
	}
	return int32(efSearch), nil
}

// fallbackRates are the fractions of traversals that ended on more than short codes, and on the vectors.
type fallbackRates struct{ longerCodes, vectors float64 }

// measureRecall returns the recall@k of traversals with efSearch.
func (t *tuner) measureRecall(k, efSearch int) (recall float64, _ fallbackRates, err error) {
	var foundCount, longerCount, vectorCount atomic.Int64
	err = parallel.For(t.ctx, 0, len(t.queries), func(_ *parallel.None, i int) error {
		s := t.acquireSearcher(t.queries[i], t.InnerProduct)
		defer s.release()
		params := t.getSearchParams(&t.tuning, efSearch)
		params.excludedRow = t.queryRows[i]
		if err := s.searchGraph(t.live, k, k, params); err != nil {
			return err
		}
		maxDistance := s.scoreRow(t.groundTruth[i][k-1].Row()).Distance()
		for _, n := range s.best[:min(k, len(s.best))] {
			if n.Distance() <= maxDistance {
				foundCount.Add(1)
			}
		}
		if s.precision > onShortCodes {
			longerCount.Add(1)
		}
		if s.precision == onVectors {
			vectorCount.Add(1)
		}
		return nil
	})
	queryCount := float64(len(t.queries))
	rates := fallbackRates{float64(longerCount.Load()) / queryCount, float64(vectorCount.Load()) / queryCount}
	return float64(foundCount.Load()) / float64(k) / queryCount, rates, err
}
