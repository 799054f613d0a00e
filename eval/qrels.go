package eval

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Label says how well a document meets one need of a query.
type Label struct {
	// Document is a name, or an id written in decimal.
	Document string
	// Need is what TREC calls a subtopic. A query without subtopics has one need.
	Need string
	// Grade is positive if the document is relevant, and higher is better.
	Grade int
}

// Labels holds the labels of each query, by the query's id.
type Labels map[string][]Label

// maxLineBytes is far above any line of ids, and rejects a file of another format early.
const maxLineBytes = 1 << 20

// ReadQrels reads relevance labels in either of the two usual forms.
//
// TREC's lines are "query subtopic document grade", separated by spaces or
// tabs; the subtopic is 0 where there are none. BEIR's file has a header that
// names the columns query-id, corpus-id and score, to which subtopic may be added.
func ReadQrels(r io.Reader) (Labels, error) {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineBytes)
	file := qrelsReader{labels: Labels{}, grades: map[labelKey]int{}}
	for number := 1; lines.Scan(); number++ {
		if err := file.readLine(lines.Text()); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("a line is longer than the limit of %d bytes", maxLineBytes)
	case err != nil:
		return nil, err
	case len(file.labels) == 0:
		return nil, errors.New("there are no labels")
	}
	return file.labels, nil
}

type labelKey struct{ query, need, document string }

type qrelsReader struct {
	layout *layout // nil until the first line has been read
	labels Labels
	grades map[labelKey]int
}

func (r *qrelsReader) readLine(line string) error {
	if strings.Trim(line, " \t,;") == "" || strings.HasPrefix(line, "#") {
		return nil
	}
	if strings.Contains(strings.TrimSpace(line), "\r") {
		return errors.New("lines end in CR alone: save the file with LF or CRLF line ends")
	}
	if r.layout == nil {
		r.layout = parseHeader(line)
		if r.layout != nil {
			return nil
		}
		r.layout = inferLayout(line)
	}
	key, grade, err := r.layout.parseLine(line)
	if err != nil {
		return err
	}
	earlier, repeated := r.grades[key]
	if repeated && earlier != grade {
		return fmt.Errorf("document %q of query %q has the grade %d here and %d earlier", key.document, key.query, grade, earlier)
	}
	if !repeated {
		r.grades[key] = grade
		r.labels[key.query] = append(r.labels[key.query], Label{Document: key.document, Need: key.need, Grade: grade})
	}
	return nil
}

// A layout says how a line is splitFields, and which field is which.
type layout struct {
	separator                    rune // a space represents any run of white space
	fieldCount                   int
	query, need, document, grade int // need is −1 if there is none
}

// parseHeader returns nil unless the line names the columns.
func parseHeader(line string) *layout {
	for _, separator := range "\t,; " {
		names, err := splitFields(strings.ToLower(line), separator)
		if err != nil {
			continue
		}
		findColumn := func(spellings ...string) int {
			return slices.IndexFunc(names, func(name string) bool {
				return slices.Contains(spellings, strings.NewReplacer("_", "-", " ", "-").Replace(name))
			})
		}
		l := layout{
			separator:  separator,
			fieldCount: len(names),
			query:      findColumn("query-id", "qid"),
			need:       findColumn("subtopic", "subtopic-id"),
			document:   findColumn("corpus-id", "doc-id", "docno"),
			grade:      findColumn("score", "relevance", "label"),
		}
		if min(l.query, l.document, l.grade) >= 0 {
			return &l
		}
	}
	return nil
}

// inferLayout is for a file without a header: TREC's, or BEIR's three columns.
func inferLayout(line string) *layout {
	switch strings.Count(strings.TrimSpace(line), "\t") {
	case 2:
		return &layout{separator: '\t', fieldCount: 3, need: -1, document: 1, grade: 2}
	case 3:
		return &layout{separator: '\t', fieldCount: 4, need: 1, document: 2, grade: 3}
	}
	return &layout{separator: ' ', fieldCount: 4, need: 1, document: 2, grade: 3}
}

// splitFields returns a line's fields, without the empty ones at its end.
func splitFields(line string, separator rune) ([]string, error) {
	if separator == ' ' {
		return strings.Fields(line), nil
	}
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma = separator
	reader.LazyQuotes = true
	fields, err := reader.Read()
	for i, field := range fields {
		fields[i] = strings.TrimSpace(field)
	}
	for len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	return fields, err
}

// Some TREC files put the round of judging, such as 1.5, in the subtopic column.
var judgingRound = regexp.MustCompile(`^\d+\.5$`)

func (l *layout) parseLine(line string) (key labelKey, grade int, err error) {
	fields, err := splitFields(line, l.separator)
	if err != nil {
		return key, 0, err
	}
	maxIndex := max(l.query, l.need, l.document, l.grade)
	if len(fields) <= maxIndex || len(fields) > l.fieldCount {
		return key, 0, fmt.Errorf(`%.60q has %d fields, expected %d: a file has lines of "query subtopic document grade", or begins with the header "query-id corpus-id score"`,
			line, len(fields), l.fieldCount)
	}
	key = labelKey{query: fields[l.query], document: fields[l.document]}
	if l.need >= 0 {
		key.need = fields[l.need]
	}
	if key.query == "" || key.document == "" {
		return key, 0, fmt.Errorf("in %.60q the query or the document is empty", line)
	}
	if judgingRound.MatchString(key.need) {
		return key, 0, fmt.Errorf("the subtopic %q looks like a round of judging: if so, fill that column with 0", key.need)
	}
	value, err := strconv.ParseFloat(fields[l.grade], 64)
	if err != nil || value != math.Trunc(value) || math.Abs(value) > math.MaxInt32 {
		return key, 0, fmt.Errorf("the grade is %.60q, expected an integer", fields[l.grade])
	}
	return key, int(value), nil
}
