package main

import (
	"strings"
	"testing"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

// An index this small is scanned in every build, so all methods are exact.
func TestEveryMethodAgreesWithBruteForce(t *testing.T) {
	for _, m := range expect.Must(measureMethods(t.Context(), 500, 32, 5)) {
		expect.True(t, m.recall == 1 && len(m.micros) == roundCount, "%s has recall %v after %d rounds", m.name, m.recall, len(m.micros))
	}
}

func TestReportComparesMedians(t *testing.T) {
	var out strings.Builder
	printReport(&out, []method{{micros: []float64{900, 100, 110}, recall: 0.99}, {micros: []float64{1100, 1, 1200}}})
	expect.True(t, strings.Contains(out.String(), "10.0, target ≥ 10, met\nIts recall: 0.9900, target 1, MISSED"), "got %s", &out)
}
