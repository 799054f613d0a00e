package eval

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
)

// boundLabels are labels that have been matched with the queries and the table.
type boundLabels struct {
	scorers       map[int]*scorer  // by query index
	scoredQueries []int            // the keys of scorers, ascending
	documents     map[int64]string // the label's document for each relevant id
	missingCount  int
}

// bind rejects labels that appear to describe other queries or documents,
// because those would give plausible but meaningless scores.
func (b *boundLabels) bind(view *cutoff.View, c Config) error {
	if len(c.Labels) == 0 {
		return nil
	}
	queryIDs, err := c.resolveQueryIDs()
	if err != nil {
		return err
	}
	b.scorers, b.documents = map[int]*scorer{}, map[int64]string{}
	relevantCount, missingExample := 0, ""
	for query, queryID := range queryIDs {
		scorer := newScorer(c.Labels[queryID], c.K)
		if scorer == nil {
			continue
		}
		b.scorers[query] = scorer
		b.scoredQueries = append(b.scoredQueries, query)
		relevantCount += len(scorer.grades)
		for document := range scorer.grades {
			if id, found := findDocument(view, document); found {
				b.documents[id] = document
			} else {
				b.missingCount++
				missingExample = max(missingExample, document)
			}
		}
	}
	switch {
	case len(b.scoredQueries) == 0:
		first := slices.Min(slices.Collect(maps.Keys(c.Labels)))
		return fmt.Errorf("no query has a relevant document: the labels name queries such as %q, and the first query is %q", first, queryIDs[0])
	case 2*b.missingCount > relevantCount:
		return fmt.Errorf("%d of the %d relevant documents, such as %q, are not among the vectors: give the vectors the ids that the labels use",
			b.missingCount, relevantCount, missingExample)
	}
	return nil
}

// resolveQueryIDs returns each query's id in the labels.
func (c Config) resolveQueryIDs() ([]string, error) {
	switch {
	case c.QueryIDs == nil:
	case len(c.QueryIDs) != len(c.Queries):
		return nil, fmt.Errorf("there are %d query ids for %d queries", len(c.QueryIDs), len(c.Queries))
	case len(slices.Compact(slices.Sorted(slices.Values(c.QueryIDs)))) < len(c.QueryIDs):
		return nil, errors.New("two queries have the same id")
	default:
		return c.QueryIDs, nil
	}
	// Indexes serve as ids only if the labels have no other query id. Labels that
	// count from 1 would otherwise score each query by the labels of another.
	ids, unmatched := make([]string, len(c.Queries)), maps.Clone(c.Labels)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
		delete(unmatched, ids[i])
	}
	if len(unmatched) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(unmatched)))
		return nil, fmt.Errorf("the labels name the query %q, but without query ids the queries are numbered 0 to %d", first, len(ids)-1)
	}
	return ids, nil
}

func findDocument(view *cutoff.View, document string) (id int64, found bool) {
	if view.Named() {
		return view.ID(document)
	}
	id, err := strconv.ParseInt(document, 10, 64)
	// "007" is a name, as it is in a file of ids.
	return id, err == nil && formatID(view, id) == document && view.Row(id) != cutoff.NoRow
}

func (b *boundLabels) scoreResult(query int, ids []int64) Scores {
	documents := make([]string, len(ids))
	for i, id := range ids {
		documents[i] = b.documents[id] // empty for an id that is relevant to no query
	}
	return b.scorers[query].scoreResult(documents)
}
