package remote_test

import (
	"cmp"
	"context"
	"slices"
	"testing"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/internal/remote/storetest"
	"github.com/lotusfilter/lotusfilter/table"
)

// The field of a hit is its tenant.
type (
	document = remote.Document[string]
	options  = remote.Options[string]
)

// A memoryStore is an exact store under squared L2, for tests that only search.
// The tests against real engines are in the modules pgvector and opensearch.
type memoryStore struct {
	storetest.Collection[string] // nil: only Prepare is implemented

	scheme    *remote.Scheme
	documents []document
	// requests holds the calls of FindBest in the last search.
	requests    []remote.Request
	lookUpCount int
	// maxIndexResults, if set, truncates the replies that are not from a scan.
	maxIndexResults int
	// deletedID names a document that is deleted between FindBest and LookUp.
	deletedID string
}

var memoryEngine storetest.Engine[string] = func(_ testing.TB, _ table.Metric, _ int, documents []storetest.Document) storetest.Collection[string] {
	m := &memoryStore{}
	for _, d := range documents {
		m.documents = append(m.documents, document{Hit: remote.Hit[string]{ID: d.ID, Fields: d.Tenant}, Vector: d.Vector})
	}
	return m
}

func (m *memoryStore) Prepare(distanceScale float32, _ func(string) error) (_ storetest.Store[string], err error) {
	m.scheme, err = remote.MeasureScheme(context.Background(), remote.Settings{Dim: storetest.Dim, Unit: distanceScale}, nil, nil)
	if err != nil {
		return nil, err
	}
	m.scheme.Saved = true
	return m, nil
}

func (m *memoryStore) Fill(context.Context, func(remote.Progress)) (remote.Progress, error) {
	for i := range m.documents {
		m.documents[i].Sketch = m.scheme.ComputeSketch(m.documents[i].Vector)
	}
	return remote.Progress{Written: len(m.documents)}, nil
}

func (m *memoryStore) Find(q storetest.Query, o options) ([]remote.Hit[string], filter.Report, error) {
	m.requests, m.lookUpCount = nil, 0
	return remote.Search(context.Background(), m.scheme, m, remote.Target{Vector: q.Vector, Like: q.Like}, o)
}

func (*memoryStore) GetTenant(hit remote.Hit[string]) string { return hit.Fields }

func (m *memoryStore) FindBest(_ context.Context, r remote.Request) (reply []document, _ error) {
	m.requests = append(m.requests, r)
	type match struct {
		index    int
		distance float32
	}
	var matches []match
	for i, d := range m.documents {
		contains := func(ball remote.Ball) bool { return oracle.L2(ball.Center, d.Vector) < float64(ball.Radius) }
		if !slices.ContainsFunc(r.Omitted, contains) {
			matches = append(matches, match{i, float32(oracle.L2(r.Vector, d.Vector))})
		}
	}
	slices.SortFunc(matches, func(a, b match) int { return cmp.Or(cmp.Compare(a.distance, b.distance), a.index-b.index) })
	count := min(r.N, len(matches))
	if m.maxIndexResults > 0 && !r.Exact {
		count = min(count, m.maxIndexResults)
	}
	for _, match := range matches[:count] {
		d := selectPayload(m.documents[match.index], r.Vectors)
		d.Distance = match.distance
		reply = append(reply, d)
	}
	return reply, nil
}

func (m *memoryStore) LookUp(_ context.Context, ids []string, vectors bool) (found []document, _ error) {
	m.lookUpCount++
	for _, d := range m.documents {
		if slices.Contains(ids, d.ID) && d.ID != m.deletedID {
			found = append(found, selectPayload(d, vectors))
		}
	}
	return found, nil
}

// selectPayload keeps either the sketch or the vector, as an engine does.
func selectPayload(d document, vectors bool) document {
	if vectors || d.Sketch == nil {
		d.Sketch = nil
	} else {
		d.Vector = nil
	}
	return d
}
