package eval_test

import (
	"math"
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/internal/expect"
)

// The expected values are those of NIST's own programs: trec_eval's ndcg_cut, given
// each document's highest grade, and ndeval's alpha-nDCG and subtopic recall.
func TestScoresAgreeWithNIST(t *testing.T) {
	labels := expect.Must(readQrels("q 1 a 1\nq 2 a 1\nq 1 b 3\nq 2 c 2\nq 3 d 1\nq 1 e 1\nq 4 x 0\n"))
	for _, c := range []struct {
		results                   string
		k                         int
		needsMet, ndcg, alphaNDCG float64
	}{
		{"b e x a z", 3, 1. / 3, 0.7625024947, 0.4566112295},
		{"b e x a z", 5, 2. / 3, 0.7279661634, 0.5805892482},
		{"a d b c e", 3, 1, 0.6575014968, 1},
		{"a d b c e", 5, 1, 0.7848773006, 1},
		{"z x c", 3, 1. / 3, 0.2100019958, 0.1735550821},
		{"z x c", 5, 1. / 3, 0.1792310991, 0.1565934665},
		{"", 5, 0, 0, 0},
	} {
		got := labels.Score("q", strings.Fields(c.results), c.k)
		maxError := max(math.Abs(got.NeedsMet-c.needsMet), math.Abs(got.NDCG-c.ndcg), math.Abs(got.AlphaNDCG-c.alphaNDCG))
		expect.True(t, maxError < 1e-9, "got %+v, expected %+v", got, c)
	}
}

func TestAQueryWithNothingRelevantScoresZero(t *testing.T) {
	labels := eval.Labels{"q": {{Document: "a", Grade: 0}}}
	expect.Equal(t, labels.Score("q", []string{"a"}, 1), eval.Scores{})
	expect.Equal(t, labels.Score("other", []string{"a"}, 1), eval.Scores{})
}
