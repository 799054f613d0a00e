// Package eval evaluates the rules of package filter on your own data.
//
// It compares each rule with plain search, and counts the near-duplicates that
// the rule keeps and the hits that it removes. Given labels, it also scores the
// results and recommends a setting.
//
// [CompareExact] needs only vectors and their table. A ready-made index has
// the method Evaluate, and [Compare] accepts any other search. Nothing here needs cgo.
package eval

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
	"github.com/lotusfilter/lotusfilter/table"
)

// A Setting is a rule, with the name that it has in a report.
type Setting struct {
	Name string
	Rule filter.Rule
}

// PlainSearch is the name of the setting that filters nothing.
const PlainSearch = "plain search"

// Config says what to compare.
type Config struct {
	// K is the number of results for each query.
	K       int
	Queries [][]float32
	// Labels are optional. A query without a relevant document is not scored.
	Labels Labels
	// QueryIDs holds each query's id in Labels. The default is its index, from 0.
	QueryIDs []string
	// Settings are compared with plain search. By default they are each rule at
	// a few strengths, named as the command line's flags are.
	Settings []Setting
	// Vector optionally returns the stored vector of an id, for [Compare]. It makes
	// the counts exact near a duplicate cluster. Without it, members are compared
	// on their quantized codes, and other vectors with the cluster as a whole.
	Vector func(id int64) []float32
}

// A Report holds the outcome of each setting.
type Report struct {
	K       int `json:"k"`
	Queries int `json:"queries"`
	// Labelled counts the queries that were scored.
	Labelled int `json:"labelled"`
	// Missing counts their relevant labels whose document is not in the table.
	// No setting can find those, so they lower every score.
	Missing int `json:"missing"`
	// Outcomes has plain search first, and then the settings in their order.
	Outcomes []Outcome `json:"outcomes"`
	// Recommendation is nil if fewer than four queries were scored.
	Recommendation *Recommendation `json:"recommendation,omitempty"`
}

// An Outcome holds one setting's means over the queries.
type Outcome struct {
	Name string      `json:"name"`
	Rule filter.Rule `json:"-"`
	// Hits is the number of results, which a cutoff can leave below K.
	Hits float64 `json:"hits"`
	// NearCopies is the number of hits that are a near-duplicate of an earlier hit.
	NearCopies float64 `json:"near_copies"`
	// Displaced is the number of plain search's hits that are absent from the
	// result, and have no near-duplicate in it.
	Displaced float64 `json:"displaced"`
	// Discarded is the number of plain search's hits that are absent from the
	// result, and have a near-duplicate in it but no exact duplicate. They are a
	// loss where near-duplicates state different facts.
	Discarded float64 `json:"discarded"`
	// DiscardedPairs holds up to five of those, from the first queries that have any.
	DiscardedPairs []DiscardedPair `json:"discarded_pairs,omitempty"`
	// Scores is nil without labels.
	Scores *Scores `json:"scores,omitempty"`
}

// A DiscardedPair is a hit of plain search that a setting removed, and the
// near-duplicate that it returned. Each is a name, or an id in decimal.
type DiscardedPair struct {
	Discarded string `json:"discarded"`
	Kept      string `json:"kept"`
}

const maxDiscardedPairs = 5

// A Search returns the ids of up to Config.K results for Config.Queries[query]
// under a rule. It is called concurrently.
type Search func(ctx context.Context, query int, rule filter.Rule) ([]int64, error)

// Compare runs every query under every setting, on all cores. The table must
// hold the ids that the search returns, and defines which are near-duplicates.
func Compare(ctx context.Context, t *table.Table, search Search, c Config) (Report, error) {
	run, err := newComparison(t, c)
	if err != nil {
		return Report{}, err
	}
	return run.run(ctx, search)
}

// A comparison is a validated Config, with plain search as its first setting,
// and the measurements for it.
type comparison struct {
	Config
	table        *cutoff.Table
	labels       boundLabels
	measurements [][]measurement // by query, then by setting
}

func newComparison(t *table.Table, c Config) (*comparison, error) {
	if c.K < 1 || c.K > filter.MaxPool {
		return nil, fmt.Errorf("k is %d, expected 1 to %d", c.K, filter.MaxPool)
	}
	if len(c.Queries) == 0 {
		return nil, errors.New("there are no queries")
	}
	if c.Settings == nil {
		c.Settings = listDefaultSettings(t.Info())
	}
	c.Settings = append([]Setting{{PlainSearch, filter.Adaptive(0)}}, c.Settings...)
	run := &comparison{Config: c, table: (*cutoff.Table)(t), measurements: make([][]measurement, len(c.Queries))}
	return run, run.table.Read(func(view *cutoff.View) error { return run.labels.bind(view, c) })
}

func listDefaultSettings(info table.Info) []Setting {
	settings := []Setting{
		{"balanced 0", filter.Balanced(0)},
		{"balanced 1", filter.Balanced(1)},
		{"balanced 2", filter.Balanced(2)},
		{"distinct 0", filter.Distinct(0)},
		{"distinct 0.5", filter.Distinct(0.5)},
		{"distinct 1", filter.Distinct(1)},
		{"distinct 2", filter.Distinct(2)},
		{"diversity 0.1", filter.Adaptive(0.1)},
		{"diversity 0.3", filter.Adaptive(0.3)},
	}
	if info.Epsilon > 0 {
		settings = append(settings, Setting{"cutoff", filter.Cutoff()})
	}
	return settings
}

func (c *comparison) run(ctx context.Context, search Search) (Report, error) {
	err := parallel.For(ctx, 0, len(c.Queries), func(_ *parallel.None, query int) error {
		if err := c.measureQuery(ctx, search, query); err != nil {
			return fmt.Errorf("query %d: %w", query, err)
		}
		return nil
	})
	if err != nil {
		return Report{}, err
	}
	report := Report{K: c.K, Queries: len(c.Queries), Labelled: len(c.labels.scoredQueries), Missing: c.labels.missingCount}
	report.Recommendation = c.recommendSetting()
	for setting := range c.Settings {
		report.Outcomes = append(report.Outcomes, c.summarizeSetting(setting, c.labels.scoredQueries))
	}
	return report, nil
}

// measureQuery runs one query under every setting.
func (c *comparison) measureQuery(ctx context.Context, search Search, query int) error {
	var plainIDs []int64
	for i, setting := range c.Settings {
		ids, err := search(ctx, query, setting.Rule)
		if err != nil {
			return err
		}
		ids = slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return id == -1 }) // FAISS's padding
		if i == 0 {
			plainIDs = ids
		}
		m := measurement{scores: c.labels.scoreResult(query, ids)}
		if err := c.table.Read(func(view *cutoff.View) error { return m.countHits(view, c.Vector, ids, plainIDs) }); err != nil {
			return err
		}
		c.measurements[query] = append(c.measurements[query], m)
	}
	return nil
}

// summarizeSetting averages the scores over scoredQueries, and the counts, which
// need no labels, over all queries.
func (c *comparison) summarizeSetting(setting int, scoredQueries []int) Outcome {
	o := Outcome{Name: c.Settings[setting].Name, Rule: c.Settings[setting].Rule}
	for _, bySetting := range c.measurements {
		m := bySetting[setting]
		o.Hits += float64(m.hitCount)
		o.NearCopies += float64(m.nearDuplicateCount)
		o.Displaced += float64(m.displacedCount)
		o.Discarded += float64(len(m.discarded))
		if len(m.discarded) > 0 && len(o.DiscardedPairs) < maxDiscardedPairs && !slices.Contains(o.DiscardedPairs, m.discarded[0]) {
			o.DiscardedPairs = append(o.DiscardedPairs, m.discarded[0])
		}
	}
	for _, sum := range []*float64{&o.Hits, &o.NearCopies, &o.Displaced, &o.Discarded} {
		*sum /= float64(len(c.measurements))
	}
	if len(scoredQueries) > 0 {
		scores := c.averageScores(setting, scoredQueries)
		o.Scores = &scores
	}
	return o
}

func (c *comparison) averageScores(setting int, queries []int) Scores {
	var sum Scores
	for _, query := range queries {
		scores := c.measurements[query][setting].scores
		sum.NeedsMet += scores.NeedsMet
		sum.NDCG += scores.NDCG
		sum.AlphaNDCG += scores.AlphaNDCG
	}
	n := float64(len(queries))
	return Scores{NeedsMet: sum.NeedsMet / n, NDCG: sum.NDCG / n, AlphaNDCG: sum.AlphaNDCG / n}
}
