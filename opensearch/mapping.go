package opensearch

import (
	"cmp"
	"fmt"
	"strings"
)

// A field is a part of a mapping, or the whole.
type field struct {
	Type       string
	Properties map[string]*field
	Fields     map[string]*field // further ways in which the same value is indexed
	CopyTo     []string          `json:"copy_to"`
	DocValues  *bool             `json:"doc_values"`
	Dimension  int
	DataType   string `json:"data_type"`
	SpaceType  string `json:"space_type"`
	ModelID    string `json:"model_id"`
	Method     struct {
		SpaceType string `json:"space_type"`
	}
	NullValue any `json:"null_value"`
	Source    struct {
		Enabled            *bool
		Includes, Excludes []string
	} `json:"_source"`
}

// findVectorField finds a field by its dotted path, and checks that it holds one
// vector of floats for each document.
func (f *field) findVectorField(path string) (*field, error) {
	for name := range strings.SplitSeq(path, ".") {
		if f.Type == "nested" {
			return nil, fmt.Errorf("field %q is nested, so a document may have many vectors: index each as a document of its own", path)
		}
		f = f.Properties[name]
		if f == nil {
			return nil, fmt.Errorf("the index has no field %q for vectors", path)
		}
	}
	switch {
	case f.Type != "knn_vector":
		return nil, fmt.Errorf("field %q is of type %s, expected knn_vector", path, cmp.Or(f.Type, "object"))
	case !strings.EqualFold(cmp.Or(f.DataType, "float"), "float"):
		return nil, fmt.Errorf("field %q holds %s vectors, expected float", path, strings.ToLower(f.DataType))
	case f.ModelID != "":
		return nil, fmt.Errorf("field %q is indexed by a trained model, which is not supported", path)
	}
	return f, nil
}

// hasCompleteSource says whether a document of this mapping can be indexed again from its _source.
func (f *field) hasCompleteSource() bool {
	return (f.Source.Enabled == nil || *f.Source.Enabled) && len(f.Source.Includes)+len(f.Source.Excludes) == 0
}
