package join_test

import (
	"cmp"
	"context"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/join"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

var ctx = context.Background()

func newSpace(vectors [][]float32, workers int) *space.Space {
	s, _, err := space.New(ctx, vectors, len(vectors[0]), false, workers)
	return expect.Must(s, err)
}

// newShape describes rows that list all pairs below epsilon, and their neighborCount nearest.
func newShape(epsilon float32, neighborCount int) cutoff.Shape {
	buckets := cutoff.NewBuckets(4*epsilon, epsilon)
	return cutoff.Shape{Buckets: buckets, MinCoverage: buckets.AtLeast(epsilon), NeighborCount: neighborCount}
}

func newLists(s *space.Space, shape cutoff.Shape, excluded ...uint32) *join.Lists {
	return join.NewLists(s, shape, cutoff.NewBucketFinder(shape.Buckets), excluded)
}

func joinExact(t expect.T, s *space.Space, shape cutoff.Shape) *join.Lists {
	lists := newLists(s, shape)
	expect.NoError(t, cmp.Or(lists.JoinExact(ctx, nil), lists.TrimAll(ctx)))
	return lists
}

func joinApproximate(t *testing.T, s *space.Space, shape cutoff.Shape, goal join.Goal) (lists *join.Lists, recall float64, exact bool) {
	partition := expect.Must(join.NewPartition(ctx, s, 0, nil))
	lists, goal.EpsilonBucket = newLists(s, shape), shape.MinCoverage
	recall, exact, err := lists.JoinApproximate(ctx, partition, goal, nil)
	expect.NoError(t, cmp.Or(err, lists.TrimAll(ctx)))
	return lists, recall, exact
}

// encodeRow returns a canonical form of a row: its sorted entries, and then its coverage.
func encodeRow(entries []cutoff.Entry, coverage uint8) (keys []uint64) {
	for _, entry := range entries {
		keys = append(keys, uint64(entry.Row())<<8|uint64(entry.Bucket))
	}
	slices.Sort(keys)
	return append(keys, uint64(coverage))
}

func checkEqualLists(t expect.T, actual, expected *join.Lists, rowCount int) {
	t.Helper()
	for row := range uint32(rowCount) {
		a, b := encodeRow(actual.Entries(row), actual.Coverage(row)), encodeRow(expected.Entries(row), expected.Coverage(row))
		expect.True(t, slices.Equal(a, b), "row %d is %v, expected %v", row, a, b)
	}
}

// checkBruteForce checks that each row lists exactly the rows within its coverage, once each.
func checkBruteForce(t expect.T, lists *join.Lists, s *space.Space) {
	t.Helper()
	for row := range uint32(s.Len()) {
		listed := slices.Repeat([]int{-1}, s.Len())
		for _, entry := range lists.Entries(row) {
			expect.True(t, listed[entry.Row()] < 0 && entry.Row() != row, "row %d repeats row %d", row, entry.Row())
			listed[entry.Row()] = int(entry.Bucket)
		}
		expect.True(t, lists.Coverage(row) >= lists.MinCoverage, "row %d has coverage %d", row, lists.Coverage(row))
		for other, bucket := range listed {
			low, high := float64(lists.Buckets[lists.Coverage(row)]), math.Inf(1)
			if bucket >= 0 {
				low, high = float64(lists.Buckets[bucket]), float64(lists.Buckets[bucket+1])
			}
			distance := oracle.L2(s.Vector(row), s.Vector(uint32(other)))
			if uint32(other) != row && (oracle.Below(distance, low) || oracle.Below(high, distance)) {
				t.Fatalf("rows %d and %d have distance %v, expected %v to %v", row, other, distance, low, high)
			}
		}
	}
}

func drawVectors(t *rapid.T) [][]float32 {
	rng := oracle.Rand(rapid.Uint64().Draw(t, "seed"))
	return oracle.Clustered(rng, rapid.IntRange(1, 200).Draw(t, "count"), rapid.IntRange(2, 40).Draw(t, "dim"))
}

func drawShape(t *rapid.T) cutoff.Shape {
	return newShape(rapid.SampledFrom([]float32{0.01, 1, 8}).Draw(t, "ε"), rapid.SampledFrom([]int{0, 3, 32}).Draw(t, "m"))
}

func TestExactJoinEqualsBruteForce(t *testing.T) {
	expect.Property(t, func(t *rapid.T) {
		s := newSpace(drawVectors(t), 0)
		checkBruteForce(t, joinExact(t, s, drawShape(t)), s)
	})
}

func TestExactJoinOfSeveralBlocksListsTheNearest(t *testing.T) {
	const neighborCount = 32
	s, shape := newSpace(oracle.Gaussian(oracle.Rand(1), make([]float32, 12), 1, 1200), 0), newShape(5, neighborCount)
	lists, entryCount := joinExact(t, s, shape), 0
	checkBruteForce(t, lists, s)
	for row := range uint32(s.Len()) {
		expect.True(t, len(lists.Entries(row)) >= neighborCount, "row %d has %d entries", row, len(lists.Entries(row)))
		entryCount += len(lists.Entries(row))
	}
	estimate := expect.Must(newLists(s, shape).EstimateMeanLength(ctx)) * float64(s.Len())
	expect.True(t, math.Abs(estimate/float64(entryCount)-1) < 0.05, "estimated %v entries, expected %d", estimate, entryCount)
}

func TestJoinsDoNotDependOnWorkerCount(t *testing.T) {
	vectors, shape := oracle.Clustered(oracle.Rand(2), 2000, 8), newShape(0.5, 8)
	serial, concurrent := newSpace(vectors, 1), newSpace(vectors, 7)
	checkEqualLists(t, joinExact(t, concurrent, shape), joinExact(t, serial, shape), serial.Len())

	expected, expectedRecall, _ := joinApproximate(t, serial, shape, join.Goal{Recall: 0.9})
	actual, recall, _ := joinApproximate(t, concurrent, shape, join.Goal{Recall: 0.9})
	checkEqualLists(t, actual, expected, serial.Len())
	expect.Equal(t, recall, expectedRecall)
}

func TestApproximateJoinReportsItsTrueRecall(t *testing.T) {
	const epsilon = 6
	vectors := oracle.Gaussian(oracle.Rand(4), make([]float32, 12), 1, 4000) // no structure for the partition to use
	for _, goal := range []float64{0.8, 0.99} {
		s := newSpace(vectors, 0)
		lists, reported, exact := joinApproximate(t, s, newShape(epsilon, 0), join.Goal{Recall: goal})
		var foundCount, pairCount float64
		for row := uint32(0); int(row) < s.Len(); row += 4 {
			foundCount += float64(len(lists.Entries(row)))
			for other := range uint32(s.Len()) {
				if other != row && oracle.L2(s.Vector(row), s.Vector(other)) < epsilon {
					pairCount++
				}
			}
		}
		recall := foundCount / pairCount
		expect.True(t, !exact && goal <= recall && recall < 1 && math.Abs(reported-recall) < (1-goal)/3,
			"goal %v: the recall is %v, reported as %v", goal, recall, reported)
	}
}

func TestApproximateJoinFallsBackToExact(t *testing.T) {
	s := newSpace(oracle.Gaussian(oracle.Rand(5), make([]float32, 32), 1, 800), 0)
	lists, recall, exact := joinApproximate(t, s, newShape(30, 8), join.Goal{Recall: 0.99, AllowExact: true})
	expect.True(t, exact && recall == 1, "exact is %v and the recall %v", exact, recall)
	checkBruteForce(t, lists, s)
}

func TestExcludedRowsGetOnlyOfferedPairs(t *testing.T) {
	const excluded = 7
	s, shape := newSpace(oracle.Clustered(oracle.Rand(6), 150, 4), 0), newShape(2, 5)
	lists := newLists(s, shape, excluded)
	expect.NoError(t, lists.JoinExact(ctx, nil))
	expect.Equal(t, len(lists.Entries(excluded)), 0)
	for row := range uint32(s.Len()) {
		if row != excluded {
			lists.OfferPair(row, excluded, s.Distance(row, s, excluded))
		}
	}
	expect.NoError(t, lists.TrimAll(ctx))
	checkEqualLists(t, lists, joinExact(t, s, shape), s.Len())
}

func TestExtensionEqualsJoinOfAllRows(t *testing.T) {
	expect.Property(t, func(t *rapid.T) {
		all, shape := newSpace(drawVectors(t), 0), drawShape(t)
		var vectors [][]float32
		for row := range uint32(all.Len()) {
			vectors = append(vectors, all.Vector(row))
		}
		storedCount := rapid.IntRange(1, all.Len()).Draw(t, "storedCount")
		stored := newSpace(vectors[:storedCount], 0)
		settings, edit := cutoff.Settings{Dim: len(vectors[0]), Shape: shape}, expect.Must(cutoff.NewEdit(cutoff.Items{Vectors: vectors[:storedCount]}))
		storedLists := joinExact(t, stored, shape)
		view := expect.Must(cutoff.Assemble(ctx, settings, stored, nil, storedLists, edit, space.Range(storedCount)))

		var candidates []uint32
		if rapid.Bool().Draw(t, "listCandidates") {
			candidates = space.Range(storedCount)
		}
		e := join.NewExtension(newLists(expect.Must(stored.NewCompatible(ctx, vectors[storedCount:], false)), shape), view, stored)
		expect.NoError(t, cmp.Or(e.JoinExact(ctx, nil), e.JoinStored(ctx, candidates, func(uint32) bool { return true }), e.TrimAll(ctx)))

		expected := joinExact(t, all, shape)
		for row := range uint32(all.Len()) {
			var actual []uint64
			if int(row) < storedCount {
				actual = encodeRow(shape.Trim(slices.Concat(storedLists.Entries(row), e.Incoming[row]), view.Coverage(row)))
			} else {
				actual = encodeRow(e.Entries(row-uint32(storedCount)), e.Coverage(row-uint32(storedCount)))
			}
			expect.True(t, slices.Equal(actual, encodeRow(expected.Entries(row), expected.Coverage(row))), "row %d differs", row)
		}
	})
}

// The approximate join compares no projections, and finds nearly every pair.
func TestProjectedJoinLosesNoPair(t *testing.T) {
	if testing.Short() {
		t.Skip("only a large join uses a projection")
	}
	vectors := oracle.Gaussian(oracle.Rand(1), make([]float32, 128), 1, 17_000)
	for _, vector := range vectors {
		for d := range vector {
			vector[d] = 100 + vector[d]/float32(1+d*d/16)
		}
	}
	s, shape := newSpace(vectors, 0), newShape(1, 4)
	expected, recall, _ := joinApproximate(t, s, shape, join.Goal{Recall: 1})
	expect.Equal(t, recall, 1)
	actual := joinExact(t, s, shape)
	for row := range uint32(s.Len()) {
		for _, entry := range expected.Entries(row) {
			expect.True(t, entry.Bucket >= actual.Coverage(row) || slices.Contains(actual.Entries(row), entry), "row %d lacks %v", row, entry)
		}
	}
	expect.True(t, join.UsesProjection(actual), "the join compared whole codes")
}
