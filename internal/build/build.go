package build

import (
	"cmp"
	"context"
	"errors"

	"github.com/lotusfilter/lotusfilter/internal/cutoff"
	"github.com/lotusfilter/lotusfilter/internal/join"
	"github.com/lotusfilter/lotusfilter/internal/learn"
	"github.com/lotusfilter/lotusfilter/internal/memory"
	"github.com/lotusfilter/lotusfilter/internal/space"
)

const (
	// maxExactWork is the multiplication count up to which Auto joins exactly.
	// It is a constant, so that the table does not depend on the machine's speed.
	maxExactWork = 1.5e13
	// pairOverhead is the fixed cost of a pair in the join, in multiplications.
	pairOverhead = 64
)

// Options holds the parameters of a build that are not part of the public [Config].
type Options struct {
	// Training, if set, learns ε, with the metric and progress function of the Config.
	// Config.Epsilon is then ignored.
	Training *learn.Training
	// StoreMemberVectors makes the table keep the vectors in duplicate clusters.
	StoreMemberVectors bool
	// GraphBytes, if set, returns the memory that the caller will need for the rows, for
	// the estimate that precedes the build.
	GraphBytes func(rowCount int) int64
	// These are as in [cutoff.Settings].
	Decoded, CoarseCodes bool
	IndexMetric          *space.Metric
}

// New builds the table of the vectors, which it reads in place and does not retain.
// It also returns the vector of each row.
func New(ctx context.Context, vectors [][]float32, c Config, options Options) (*cutoff.View, *space.Space, error) {
	if options.Training != nil {
		c.Epsilon = 0
	}
	settings, err := c.resolveSettings(vectors)
	if err != nil {
		return nil, nil, err
	}
	if err := memory.Check("the ids of the build", estimateIDBytes(len(vectors), c.Names != nil)); err != nil {
		return nil, nil, err
	}
	edit, err := cutoff.NewEdit(cutoff.Items{Vectors: vectors, IDs: c.IDs, Names: c.Names})
	if err != nil {
		return nil, nil, err
	}
	settings.StoresMemberVectors, settings.IndexMetric = options.StoreMemberVectors, options.IndexMetric
	settings.Decoded, settings.CoarseCodes = options.Decoded, options.CoarseCodes
	b := builder{Settings: settings, edit: edit, epsilon: c.Epsilon, training: options.Training, workers: c.Workers, progress: c.Progress, graphBytes: options.GraphBytes}
	view, err := b.build(ctx)
	return view, b.rows.Space, err
}

// Learn learns ε on the rows that a build of the vectors would have.
func Learn(ctx context.Context, vectors [][]float32, training learn.Training) (learn.Learned, error) {
	if len(vectors) == 0 {
		return learn.Learned{}, errors.New("there are no vectors to learn from")
	}
	b := builder{training: &training, workers: training.Workers, progress: training.Progress}
	b.Metric, b.Dim, b.edit.Vectors = training.Metric, len(vectors[0]), vectors
	return b.analyze(ctx)
}

// A builder is the state of one build.
type builder struct {
	cutoff.Settings
	edit     cutoff.Edit
	epsilon  float32
	training *learn.Training
	// isSubset says that the vectors all come from an existing table.
	// Such a build is never rejected for its size.
	isSubset   bool
	workers    int
	progress   join.Progress
	graphBytes func(rowCount int) int64

	rows             newRows
	neighborDistance float32
}

func (b *builder) build(ctx context.Context) (*cutoff.View, error) {
	learned, err := b.analyze(ctx)
	if err != nil {
		return nil, err
	}
	if b.training != nil {
		b.epsilon = learned.Epsilon
	}
	lists, err := b.joinWithinLimit(ctx)
	if err != nil {
		return nil, err
	}
	b.rows.Codes = nil // frees memory for the table
	b.BuiltRows, b.BuiltIDs = b.rows.Len(), len(b.edit.IDs)
	b.Exact, b.ExactRows = b.Exact && !b.Decoded, 0
	b.WrittenIDs, b.ScaleDrifted, b.SampleScale = 0, false, 0
	view, err := cutoff.Assemble(ctx, b.Settings, b.rows.Space, b.rows.spreads, lists, b.edit, b.rows.rowOf)
	if err == nil {
		view.BuiltRowLength = getMeanRowLength(view)
	}
	return view, err
}

// analyze validates the vectors, estimates the distance scale, merges duplicate
// clusters, and learns ε if there is a training.
func (b *builder) analyze(ctx context.Context) (learned learn.Learned, err error) {
	var training learn.Training
	if b.training != nil {
		training = *b.training
		training.Metric, training.Progress = b.Metric, b.progress
		if training, err = learn.Resolve(ctx, training, b.Dim); err != nil {
			return learned, err
		}
	}
	b.rows.Space, b.rows.rowOf, err = space.Deduplicate(ctx, b.edit.Vectors, b.Dim, b.Metric == space.Cosine, b.workers)
	if err == nil {
		err = b.checkMemory(minLengthFactor * float64(b.NeighborCount*b.rows.Len()))
	}
	if err == nil {
		err = b.rows.EncodeAround(ctx, b.rows.Median(b.Dim))
	}
	if err != nil {
		return learned, err
	}
	estimate, err := b.rows.EstimateScale(ctx, b.NeighborCount)
	if err != nil {
		return learned, err
	}
	b.DistanceScale, b.neighborDistance = estimate.DistanceScale, estimate.NeighborDistance
	threshold := cutoff.NearDuplicateFraction * b.DistanceScale
	err = b.rows.mergeClusters(ctx, clusterRule{threshold, b.epsilon, b.EpsilonGiven})
	if err != nil || b.training == nil || b.rows.Len() == 0 {
		return learned, err
	}
	return learn.FindEpsilon(ctx, b.rows.Space, threshold, training)
}

// joinRows finds the close pairs, and records their recall. It renumbers the rows.
func (b *builder) joinRows(ctx context.Context) (*join.Lists, error) {
	partition, err := join.NewPartition(ctx, b.rows.Space, b.Buckets[b.NearDuplicateBucket], b.progress)
	if err != nil {
		return nil, err
	}
	renumbered := make([]uint32, len(partition.Order))
	for row, oldRow := range partition.Order {
		renumbered[oldRow] = uint32(row)
	}
	b.rows.renumber(renumbered)

	lists := b.rows.newLists(b.Shape, cutoff.NewBucketFinder(b.Buckets))
	method, n := Method(b.Method), float64(b.rows.Len())
	if method == Exact || n < 2 || method == Auto && n*n/2*float64(b.Dim+pairOverhead) <= maxExactWork {
		b.Recall, b.Exact = 1, true
		err = lists.JoinExact(ctx, b.progress)
	} else {
		goal := join.Goal{Recall: cmp.Or(b.RecallGoal, defaultRecall), EpsilonBucket: b.EpsilonBucket, AllowExact: method == Auto}
		b.Recall, b.Exact, err = lists.JoinApproximate(ctx, partition, goal, b.progress)
	}
	if err != nil {
		return nil, err
	}
	if err := b.rows.joinClusters(ctx, lists); err != nil {
		return nil, err
	}
	return lists, lists.TrimAll(ctx)
}
