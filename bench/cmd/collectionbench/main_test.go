package main

import (
	"strings"
	"testing"
	"time"

	"github.com/lotusfilter/lotusfilter/bench/internal/synthetic"
	"github.com/lotusfilter/lotusfilter/internal/expect"
)

// A collection this small is scanned, so every recall is 1.
func TestEveryMeasurementRuns(t *testing.T) {
	var out strings.Builder
	b := &benchmark{out: &out, directory: t.TempDir(), vectors: expect.Must(synthetic.Generate(ctx, 1000, 32, 3)), queries: expect.Must(synthetic.Generate(ctx, 20, 32, 2))}
	b.run(100 * time.Millisecond)
	expect.True(t, strings.Count(out.String(), "| 1.000 |") >= 4 && strings.Count(out.String(), "target") == 5, "got %s", &out)
}
