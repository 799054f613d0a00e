package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/lotusfilter/lotusfilter/collection"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
	"github.com/lotusfilter/lotusfilter/table"
)

// A requestError is a fault in a request's body.
type requestError struct{ error }

func (e requestError) Unwrap() error { return e.error }

// handleJSON serves an endpoint whose request and reply are JSON objects.
func (s *server) handleJSON(handle func(ctx context.Context, body gjson.Result) (reply any, err error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), s.Timeout)
		defer cancel()
		size := r.ContentLength
		if size > MaxBodySize {
			writeReply(w, nil, &http.MaxBytesError{Limit: MaxBodySize})
			return
		} else if size < 0 {
			size = MaxBodySize
		}
		if err := s.buffers.Acquire(ctx, size); err != nil {
			writeReply(w, nil, err)
			return
		}
		defer s.buffers.Release(size)

		body, err := readObject(http.MaxBytesReader(w, r.Body, size), int(max(r.ContentLength, 0)))
		if err != nil {
			writeReply(w, nil, requestError{err})
			return
		}
		reply, err := handle(ctx, body)
		writeReply(w, reply, err)
	}
}

func readObject(body io.Reader, size int) (gjson.Result, error) {
	var text strings.Builder
	text.Grow(size)
	if _, err := io.CopyBuffer(&text, body, make([]byte, min(size+512, 64<<10))); err != nil {
		return gjson.Result{}, fmt.Errorf("reading the body: %w", err)
	}
	object, err := vecfile.ParseJSON(text.String())
	if err != nil {
		return object, fmt.Errorf("the body is not valid JSON: %w", err)
	}
	if !object.IsObject() || !utf8.ValidString(object.Raw) {
		return object, errors.New("the body must be a JSON object in UTF-8")
	}
	return object, nil
}

// writeReply writes reply, unless there is an error.
func writeReply(w http.ResponseWriter, reply any, err error) {
	var encoded []byte
	if err == nil {
		encoded, err = json.Marshal(reply)
	}
	if err == nil {
		writeBody(w, http.StatusOK, encoded)
		return
	}
	status, message := describeError(err)
	if status >= http.StatusInternalServerError {
		w.(*recorder).cause = err
	}
	writeError(w, status, message)
}

// describeError keeps the server's paths out of its message.
func describeError(err error) (status int, message string) {
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than the limit of %d MiB", MaxBodySize>>20)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return http.StatusRequestTimeout, "the body did not arrive within the server's timeout"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled), errors.Is(err, collection.ErrClosed):
		return http.StatusServiceUnavailable, "the request timed out, or the server is stopping; nothing was changed"
	case errors.Is(err, collection.ErrNotFound):
		return http.StatusNotFound, err.Error()
	case errors.Is(err, collection.ErrInvalid), errors.As(err, new(requestError)):
		return http.StatusBadRequest, err.Error()
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, table.ErrOutOfMemory):
		return http.StatusInsufficientStorage, "the server is out of disk space or memory; nothing was changed"
	}
	return http.StatusInternalServerError, "the request failed; the server's log has the cause"
}

func writeError(w http.ResponseWriter, status int, message string) {
	encoded, _ := json.Marshal(map[string]string{"error": message})
	writeBody(w, status, encoded)
}

func writeBody(w http.ResponseWriter, status int, encoded []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", fmt.Sprint(len(encoded)+1))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(encoded, '\n')) // only a client that has gone causes an error
}

// These return the readers of fields.

func readString(target *string) func(gjson.Result) error {
	return func(value gjson.Result) error {
		if *target = value.Str; value.Type != gjson.String || value.Str == "" {
			return fmt.Errorf("expected a string that is not empty, not %.40s", value.Raw)
		}
		return nil
	}
}

// readID takes an integer as its digits, as the stream does.
func readID(target *string) func(gjson.Result) error {
	return func(value gjson.Result) error {
		if value.Type == gjson.Number && !strings.ContainsAny(value.Raw, ".eE") {
			*target = value.Raw
			return nil
		}
		return readString(target)(value)
	}
}

func readVector(target *[]float32) func(gjson.Result) error {
	return func(value gjson.Result) (err error) {
		if !value.IsArray() || *target != nil {
			return fmt.Errorf("expected one list of numbers, not %.40s", value.Raw)
		}
		*target, err = vecfile.ParseFloats(value)
		if *target == nil {
			*target = []float32{}
		}
		return err
	}
}

// readList leaves an empty list as an empty slice that is not nil.
func readList[T any](target *[]T, readItem func(*T) func(gjson.Result) error) func(gjson.Result) error {
	return func(list gjson.Result) error {
		if !list.IsArray() {
			return fmt.Errorf("expected a list, not %.40s", list.Raw)
		}
		*target = []T{}
		for value := range list.Values() {
			var item T
			if err := readItem(&item)(value); err != nil {
				return fmt.Errorf("item %d: %w", len(*target), err)
			}
			*target = append(*target, item)
		}
		return nil
	}
}

func readFilter(target *any) func(gjson.Result) error {
	return func(value gjson.Result) error {
		*target = json.RawMessage(value.Raw)
		return nil
	}
}
