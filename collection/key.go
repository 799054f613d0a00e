package collection

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

type kind uint8

const (
	stringKind kind = iota
	boolKind
	numberKind
	timeKind
)

// A key is a value in the form in which filters compare it.
type key struct {
	text        string
	number      float64 // also 0 or 1 for a bool, and the Unix time in whole seconds
	nanoseconds int32
	kind        kind
}

func compareKeys(a, b key) int {
	switch {
	case a.kind != b.kind:
		return int(a.kind) - int(b.kind)
	case a.number < b.number:
		return -1
	case a.number > b.number:
		return 1
	}
	return cmp.Or(int(a.nanoseconds-b.nanoseconds), strings.Compare(a.text, b.text))
}

// parseKey takes a string that is a time as that time, since JSON has no other way to write one.
func parseKey(value gjson.Result) (key, error) {
	const maxExactInteger = 1<<53 - 1
	switch value.Type {
	case gjson.True:
		return key{kind: boolKind, number: 1}, nil
	case gjson.False:
		return key{kind: boolKind}, nil
	case gjson.String:
		if t, isTime := parseTime(value.Str); isTime {
			return key{kind: timeKind, number: float64(t.Unix()), nanoseconds: int32(t.Nanosecond())}, nil
		}
		return key{text: value.Str}, nil
	case gjson.Number:
		// Rounding would make two long ids equal.
		if isInteger := !strings.ContainsAny(value.Raw, ".eE"); math.IsInf(value.Num, 0) || isInteger && math.Abs(value.Num) > maxExactInteger {
			return key{}, fmt.Errorf("%.40s does not fit a float64 exactly: write it as a string", value.Raw)
		}
		return key{kind: numberKind, number: value.Num}, nil
	}
	return key{}, fmt.Errorf("expected a string, a number, a boolean or a time, not %.40s", value.Raw)
}

// parseTime reads a time of RFC 3339, or a date as its midnight in UTC.
func parseTime(text string) (time.Time, bool) {
	layout := time.RFC3339
	if len(text) < len(time.DateOnly) || text[4] != '-' {
		return time.Time{}, false // without the cost of an error
	} else if len(text) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	t, err := time.Parse(layout, text)
	return t, err == nil
}
