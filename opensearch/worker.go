package opensearch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"

	"github.com/lotusfilter/lotusfilter/internal/remote"
)

const (
	maxBatchSize = 500
	// maxParts is the maximum number of parts that one split of a sequenceRange produces.
	maxParts = 32
)

// Progress says how many sketches a call has Written, and how many documents are Left without one.
type Progress = remote.Progress

const sketchAdvice = "let the program that indexes the documents add their sketches, with Store.Sketch"

var errPartialSource = errors.New("the mapping leaves fields out of _source, and the worker would lose them: " + sketchAdvice)

// Fill writes the sketches that are missing or outdated, and passes its progress to report,
// which may be nil. It returns when none are left, or when their number
// has stopped falling. Any number of calls, on any machines, share the work, and
// one that is killed loses only its current batch.
//
// It indexes each document again from its _source, with the sketch added. If that
// could change the document, it leaves it alone and returns an error.
func (s *Store) Fill(ctx context.Context, report func(Progress)) (Progress, error) {
	l, err := s.readLayout(ctx) // the index may have changed since Open
	switch {
	case err != nil:
		return Progress{}, err
	case !l.scheme.Saved:
		return Progress{}, remote.ErrNotPrepared
	case !l.mapping.hasCompleteSource():
		return Progress{}, errPartialSource
	case l.settings.FinalPipeline != noPipeline:
		return Progress{}, fmt.Errorf("the final pipeline %q would process each document again: %s", l.settings.FinalPipeline, sketchAdvice)
	}
	// A search pipeline could hide documents, or change their _source.
	l.searchParameters = "&search_pipeline=" + noPipeline
	b := &backlog{layout: l}
	if err := retry(ctx, func() error { return b.checkUnrestricted(ctx) }); err != nil {
		return Progress{}, err
	}
	progress, err := remote.Fill(ctx, l.scheme, b, report)
	if err == nil && progress.Left > 0 {
		err = b.skipErr
	}
	return progress, err
}

type backlog struct {
	*layout
	// skipErr is the reason that the last skipped document was skipped.
	skipErr error
}

// A sequenceRange holds the documents whose sequence numbers are from first to last.
// Each shard numbers its own writes, and a document that is written leaves its
// range for a later one.
type sequenceRange struct{ first, last int64 }

var fullRange = sequenceRange{0, math.MaxInt64}

// buildQuery returns the query for the backlog in a range.
func (b *backlog) buildQuery(s sequenceRange) object {
	return newBoolFilter(
		object{"range": object{"_seq_no": object{"gte": s.first, "lte": s.last}}},
		newScriptFilter(outdatedScript, b.getSketchParameters()),
	)
}

// countInRange counts the backlog in a range, and returns the part of the range that holds it.
func (b *backlog) countInRange(ctx context.Context, s sequenceRange) (int, sequenceRange, error) {
	reply, err := b.search(ctx, object{
		"size": 0, "query": b.buildQuery(s),
		"aggs": object{"numbers": object{"stats": object{"field": "_seq_no"}}},
	})
	if err != nil {
		return 0, sequenceRange{}, err
	}
	numbers := reply.Aggregations.Numbers
	return int(numbers.Count), sequenceRange{int64(numbers.Min), int64(numbers.Max)}, nil
}

func (b *backlog) CountDocuments(ctx context.Context) (int, error) {
	err := retry(ctx, func() error { return b.sendRequest(ctx, http.MethodPost, "_refresh", nil, nil) })
	if err != nil {
		return 0, err
	}
	n, _, err := b.countInRange(ctx, fullRange)
	return n, err
}

func (b *backlog) FillOnce(ctx context.Context, onWritten func(count int)) error {
	return b.fillRange(ctx, fullRange, onWritten)
}

// fillRange splits a range into batches, and processes them in random order. So workers
// seldom conflict, and need no locks, leases or scrolls that a crash could leak.
func (b *backlog) fillRange(ctx context.Context, s sequenceRange, onWritten func(count int)) error {
	n, s, err := b.countInRange(ctx, s)
	if err != nil || n == 0 {
		return err
	}
	batchSize := b.getBatchSize()
	if n <= batchSize || s.first == s.last {
		return b.fillBatch(ctx, s, onWritten)
	}

	// The parts are uneven, so their target size is below batchSize.
	partCount := min(maxParts, n*4/(batchSize*3)+1)
	partSize := (s.last-s.first)/int64(partCount) + 1
	for _, part := range rand.Perm(partCount) {
		first := s.first + int64(part)*partSize
		if err := b.fillRange(ctx, sequenceRange{first, first + partSize - 1}, onWritten); err != nil {
			return err
		}
	}
	return nil
}

func (b *backlog) getBatchSize() int { return min(maxBatchSize, b.settings.MaxResultWindow) }

func (b *backlog) fillBatch(ctx context.Context, s sequenceRange, onWritten func(count int)) error {
	hits, err := b.readBatch(ctx, s, nil)
	if err != nil {
		return err
	}
	if keywords := b.listAffectedKeywords(hits); len(keywords) > 0 {
		if hits, err = b.readBatch(ctx, s, keywords); err != nil {
			return err
		}
	}

	var pending []hit
	for _, hit := range hits {
		source, err := b.restoreSource(&hit)
		if err != nil {
			b.skipErr = fmt.Errorf("documents such as %q were left without a sketch, since %w: %s", hit.ID, err, sketchAdvice)
			continue
		}
		_, vector := hit.getPayload()
		hit.Source = setField(source, b.config.Sketch, b.formatSketch(vector))
		pending = append(pending, hit)
	}
	return retry(ctx, func() (err error) {
		pending, err = b.writeDocuments(ctx, pending, onWritten)
		return err
	})
}

// readBatch returns documents of the backlog, with the indexed values of the given keyword fields.
func (b *backlog) readBatch(ctx context.Context, s sequenceRange, keywords []string) ([]hit, error) {
	request := b.newSearchRequest(b.getBatchSize(), true, b.buildQuery(s))
	request["seq_no_primary_term"], request["_source"] = true, true
	if keywords != nil {
		request["docvalue_fields"] = keywords
	}
	reply, err := b.search(ctx, request)
	if err != nil {
		return nil, err
	}
	return reply.Hits.Hits, nil
}
