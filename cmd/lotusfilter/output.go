package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/parallel"
)

// stdout remembers its first error, which decides the exit code however the output was printed.
var stdout = new(checkedOutput)

type checkedOutput struct{ err error }

func (o *checkedOutput) Write(p []byte) (n int, err error) {
	n, err = os.Stdout.Write(p)
	o.err = cmp.Or(o.err, err)
	return n, err
}

// A response is the line that filter and search print for a query. Each list of
// ids holds numbers or names.
type response struct {
	IDs                 any       `json:"ids"`
	Distances           []float32 `json:"distances"`
	MinPairwiseDistance float32   `json:"gap"`
	Exhausted           bool      `json:"dry,omitempty"`
	Approximate         bool      `json:"approximate,omitempty"`
	UnknownCount        int       `json:"unknown,omitempty"`
	// With --hidden, these have a list for each of IDs. The second is a subset of the first.
	Suppressed     []any `json:"hidden,omitzero"`
	NearDuplicates []any `json:"hidden_near_duplicates,omitzero"`
}

func (r *request) newResponse(hits []lotusfilter.Hit, report filter.Report, hasDistances bool) response {
	out := response{
		IDs: r.listIDs(hits), MinPairwiseDistance: report.Gap,
		Exhausted: report.Dry, Approximate: report.Approximate, UnknownCount: report.Unknown,
	}
	if hasDistances {
		out.Distances = mapSlice(hits, func(hit lotusfilter.Hit) float32 { return hit.Distance })
	}
	if r.Hidden {
		out.Suppressed = mapSlice(hits, func(hit lotusfilter.Hit) any { return r.listIDs(hit.Hidden) })
		out.NearDuplicates = mapSlice(hits, func(hit lotusfilter.Hit) any {
			return r.listIDs(slices.DeleteFunc(slices.Clone(hit.Hidden), func(h lotusfilter.Hit) bool { return !h.NearDuplicate }))
		})
	}
	return out
}

func (r *request) listIDs(hits []lotusfilter.Hit) any {
	if r.named {
		return mapSlice(hits, func(hit lotusfilter.Hit) string { return hit.Name })
	}
	return mapSlice(hits, func(hit lotusfilter.Hit) int64 { return hit.ID })
}

// mapSlice never returns nil, which JSON would encode as null.
func mapSlice[T, U any](values []T, convert func(T) U) []U {
	converted := make([]U, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}

func encodeLine(value any) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return line.Bytes(), err
}

func printJSON(value any) error {
	line, err := encodeLine(value)
	if err == nil {
		_, err = stdout.Write(line)
	}
	return err
}

// printResponses handles queryCount queries in parallel, and prints the responses
// in order. An error starts with errorLabel and the query's index.
func printResponses(ctx context.Context, workerCount, queryCount int, errorLabel string, handle func(i int) (response, error)) error {
	// Batches make the output start at once, and bound the memory.
	const batchSize = 4096
	for start := 0; start < queryCount; start += batchSize {
		lines := make([][]byte, min(batchSize, queryCount-start))
		err := parallel.For(ctx, workerCount, len(lines), func(_ *parallel.None, i int) error {
			result, err := handle(start + i)
			if err != nil {
				return fmt.Errorf("%s %d: %w", errorLabel, start+i, err)
			}
			lines[i], err = encodeLine(result)
			return err
		})
		if err != nil {
			return err
		}
		if _, err := stdout.Write(slices.Concat(lines...)); err != nil {
			return err
		}
	}
	return nil
}

// formatBar draws a fraction from 0 to 1.
func formatBar(fraction float64) string {
	const maxLength = 40
	if !(fraction > 0) {
		return ""
	}
	return strings.Repeat("█", max(1, int(min(fraction, 1)*maxLength)))
}
