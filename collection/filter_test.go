package collection

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
)

var (
	attributeNames = []string{"a", "b", "c"}
	midnight       = time.Date(2025, 1, 31, 0, 0, 0, 0, time.UTC)
	orderedValues  = []any{-1.5, 0.0, 1.0, 2.0, midnight, midnight.Add(1), midnight.Add(-time.Hour)}
	scalarValues   = append([]any{"", "x", "y", "1", "true", true, false}, orderedValues...)
)

func choose[T any](rng *rand.Rand, values []T) T { return values[rng.IntN(len(values))] }

func generateAttributes(rng *rand.Rand) attributes {
	generated := attributes{}
	for _, name := range attributeNames {
		if rng.IntN(4) > 0 {
			generated[name] = choose(rng, append([]any{[]string{}, []string{"x", "y", "x"}, []string{"1"}}, scalarValues...))
		}
	}
	return generated
}

// generateFilter returns a filter, and its meaning as a function of one document.
func generateFilter(rng *rand.Rand, depth int) (Filter, func(Document) bool) {
	if depth > 0 && rng.IntN(2) == 0 {
		first, isFirst := generateFilter(rng, depth-1)
		second, isSecond := generateFilter(rng, depth-1)
		if rng.IntN(2) == 0 {
			return Filter{"$or": []Filter{first, second}}, func(d Document) bool { return isFirst(d) || isSecond(d) }
		}
		both := Filter{"$and": []Filter{first}}
		if second["$and"] == nil {
			maps.Copy(both, second)
		} else {
			both["$and"] = []Filter{first, second}
		}
		return both, func(d Document) bool { return isFirst(d) && isSecond(d) }
	}

	name, operator := choose(rng, attributeNames), choose(rng, strings.Fields("= $eq $ne $in $nin $gt $gte $lt $lte $id"))
	values := []any{choose(rng, scalarValues), choose(rng, scalarValues)}
	hasAny := func(d Document, values []any) bool {
		list, _ := d.Attributes[name].([]string)
		return slices.ContainsFunc(values, func(value any) bool {
			text, isString := value.(string)
			return isString && slices.Contains(list, text) || list == nil && d.Attributes[name] == value
		})
	}
	switch operator {
	case "$id":
		id := fmt.Sprintf("%05d", rng.IntN(60))
		return Filter{"$id": id}, func(d Document) bool { return d.ID == id }
	case "=":
		return Filter{name: values[0]}, func(d Document) bool { return hasAny(d, values[:1]) }
	case "$eq", "$ne":
		return Filter{name: Filter{operator: values[0]}}, func(d Document) bool { return hasAny(d, values[:1]) == (operator == "$eq") }
	case "$in", "$nin":
		values = values[:rng.IntN(3)]
		return Filter{name: Filter{operator: values}}, func(d Document) bool { return hasAny(d, values) == (operator == "$in") }
	}
	bound := choose(rng, orderedValues)
	return Filter{name: Filter{operator: bound}}, func(d Document) bool {
		var difference float64
		switch value := d.Attributes[name]; {
		case fmt.Sprintf("%T", value) != fmt.Sprintf("%T", bound):
			return false
		case value == bound:
			return strings.HasSuffix(operator, "e")
		default:
			if number, isNumber := value.(float64); isNumber {
				difference = number - bound.(float64)
			} else {
				difference = float64(value.(time.Time).Sub(bound.(time.Time)))
			}
		}
		return difference > 0 == strings.HasPrefix(operator, "$g")
	}
}

// The same filters are used again after each write, as a service's are.
func TestFiltersAgreeWithBruteForce(t *testing.T) {
	const filterCount, roundCount, k = 150, 8, 10
	rng, c, model := oracle.Rand(1), open(t, t.TempDir()), map[string]Document{}
	filters, meanings := make([]Filter, filterCount), make([]func(Document) bool, filterCount)
	for round := range roundCount {
		for i := range filters {
			if round == 0 || rng.IntN(4) == 0 {
				filters[i], meanings[i] = generateFilter(rng, 3)
			}
		}
		batch := Batch{Upsert: generateDocuments(uint64(round), rng.IntN(100), choose(rng, []int{5, 60, 300})), DeleteWhere: filters[round]}
		maps.DeleteFunc(model, func(_ string, d Document) bool { return meanings[round](d) })
		for i := range batch.Upsert {
			batch.Upsert[i].Attributes = generateAttributes(rng)
			model[batch.Upsert[i].ID] = batch.Upsert[i]
		}
		expect.Must(c.Apply(ctx, batch))

		for i, where := range filters {
			var ids []string
			var vectors [][]float32
			for _, id := range slices.Sorted(maps.Keys(model)) {
				if meanings[i](model[id]) {
					ids, vectors = append(ids, id), append(vectors, model[id].Vector)
				}
			}
			query := oracle.Gaussian(rng, make([]float32, 16), 1, 1)[0]
			nearest, _ := oracle.Nearest(oracle.L2, vectors, query, k)
			got := searchIDs(t, c, Query{Vector: query, K: k, Where: where, Rule: plain})
			expect.True(t, slices.Equal(got, oracle.Gather(ids, nearest)), "%v gave %v, expected %v", where, got, oracle.Gather(ids, nearest))
			all := searchIDs(t, c, Query{Vector: query, K: 1000, Where: where, Rule: plain})
			expect.True(t, slices.Equal(slices.Sorted(slices.Values(all)), ids), "%v admits %v, expected %v", where, all, ids)
		}
	}
}

var badFilters = map[string]string{
	`null`:                         "at least one condition",
	`{}`:                           "at least one condition",
	`[{"a":1}]`:                    "at least one condition",
	`{"a":null}`:                   "not null",
	`{"a":{}}`:                     "at least one condition",
	`{"a":["x"]}`:                  "expected a string",
	`{"a":{"b":1}}`:                "one of the operators",
	`{"a":{"$regex":"x"}}`:         "one of the operators",
	`{"$not":{"a":1}}`:             "name of an attribute",
	`{"$and":[]}`:                  "at least one filter",
	`{"$or":[{}]}`:                 "at least one condition",
	`{"$or":{"a":1}}`:              "at least one filter",
	`{"a":{"$in":null}}`:           "expected a list",
	`{"a":{"$nin":"x"}}`:           "expected a list",
	`{"a":{"$nin":[null]}}`:        "not null",
	`{"a":{"$gt":"2024"}}`:         "as a number",
	`{"a":934567890123456781}`:     "as a string",
	`{"$id":7}`:                    "id as a string",
	`{"$id":{"$gt":"2025-01-31"}}`: "as a number",
	strings.Repeat(`{"$or":[`, 16) + `{"a":1}` + strings.Repeat(`]}`, 16): "limit of 16",
	`{"$or":[` + strings.Repeat(`{"a":1},`, 256) + `{"a":1}]}`:            "limit of 256",
}

func TestBadFiltersAreRejected(t *testing.T) {
	c := open(t, t.TempDir())
	_, err := c.Apply(ctx, Batch{DeleteWhere: Filter{"a": Filter{"$in": make([]int, MaxFilterValues+1)}}})
	expect.ErrorContains(t, err, "limit of 100000")
	for text, phrase := range badFilters {
		_, _, err := c.Search(ctx, Query{Vector: []float32{1}, K: 1, Where: json.RawMessage(text)})
		expect.Is(t, err, ErrInvalid)
		expect.ErrorContains(t, err, phrase)
	}
}

func TestMatchCacheStaysWithinItsLimit(t *testing.T) {
	var cache matchCache
	for i := range 100 {
		cache.put(fmt.Sprint(i%50), &match{size: maxCacheSize / 10})
	}
	expect.True(t, len(cache.matches) == 10 && cache.size == 10*(maxCacheSize/10), "it has %d matches of %d bytes", len(cache.matches), cache.size)
}

// FuzzFilter checks that any text gives an error or a subset of the documents, which
// does not depend on how they are split between catalogs.
func FuzzFilter(f *testing.F) {
	rng := oracle.Rand(1)
	whole, halves := newCatalog(), [2]*catalog{newCatalog(), newCatalog()}
	for number := range uint64(40) {
		r := record{number, fmt.Sprintf("%05d", number), expect.Must(encodeAttributes(generateAttributes(rng)))}
		whole.add(r)
		halves[number%2].add(r)
		where, _ := generateFilter(rng, 3)
		f.Add(expect.Must(encodeFilter(where)))
	}
	for text := range badFilters {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := whole.findMatch(json.RawMessage(text))
		if err != nil {
			expect.True(t, errors.Is(err, ErrInvalid), "got %v", err)
			return
		}
		joined := m.condition(halves[0])
		joined.Or(m.condition(halves[1]))
		expect.Equal(t, joined.ToArray(), m.numbers.ToArray())
		expect.Equal(t, m.numbers.AndCardinality(whole.live), m.numbers.GetCardinality())
	})
}
