package opensearch

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
)

// sendBulk returns the outcome of each action: nil, or its error.
func (l *layout) sendBulk(ctx context.Context, body []byte, actionCount int) ([]error, error) {
	var reply struct {
		Items []map[string]struct {
			Status int
			Error  *errorCause
		}
	}
	if err := l.sendRequest(ctx, http.MethodPost, "_bulk?pipeline="+noPipeline, body, &reply); err != nil {
		return nil, err
	}
	if len(reply.Items) != actionCount {
		return nil, fmt.Errorf("OpenSearch returned %d results for %d writes", len(reply.Items), actionCount)
	}
	outcomes := make([]error, actionCount)
	for i, item := range reply.Items {
		for _, result := range item {
			if result.Error != nil {
				outcomes[i] = newStatusError(result.Error, result.Status)
			}
		}
	}
	return outcomes, nil
}

// checkUnrestricted updates a document that does not exist. The security plugin rejects any update
// by a role that sees only some documents or fields, and such a worker would erase the other fields.
func (l *layout) checkUnrestricted(ctx context.Context) error {
	id := rand.Text()
	outcomes, err := l.sendBulk(ctx, fmt.Appendf(nil, `{"update":{"_id":%q,"routing":%q}}`+"\n"+`{"doc":{}}`+"\n", id, id), 1)
	if err == nil && !hasStatus(outcomes[0], http.StatusNotFound) {
		err = outcomes[0]
	}
	return err
}

// writeDocuments indexes documents, and returns those that failed transiently. Each write
// is conditional on the sequence number that was read, so it is safe to repeat.
func (l *layout) writeDocuments(ctx context.Context, hits []hit, onWritten func(count int)) (retryable []hit, retryErr error) {
	// A bulk request cannot carry a document that has line breaks.
	isMultiline := func(h hit) bool { return bytes.ContainsRune(h.Source, '\n') }
	ordered := slices.DeleteFunc(slices.Clone(hits), isMultiline)
	outcomes, err := l.writeInBulk(ctx, ordered)
	if err != nil {
		return hits, err
	}
	for _, h := range hits {
		if isMultiline(h) {
			ordered, outcomes = append(ordered, h), append(outcomes, l.writeDocument(ctx, h))
		}
	}

	writtenCount := 0
	for i, outcome := range outcomes {
		switch {
		case outcome == nil:
			writtenCount++
		case hasStatus(outcome, http.StatusConflict):
			// Another program has changed or deleted the document. The next pass checks it again.
		case isTransient(outcome):
			retryable, retryErr = append(retryable, ordered[i]), fmt.Errorf("document %q: %w", ordered[i].ID, outcome)
		default:
			return nil, fmt.Errorf("document %q: %w", ordered[i].ID, outcome)
		}
	}
	onWritten(writtenCount)
	return retryable, retryErr
}

// Writes name the index itself. Another one behind the alias may have a document with the same sequence number.
func (l *layout) writeInBulk(ctx context.Context, hits []hit) ([]error, error) {
	if len(hits) == 0 {
		return nil, nil
	}
	var body []byte
	for _, h := range hits {
		action := object{"_index": l.index, "_id": h.ID, "if_seq_no": h.SeqNo, "if_primary_term": h.PrimaryTerm}
		if h.Routing != "" {
			action["routing"] = h.Routing
		}
		line, err := json.Marshal(object{"index": action})
		if err != nil {
			return nil, err
		}
		body = fmt.Appendf(body, "%s\n%s\n", line, h.Source)
	}
	return l.sendBulk(ctx, body, len(hits))
}

func (l *layout) writeDocument(ctx context.Context, h hit) error {
	query := url.Values{"pipeline": {noPipeline}, "if_seq_no": {fmt.Sprint(h.SeqNo)}, "if_primary_term": {fmt.Sprint(h.PrimaryTerm)}}
	if h.Routing != "" {
		query.Set("routing", h.Routing)
	}
	return sendRequest(ctx, l.client, http.MethodPut, l.index, "_doc/"+url.PathEscape(h.ID)+"?"+query.Encode(), h.Source, nil)
}
