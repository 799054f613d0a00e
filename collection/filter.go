package collection

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/tidwall/gjson"
)

// The limits on a filter.
const (
	MaxFilterDepth      = 16
	MaxFilterConditions = 256
	MaxFilterValues     = 100_000 // in all its lists
)

// A Filter says which documents to admit. It has the form of Pinecone's and Chroma's:
//
//	Filter{"tenant": "acme", "year": Filter{"$gte": 2024}}
//
// All of its entries must hold. One names an attribute, or "$id" for the id, and has either
// a value or operators: $eq, $ne, $in and $nin, or for numbers and times $gt, $gte, $lt and
// $lte. The entries "$and" and "$or" have a list of filters.
//
// A list of strings equals each of its items. $ne and $nin admit all that $eq and $in do not,
// which includes the documents that lack the attribute. A string in the form of RFC 3339 or
// of 2025-01-31 is compared as a time.
//
// Filters fail closed: an empty list in $in admits nothing, and a nil or empty filter, a nil
// value or list, and an unknown operator are errors.
type Filter map[string]any

const idAttribute = "$id"

// A condition returns the numbers of a catalog's documents that satisfy it, in a new bitmap.
type condition func(*catalog) *roaring64.Bitmap

// encodeFilter returns the JSON of a [Filter], or of any other value that has its form.
func encodeFilter(filter any) (string, error) {
	encoded, err := json.Marshal(filter)
	if err != nil {
		return "", invalidf("filter: %w", err)
	}
	return string(encoded), nil
}

// parseFilter takes valid JSON.
func parseFilter(encoded string) (condition, error) {
	parsed, err := new(filterParser).parseObject(gjson.Parse(encoded), 1)
	if err != nil {
		return nil, invalidf("filter: %w", err)
	}
	return parsed, nil
}

type filterParser struct{ conditionCount, valueCount int }

func (p *filterParser) parseObject(object gjson.Result, depth int) (condition, error) {
	if depth > MaxFilterDepth {
		return nil, fmt.Errorf("it is nested deeper than the limit of %d", MaxFilterDepth)
	}
	return parseEntries(object, func(name string, value gjson.Result) (condition, error) {
		switch {
		case name == "$and":
			return p.parseList(value, depth, (*roaring64.Bitmap).And)
		case name == "$or":
			return p.parseList(value, depth, (*roaring64.Bitmap).Or)
		case name == "" || name[0] == '$' && name != idAttribute:
			return nil, errors.New("expected the name of an attribute, $id, $and or $or")
		case !value.IsObject():
			return p.parseOperator(name, "$eq", value)
		}
		return parseEntries(value, func(operator string, operand gjson.Result) (condition, error) {
			return p.parseOperator(name, operator, operand)
		})
	})
}

// parseEntries returns the condition that all the entries of an object hold.
func parseEntries(object gjson.Result, parse func(name string, value gjson.Result) (condition, error)) (condition, error) {
	var operands []condition
	if object.IsObject() {
		for name, value := range object.ForEach {
			operand, err := parse(name.Str, value)
			if err != nil {
				return nil, fmt.Errorf("%.60q: %w", name.Str, err)
			}
			operands = append(operands, operand)
		}
	}
	if operands == nil {
		return nil, fmt.Errorf("expected an object with at least one condition, not %.40s", object.Raw)
	}
	return combine(operands, (*roaring64.Bitmap).And), nil
}

func (p *filterParser) parseList(list gjson.Result, depth int, operation func(a, b *roaring64.Bitmap)) (condition, error) {
	var operands []condition
	if list.IsArray() {
		for item := range list.Values() {
			operand, err := p.parseObject(item, depth+1)
			if err != nil {
				return nil, err
			}
			operands = append(operands, operand)
		}
	}
	if operands == nil {
		return nil, fmt.Errorf("expected a list of at least one filter, not %.40s", list.Raw)
	}
	return combine(operands, operation), nil
}

func combine(operands []condition, operation func(a, b *roaring64.Bitmap)) condition {
	return func(c *catalog) *roaring64.Bitmap {
		numbers := operands[0](c)
		for _, operand := range operands[1:] {
			operation(numbers, operand(c))
		}
		return numbers
	}
}

func (p *filterParser) parseOperator(name, operator string, operand gjson.Result) (condition, error) {
	if p.conditionCount++; p.conditionCount > MaxFilterConditions {
		return nil, fmt.Errorf("there are more conditions than the limit of %d: use $in for a list of values", MaxFilterConditions)
	}
	values := slices.Values([]gjson.Result{operand})
	switch operator {
	case "$gt", "$gte", "$lt", "$lte":
		return parseRange(name, operator, operand)
	case "$in", "$nin":
		if values = operand.Values(); !operand.IsArray() {
			return nil, fmt.Errorf("expected a list, not %.40s", operand.Raw)
		}
	case "$eq", "$ne":
	default:
		return nil, errors.New("expected one of the operators $eq, $ne, $gt, $gte, $lt, $lte, $in and $nin")
	}

	var ranges []keyRange
	for value := range values {
		if p.valueCount++; p.valueCount > MaxFilterValues {
			return nil, fmt.Errorf("there are more values than the limit of %d", MaxFilterValues)
		}
		k, err := parseKey(value)
		if name == idAttribute {
			if k, err = (key{text: value.Str}), nil; value.Type != gjson.String {
				err = fmt.Errorf("expected an id as a string, not %.40s", value.Raw)
			}
		}
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, keyRange{k, k})
	}
	slices.SortFunc(ranges, func(a, b keyRange) int { return compareKeys(a.first, b.first) })
	ranges = slices.Compact(ranges)
	return func(c *catalog) *roaring64.Bitmap {
		numbers := c.find(name, ranges...)
		if operator == "$ne" || operator == "$nin" {
			return roaring64.AndNot(c.live, numbers)
		}
		return numbers
	}, nil
}

func parseRange(name, operator string, operand gjson.Result) (condition, error) {
	bound, err := parseKey(operand)
	if err != nil {
		return nil, err
	}
	if bound.kind < numberKind || name == idAttribute {
		return nil, fmt.Errorf("expected an attribute's bound as a number, or as a time such as 2025-01-31 or 2025-01-31T09:00:00Z, not %.40s", operand.Raw)
	}
	first, last := key{kind: bound.kind, number: math.Inf(-1)}, key{kind: bound.kind, number: math.Inf(1)}
	// A number has no nanoseconds, so one more or less passes the bound and no other key.
	switch operator {
	case "$gt":
		bound.nanoseconds++
		first = bound
	case "$gte":
		first = bound
	case "$lt":
		bound.nanoseconds--
		last = bound
	default:
		last = bound
	}
	return func(c *catalog) *roaring64.Bitmap { return c.find(name, keyRange{first, last}) }, nil
}
