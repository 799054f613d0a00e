package bench

import (
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/eval"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/space"
	"github.com/lotusfilter/lotusfilter/simd"
	"github.com/lotusfilter/lotusfilter/table"
)

// python/make_answers.py embeds each corpus with each model.
var (
	corpora = []string{"xquad", "overlapping", "versions", "perspectrum", "condaqa", "ramdocs", "abt-buy", "amazon-google", "django", "records"}
	models  = []string{"minilm", "e5"}
)

// answerKs are the numbers of results that are scored.
var answerKs = []int{5, maxK}

const (
	maxK = 10
	// answerCandidateCount is the number of exact candidates of every method but the index.
	answerCandidateCount = 60
)

// A method is a way to select results. Only a peer has a setting.
type method struct{ name, setting string }

func (m method) String() string {
	if m.setting == "" {
		return m.name
	}
	return m.name + ", " + m.setting
}

// The methods that the targets refer to.
var (
	exactPlain        = method{name: "Exact plain search"}
	indexDefault      = method{name: "Index.Search, only K set"}
	balancedOrderOnly = method{name: "Balanced, order only"}
	indexDistinct     = method{name: "Index.Search, Distinct(1)"}
)

// A labelledSet is a fixture with its labels and its exact candidates, by squared L2.
type labelledSet struct {
	*fixture
	needs      []needSet // by query
	candidates candidates
	scores     *scoreTable
}

// A needSet holds the needs of one query: for each, the ids that cover it.
type needSet map[string][]int64

// runAnswers measures the fraction of the queries' needs that each method covers.
func (r *run) runAnswers() {
	scores := newScoreTable()
	for _, model := range models {
		for _, corpus := range corpora {
			s := r.newLabelledSet(corpus, r.loadLabelled(corpus, model))
			s.scores, scores.sets = scores, append(scores.sets, s.name)
			s.scoreRules()
			distinct := r.findDistinctCandidates(s.dataset)
			s.scoreVectorPeers(distinct)
			s.scoreLotf(distinct)
			r.release()
		}
	}
	r.reportAnswers(scores)
}

func (r *run) loadLabelled(corpus, model string) *dataset {
	d := &dataset{name: corpus + "." + model}
	d.file = getCachedPath(d.name, "base")
	if _, err := os.Stat(d.file); err != nil {
		check(fmt.Errorf("%w; run bench/setup.sh answers DIRECTORY, as docs/benchmarks.md explains", err))
	}
	d.base = r.open(d.file)
	queries := r.open(getCachedPath(d.name, "queries"))
	d.test = head(queries, r.chooseSize(len(queries), 50))
	return d
}

func (r *run) newLabelledSet(corpus string, d *dataset) *labelledSet {
	return &labelledSet{
		fixture:    r.newFixtureWithMetric(lotusfilter.Cosine, d),
		needs:      loadNeeds(corpus, len(d.test)),
		candidates: r.findExactCandidates(d, d.test, answerCandidateCount),
	}
}

func loadNeeds(corpus string, queryCount int) []needSet {
	qrels := must(os.Open(filepath.Join(getCacheDir(), "data", corpus+".qrels")))
	defer qrels.Close()
	return groupNeeds(must(eval.ReadQrels(qrels)), queryCount)
}

// groupNeeds converts labels whose queries and documents are row numbers.
func groupNeeds(labels eval.Labels, queryCount int) []needSet {
	needs := make([]needSet, queryCount)
	for query := range needs {
		needs[query] = needSet{}
		for _, label := range labels[strconv.Itoa(query)] {
			needs[query][label.Need] = append(needs[query][label.Need], must(strconv.ParseInt(label.Document, 10, 64)))
		}
	}
	return needs
}

// computeNeedsMet returns the mean [eval.Scores.NeedsMet] of the first k results.
// Labels.Score would spend most of the suite's time on the ideal α-nDCG.
func computeNeedsMet(needs []needSet, results [][]int64, k int) float64 {
	fractions := make(samples, len(results))
	for query, ids := range results {
		isResult := func(id int64) bool { return slices.Contains(head(ids, k), id) }
		for _, covering := range needs[query] {
			if slices.ContainsFunc(covering, isResult) {
				fractions[query] += 1 / float64(len(needs[query]))
			}
		}
	}
	return fractions.mean()
}

// findDistinctCandidates returns the exact candidates among the first of each set of identical vectors.
func (r *run) findDistinctCandidates(d *dataset) candidates {
	_, rows, err := space.New(r.ctx, d.base, d.dim(), false, 0)
	check(err)
	var firstIDs []int64
	seen := map[uint32]bool{}
	for id, row := range rows {
		if !seen[row] {
			seen[row], firstIDs = true, append(firstIDs, int64(id))
		}
	}
	c := r.findExactCandidates(&dataset{base: d.gatherVectors(firstIDs)}, d.test, answerCandidateCount)
	for _, ids := range c.ids {
		for i, index := range ids {
			ids[i] = firstIDs[index]
		}
	}
	return c
}

func (s *labelledSet) record(m method, k int, out outcome) {
	s.scores.record(m, k, computeNeedsMet(s.needs, out.results, k), out.micros)
}

// recordPrefixes is for a greedy method, whose result for a smaller K is a prefix of that for maxK.
func (s *labelledSet) recordPrefixes(m method, out outcome) {
	for _, k := range answerKs {
		s.record(m, k, out)
	}
}

func (s *labelledSet) scoreRules() {
	// The table is in 1 − cos, which for normalized vectors is half the squared L2.
	cosines := s.candidates.top(answerCandidateCount)
	for _, distances := range cosines.distances {
		for i := range distances {
			distances[i] /= 2
		}
	}
	threshold := 2 * s.table.Info().Floor

	s.recordPrefixes(exactPlain, outcome{results: cosines.ids})
	for _, k := range answerKs {
		byDefault := s.searchIndex(lotusfilter.Query{K: k})
		s.record(indexDefault, k, byDefault)
		s.record(method{name: "Balanced, same candidates"}, k, cosines.applyRule(s.table, k, filter.Balanced(1)))
		s.record(balancedOrderOnly, k, cosines.orderOnly().applyRule(s.table, k, filter.Balanced(1)))
		s.record(indexDistinct, k, s.searchIndex(lotusfilter.Query{K: k, Rule: filter.Distinct(1)}))
		s.record(method{name: "Distinct, order only"}, k, cosines.orderOnly().applyRule(s.table, k, filter.Distinct(1)))
		s.record(method{name: "Adaptive(0.3)"}, k, cosines.applyRule(s.table, k, filter.Adaptive(0.3)))
		s.scores.redundancy[k] = append(s.scores.redundancy[k], redundancyPair{
			plain:     s.measureRedundancy(cosines.top(k).ids, threshold),
			byDefault: s.measureRedundancy(byDefault.results, threshold),
		})
	}
}

// A redundancy describes the near-duplicates in the results of a set's queries.
type redundancy struct {
	meanCount    float64 // hits that are a near-duplicate of an earlier hit
	maxGroupSize int     // hits of one result that are all near-duplicates of each other
}

// measureRedundancy compares every pair of hits with a threshold on their squared L2 distance.
func (d *dataset) measureRedundancy(results [][]int64, threshold float32) (r redundancy) {
	for _, ids := range results {
		earlier := make([]uint, len(ids)) // for each hit, a bit for each earlier near-duplicate
		for i, id := range ids {
			for j, other := range ids[:i] {
				if simd.SquaredL2(d.base[id], d.base[other]) < threshold {
					earlier[i] |= 1 << j
				}
			}
			if earlier[i] != 0 {
				r.meanCount += 1 / float64(len(results))
			}
		}
		r.maxGroupSize = max(r.maxGroupSize, findMaxCliqueSize(earlier, 1<<len(ids)-1))
	}
	return r
}

// findMaxCliqueSize searches the vertices in a bit set. earlier holds the edges
// from each vertex to those with a lower index.
func findMaxCliqueSize(earlier []uint, vertices uint) int {
	if vertices == 0 {
		return 0
	}
	last := bits.Len(vertices) - 1
	return max(1+findMaxCliqueSize(earlier, vertices&earlier[last]), findMaxCliqueSize(earlier, vertices&^(1<<last)))
}

// pyversitySettings lie on both sides of the best diversity of each strategy. Its
// mmr scores as our MMR does, and its cover is best at a diversity of 0.
var pyversitySettings = []struct {
	strategy    string
	diversities []float64
}{
	{"dpp", []float64{0.001, 0.01, 0.05, 0.2}},
	{"msd", []float64{0.01, 0.03, 0.1}},
	{"ssd", []float64{0.55, 0.7, 0.8}},
}

// scoreVectorPeers scores the methods that read the candidates' vectors.
func (s *labelledSet) scoreVectorPeers(c candidates) {
	s.logf("%s: peers", s.name)
	for _, cosine := range []float32{1, 0.9999, 0.999, 0.995, 0.99, 0.98, 0.95} {
		s.recordPrefixes(method{"Fixed threshold", fmt.Sprint("cos ", cosine)}, c.applyBaseline(s.dataset, maxK, threshold(2*(1-cosine))))
	}
	for _, relevance := range []float32{0.7, 0.8, 0.85, 0.9, 0.95, 0.98} {
		s.recordPrefixes(method{"MMR", fmt.Sprint(relevance)}, c.applyBaseline(s.dataset, maxK, mmr(1-relevance)))
	}
	s.callPeer("load", request{"vectors": s.file})
	for _, p := range pyversitySettings {
		for _, diversity := range p.diversities {
			out := s.applyPeer(c, maxK, "pyversity", request{"strategy": p.strategy, "diversity": diversity})
			s.recordPrefixes(method{"pyversity " + p.strategy, fmt.Sprint(diversity)}, out)
		}
	}
}

// scoreLotf filters at the ε that the paper's procedure learns on the test queries.
// Our code does the learning, because lotf's own would take a hundred times as long.
// A larger λ only lowers the score.
func (s *labelledSet) scoreLotf(c candidates) {
	lambda := 0.1
	for _, k := range answerKs {
		training := filter.Training{K: k, Pool: answerCandidateCount, Lambda: &lambda, Queries: s.test}
		epsilon := must(filter.Learn(s.ctx, s.base, training)).Epsilon
		s.sendPeerTable(must(table.Build(s.ctx, s.base, table.Config{Epsilon: epsilon, Neighbors: table.Neighbors(0)})))
		s.record(method{"lotf", fmt.Sprint("ε for λ=", lambda)}, k, s.applyPeer(c, k, "filter", request{"repeats": 1}))
	}
}

// runAnswersLarge measures the cost of the graph's recall loss. The labelled sets
// alone are so small that an index scans them.
func (r *run) runAnswersLarge() {
	for _, corpus := range []string{"xquad", "versions", "condaqa"} {
		d, text := r.loadLabelled(corpus, "minilm"), r.load("text").base
		s := r.newLabelledSet(corpus, &dataset{name: d.name, base: slices.Concat(d.base, text), test: d.test})
		row := []any{s.name, formatScore(computeNeedsMet(s.needs, s.candidates.ids, maxK))}
		for _, query := range []lotusfilter.Query{{Rule: filter.Adaptive(0)}, {}, {EfSearch: 256}, {Rule: filter.Distinct(1)}} {
			query.K = maxK
			row = append(row, formatScore(computeNeedsMet(s.needs, s.searchIndex(query).results, maxK)))
		}
		title := fmt.Sprintf("Needs met among %d more paragraphs, K=%d", len(text), maxK)
		r.getTable(title, "", exactPlain.name, "Index, plain", "Index, default", "Default with EfSearch 256", "Index, Distinct(1)").add(row...)
		r.release()
	}
}
