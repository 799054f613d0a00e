package cutofftest

import (
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

// MapByIndex returns the vectors keyed by their default ids.
func MapByIndex(vectors [][]float32) map[int64][]float32 {
	model := map[int64][]float32{}
	for i, vector := range vectors {
		model[int64(i)] = vector
	}
	return model
}

// CheckExact compares every pair of a table that has no duplicate clusters with
// brute force on model, which holds the vector of each id.
func CheckExact(t expect.T, view *cutoff.View, model map[int64][]float32) {
	t.Helper()
	expect.Equal(t, view.IDCount(), len(model))
	distance := oracle.L2
	if view.Metric == space.Cosine {
		distance = oracle.Cosine
	}
	for id, x := range model {
		row := view.Row(id)
		expect.True(t, row != cutoff.NoRow && slices.Contains(slices.Collect(view.IDs(row)), id), "id %d has no row", id)
		rows, buckets := view.Neighbors(row)
		withinCount, _ := slices.BinarySearch(buckets, view.EpsilonBucket)
		expect.True(t, slices.IsSorted(buckets) && slices.Equal(view.Within(row), rows[:withinCount]), "the row of id %d is not sorted", id)
		expect.True(t, view.Coverage(row) >= view.EpsilonBucket, "the row of id %d does not cover ε", id)
		listed := map[uint32]uint8{}
		for i, other := range rows {
			listed[other] = buckets[i]
		}
		expect.True(t, len(listed) == len(rows), "the row of id %d repeats an entry", id)
		for other, y := range model {
			d := distance(x, y)
			bucket, isListed := listed[view.Row(other)]
			switch {
			case slices.Equal(x, y) != (view.Row(other) == row):
				t.Fatalf("ids %d and %d must have one row if and only if their vectors are equal", id, other)
			case view.Row(other) == row:
			case !isListed && oracle.Below(d, float64(view.Distance(view.Coverage(row)))):
				t.Fatalf("the row of id %d misses id %d, at distance %v", id, other, d)
			case isListed && (oracle.Below(d, float64(view.Distance(bucket))) || oracle.Below(float64(view.Distance(bucket+1)), d)):
				t.Fatalf("the row of id %d has id %d in bucket %d, but their distance is %v", id, other, bucket, d)
			}
		}
	}
}
