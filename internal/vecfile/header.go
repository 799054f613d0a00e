package vecfile

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Hints holds, by flag, the paths and patterns given to --header, --no-header, --footer and --no-footer.
type Hints map[string]*[]string

// resolve returns whether a record is the file's "header" or "footer": as a hint says, or else
// as inferred. If it is ambiguous, the error names the flags.
func (r *reader) resolve(kind string, rec record, inferred, isAmbiguous bool) (bool, error) {
	for _, flag := range []string{kind, "no-" + kind} {
		if paths := r.Hints[flag]; paths != nil && slices.ContainsFunc(*paths, r.isNamedBy) {
			return flag == kind, nil
		}
	}
	if isAmbiguous {
		return false, fmt.Errorf("line %d: %.40q may be data or a %s: give --%[3]s %[4]s to skip it, or --no-%[3]s %[4]s to read it",
			rec.line, strings.Join(rec.cells, ","), kind, "'"+r.path+"'")
	}
	return inferred, nil
}

func (r *reader) isNamedBy(pattern string) bool {
	pattern, path := filepath.Clean(pattern), filepath.Clean(r.path)
	isMatch, _ := filepath.Match(pattern, path)
	return isMatch || pattern == path || strings.HasPrefix(path, pattern+string(filepath.Separator))
}

func isValue(cell string) bool { return looksNumeric(cell) || isList(cell) || isMissingValue(cell) }

func (r *reader) isKnownName(cell string) bool { return isRowLabel(cell) || r.isOwnName(cell) }

// isOwnName reports whether a cell names the column that is being read.
func (r *reader) isOwnName(cell string) bool {
	return cell != "" && !isNumber(cell) && strings.EqualFold(cell, r.Column) || indexOfName(r.content.defaultNames, cell) >= 0
}

// isPreamble reports whether a record is a comment or a title, given the next that is no comment.
// A comment is data if it has the shape of that record, and so is a title.
func (r *reader) isPreamble(rec, next record) bool {
	if !isComment(rec.cells[0]) {
		isTitle := len(rec.cells) == 1 && !isValue(rec.cells[0]) && !r.isKnownName(rec.cells[0]) && len(next.cells) > 1
		return isTitle && (!r.content.ids || slices.ContainsFunc(next.cells, r.isKnownName))
	}
	hasShape := rec.cellCount == next.cellCount && slices.EqualFunc(rec.cells, next.cells, func(a, b string) bool { return isValue(a) == isValue(b) })
	isData := (hasShape || next.cells == nil && r.content.ids) && !slices.ContainsFunc(next.cells, r.isOwnName)
	return !isData && (r.IsID == nil || !r.IsID(rec.cells[0]))
}

// inferHeader says whether the first record holds the names of the columns, or may.
func (r *reader) inferHeader(top, below record) (isHeader, isAmbiguous bool) {
	isLabelled := top.cells[0] == "" || slices.ContainsFunc(top.cells, r.isKnownName)
	switch {
	case slices.ContainsFunc(top.cells, isValue):
		return inferNumberedHeader(top, below, isLabelled)
	case !r.content.ids:
		return true, false
	case r.content.single && len(top.cells) == 1 && r.IsID != nil && r.IsID(top.cells[0]):
		return false, r.isOwnName(top.cells[0])
	case isLabelled:
		return true, false
	case r.content.single && len(top.cells) > 1: // only a position could select one of these names
		return true, isPosition(r.Column) && !slices.ContainsFunc(below.cells, isValue)
	}
	return !r.content.single && isValue(below.cell(0)), false
}

// inferNumberedHeader is inferHeader for a record that has values. They can be names only if they are integers.
func inferNumberedHeader(top, below record, isLabelled bool) (isHeader, isAmbiguous bool) {
	const minLength = 8 // a shorter run of integers is likelier to be a vector
	values := slices.DeleteFunc(slices.Clone(top.cells), func(cell string) bool { return !isValue(cell) })
	first, _ := strconv.Atoi(values[0])
	isRun := true
	for i, value := range values {
		n, err := strconv.Atoi(value)
		if err != nil || below.cells == nil {
			return false, false
		}
		isRun = isRun && n == first+i
	}
	isLong := len(values) >= minLength && slices.ContainsFunc(below.cells, func(cell string) bool { return isNumber(cell) && strings.Contains(cell, ".") })
	if isRun && (isLabelled && (first == 0 || len(values) > 1) || first == 0 && isLong) { // as pandas names columns
		return true, false
	}
	hasText := len(values) < len(top.cells)
	return false, below.cellCount == top.cellCount && len(values) > 1 && (isLabelled || isRun && (hasText || first == 0 || isLong))
}

var summaryLabel = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|average|mean):?$`)

// mayBeFooter reports whether the last record is labelled as a spreadsheet's summary is.
func mayBeFooter(rec record) bool {
	return len(rec.cells) > 1 && summaryLabel.MatchString(rec.cells[0])
}

// parseWord2vecHeader returns the row count if top is word2vec's count and dimension, and otherwise 0.
func parseWord2vecHeader(top, below record) int {
	count, countErr := strconv.Atoi(top.cell(0))
	dim, dimErr := strconv.Atoi(top.cell(1))
	if len(top.cells) != 2 || countErr != nil || dimErr != nil || dim < 2 || len(below.cells) != dim+1 {
		return 0
	}
	return count
}
