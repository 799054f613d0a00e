package vecfile

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A content is a kind of data that a file is read for.
type content struct {
	noun         string
	defaultNames []string // column names, in order of preference
	ids          bool     // its values may be strings
	single       bool     // a row holds one value, not a list
}

var (
	vectorContent     = &content{noun: "vectors", defaultNames: strings.Fields("embedding embeddings vector vectors emb vec")}
	vectorListContent = &content{noun: "vectors", defaultNames: strings.Fields("vectors embeddings")}
	distanceContent   = &content{noun: "distances", defaultNames: strings.Fields("distances dists")}
	candidateContent  = &content{noun: "candidates", defaultNames: strings.Fields("ids candidates candidate_ids neighbors labels"), ids: true}
	attributeContent  = &content{noun: "attributes", ids: true}
	// In the output of a batch API, custom_id is the user's id and id is the provider's.
	idContent = &content{noun: "ids", defaultNames: strings.Fields("custom_id id _id ids doc_id docid uuid key"), ids: true, single: true}
)

// columns describes a table's columns, or an object's fields, to choose among.
type columns struct {
	names  []string // dotted paths, where they are nested
	isList func(i int) bool
	// indexNames are those of the columns that the file itself marks as the index of its rows.
	indexNames []string
}

func (c columns) findAll(matches func(i int, name string) bool) (selected []int) {
	for i, name := range c.names {
		if matches(i, name) {
			selected = append(selected, i)
		}
	}
	return selected
}

func (c columns) String() string {
	const maxNames = 12
	if len(c.names) > maxNames {
		return fmt.Sprintf("%.60q and %d more", c.names[:maxNames], len(c.names)-maxNames)
	}
	return fmt.Sprintf("%.60q", c.names)
}

// adviseColumns returns the words that ask the user for a value of the column flag.
func (r *reader) adviseColumns(value string) string {
	if r.ColumnFlag == "" {
		return "keep only the columns " + value
	}
	return fmt.Sprintf("give --%s '%s'", r.ColumnFlag, strings.Replace(cmp.Or(r.ColumnFormat, "%s"), "%s", value, 1))
}

func formatRange(first, last int) string { return fmt.Sprintf("%d-%d", first+1, last+1) }
func formatPattern(stem string) string   { return cmp.Or(stem, "[0-9]") + "*" }

// selectColumns returns the requested columns, else one with a default name, else the only one that fits.
func (r *reader) selectColumns(c columns) ([]int, error) {
	if r.content == attributeContent {
		return c.findAll(func(_ int, name string) bool { return !slices.Contains(c.indexNames, name) && r.isAttribute(name) }), nil
	}
	if r.Column != "" {
		return r.selectRequestedColumns(c)
	}
	for _, name := range r.content.defaultNames {
		if i := indexOfName(c.names, name); i >= 0 {
			return []int{i}, nil
		}
	}
	fitting := c.findAll(func(i int, name string) bool { return r.content.fits(name, c.isList(i)) })
	outer := slices.DeleteFunc(slices.Clone(fitting), func(i int) bool { return strings.Contains(c.names[i], ".") })
	others := c.findAll(func(_ int, name string) bool { return !slices.Contains(c.indexNames, name) })
	stem, numbered := findNumberedColumns(c.names)
	switch {
	case len(outer) == 1:
		return outer, nil
	case len(fitting) == 1:
		return fitting, nil
	case len(others) == 1 && !r.content.isOtherContent(c.names[others[0]]) && (len(c.names) == 1 || !c.isList(others[0])):
		return others, nil // as pandas writes a Series
	case r.content.single && len(fitting) == 0 && len(c.indexNames) == 1 && r.IsID == nil:
		return r.selectByName(c, c.indexNames[0])
	case len(numbered) > 1 && len(fitting) == 0 && !r.content.single:
		return nil, fmt.Errorf("cannot tell which column holds the %s: if they lie across columns, %s", r.content.noun, r.adviseColumns(formatPattern(stem)))
	}
	return nil, fmt.Errorf("cannot tell which column holds the %s: %s, where NAME is one of %v", r.content.noun, r.adviseColumns("NAME"), c)
}

var positions = regexp.MustCompile(`^(?:column )?([1-9]\d{0,8})(?:-([1-9]\d{0,8})?)?$`)

func isPosition(column string) bool { return positions.MatchString(column) }

func (r *reader) selectRequestedColumns(c columns) (selected []int, _ error) {
	prefix, isPattern := strings.CutSuffix(r.Column, "*")
	switch bounds := positions.FindStringSubmatch(r.Column); {
	case indexOfName(c.names, r.Column) >= 0:
	case bounds != nil && (!r.content.single || !strings.Contains(r.Column, "-")):
		first, _ := strconv.Atoi(bounds[1])
		last, _ := strconv.Atoi(cmp.Or(bounds[2], bounds[1]))
		if strings.HasSuffix(r.Column, "-") {
			last = len(c.names)
		}
		if first > last || last > len(c.names) {
			return nil, fmt.Errorf("there are %d columns, and so no %s", len(c.names), r.Column)
		}
		return c.findAll(func(i int, _ string) bool { return i >= first-1 && i < last }), nil
	case isPattern && !r.content.single:
		selected = c.findAll(func(_ int, name string) bool {
			isMatch, _ := path.Match(r.Column, name)
			return (isMatch || strings.HasPrefix(name, prefix)) && !slices.Contains(c.indexNames, name)
		})
		if _, numbered := findNumberedColumns(c.names); len(numbered) > 0 && slices.Equal(slices.Sorted(slices.Values(numbered)), selected) {
			return numbered, nil
		} else if selected != nil {
			return selected, nil
		}
	}
	return r.selectByName(c, r.Column)
}

func (r *reader) selectByName(c columns, name string) ([]int, error) {
	if i := indexOfName(c.names, name); i >= 0 {
		return []int{i}, nil
	}
	return nil, fmt.Errorf("no column is named %q: %s, where NAME is one of %v", name, r.adviseColumns("NAME"), c)
}

// joinByName puts the selected columns in the order that the first shard has them in.
func (r *reader) joinByName(names []string, selected []int) error {
	own := map[string]int{}
	for _, i := range selected {
		own[strings.ToLower(names[i])] = i
	}
	if r.columnNames == nil || r.content == attributeContent {
		r.columnNames = gather(names, selected)
	}
	if slices.Equal(r.columnNames, gather(names, selected)) {
		return nil
	}
	for position, name := range r.columnNames {
		i, found := own[strings.ToLower(name)]
		if !found || len(own) != len(selected) || len(selected) != len(r.columnNames) {
			return fmt.Errorf("it has the %s in %v, but the first file has them in %v: give them the same names", r.content.noun,
				columns{names: slices.Sorted(maps.Keys(own))}, columns{names: r.columnNames})
		}
		selected[position] = i
	}
	return nil
}

func gather(names []string, indexes []int) (gathered []string) {
	for _, i := range indexes {
		gathered = append(gathered, names[i])
	}
	return gathered
}

// fits reports whether a column without a default name could hold the content.
func (c *content) fits(name string, list bool) bool {
	if c.single {
		// Beside the vectors there is as often a text or a label as an id.
		return !list && isIDName(name[strings.LastIndex(name, ".")+1:])
	}
	return list && !c.isOtherContent(name)
}

// isOtherContent reports whether a name says that its lists hold something
// else, as "ids" does when distances are requested.
func (c *content) isOtherContent(name string) bool {
	return slices.ContainsFunc([]*content{vectorContent, candidateContent, distanceContent}, func(other *content) bool {
		return other != c && indexOfName(other.defaultNames, name) >= 0
	})
}

// isIDName reports whether a column's name says that it identifies the row.
func isIDName(name string) bool {
	hasSuffix := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	return indexOfName(idContent.defaultNames, name) >= 0 || slices.ContainsFunc([]string{"_id", " id", "Id", "ID"}, hasSuffix)
}

var rowLabels = strings.Fields("index idx row label class target name query qid")

// isRowLabel reports whether a column's name says that it describes the row.
func isRowLabel(name string) bool {
	isPandasIndex := strings.HasPrefix(name, "Unnamed: ") || strings.HasPrefix(name, "__index_level_")
	return isPandasIndex || indexOfName(rowLabels, name) >= 0 || name != "ids" && isIDName(name)
}

// indexOfName finds a name, ignoring case unless there is an exact match.
func indexOfName(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

func trimNumber(name string) string { return strings.TrimRight(name, "0123456789") }

// findNumberedColumns returns the largest set of names that differ only in a final number, sorted by it.
func findNumberedColumns(names []string) (stem string, numbered []int) {
	byStem := map[string][]int{}
	for i, name := range names {
		prefix := trimNumber(name)
		if prefix == name || prefix == unnamedColumn || isRowLabel(name) {
			continue
		}
		byStem[prefix] = append(byStem[prefix], i)
		if len(byStem[prefix]) > len(numbered) {
			stem, numbered = prefix, byStem[prefix]
		}
	}
	slices.SortStableFunc(numbered, func(a, b int) int { return compareNumbered(names[a], names[b]) })
	return stem, numbered
}
