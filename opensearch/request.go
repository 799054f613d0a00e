package opensearch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/lotusfilter/lotusfilter/internal/remote"
)

// An object is a part of a request. Every name and value goes through encoding/json.
type object = map[string]any

// A transientError is one that a retry may resolve, as when a node has stopped
// and its replicas are about to take over.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

func isTransient(err error) bool { return errors.As(err, new(transientError)) }

// retry repeats a call that fails with a transient error, for about six seconds.
func retry(ctx context.Context, call func() error) error {
	const minBackoff, maxBackoff = 25 * time.Millisecond, 3200 * time.Millisecond
	for backoff := minBackoff; ; backoff *= 2 {
		err := call()
		if !isTransient(err) || backoff > maxBackoff {
			return err
		}
		if ctxErr := remote.Sleep(ctx, backoff); ctxErr != nil {
			return fmt.Errorf("%w, after: %w", ctxErr, err)
		}
	}
}

// An errorCause is OpenSearch's description of an error.
type errorCause struct {
	Type, Reason string
	CausedBy     *errorCause `json:"caused_by"`
}

func (c *errorCause) Error() string {
	if c.CausedBy != nil && c.CausedBy.Reason != c.Reason {
		return c.Reason + ": " + c.CausedBy.Error()
	}
	return c.Reason + " (" + c.Type + ")"
}

// sendRequest makes one request to an endpoint of the index, and decodes the reply into result.
func (s *Store) sendRequest(ctx context.Context, method, endpoint string, body []byte, result any) error {
	return sendRequest(ctx, s.client, method, s.config.Index, endpoint, body, result)
}

func sendRequest(ctx context.Context, client Client, method, index, endpoint string, body []byte, result any) error {
	request, err := http.NewRequestWithContext(ctx, method, "/"+url.PathEscape(index)+"/"+endpoint, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Perform(request)
	if err != nil {
		return transientError{err}
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		return transientError{err}
	}

	if response.StatusCode != http.StatusOK {
		return newResponseError(response, reply)
	}
	if result == nil {
		return nil
	}
	if err := json.Unmarshal(reply, result); err != nil {
		return fmt.Errorf("reading OpenSearch's reply: %w", err)
	}
	return nil
}

func newResponseError(response *http.Response, reply []byte) error {
	err := fmt.Errorf("OpenSearch responded with %s: %.200s", response.Status, reply)
	var errorReply struct{ Error *errorCause }
	if json.Unmarshal(reply, &errorReply) == nil && errorReply.Error != nil {
		err = fmt.Errorf("OpenSearch responded with %s: %w", response.Status, errorReply.Error)
	}
	return newStatusError(err, response.StatusCode)
}

// A statusError is a failure that a retry will not resolve.
type statusError struct {
	error
	status int
}

func newStatusError(cause error, status int) error {
	// These mean that the cluster is overloaded or has lost a node.
	if status == http.StatusTooManyRequests || status >= http.StatusInternalServerError {
		return transientError{cause}
	}
	return statusError{cause, status}
}

func hasStatus(err error, status int) bool {
	var statusErr statusError
	return errors.As(err, &statusErr) && statusErr.status == status
}

type searchReply struct {
	TimedOut bool `json:"timed_out"`
	Shards   struct {
		Total, Successful int
	} `json:"_shards"`
	Hits struct {
		Hits []hit
	}
	Aggregations struct {
		Numbers struct{ Count, Min, Max float64 }
	}
}

var errIndexMoved = errors.New("the alias has moved to another index")

// search returns the reply of all shards. By default OpenSearch would answer
// with what some of them found.
func (l *layout) search(ctx context.Context, request object) (reply *searchReply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	err = retry(ctx, func() error {
		reply = &searchReply{}
		if err := l.sendRequest(ctx, http.MethodPost, "_search?allow_partial_search_results=false"+l.searchParameters, body, reply); err != nil {
			return err
		}
		// A shard can still fail after it has ranked its documents.
		if reply.TimedOut || reply.Shards.Successful < reply.Shards.Total {
			return transientError{fmt.Errorf("a search timed out or failed on some of its %d shards", reply.Shards.Total)}
		}
		if slices.ContainsFunc(reply.Hits.Hits, func(h hit) bool { return h.Index != l.index }) {
			return errIndexMoved
		}
		return nil
	})
	return reply, err
}
