package lotusfilter_test

import (
	"context"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

func TestEvaluateFollowsChanges(t *testing.T) {
	rng := oracle.Rand(1)
	vectors := oracle.Gaussian(rng, make([]float32, 16), 1, 500)
	ix := expect.Must(lotusfilter.Build(t.Context(), vectors, lotusfilter.Config{}))
	defer ix.Close()
	c := eval.Config{K: 5, Queries: vectors[:1], Labels: eval.Labels{"0": {{Document: "0", Grade: 1}}}}
	countNearDuplicates := func() map[string]float64 {
		counts := map[string]float64{}
		for _, o := range expect.Must(ix.Evaluate(t.Context(), c)).Outcomes {
			expect.Equal(t, o.Scores.NeedsMet, 1)
			counts[o.Name] = o.NearCopies
		}
		return counts
	}
	expect.Equal(t, countNearDuplicates()[eval.PlainSearch], 0)

	versions := lotusfilter.Items{Vectors: oracle.Gaussian(rng, vectors[0], 0.001, 3)}
	expect.Must(ix.Apply(t.Context(), lotusfilter.Batch{Items: versions}))
	counts := countNearDuplicates()
	expect.Equal(t, []float64{counts[eval.PlainSearch], counts["distinct 1"]}, []float64{3, 0})

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := ix.Evaluate(cancelled, c)
	expect.Is(t, err, context.Canceled)

	expect.NoError(t, ix.Close())
	_, err = ix.Evaluate(t.Context(), c)
	expect.Is(t, err, lotusfilter.ErrClosed)
}
