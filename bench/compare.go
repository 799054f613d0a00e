package bench

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/table"
)

const (
	mib   = 1 << 20
	hnswM = 32
	// learningEfSearch is what lotf learns with: at the paper's 16, which goes
	// with M=256, its graph cannot return 500 candidates.
	learningEfSearch = 64
)

// A fixture is one data set, with the ready-made index of default settings and
// that index's table.
type fixture struct {
	*run
	*dataset
	index *lotusfilter.Index
	table *table.Table

	buildSeconds float64
	peakBytes    float64 // of the whole process, up to the end of the build
	stages       []stage
}

// A stage is a part of a build, with the second at which it first reported.
type stage struct {
	name  string
	start float64
}

// An experiment is a fixture at one setting.
type experiment struct {
	*fixture
	Setting
	label        string
	candidates   candidates // from HNSW, for the test queries
	searchMicros float64
	costs        map[string]float64 // by method

	lotfEpsilon  float32
	lotfBytes    int
	paperTable   buildResult // at lotfEpsilon, without extra neighbours
	defaultTable buildResult // at lotfEpsilon
}

func (r *run) newFixture(d *dataset) *fixture { return r.newFixtureWithMetric(lotusfilter.L2, d) }

func (r *run) newFixtureWithMetric(metric lotusfilter.Metric, d *dataset) *fixture {
	r.logf("%s: building the ready-made index of %d × %d", d.name, len(d.base), d.dim())
	m := &fixture{run: r, dataset: d}
	start := time.Now()
	progress := func(name string, _ float64) {
		if len(m.stages) == 0 || m.stages[len(m.stages)-1].name != name {
			m.stages = append(m.stages, stage{name: name, start: time.Since(start).Seconds()})
		}
	}
	m.index = must(lotusfilter.Build(r.ctx, d.base, lotusfilter.Config{Metric: metric, M: hnswM, Progress: progress}))
	m.buildSeconds = time.Since(start).Seconds()
	m.peakBytes = readProcessMemory("VmHWM")
	r.closeLater(m.index)
	path := r.newTempPath(".lotus")
	check(m.index.Save(path))
	m.table = must(table.Open(path))
	r.closeLater(m.table)
	return m
}

func (m *fixture) newExperiment(s Setting) *experiment {
	if s.CandidateCount > len(m.base) {
		check(fmt.Errorf("%s has %d vectors, fewer than the candidate count of %d", m.name, len(m.base), s.CandidateCount))
	}
	o := &experiment{fixture: m, Setting: s, label: fmt.Sprintf("%s, %v", m.name, s), costs: map[string]float64{}}
	plain := lotusfilter.Query{K: s.CandidateCount, Pool: s.CandidateCount, Rule: filter.Adaptive(0)}
	hits := make([][]lotusfilter.Hit, len(m.test))
	o.searchMicros = newWarmTimer(len(m.test), func(i int) { hits[i], _ = m.search(i, plain) })()
	for _, found := range hits {
		distances := make([]float32, len(found))
		for i, hit := range found {
			distances[i] = hit.Distance
		}
		o.candidates.add(listHitIDs(found), distances)
	}
	return o
}

func (m *fixture) search(query int, q lotusfilter.Query) ([]lotusfilter.Hit, lotusfilter.Report) {
	hits, report, err := m.index.Search(m.ctx, m.test[query], q)
	check(err)
	return hits, report
}

// getMedianCandidateCount returns the number of candidates that the index takes for most queries.
func (m *fixture) getMedianCandidateCount(q lotusfilter.Query) int {
	var candidateCounts samples
	for i := range head(m.test, 21) {
		_, report := m.search(i, q)
		candidateCounts = append(candidateCounts, float64(report.Pool))
	}
	return int(candidateCounts.median())
}

func listHitIDs(hits []lotusfilter.Hit) []int64 {
	ids := make([]int64, len(hits))
	for i, hit := range hits {
		ids[i] = hit.ID
	}
	return ids
}

// runCompare runs everything that has a peer, on each data set.
func (r *run) runCompare() {
	for _, name := range r.Data {
		m := r.newFixture(r.load(name))
		r.callPeer("load", request{"vectors": r.getBaseFile(m.dataset)})
		for _, s := range r.Settings {
			o := m.newExperiment(s)
			o.measureLearning()
			o.measureExactTable()
			o.measureFilterSpeed()
			o.addPaperRows(o.buildCutoffTable(s.Lambda))
			o.addLotfRow()
			o.measureEndToEnd()
			o.compareOtherLambdas() // last, as it replaces lotf's table
		}
		m.measureEveryK()
		r.release()
	}
}

// useHNSW makes a graph with M links the peers' current index.
func (m *fixture) useHNSW(links int) {
	m.callPeerOnAllCores("hnsw", request{"m": links, "cache": fmt.Sprintf("%s/%s-%d.faiss", m.tempDirectory, m.name, links)})
}

func (o *experiment) learn(lambda float64) filter.Learned {
	return must(filter.Learn(o.ctx, o.base, filter.Training{K: o.K, Pool: o.CandidateCount, Lambda: &lambda, Queries: o.train}))
}

func (o *experiment) measureLearning() {
	o.logf("%s: learning ε", o.label)
	var learned filter.Learned
	ours := measureInterleaved(5, func() float64 { return measureSeconds(func() { learned = o.learn(o.Lambda) }) })[0]
	o.useHNSW(hnswM)
	lotf := o.callPeerOnAllCores("learn", request{
		"queries": o.saveFloats(o.train), "k": o.K, "candidate_count": o.CandidateCount, "diversity": o.Lambda, "ef_search": learningEfSearch,
	})
	o.lotfEpsilon = lotf.Epsilon
	o.getTable("Learning ε, all cores", "", "ε", "Seconds", "lotf's ε", "lotf's seconds", "Ratio").
		add(o.label, learned.Epsilon, ours, lotf.Epsilon, lotf.Seconds, lotf.Seconds/ours.median())
	if o.name == "text" && o.K == 100 {
		o.addTarget(o.label+": learning, times as fast as lotf", lotf.Seconds/ours.median(), greaterOrEqual, 100)
	}

	f := o.addPlot(figure{
		Name: fmt.Sprintf("epsilon-%s-k%d", o.name, o.K), Title: o.label,
		X: "ε", Y: "mean f of the training queries",
	})
	for _, p := range learned.Curve {
		f.add("cutoff rule", float64(p.Epsilon), p.Cost)
	}
	f.add("learned", float64(learned.Epsilon), learned.Cost)
}

// measureExactTable leaves lotf with its exact table, which it has for the rest of the experiment.
func (o *experiment) measureExactTable() {
	o.logf("%s: exact tables", o.label)
	order := buildRequest{Epsilon: o.lotfEpsilon, Neighbors: table.Neighbors(0), Method: table.Exact}
	ours := measureInterleaved(3, func() float64 {
		o.paperTable = o.build(o.dataset, order)
		return o.paperTable.Seconds
	})[0]
	order.Neighbors = nil
	o.defaultTable = o.build(o.dataset, order)
	o.callPeer("flat", request{})
	lotf, lists := o.buildPeerTable(o.lotfEpsilon, 1, nil)
	o.lotfBytes = lotf.Bytes

	// lotf's own distances are rounded, so a pair that only it lists is checked.
	missed := 0
	for id, own := range listIDsWithinEpsilon(o.paperTable.table, makeSequentialIDs(len(lists))) {
		slices.Sort(own)
		for _, other := range lists[id] {
			_, listed := slices.BinarySearch(own, other)
			if listed || other == int64(id) {
				continue
			}
			if computePreciseDistance(o.base[id], o.base[other]) < float64(o.lotfEpsilon)*(1-1e-6) {
				missed++
			}
		}
	}
	const idBytes = 8
	b, info := o.paperTable, o.paperTable.table.Info()
	o.getTable("Exact table at lotf's ε, all cores", "", "Entries a row", "Seconds", "lotf's seconds", "Ratio", "Peak MiB", "File MiB", "lotf's MiB", "Seconds with m=32").
		add(o.label, float64(info.Entries)/float64(info.Rows), ours, lotf.Seconds, lotf.Seconds/ours.median(),
			b.PeakBytes/mib, b.FileBytes/mib, float64(lotf.Bytes)/mib, o.defaultTable.Seconds)
	o.addTarget(o.label+": exact table, times as fast as lotf", lotf.Seconds/ours.median(), greaterOrEqual, 8)
	o.addTarget(o.label+": pairs missed", float64(missed), lessOrEqual, 0)
	o.addTarget(o.label+": peak memory over 1.5 × vectors + 2 × table", b.PeakBytes/(1.5*4*float64(len(o.base)*o.dim())+2*b.FileBytes), lessOrEqual, 1)
	o.addTarget(o.label+": file, less ids, over 5 bytes an entry and 12 a row",
		(b.FileBytes-float64(idBytes*info.IDs))/float64(5*info.Entries+12*info.Rows), lessOrEqual, 1)
}

func computePreciseDistance(x, y []float32) (sum float64) {
	for i := range x {
		d := float64(x[i]) - float64(y[i])
		sum = math.FMA(d, d, sum)
	}
	return sum
}

// measureEveryK serves several K from the one table.
func (m *fixture) measureEveryK() {
	const lambda = filter.DefaultLambda
	g := m.getTable("One table for every K, Adaptive(0.3)", "", "K", "f", "f of plain search", "Mean candidates", "Refetched")
	for _, k := range []int{1, 5, 10, 50, 100} {
		var ours, plain [][]int64
		var candidateCounts samples
		for i := range m.test {
			hits, report := m.search(i, lotusfilter.Query{K: k, Rule: filter.Adaptive(lambda)})
			ours = append(ours, listHitIDs(hits))
			candidateCounts = append(candidateCounts, float64(report.Pool))
			hits, _ = m.search(i, lotusfilter.Query{K: k, Pool: report.Pool, Rule: filter.Adaptive(0)})
			plain = append(plain, listHitIDs(hits))
		}
		refetchCount, initialCount := 0, slices.Min(candidateCounts)
		for _, candidateCount := range candidateCounts {
			if candidateCount > initialCount {
				refetchCount++
			}
		}
		f, plainF := m.computeMeanCost(ours, lambda).F, m.computeMeanCost(plain, lambda).F
		g.add(m.name, k, f, plainF, candidateCounts.mean(), fmt.Sprintf("%.1f%%", 100*float64(refetchCount)/float64(len(candidateCounts))))
		m.addTarget(fmt.Sprintf("%s, K=%d: f less that of plain search", m.name, k), f-plainF, lessOrEqual, 0)
	}
}
