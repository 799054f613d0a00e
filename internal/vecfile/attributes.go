package vecfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// containers are the columns whose JSON object holds attributes, each under its own name.
var containers = []string{"attributes", "metadata"}

// HasColumns reports whether the files are in a format that can hold more than one matrix.
func (f Files) HasColumns() bool {
	shards, _ := f.Shards() // reading them reports the error
	return len(shards) > 0 && slices.Contains(strings.Fields(".parquet .jsonl .ndjson .csv .tsv .txt"), getExtension(shards[0]))
}

// Attributes reads the columns that isSelected accepts into a map for each row, without the
// missing values. Nested fields get dotted names. A column of text holds numbers
// or booleans if all of its values are written as JSON writes those.
func (f Files) Attributes(isSelected func(column string) bool) ([]map[string]any, error) {
	out := &attributeRows{isSelected: isSelected, hasText: map[string]bool{}}
	f.Column = ""
	if _, err := f.read(attributeContent, out); err != nil {
		return nil, err
	}
	for _, row := range out.rows {
		for name, value := range row {
			if text, isUntyped := value.(untyped); isUntyped && out.hasText[name] {
				row[name] = string(text)
			} else if isUntyped {
				row[name] = json.RawMessage(strings.ToLower(string(text)))
			}
		}
	}
	return out.rows, nil
}

// untyped is text that is a number or a boolean, unless others in its column are not.
type untyped string

// A number with a zero at either end, such as 007 or 1.10, is likelier a code or a version.
var plainValue = regexp.MustCompile(`^(-?(0|[1-9]\d{0,14})(\.(0|\d*[1-9]))?(e[-+]?\d\d?)?|(?i:true|false))$`)

type attributeRows struct {
	isSelected func(column string) bool
	hasText    map[string]bool
	rows       []map[string]any
	row        map[string]any
	// name and isList describe the column that is being read.
	name   string
	isList bool
}

func (r *reader) isAttribute(name string) bool { return r.out.(*attributeRows).isSelected(name) }

// startColumn tells a sink that needs to know which column the next values are from.
func (r *reader) startColumn(names []string, i int, isList bool) {
	if out, ok := r.out.(*attributeRows); ok {
		out.name, out.isList = names[i], isList
	}
}

func (r *reader) addBool(value bool) error {
	if out, ok := r.out.(*attributeRows); ok {
		return out.set(value)
	}
	return r.out.addString(strconv.FormatBool(value))
}

func (a *attributeRows) set(value any) error {
	if a.row == nil {
		a.row = map[string]any{}
	}
	if earlier, isSet := a.row[a.name]; a.isList {
		list, _ := earlier.([]any)
		value = append(list, value)
	} else if isSet {
		return fmt.Errorf("the attribute %q is given twice", a.name)
	}
	a.row[a.name] = value
	return nil
}

func (a *attributeRows) addInt(n int64) error { return a.set(n) }

func (a *attributeRows) addFloat(x float64) error {
	if math.IsNaN(x) { // pandas writes NaN for a missing number
		return nil
	}
	return a.set(x)
}

func (a *attributeRows) addString(text string) error {
	if slices.Contains(containers, a.name) && strings.HasPrefix(text, "{") && json.Valid([]byte(text)) {
		return a.addObject(gjson.Parse(text), func(string) bool { return true })
	}
	return a.set(text)
}

func (a *attributeRows) addText(text string) error {
	switch {
	case text == "", text == postgresNull:
		return nil
	case plainValue.MatchString(text):
		return a.set(untyped(text))
	}
	a.hasText[a.name] = true
	return a.addString(text)
}

func (a *attributeRows) addObject(object gjson.Result, isSelected func(string) bool) (err error) {
	flatten(object, "", func(name string, value gjson.Result) {
		if a.name, a.isList = name, false; err == nil && value.Type != gjson.Null && isSelected(name) {
			err = a.set(json.RawMessage(value.Raw))
		}
	})
	return err
}

func (r *reader) addJSONAttributes(line gjson.Result) error {
	var err error
	if out := r.out.(*attributeRows); line.IsObject() {
		err = out.addObject(line, out.isSelected)
	}
	return errors.Join(err, r.endRow(false))
}

func (a *attributeRows) endRow() error {
	row := make(map[string]any, len(a.row))
	for name, value := range a.row {
		if container, rest, _ := strings.Cut(name, "."); rest != "" && slices.Contains(containers, container) && a.row[rest] == nil {
			a.hasText[rest] = a.hasText[rest] || a.hasText[name]
			name = rest
		}
		row[name] = value
	}
	a.rows, a.row = append(a.rows, row), nil
	return nil
}
