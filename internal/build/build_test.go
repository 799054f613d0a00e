package build_test

import (
	"context"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lotusfilter/lotusfilter/internal/build"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/cutofftest"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/learn"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

var ctx = context.Background()

func mustBuild(vectors [][]float32, c build.Config) *cutoff.View {
	view, _, err := build.New(ctx, vectors, c, build.Options{})
	return expect.Must(view, err)
}

func checkExact(t expect.T, view *cutoff.View, vectors [][]float32) {
	t.Helper()
	cutofftest.CheckExact(t, view, cutofftest.MapByIndex(vectors))
}

func TestExactTableEqualsBruteForce(t *testing.T) {
	expect.Property(t, func(t *rapid.T) {
		dim, m := rapid.IntRange(2, 40).Draw(t, "dim"), rapid.SampledFrom([]int{0, 3, 32}).Draw(t, "m")
		vectors := oracle.Clustered(oracle.Rand(rapid.Uint64().Draw(t, "seed")), rapid.IntRange(1, 150).Draw(t, "n"), dim)
		c := build.Config{Metric: space.Metric(rapid.IntRange(0, 2).Draw(t, "metric")), Neighbors: &m}
		c.Epsilon = rapid.SampledFrom([]float32{0, 1e-30, 0.01, 0.2, 3, 1e30}).Draw(t, "ε")
		view := mustBuild(vectors, c)
		checkExact(t, view, vectors)
		expect.Equal(t, view.Info().Epsilon, c.Epsilon)
	})
}

func TestExtremeMagnitudes(t *testing.T) {
	for _, scale := range []float32{1e-22, 1e-12, 1e17} {
		vectors := oracle.Clustered(oracle.Rand(2), 300, 4)
		for _, v := range vectors {
			for d := range v {
				v[d] *= scale
			}
		}
		vectors[0] = []float32{1.5e18, 1.5e18, -1.5e18, 1.5e18}
		checkExact(t, mustBuild(vectors, build.Config{Epsilon: scale * scale}), vectors)
	}
}

func TestFarFromTheOrigin(t *testing.T) {
	var vectors [][]float32
	for _, v := range oracle.SetB() {
		vectors = append(vectors, slices.Repeat([]float32{10_000}, 256))
		vectors[len(vectors)-1][0] += v[0]
	}
	view := mustBuild(vectors, build.Config{Epsilon: 1, Neighbors: new(int)})
	checkExact(t, view, vectors)
	expect.Equal(t, view.Info().Entries, 4)
}

func TestExactDuplicatesAddNoRows(t *testing.T) {
	info := mustBuild(slices.Repeat(oracle.SetB(), 5000), build.Config{Epsilon: 1}).Info()
	expect.Equal(t, []int{info.IDs, info.Rows, info.Entries}, []int{30_000, 6, 30})
}

func TestLearnedEpsilonIsLoweredForADenseTopic(t *testing.T) {
	rng := oracle.Rand(10)
	vectors := oracle.Gaussian(rng, make([]float32, 24), 1, 2500)
	vectors = append(vectors, oracle.Gaussian(rng, slices.Repeat([]float32{1}, 24), 0.45, 1500)...)
	view, _, err := build.New(ctx, vectors, build.Config{}, build.Options{Training: &learn.Training{}})
	expect.NoError(t, err)
	info := view.Info()
	expect.True(t, info.Crowds == 0 && info.Entries < 300*len(vectors) && info.Epsilon >= 0.9*info.Floor, "%+v", info)
}

func TestSizeLimitHoldsAfterEveryAdd(t *testing.T) {
	const maxEntries = 50_000
	rng := oracle.Rand(9)
	vectors := oracle.Gaussian(rng, make([]float32, 16), 1, 400)
	flexible := mustBuild(vectors, build.Config{MaxBytes: maxEntries * cutoff.EntryBytes})
	fixed := mustBuild(vectors, build.Config{MaxBytes: maxEntries * cutoff.EntryBytes, Epsilon: 1})
	var fixedErr error
	for i := range 5 { // groups that are too small for clusters, and so list each other
		group := oracle.Gaussian(rng, vectors[i], 0.01, 90)
		vectors = append(vectors, group...)
		expect.Must(write(flexible, newAdd(group), newSource(vectors)))
		if fixedErr == nil {
			_, fixedErr = write(fixed, newAdd(group), newSource(vectors))
		}
		expect.True(t, max(flexible.Entries(), fixed.Entries()) <= maxEntries, "%+v, %+v", flexible.Info(), fixed.Info())
	}
	expect.Is(t, fixedErr, cutoff.ErrTooBig) // a given ε is never lowered
	expect.True(t, expect.Must(write(fixed, build.Request{Compact: true}, newSource(vectors))).Replacement != nil, "compaction did not rebuild")
}
