package filter_test

import (
	"testing"

	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

func TestLearnTableLowersEpsilonToFitTheSizeLimit(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(3), make([]float32, 8), 1, 500)
	config, training := table.Config{Neighbors: table.Neighbors(0)}, filter.Training{K: 3, Lambda: filter.Lambda(0.9)}
	unlimited := expect.Must(filter.LearnTable(t.Context(), vectors, config, training)).Info()
	expect.Equal(t, unlimited.Epsilon, expect.Must(filter.Learn(t.Context(), vectors, training)).Epsilon)
	config.MaxBytes = int64(unlimited.Entries) // a fifth of its size
	limited := expect.Must(filter.LearnTable(t.Context(), vectors, config, training)).Info()
	expect.True(t, limited.Entries > 0 && limited.Entries < unlimited.Entries/4, "%d entries, and %d without a limit", limited.Entries, unlimited.Entries)
}
