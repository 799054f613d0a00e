package vecfile

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A sink collects the values of a file, row by row. Formats say what they found,
// and the sink decides whether that is a coordinate or an id.
type sink interface {
	addInt(int64) error
	addFloat(float64) error
	// addText is for text that has no type, and addString for what the format says is a string.
	addText(string) error
	addString(string) error
	endRow() error
}

const postgresNull = `\N` // how COPY writes a missing value

var (
	errMissing      = errors.New("a value is missing")
	errDecimalComma = errors.New("write decimals with a point, and no commas")
)

// floatRows collects vectors or distances.
type floatRows struct {
	vectors   bool // rows must be finite and of one length
	allowsNaN bool // as FAISS pads candidates' vectors

	rows [][]float32
	row  []float32 // the row in progress
}

func (f *floatRows) addInt(n int64) error { return f.addFloat(float64(n)) }

func (f *floatRows) addFloat(x float64) error {
	if math.IsNaN(x) && !f.allowsNaN || f.vectors && math.IsInf(float64(float32(x)), 0) {
		return fmt.Errorf("%v is not a finite float32", x)
	}
	if f.row == nil && len(f.rows) > 0 {
		f.row = make([]float32, 0, len(f.rows[len(f.rows)-1]))
	}
	f.row = append(f.row, float32(x))
	return nil
}

func (f *floatRows) addText(text string) error {
	x, err := strconv.ParseFloat(text, 32)
	switch {
	case err == nil, errors.Is(err, strconv.ErrRange):
		return f.addFloat(x)
	case text == "", text == postgresNull:
		return errMissing
	case strings.Contains(text, ",") && looksNumeric(text):
		return fmt.Errorf("%.40q is not a number: %w", text, errDecimalComma)
	}
	return fmt.Errorf("%.40q is not a number", text)
}

func (f *floatRows) addString(text string) error { return f.addText(text) }

func (f *floatRows) endRow() error {
	row := f.row
	f.row = nil
	switch {
	case f.vectors && len(row) == 0:
		return errors.New("the vector is empty")
	case f.vectors && len(f.rows) > 0 && len(row) != len(f.rows[0]):
		return fmt.Errorf("the vector has %d values, but the first has %d", len(row), len(f.rows[0]))
	}
	f.rows = append(f.rows, row[:len(row):len(row)])
	return nil
}

// idRows collects ids, both as numbers and as written, until one is no integer.
type idRows struct {
	numbers []int64
	names   []string // may lag behind numbers
	named   bool
	anyText bool  // the values are not ids, and are kept whatever they are
	ends    []int // where each row ends
}

func (d *idRows) addInt(n int64) error {
	if d.named {
		return d.addText(strconv.FormatInt(n, 10))
	}
	d.numbers = append(d.numbers, n)
	return nil
}

func (d *idRows) addFloat(x float64) error {
	const maxExactFloat = 1 << 53 // A float64 may have rounded larger integers.
	if d.anyText {
		return d.addText(strconv.FormatFloat(x, 'f', -1, 64))
	}
	if x != math.Trunc(x) || math.Abs(x) >= maxExactFloat {
		return fmt.Errorf("id %v is not an exact integer", x)
	}
	return d.addInt(int64(x))
}

var (
	// How pandas and numpy.savetxt write an integer that they hold as a float.
	integerAsFloat = regexp.MustCompile(`^-?((0|[1-9]\d*)\.0|\d\.\d{18}e[+-]\d+)$`)
	// How a spreadsheet writes a long integer, having lost its last digits.
	roundedInteger = regexp.MustCompile(`^\d[.,]\d{1,14}[eE]\+\d+$`)
)

func (d *idRows) addText(text string) error {
	n, err := strconv.ParseInt(text, 10, 64)
	integer := err == nil && strconv.FormatInt(n, 10) == text
	switch {
	case d.anyText && text == postgresNull:
		text = ""
	case d.anyText:
	case integer && !d.named:
		return d.addInt(n)
	case text == "", text == postgresNull:
		return errMissing
	case strings.ContainsRune(text, utf8.RuneError), strings.ContainsFunc(text, unicode.IsControl):
		return fmt.Errorf("id %.40q is not plain text: save the file as UTF-8", text)
	case roundedInteger.MatchString(text):
		return fmt.Errorf("id %s has been rounded: export the column as text", text)
	}

	// The text of plain numbers is not kept until it is needed.
	for i := len(d.names); i < len(d.numbers); i++ {
		d.names = append(d.names, strconv.FormatInt(d.numbers[i], 10))
	}
	d.names = append(d.names, strings.Clone(text)) // Do not pin the whole line.
	if !d.named && integerAsFloat.MatchString(text) {
		x, _ := strconv.ParseFloat(text, 64) // Overflow gives Inf, which addFloat rejects.
		return d.addFloat(x)
	}
	d.named, d.numbers = true, nil
	return nil
}

// addString keeps even a string of digits as a name. As a JSON number, a long one would be rounded.
func (d *idRows) addString(text string) error {
	d.named = true
	return d.addText(text)
}

func (d *idRows) endRow() error {
	d.ends = append(d.ends, d.all().Len())
	return nil
}

func (d *idRows) all() IDs {
	if d.named {
		return IDs{Names: d.names}
	}
	return IDs{Numbers: d.numbers}
}

func (d *idRows) lists() (lists []IDs) {
	start := 0
	for _, end := range d.ends {
		if d.named {
			lists = append(lists, IDs{Names: d.names[start:end:end]})
		} else {
			lists = append(lists, IDs{Numbers: d.numbers[start:end:end]})
		}
		start = end
	}
	return lists
}
