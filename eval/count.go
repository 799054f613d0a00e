package eval

import (
	"cmp"
	"strconv"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
)

// A measurement is the outcome of one query under one setting.
type measurement struct {
	hitCount, nearDuplicateCount, displacedCount int

	discarded []DiscardedPair
	scores    Scores
}

// countHits compares a result, ids, with that of plain search.
func (m *measurement) countHits(view *cutoff.View, getVector func(int64) []float32, ids, plainIDs []int64) error {
	if err := view.CheckKnown(ids...); err != nil {
		return err
	}
	m.hitCount = len(ids)
	result := view.NewIDSet(getVector)
	for _, id := range ids {
		if _, _, found := result.FindNearDuplicate(id); found {
			m.nearDuplicateCount++
		}
		result.Add(id)
	}
	for _, id := range plainIDs {
		if result.Contains(id) {
			continue
		}
		switch kept, distance, found := result.FindNearDuplicate(id); {
		case !found:
			m.displacedCount++
		case distance > 0:
			m.discarded = append(m.discarded, DiscardedPair{formatID(view, id), formatID(view, kept)})
		}
	}
	return nil
}

// formatID returns the name of an id, or the id in decimal, as labels have it.
func formatID(view *cutoff.View, id int64) string {
	return cmp.Or(view.Name(id), strconv.FormatInt(id, 10))
}
