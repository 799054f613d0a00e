package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter/bench/internal/synthetic"
	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

func TestBaselines(t *testing.T) {
	vectors, distances := oracle.SetB(), []float32{1, 2.25, 16, 20.25, 49, 100}
	expect.Equal(t, mmr(0)(vectors, distances, 3), []int{0, 1, 2})
	expect.Equal(t, mmr(1)(vectors, distances, 3), []int{0, 5, 3})
	expect.Equal(t, mmr(1)(vectors[:2], distances, 3), []int{0, 1})
	expect.Equal(t, threshold(1)(vectors, nil, 3), []int{0, 2, 4})
	expect.Equal(t, threshold(1)(vectors, nil, 5), []int{0, 2, 4, 5, 1})
	expect.Equal(t, kMeans([][]float32{{0}, {1}, {2}, {10}, {11}, {12}}, nil, 2), []int{1, 4})
}

func TestGeneratedDataAreSeededAndHaveNearDuplicates(t *testing.T) {
	vectors := expect.Must(synthetic.Generate(context.Background(), 300, 64, 1))
	expect.Equal(t, expect.Must(synthetic.Generate(context.Background(), 300, 64, 1)), vectors)
	nearDuplicateCount := 0
	for _, v := range vectors {
		if _, distances := oracle.Nearest(oracle.L2, vectors, v, 2); distances[1] < 0.02 {
			nearDuplicateCount++
		}
	}
	expect.True(t, nearDuplicateCount > 30 && nearDuplicateCount < 90, "%d of 300 have a near-duplicate", nearDuplicateCount)
}

func TestAPeerKeepsOneSettingForAllSets(t *testing.T) {
	scores := newScoreTable()
	scores.sets = []string{"first", "second"}
	uneven, even := method{"MMR", "0.5"}, method{"MMR", "0.8"}
	for _, k := range answerKs {
		for set := range scores.sets {
			scores.record(exactPlain, k, 0.5, 0)
			scores.record(uneven, k, float64(set), 1)
			scores.record(even, k, 0.75, 1)
		}
	}
	expect.True(t, slices.Equal(scores.selectBestSettings(), []method{exactPlain, even}), "got %v", scores.selectBestSettings())
	expect.Equal(t, scores.computeGains(uneven, maxK), samples{-0.5, 0.5})
}

func TestAnswerTargets(t *testing.T) {
	scores := newScoreTable()
	scores.sets = []string{"versions.minilm", "records.e5"}
	for m, needsMet := range map[method]samples{
		exactPlain: {0.5, 0.75}, indexDefault: {0.75, 0.71875}, indexDistinct: {1, 0.25},
		balancedOrderOnly: {0.625, 0.625}, {"MMR", "0.9"}: {0.6875, 0.75},
	} {
		for _, value := range needsMet {
			scores.record(m, maxK, value, 0)
		}
	}
	scores.redundancy[maxK] = []redundancyPair{{redundancy{4, 9}, redundancy{2, 5}}, {redundancy{8, 10}, redundancy{6, 6}}}
	r := &run{}
	r.addScoreTargets(scores, maxK)
	r.reportRedundancy(scores, maxK)
	var got []string
	for _, target := range r.report.Targets {
		got = append(got, fmt.Sprintf("%v %s %.2f %v", target.Value, target.Relation, target.Bound, target.Passed))
	}
	expect.Equal(t, got, []string{
		"-0.03125 ≥ -0.05 true", "-0.03125 ≥ -0.01 false", // the worst set
		"0.5 ≥ 0.67 false",                              // versions
		"0.015625 > 0.00 true", "0.015625 ≥ 0.02 false", // the peer
		"-0.125 ≥ -0.05 false", "0 > 0.00 false", // order only
		"0.5 ≤ 0.60 true", "0.75 ≤ 0.60 false", "6 ≤ 5.00 false", // near-duplicates
	})
}

func TestNeedsMetAgreesWithEval(t *testing.T) {
	labels := expect.Must(eval.ReadQrels(strings.NewReader("0 1 3 1\n0 1 4 1\n0 2 4 1\n0 3 7 1\n0 4 9 1\n")))
	for k := 1; k <= 4; k++ {
		expected := labels.Score("0", []string{"3", "5", "4", "7"}, k).NeedsMet
		expect.Equal(t, computeNeedsMet(groupNeeds(labels, 1), [][]int64{{3, 5, 4, 7}}, k), expected)
	}
}

func TestRedundancyCountsOnlyMutualNearDuplicatesAsAGroup(t *testing.T) {
	// Each point is a near-duplicate of those up to 2 away.
	d := &dataset{base: [][]float32{{0}, {1}, {2}, {3}, {4}, {10}}}
	got := d.measureRedundancy([][]int64{{4, 0, 5, 1, 3, 2}, {0, 3, 5}}, 4.5)
	expect.True(t, got == redundancy{meanCount: 1.5, maxGroupSize: 3}, "got %+v", got)
}

func TestPeersGetNoExactDuplicates(t *testing.T) {
	distinct := oracle.Gaussian(oracle.Rand(1), make([]float32, 8), 1, 100)
	d := &dataset{base: slices.Concat(distinct[:50], distinct[:50], distinct[50:]), test: distinct[:1]}
	nearest, _ := oracle.Nearest(oracle.L2, distinct, distinct[0], answerCandidateCount)
	for i, id := range nearest {
		nearest[i] += 50 * (id / 50)
	}
	expect.Equal(t, (&run{ctx: t.Context()}).findDistinctCandidates(d).ids[0], nearest)
}

// The service suite needs no peer, so it can test a whole report.
func TestReportFilesAgree(t *testing.T) {
	t.Setenv("LOTUS_CACHE", t.TempDir())
	var printed strings.Builder
	c := Config{Suites: []string{"service"}, Data: []string{"generated:600x8"}, Quick: true, Out: t.TempDir(), Results: &printed, Log: io.Discard}
	expect.NoError(t, Run(t.Context(), c))
	markdown := string(expect.Must(os.ReadFile(filepath.Join(c.Out, "service.md"))))
	expect.Equal(t, markdown, printed.String())

	var r report
	expect.NoError(t, json.Unmarshal(expect.Must(os.ReadFile(filepath.Join(c.Out, "service.json"))), &r))
	expect.True(t, len(r.Tables) == 5 && len(r.Targets) >= 5, "report: %+v", r)
	for _, table := range r.Tables {
		expect.True(t, strings.Contains(markdown, "### "+table.Title), "the Markdown lacks %q", table.Title)
		for _, row := range table.Rows {
			expect.True(t, len(row) == len(table.Columns), "%s: row %v does not match the columns %q", table.Title, row, table.Columns)
		}
	}
	for _, target := range r.Targets {
		expected := (target.Value <= target.Bound) == (target.Relation == lessOrEqual) || target.Value == target.Bound
		verdict := map[bool]string{true: "met", false: "MISSED"}[expected]
		line := regexp.MustCompile(regexp.QuoteMeta(target.What) + ` +\| ` + formatNumber(target.Value) + ` .*\| ` + verdict)
		expect.True(t, target.Value > 0 && target.Passed == expected && line.MatchString(markdown), "%+v is not reported as %s", target, verdict)
	}

	c.Data = []string{"text"}
	expect.ErrorContains(t, Run(t.Context(), c), "run bench/setup.sh")
}
