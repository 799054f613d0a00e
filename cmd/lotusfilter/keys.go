package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/lotusfilter/lotusfilter/internal/vecfile"
	"github.com/lotusfilter/lotusfilter/table"
)

// A key identifies an item: by its name if it has one, and otherwise by its id.
type key struct {
	id   int64
	name string
}

func (k key) String() string {
	if k.name != "" {
		return fmt.Sprintf("name %.60q", k.name)
	}
	return fmt.Sprint("id ", k.id)
}

func parseKey(text string, named bool) (key, error) {
	if text == "" {
		return key{}, errors.New("the id is empty")
	}
	if named {
		return key{name: text}, nil
	}
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return key{}, fmt.Errorf("id %.40q is not an integer, as the table's ids are", text)
	}
	return key{id: id}, nil
}

func parseJSONKey(value gjson.Result, named bool) (key, error) {
	switch {
	case value.Type == gjson.Number:
		return parseKey(strings.TrimSuffix(value.Raw, ".0"), named)
	case value.Type == gjson.String && value.Str != "":
		return parseKey(value.Str, named)
	}
	return key{}, fmt.Errorf("%.40s is not an id", value.Raw)
}

func parseJSONKeys(list gjson.Result, named bool) (keys []key, err error) {
	if !list.IsArray() {
		return nil, fmt.Errorf("expected a list of ids, not %.40s", list.Raw)
	}
	for value := range list.Values() {
		k, err := parseJSONKey(value, named)
		if err != nil {
			return nil, err
		}
		keys = append(keys, k)
	}
	return keys, nil
}

// splitKeys returns the ids or the names, whichever the keys are.
func splitKeys(keys []key) (ids []int64, names []string) {
	for _, k := range keys {
		if k.name != "" {
			names = append(names, k.name)
		} else {
			ids = append(ids, k.id)
		}
	}
	return ids, names
}

// formatIDs returns ids as text, because a file of names is read as numbers if all are integers.
func formatIDs(ids vecfile.IDs) []string {
	names := ids.Names
	for _, id := range ids.Numbers {
		names = append(names, strconv.FormatInt(id, 10))
	}
	return names
}

// An idResolver is a table or an index.
type idResolver interface {
	Info() table.Info
	ID(name string) (id int64, ok bool)
}

// readKeys reads a list of ids or names, which may be empty.
func readKeys(files vecfile.Files, resolver idResolver) ([]key, error) {
	named := resolver.Info().Named
	files.IsID = func(text string) bool {
		_, found := resolver.ID(text)
		return named && found && (resolver != anyNames{} || text != "id")
	}
	ids, err := files.IDs()
	if err != nil && !errors.Is(err, vecfile.ErrNoRows) {
		return nil, err
	}
	keys := make([]key, ids.Len())
	var unknownNames []string
	for i, text := range formatIDs(ids) {
		if keys[i], err = parseKey(text, named); err != nil {
			return nil, fmt.Errorf("%v: %w", files, err)
		}
		if _, found := resolver.ID(text); named && !found {
			unknownNames = append(unknownNames, text)
		}
	}
	// Such an item may have been deleted, but more often its name is misspelt.
	if len(unknownNames) > 0 {
		fmt.Fprintf(os.Stderr, "lotusfilter: %v: the table lacks %d of its names, such as %+.60q\n", files, len(unknownNames), unknownNames[0])
	}
	return keys, nil
}

// readAttribute reads the columns that files.Column names, as NAME or ID,NAME, into a lookup function,
// which is nil if no file was given. An id without a value gets the zero value.
func readAttribute[T comparable](files vecfile.Files, resolver idResolver, parse func(string) (T, error)) (func(int64, string) T, error) {
	if files.Paths == nil {
		return nil, nil
	}
	idFiles := files
	if id, name, hasID := strings.Cut(files.Column, ","); hasID {
		idFiles.Column, files.Column = id, name
	} else {
		idFiles.Column = "id"
	}
	idFiles.ColumnFormat, files.ColumnFormat = "%s,"+files.Column, idFiles.Column+",%s"
	keys, err := readKeys(idFiles, resolver)
	if err != nil {
		return nil, err
	}
	texts, err := files.Texts()
	if err != nil {
		return nil, err
	}
	if len(texts) != len(keys) {
		return nil, fmt.Errorf("%v: column %s has %d values for %d ids", files, files.Column, len(texts), len(keys))
	}
	values := make(map[key]T, len(keys))
	for row, text := range texts {
		if text == "" {
			continue
		}
		value, err := parse(text)
		if earlier, repeated := values[keys[row]]; err == nil && repeated && earlier != value {
			err = fmt.Errorf("an earlier row gives this id another %s", files.Column)
		}
		if err != nil {
			return nil, fmt.Errorf("%v: row %d, %v: %w", files, row, keys[row], err)
		}
		values[keys[row]] = value
	}
	if len(values) == 0 {
		return nil, fmt.Errorf("%v: no id has a %s", files, files.Column)
	}
	return func(id int64, name string) T {
		if name != "" {
			return values[key{name: name}]
		}
		return values[key{id: id}]
	}, nil
}

// dateLayouts are the unambiguous ones, which 01/02/2025 is not.
var dateLayouts = []string{
	time.DateOnly, time.RFC3339, "2006-01-02T15:04:05", "2006-01-02 15:04",
	time.DateTime, time.DateTime + "Z07", time.DateTime + "Z07:00",
	"2006/1/2", "2 Jan 2006", "Jan 2, 2006",
}

// parsePriority reads a number, or a date as its Unix time, so that the newest is the highest.
func parsePriority(text string) (float64, error) {
	if number, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(number) {
		return number, nil
	}
	for _, layout := range dateLayouts {
		if date, err := time.Parse(layout, text); err == nil {
			return float64(date.UnixMicro()) / 1e6, nil
		}
	}
	return 0, fmt.Errorf("priority %.40q is neither a number such as 1200.5 nor a date such as 2025-01-31", text)
}
