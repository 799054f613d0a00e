package vecfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// A record is a row of delimited text. Its cells are trimmed.
type record struct {
	line      int
	cells     []string // without the empty ones at the end
	cellCount int      // including those
}

func (rec record) cell(i int) string {
	if i < len(rec.cells) {
		return rec.cells[i]
	}
	return ""
}

// forEachRecord visits the rows of delimited text that hold something.
func (r *reader) forEachRecord(file *io.SectionReader, visit func(record) error) error {
	const maxCells = 1 << 17 // twice the dimensions that a table takes
	visitCells := func(line int, cells []string) error {
		used := 0
		for i := range cells {
			if cells[i] = strings.TrimSpace(cells[i]); cells[i] != "" {
				used = i + 1
			}
		}
		switch {
		case used == 0, line == 1 && strings.HasPrefix(cells[0], "sep="): // Excel's name for the separator
			return nil
		case used > maxCells:
			return wrapLineError(line, fmt.Errorf("it has more than the limit of %d cells", maxCells))
		}
		return visit(record{line, cells[:used], len(cells)})
	}
	var sample []string
	for lines := scanLines(file); len(sample) < 12 && lines.Scan(); {
		if line := strings.TrimSpace(lines.Text()); strings.Contains(line, "\r") {
			return errors.New("its lines end in CR alone: save it with LF or CRLF line ends")
		} else if line != "" {
			sample = append(sample, strings.Trim(lines.Text(), " "))
		}
	}

	var split func(line string) []string
	separator := r.findSeparator(sample)
	switch tabs := scanTabs(file, separator == '\t'); {
	case tabs.isEven, tabs.isCopyText:
		split = tabs.split
	case r.hasWordVectors(sample):
		split = func(line string) []string { return strings.FieldsFunc(line, func(c rune) bool { return c == ' ' }) }
	default:
		return splitCSV(file, separator, visitCells)
	}
	return forEachLine(file, func(number int, line string) error { return visitCells(number, split(line)) })
}

var wordVector = regexp.MustCompile(`^\S+( +[-+]?\d+\.\d+([eE][-+]?\d+)?){2}`)

// hasWordVectors recognises the text of GloVe and word2vec, in which a word may be a comma or have
// a quotation mark. A list of ids may have any text, so there most lines must have that form.
func (r *reader) hasWordVectors(sample []string) bool {
	matchCount := 0
	for _, line := range sample {
		if !strings.ContainsAny(line, ",;|[]{}") && wordVector.MatchString(line) {
			matchCount++
		} else if matchCount == 0 && (strings.ContainsAny(line, "[{") || strings.Count(line, `"`)%2 == 1) {
			return false // the next lines may continue a cell
		}
	}
	return matchCount > 0 && (!r.content.single || 2*matchCount >= len(sample))
}

// A tabFormat describes text in which no cell spans lines, so that a quotation mark may be mere text.
type tabFormat struct {
	// isEven says that all lines have the same number of tabs, and some.
	isEven bool
	// isCopyText says that it is from PostgreSQL's COPY: it has \\ or \N, and no backslash outside an escape.
	isCopyText bool
}

var copyEscapes = strings.NewReplacer(`\\`, `\`, `\b`, "\b", `\f`, "\f", `\n`, "\n", `\r`, "\r", `\t`, "\t", `\v`, "\v")

var copyEscape = regexp.MustCompile(`\\[\\bfnrtvN]`)

func scanTabs(file *io.SectionReader, mayBeOneColumn bool) tabFormat {
	expected, hasMark, hasStray := -1, false, false
	for lines := scanLines(file); lines.Scan(); {
		line := lines.Text()
		if line == "" {
			continue
		}
		tabs := strings.Count(line, "\t")
		if expected >= 0 && tabs != expected || tabs == 0 && !mayBeOneColumn {
			return tabFormat{}
		}
		expected = max(expected, tabs)
		if strings.Contains(line, `\`) {
			hasMark = hasMark || strings.Contains(line, `\\`) || slices.Contains(strings.Split(line, "\t"), postgresNull)
			hasStray = hasStray || strings.Contains(copyEscape.ReplaceAllString(line, ""), `\`)
		}
	}
	return tabFormat{expected > 0, hasMark && !hasStray}
}

func (f tabFormat) split(line string) []string {
	cells := strings.Split(line, "\t")
	for i, cell := range cells {
		if f.isCopyText {
			cells[i] = copyEscapes.Replace(cell)
		} else if isQuoted(cell, '"') {
			cells[i] = strings.ReplaceAll(cell[1:len(cell)-1], `""`, `"`)
		}
	}
	return cells
}

func splitCSV(file *io.SectionReader, separator rune, visit func(line int, cells []string) error) error {
	// The limit is on a record, as one stray quotation mark can consume all the lines after it.
	text := &io.LimitedReader{R: decodeText(file)}
	parser := csv.NewReader(text)
	parser.Comma, parser.FieldsPerRecord = separator, -1
	parser.TrimLeadingSpace = separator != '\t' // It would drop empty cells between tabs.
	for line := 0; ; {
		text.N = MaxLine
		cells, err := parser.Read()
		switch {
		case text.N == 0:
			return fmt.Errorf("the row after line %d: %w", line, ErrLongLine)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		line, _ = parser.FieldPos(0)
		if err := visit(line, cells); err != nil {
			return err
		}
	}
}

var quotedOrList = regexp.MustCompile(`"[^"]*("|$)|\[[^\]]*(\]|$)|\{[^}]*(\}|$)`)

// findSeparator takes the likeliest separator from the first line that has one outside quotes and
// lists. A space is the last resort, as titles have those too. An id in a plain list may have any but a tab.
func (r *reader) findSeparator(sample []string) rune {
	found, separators := '\t', "\t;,| "
	if r.content.single && r.Column == "" && getExtension(r.path) != ".csv" {
		return found
	} else if r.content.single {
		separators = "\t;,|"
	}
	for _, line := range sample {
		bare := quotedOrList.ReplaceAllString(line, "x")
		i := strings.IndexFunc(separators, func(s rune) bool { return strings.ContainsRune(bare, s) })
		isFound := i >= 0 && (!isComment(bare) || found == '\t')
		if isFound {
			found = rune(separators[i])
		}
		if endsInsideCell := strings.Count(line, `"`)%2 == 1; endsInsideCell || isFound && found != ' ' && !isComment(bare) {
			break
		}
	}
	return found
}

// isComment says that a line looks like one of numpy.savetxt's comments, although it may be data.
func isComment(text string) bool { return text == "#" || strings.HasPrefix(text, "# ") }
