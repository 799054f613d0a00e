// Package api is the JSON schema of a query, which the command's stream and the
// HTTP server share. Each option is also a flag, with hyphens for its underscores.
package api

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"github.com/tidwall/gjson"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/filter"
)

// RuleOptions are the options that exclude each other.
var RuleOptions = []string{"balanced", "distinct", "cutoff", "min-distance", "diversity"}

// DeclareOptions returns the options that are numbers or booleans, bound to q.
func DeclareOptions(q *lotusfilter.Query) *pflag.FlagSet {
	options := pflag.NewFlagSet("", pflag.ContinueOnError)
	options.SortFlags = false
	declareNumber := func(name, usage string, set func(float64)) {
		options.Func(name, usage, func(text string) error {
			number, err := strconv.ParseFloat(text, 64)
			set(number)
			return err
		})
	}
	options.IntVar(&q.K, "k", q.K, "number of results (required, unless each line of a stream gives it)")
	declareNumber("balanced", "remove duplicates, and demote near-duplicates and similar results with this `strength`; 0 only removes, 1 is usual",
		func(strength float64) { q.Rule = filter.Balanced(strength) })
	declareNumber("distinct", "remove near-duplicates, and demote similar results with this `strength`; 0 only removes, 1 is usual",
		func(strength float64) { q.Rule = filter.Distinct(strength) })
	options.BoolFunc("cutoff", "the paper's rule: keep results the table's ε apart", func(text string) error {
		enabled, err := strconv.ParseBool(text)
		if enabled {
			q.Rule = filter.Cutoff()
		}
		return err
	})
	declareNumber("min-distance", "keep results this `distance` apart, up to the reach that inspect shows",
		func(distance float64) { q.Rule = filter.MinDistance(float32(distance)) })
	declareNumber("diversity", "give each query the cutoff with the lowest cost f for this `λ`, from 0 (plain search) to 1",
		func(lambda float64) { q.Rule = filter.Adaptive(lambda) })
	options.BoolVar(&q.Fill, "fill", q.Fill, "lower a cutoff just enough to give k results")
	declareNumber("max-distance", "exclude results beyond this `distance` from the query (under ip: below this inner product)",
		func(distance float64) { q.MaxDistance = filter.Within(float32(distance)) })
	options.BoolVar(&q.Hidden, "hidden", q.Hidden, "list the candidates that each result suppressed, and which are near-duplicates")
	options.IntVar(&q.PerGroup, "per-group", q.PerGroup, "maximum number of results from one group")
	return options
}

// Fields maps the name of each field that a caller reads itself to its reader.
type Fields map[string]func(value gjson.Result) error

// restrictions are the fields for which null is an error. In any other it means that the
// field is not set, but here it may come from a failed look-up, and would allow everything.
var restrictions = []string{"allow", "where", "delete_where"}

// ErrUnknownField is wrapped by the error for a field that has no reader and is no option.
var ErrUnknownField = errors.New("no option has this name")

// Decode passes each field of an object to its reader, or else sets the option of that name in q,
// unless q is nil. Any other field is an error, because a misspelt restriction must not allow everything.
func Decode(object gjson.Result, q *lotusfilter.Query, fields Fields) error {
	var options *pflag.FlagSet
	var names, rules []string
	for field, value := range object.ForEach {
		name, err := field.Str, ErrUnknownField
		read, optionName := fields[name], strings.ReplaceAll(name, "_", "-")
		if read == nil && q != nil {
			if options == nil {
				options = DeclareOptions(q)
			}
			if option := options.Lookup(optionName); option != nil {
				read = func(value gjson.Result) error { return setOption(option, value) }
			}
		}
		switch {
		case slices.Contains(names, name):
			err = errors.New("it is given twice")
		case read != nil && value.Type == gjson.Null && !slices.Contains(restrictions, name):
			continue
		case read != nil:
			err = read(value)
		}
		if err != nil {
			return fmt.Errorf("%.40q: %w", name, err)
		}
		names = append(names, name)
		if slices.Contains(RuleOptions, optionName) && value.Type != gjson.False {
			rules = append(rules, name)
		}
	}
	if len(rules) > 1 {
		return fmt.Errorf("give only one of %q", rules)
	}
	return nil
}

func setOption(option *pflag.Flag, value gjson.Result) error {
	expected := map[string]string{"int": "an integer", "func": "a number"}[option.Value.Type()]
	if option.Value.Set(value.Raw) != nil {
		return fmt.Errorf("expected %s, not %.40s", cmp.Or(expected, "true or false"), value.Raw)
	}
	return nil
}
