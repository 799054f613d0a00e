package vecfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// Python writes this word, which JSON lacks, for the padding of a list of distances.
var infinity = regexp.MustCompile(`([\[,] *-?)Infinity`)

// ParseLine checks that a line is one JSON value.
func ParseLine(line string) (gjson.Result, error) {
	value, err := ParseJSON(line)
	return value, wrapError("each line must be one whole JSON value", err)
}

// ParseJSON checks that text is one JSON value.
func ParseJSON(line string) (gjson.Result, error) {
	// gjson checks fastest, but only encoding/json limits the depth and says what is wrong.
	const safeDepth = 10_000
	isShallow := strings.Count(line, "[")+strings.Count(line, "{") < safeDepth
	if !isShallow || !gjson.Valid(line) {
		line = infinity.ReplaceAllString(line, "${1}1e999")
		if err := json.Unmarshal([]byte(line), new(json.RawMessage)); err != nil {
			return gjson.Result{}, err
		}
	}
	return gjson.Parse(strings.TrimSpace(line)), nil
}

// ParseFloats reads a list of numbers as a file's would be read.
func ParseFloats(list gjson.Result) ([]float32, error) {
	out := &floatRows{}
	err := (&reader{content: distanceContent, out: out}).addJSON(list)
	return out.row, err
}

func (r *reader) readJSONLines(file *io.SectionReader) error {
	var field string // selected from the first object
	return forEachLine(file, func(number int, line string) error {
		if strings.TrimSpace(line) == "" {
			return nil
		}
		value, err := ParseLine(line)
		if err == nil && r.content == attributeContent {
			return wrapLineError(number, r.addJSONAttributes(value))
		}
		if err == nil && value.IsObject() {
			field, value, err = r.selectField(value, field)
		}
		switch {
		case err != nil:
		case r.content == vectorListContent && value.IsArray() && (value.Get("0").IsArray() || !value.Get("0").Exists()):
			err = r.addJSONRows(value)
		default:
			err = r.addJSONRow(value)
		}
		return wrapLineError(number, err)
	})
}

// ParseVectors reads a list of lists of numbers.
func ParseVectors(list gjson.Result) ([][]float32, error) {
	out := &floatRows{}
	err := (&reader{content: vectorListContent, out: out}).addJSONRows(list)
	return out.rows, err
}

func (r *reader) addJSONRows(list gjson.Result) error {
	before := r.rows
	for row := range list.Values() {
		if !row.IsArray() {
			return fmt.Errorf("expected a list of vectors, not of values such as %.40s", row.Raw)
		}
		if err := r.addJSONRow(row); err != nil {
			return err
		}
	}
	r.listLengths = append(r.listLengths, r.rows-before)
	return nil
}

func (r *reader) addJSONRow(value gjson.Result) error {
	if err := r.addJSON(value); err != nil {
		return err
	}
	return r.endRow(value.IsArray())
}

// selectField returns the named field of an object, and chooses one if the name is empty.
func (r *reader) selectField(object gjson.Result, name string) (_ string, value gjson.Result, err error) {
	var names []string
	fields := map[string]gjson.Result{}
	flatten(object, "", func(name string, value gjson.Result) { names, fields[name] = append(names, name), value })
	if name == "" {
		selected, err := r.selectColumns(columns{names: names, isList: func(i int) bool { return fields[names[i]].IsArray() }})
		if err == nil && len(selected) > 1 {
			err = errors.New("in JSON, one field must hold the whole list")
		}
		if err == nil {
			err = r.joinByName(names, selected)
		}
		if err != nil {
			return "", value, err
		}
		name = names[selected[0]]
	}
	second := strings.Replace(name, ".0.", ".1.", 1)
	switch {
	case !fields[name].Exists():
		err = fmt.Errorf("the object has no %q, as the first has", name)
	case r.Column == "" && second != name && fields[second].Exists():
		err = fmt.Errorf("the object has both %q and %q: put each on a line of its own", name, second)
	}
	return name, fields[name], err
}

// flatten visits the fields inside objects and lists of objects, by their dotted paths.
func flatten(parent gjson.Result, prefix string, visit func(name string, value gjson.Result)) {
	const maxPathLength = 100 // Longer paths are impractical as a column name.
	for key, value := range parent.All() {
		name := prefix + key.String()
		holdsObjects := value.Type == gjson.JSON && strings.HasPrefix(strings.TrimLeft(value.Raw, "[ \t"), "{")
		if holdsObjects && len(name) < maxPathLength {
			flatten(value, name+".", visit)
		} else {
			visit(name, value)
		}
	}
}

// addJSON adds a list's values, or one bare value.
func (r *reader) addJSON(value gjson.Result) error {
	if !value.IsArray() {
		return r.addJSONScalar(value, func(text string) error { return r.addCell(text, r.out.addString) })
	}
	// A list of nothing but numbers splits at its commas, at a fraction of the cost of decoding it.
	if !strings.ContainsFunc(`"[{tfn`, func(start rune) bool { return strings.ContainsRune(value.Raw[1:], start) }) {
		return r.addList(value.Raw)
	}
	for item := range value.Values() {
		if err := r.addJSONScalar(item, r.out.addString); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) addJSONScalar(value gjson.Result, addString func(string) error) error {
	switch value.Type {
	case gjson.Number:
		return r.out.addText(value.Raw)
	case gjson.String, gjson.Null:
		return addString(value.Str)
	}
	return fmt.Errorf("%.40s is not a number or a string: each line must hold one flat row", value.Raw)
}
