package vecfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLine is ten times the text of a vector with the most dimensions that a table takes.
const MaxLine = 16 << 20

// ErrLongLine is the error for a line that is longer than [MaxLine].
var ErrLongLine = fmt.Errorf("it is longer than the limit of %d MiB: put each vector or query on a line of its own", MaxLine>>20)

// decodeText decodes a file from its start, as its byte-order mark says or else as UTF-8.
func decodeText(file *io.SectionReader) io.Reader {
	return transform.NewReader(io.NewSectionReader(file, 0, file.Size()), unicode.BOMOverride(transform.Nop))
}

func scanLines(file *io.SectionReader) *bufio.Scanner {
	lines := bufio.NewScanner(decodeText(file))
	lines.Buffer(nil, MaxLine)
	return lines
}

func forEachLine(file *io.SectionReader, visit func(number int, line string) error) error {
	lines, number := scanLines(file), 1
	for ; lines.Scan(); number++ {
		if err := visit(number, lines.Text()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return wrapLineError(number, ErrLongLine)
	}
	return lines.Err()
}

func isMissingValue(cell string) bool {
	return indexOfName([]string{"NA", "N/A", "#N/A", "null", "None", postgresNull}, cell) >= 0
}

func isQuoted(text string, quote byte) bool {
	return len(text) >= 2 && text[0] == quote && text[len(text)-1] == quote
}

func isNumber(cell string) bool {
	_, err := strconv.ParseFloat(cell, 64)
	return err == nil
}

var numeric = regexp.MustCompile(`^[-+−(]?[.,]?\d[-+\d.,eE%)' \x{a0}\x{202f}]*$`)

// looksNumeric reports whether a cell was meant as a number, however it is spelt.
func looksNumeric(cell string) bool { return isNumber(cell) || numeric.MatchString(cell) }

// isList reports whether a cell is a list as Python, pgvector or PostgreSQL prints one.
func isList(cell string) bool {
	if len(cell) < 2 {
		return false
	}
	first, last := cell[0], cell[len(cell)-1]
	return first == '[' && last == ']' || first == '{' && last == '}' && !strings.Contains(cell, ":")
}

// addCell adds a cell that holds either a list, or one value for addValue.
func (r *reader) addCell(cell string, addValue func(string) error) error {
	switch spaced := strings.Count(cell, ", "); {
	case r.content.single, !isList(cell):
		return addValue(cell)
	case !r.content.ids && spaced > 0 && spaced < strings.Count(cell, ","):
		return errDecimalComma // As in [0,5, 1,5].
	}
	return r.addList(cell)
}

func (r *reader) addList(list string) error {
	r.sawList = true
	for item := range splitList(list[1 : len(list)-1]) {
		item = strings.TrimSpace(item)
		if item == "..." {
			return errors.New(`NumPy cut this list short with "...": convert the arrays with tolist before saving`)
		}
		if err := r.out.addText(unwrapItem(item)); err != nil {
			return err
		}
	}
	return nil
}

var quotedItem = regexp.MustCompile(`(np\.\w+\()?("[^"]*"|'[^']*')\)?|[^,\s]+`)

func splitList(items string) iter.Seq[string] {
	switch {
	case strings.Contains(items, `"`), strings.Contains(items, "'"):
		return slices.Values(quotedItem.FindAllString(items, -1))
	case strings.Contains(items, ","):
		return strings.SplitSeq(items, ",")
	}
	return strings.FieldsSeq(items)
}

// unwrapItem strips what Python prints around an item: np.float32(0.5), 'name'.
func unwrapItem(item string) string {
	if strings.HasPrefix(item, "np.") && strings.HasSuffix(item, ")") {
		_, item, _ = strings.Cut(item[:len(item)-1], "(")
	}
	if isQuoted(item, '"') || isQuoted(item, '\'') {
		return item[1 : len(item)-1]
	}
	return item
}
