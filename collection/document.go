package collection

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// The limits on a document, in bytes.
const (
	MaxIDLength       = 1 << 10
	MaxAttributesSize = 1 << 20 // as JSON
)

// A Document is what a collection stores.
type Document struct {
	// ID is text on one line, and not empty.
	ID     string    `json:"id"`
	Vector []float32 `json:"vector,omitempty"`
	// Attributes has values of type string, bool, time.Time or []string, or numbers, which
	// come back as float64. An attribute is indexed when a filter first names it, so a
	// long text costs only its bytes. A name must not start with $.
	Attributes map[string]any `json:"attributes"`
}

// timeKey names the only field of the JSON object that stands for a time.Time.
const timeKey = "$time"

func checkID(id string) error {
	if id == "" || len(id) > MaxIDLength || !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) {
		return fmt.Errorf("the id must be 1 to %d bytes of UTF-8, with no control character", MaxIDLength)
	}
	return nil
}

// encodeAttributes checks attributes, and returns the JSON object in which they are kept.
func encodeAttributes(attributes map[string]any) (string, error) {
	tagged := map[string]any{}
	maps.Copy(tagged, attributes)
	for name, value := range attributes {
		texts := []string{name}
		switch value := value.(type) {
		case time.Time:
			tagged[name] = map[string]time.Time{timeKey: value}
		case string:
			texts = append(texts, value)
		case []string:
			tagged[name], texts = append([]string{}, value...), append(texts, value...)
		}
		// encoding/json would replace the invalid bytes, and so could make two tenants one.
		if slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) }) {
			return "", fmt.Errorf("attribute %.60q is not valid UTF-8", name)
		}
	}
	var buffer strings.Builder
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(tagged); err != nil {
		return "", fmt.Errorf("attributes: %w", err)
	}
	encoded := strings.TrimSpace(buffer.String())
	if len(encoded) > MaxAttributesSize {
		return "", fmt.Errorf("the attributes take %d bytes, more than the limit of %d", len(encoded), MaxAttributesSize)
	}
	for name, value := range gjson.Parse(encoded).ForEach {
		if err := checkAttribute(name.Str, value); err != nil {
			return "", fmt.Errorf("attribute %.60q: %w", name.Str, err)
		}
	}
	return encoded, nil
}

func checkAttribute(name string, value gjson.Result) error {
	switch {
	case name == "" || name[0] == '$':
		return errors.New("a name must not be empty, nor start with $")
	case value.IsArray():
		if slices.ContainsFunc(value.Array(), func(item gjson.Result) bool { return item.Type != gjson.String }) {
			return errors.New("a list must hold only strings")
		}
		return nil
	case value.IsObject():
		if _, isTime := parseTime(value.Get(timeKey).Str); isTime && len(value.Map()) == 1 {
			return nil
		}
	}
	_, err := parseKey(value)
	return err
}

// decodeAttributes returns a new map.
func decodeAttributes(encoded string) map[string]any {
	attributes := map[string]any{}
	for name, value := range gjson.Parse(encoded).ForEach {
		switch {
		case value.IsArray():
			list := []string{}
			for item := range value.Values() {
				list = append(list, item.Str)
			}
			attributes[name.Str] = list
		case value.IsObject():
			attributes[name.Str], _ = parseTime(value.Get(timeKey).Str)
		default:
			attributes[name.Str] = value.Value()
		}
	}
	return attributes
}

// findAttribute returns a value of encoded attributes, with a time as its string.
func findAttribute(encoded, name string) gjson.Result {
	for key, value := range gjson.Parse(encoded).ForEach {
		if key.Str == name && value.IsObject() {
			return value.Get(timeKey)
		} else if key.Str == name {
			return value
		}
	}
	return gjson.Result{}
}
