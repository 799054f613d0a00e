package opensearch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// setField returns a JSON object with a string in a top-level field, and every other byte unchanged.
func setField(source []byte, name, value string) []byte {
	encodedName, _ := json.Marshal(name)
	if old := gjson.GetBytes(source, gjson.Escape(name)); old.Exists() {
		return slices.Concat(source[:old.Index], []byte(`"`+value+`"`), source[old.Index+len(old.Raw):])
	}
	end := bytes.LastIndexByte(source, '}')
	return slices.Concat(source[:end], []byte(","), encodedName, []byte(`:"`+value+`"`), source[end:])
}

// With a derived source, the default from 3.0 on, the k-NN plugin parses each document and
// stores its own rendition. A keyword field that was given the number 1.10 then has the term
// "1.10", but 1.1 in _source. So the worker restores such numbers from the indexed terms.

// numericTypes are the field types that index a fractional number by its value, not by its text.
var numericTypes = strings.Fields(`knn_vector float double half_float scaled_float long unsigned_long integer short byte
	float_range double_range geo_point geo_shape xy_point xy_shape rank_feature rank_features object nested`)

// indexesText says whether the field, or another that it feeds, indexes a number by its text.
func (f *field) indexesText() bool {
	return f.Type != "" && !slices.Contains(numericTypes, f.Type) || len(f.CopyTo) > 0 ||
		slices.ContainsFunc(slices.Collect(maps.Values(f.Fields)), (*field).indexesText)
}

// findKeyword returns the path of a field that has this one's terms as doc values, or "".
func (f *field) findKeyword(path string) string {
	if f.Type == "keyword" && (f.DocValues == nil || *f.DocValues) {
		return path
	}
	for _, name := range slices.Sorted(maps.Keys(f.Fields)) {
		if keyword := f.Fields[name].findKeyword(path + "." + name); keyword != "" {
			return keyword
		}
	}
	return ""
}

// A textNumber is a fractional number in _source that is indexed by its text.
type textNumber struct {
	gjson.Result
	path, keyword string
}

// appendTextNumbers appends those in a value of this field, in the order of the document.
func (f *field) appendTextNumbers(numbers []textNumber, path string, value gjson.Result) []textNumber {
	switch {
	case f == nil || f.Type == "knn_vector":
	case value.Type == gjson.Number && strings.ContainsAny(value.Raw, ".E") && f.indexesText():
		numbers = append(numbers, textNumber{value, path, f.findKeyword(path)})
	case value.Type == gjson.JSON:
		for key, element := range value.ForEach {
			child, childPath := f, path
			if value.IsObject() && f.Properties != nil {
				childPath = strings.TrimPrefix(path+"."+key.Str, ".")
				child = f.findDescendant(key.Str)
			}
			numbers = child.appendTextNumbers(numbers, childPath, element)
		}
	}
	return numbers
}

// findDescendant returns the field at a dotted path, or nil.
func (f *field) findDescendant(path string) *field {
	for name := range strings.SplitSeq(path, ".") {
		if f = f.Properties[name]; f == nil {
			return nil
		}
	}
	return f
}

func (l *layout) listTextNumbers(h *hit) []textNumber {
	if !l.settings.IsSourceDerived {
		return nil
	}
	return l.mapping.appendTextNumbers(nil, "", gjson.ParseBytes(h.Source))
}

// listAffectedKeywords returns the fields whose doc values [layout.restoreSource] needs.
func (l *layout) listAffectedKeywords(hits []hit) (keywords []string) {
	for i := range hits {
		for _, number := range l.listTextNumbers(&hits[i]) {
			if number.keyword != "" && !slices.Contains(keywords, number.keyword) {
				keywords = append(keywords, number.keyword)
			}
		}
	}
	return keywords
}

// restoreSource returns a document from which the index gets the terms that it has now.
func (l *layout) restoreSource(h *hit) ([]byte, error) {
	source := slices.Clone(h.Source)
	for _, number := range slices.Backward(l.listTextNumbers(h)) {
		terms := slices.DeleteFunc(gjson.ParseBytes(h.Fields[number.keyword]).Array(), func(term gjson.Result) bool {
			parsed := gjson.Parse(term.Str)
			return !gjson.Valid(term.Str) || parsed.Type != gjson.Number || parsed.Num != number.Num
		})
		if len(terms) != 1 {
			return nil, fmt.Errorf("field %q is indexed by the text of the number %s, which _source has not kept", number.path, number.Raw)
		}
		source = slices.Replace(source, number.Index, number.Index+len(number.Raw), []byte(terms[0].Str)...)
	}
	return source, nil
}
