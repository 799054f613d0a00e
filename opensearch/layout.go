package opensearch

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/lotusfilter/lotusfilter/internal/remote"
	"github.com/lotusfilter/lotusfilter/table"
)

// spaces holds OpenSearch's name for each metric.
var spaces = []string{table.L2: "l2", table.Cosine: "cosinesimil", table.InnerProduct: "innerproduct"}

const noPipeline = "_none"

// A layout describes the index that a store's name resolved to.
type layout struct {
	*Store
	index    string
	mapping  *field
	settings indexSettings
	features knnFeatures
	scheme   *remote.Scheme
	// searchParameters is appended to the URL of each search.
	searchParameters string
}

type indexSettings struct {
	UUID            string `json:"index.uuid"`
	CreatedVersion  int    `json:"index.version.created,string"`
	ShardCount      int    `json:"index.number_of_shards,string"`
	MaxResultWindow int    `json:"index.max_result_window,string"`
	FinalPipeline   string `json:"index.final_pipeline"`
	// Without HasKNN the vectors have no index, and every search is a scan.
	HasKNN bool `json:"index.knn,string"`
	// SpaceType is that of the fields that have no method, up to version 2.19.
	SpaceType       string `json:"index.knn.space_type"`
	IsSourceDerived bool   `json:"index.knn.derived_source.enabled,string"`
}

// hasLegacyScores says that the index was created before 2.19. Its cosine scores then follow
// one of three formulas, depending on the engine, the query and the version of the server.
func (s *indexSettings) hasLegacyScores() bool {
	const version2_19 = 1<<27 | 2_19_00_00
	return s.CreatedVersion < version2_19
}

// knnFeatures are the parts of a knn query that only some engines, methods and versions accept.
type knnFeatures struct{ hasFilter, hasEfSearch bool }

// readSettings returns the name and the settings of the index.
func (s *Store) readSettings(ctx context.Context) (name string, settings indexSettings, err error) {
	var indexes map[string]struct{ Settings indexSettings }
	if err = retry(ctx, func() error { return s.sendRequest(ctx, http.MethodGet, "_settings?flat_settings=true", nil, &indexes) }); err != nil {
		return "", settings, err
	}
	if len(indexes) != 1 {
		return "", settings, fmt.Errorf("%q resolves to %d indexes, expected one", s.config.Index, len(indexes))
	}
	for name = range indexes {
		settings = indexes[name].Settings
	}
	settings.MaxResultWindow = cmp.Or(settings.MaxResultWindow, remote.MaxRequestSize)
	settings.FinalPipeline = cmp.Or(settings.FinalPipeline, noPipeline)
	return name, settings, nil
}

func (s *Store) readLayout(ctx context.Context) (l *layout, err error) {
	l = &layout{Store: s}
	if l.index, l.settings, err = s.readSettings(ctx); err != nil {
		return nil, err
	}
	var indexes map[string]struct{ Mappings *field }
	if err := retry(ctx, func() error { return s.sendRequest(ctx, http.MethodGet, "_mapping", nil, &indexes) }); err != nil {
		return nil, err
	}
	if l.mapping = indexes[l.index].Mappings; l.mapping == nil {
		return nil, errIndexMoved
	}
	if l.scheme, err = l.loadScheme(ctx); err != nil {
		return nil, err
	}
	if err := l.probeFeatures(ctx); err != nil {
		return nil, fmt.Errorf("%q cannot be searched: %w", s.config.Index, err)
	}
	return l, nil
}

// loadScheme takes the scheme from the mapping of the field for sketches, or else measures one.
// A mapping may have been copied from another index, or made dynamically by _reindex.
func (l *layout) loadScheme(ctx context.Context) (*remote.Scheme, error) {
	c := l.config
	vector, err := l.mapping.findVectorField(c.Vector)
	if err != nil {
		return nil, err
	}
	space := cmp.Or(vector.SpaceType, vector.Method.SpaceType, l.settings.SpaceType)
	if l.settings.HasKNN {
		space = cmp.Or(space, spaces[table.L2])
	}
	if space = cmp.Or(space, c.Space); c.Space != "" && c.Space != space {
		return nil, fmt.Errorf("field %q has the space %s, but Config.Space (--space) is %s", c.Vector, space, c.Space)
	}
	metric := slices.Index(spaces, cmp.Or(space, spaces[table.L2]))
	if metric < 0 {
		return nil, fmt.Errorf("field %q has the space %s, expected one of %v", c.Vector, space, spaces)
	}

	var conflict error
	if sketch := l.mapping.Properties[c.Sketch]; sketch != nil {
		text, _ := sketch.NullValue.(string)
		var saved *remote.Scheme
		if saved, conflict = remote.LoadScheme(text, c.Sketch, c.Vector, vector.Dimension); conflict == nil {
			if space == "" || space == spaces[saved.Metric] {
				return saved, nil
			}
			conflict = fmt.Errorf("%q holds sketches for %s, not for %s: choose another name for the sketches", c.Sketch, spaces[saved.Metric], space)
		}
	}
	settings := remote.Settings{Column: c.Vector, Metric: table.Metric(metric), Dim: vector.Dimension, Unit: c.Unit}
	return remote.MeasureScheme(ctx, settings, conflict, func() ([][]float32, error) { return l.sampleVectors(ctx) })
}

// sampleVectors returns random vectors, the same ones while the index stays the same.
func (l *layout) sampleVectors(ctx context.Context) ([][]float32, error) {
	reply, err := l.search(ctx, l.newSearchRequest(min(remote.SampleSize, l.settings.MaxResultWindow), true, object{"function_score": object{
		"query":        newExistsQuery(l.config.Vector),
		"random_score": object{"seed": 1, "field": "_seq_no"},
	}}))
	if err != nil {
		return nil, err
	}
	vectors := make([][]float32, len(reply.Hits.Hits))
	for i, hit := range reply.Hits.Hits {
		_, vectors[i] = hit.getPayload()
	}
	return vectors, nil
}

// probeFeatures finds the features with which the cluster accepts a search. The mapping does
// not show them, since it omits the engine and the method wherever they are a version's defaults.
func (l *layout) probeFeatures(ctx context.Context) (err error) {
	probe := remote.Request{Vector: make([]float32, l.scheme.Dim), N: 1, Exact: !l.settings.HasKNN, Vectors: !l.scheme.Saved}
	probe.Vector[0] = 1
	for _, l.features = range []knnFeatures{{true, true}, {true, false}, {false, true}, {false, false}} {
		var q Query
		if l.features.hasFilter {
			q.Filter = newExistsQuery(l.config.Vector)
		}
		if _, err = (source{l, q}).FindBest(ctx, probe); !hasStatus(err, http.StatusBadRequest) {
			break
		}
	}
	return err
}
