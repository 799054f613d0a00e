package lotusfilter

import (
	"github.com/lotusfilter/lotusfilter/filter"
	"github.com/lotusfilter/lotusfilter/table"
)

// Config holds the parameters of a build. The zero value is usable.
type Config struct {
	Metric Metric
	// IDs and Names identify the vectors; see [table.Items]. By default ids count from 0.
	IDs   []int64
	Names []string
	// Dim is required only to start an index without vectors.
	Dim int

	// Epsilon, if set by [Epsilon] and positive, is the minimum distance between
	// two results, and makes filter.Cutoff the default rule. If it is nil,
	// the paper's ε is learned, for the queries that ask for filter.Cutoff.
	Epsilon *float32
	// Training holds the parameters for learning ε. Its Metric and Progress are those given here.
	Training filter.Training

	// Neighbors, Method, Recall, MaxBytes and Progress are as in [table.Config].
	Neighbors *int
	Method    table.Method
	Recall    float64
	MaxBytes  int64
	Progress  func(stage string, fraction float64)

	// M and EfConstruction are HNSW's settings; 0 means 32 and 40.
	M, EfConstruction int
}

// Epsilon returns a value for [Config.Epsilon].
func Epsilon(epsilon float32) *float32 { return &epsilon }

// tableConfig returns the parameters of the table, and the training if ε is to be learned.
func (c *Config) tableConfig() (table.Config, *filter.Training) {
	config := table.Config{
		Metric: c.Metric, IDs: c.IDs, Names: c.Names, Dim: c.Dim,
		Neighbors: c.Neighbors, Method: c.Method, Recall: c.Recall, MaxBytes: c.MaxBytes, Progress: c.Progress,
	}
	if c.Epsilon == nil {
		return config, &c.Training
	}
	config.Epsilon = *c.Epsilon
	return config, nil
}
