package vecfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// unnamedColumn, with a number from 1, names the columns of a file without a header.
const unnamedColumn = "column "

// A layout says which cells of delimited text make up a row: one cell that
// holds a list or an id, or many that hold a value each.
type layout struct {
	*reader
	columns
	hasHeader     bool
	declaredCount int // the row count that the file states, or 0
	maxCellCount  int
	selected      []int
	spread        bool        // a row's values lie across the selected columns
	isClosed      bool        // and not also in any cells beyond the named ones
	textColumns   []int       // excluded for holding text in the first row
	numberCounts  map[int]int // the numbers that each of those holds in other rows
	mayHaveIDs    bool        // the names do not rule out that the first or the last selected column holds ids
}

func (r *reader) readDelimited(file *io.SectionReader) error {
	const lookahead = 64
	l := &layout{reader: r, numberCounts: map[int]int{}}
	// Records wait here until the layout is known, and the last until it proves not to be a footer.
	var pending []record
	addPending := func(keptCount int) (err error) {
		if l.names == nil {
			pending, err = l.inferLayout(pending)
		}
		for ; err == nil && len(pending) > keptCount; pending = pending[1:] {
			err = wrapLineError(pending[0].line, l.addRecord(pending[0]))
		}
		return err
	}
	err := r.forEachRecord(file, func(rec record) error {
		if pending = append(pending, rec); l.names == nil && len(pending) < lookahead {
			return nil
		}
		return addPending(1)
	})
	if err == nil {
		err = addPending(1)
	}
	if err == nil && len(pending) == 1 {
		var isFooter bool
		if isFooter, err = r.resolve("footer", pending[0], false, r.rows > 0 && mayBeFooter(pending[0])); err == nil && !isFooter {
			err = addPending(0)
		}
	}
	if err != nil || r.rows == 0 {
		return err
	}
	return l.checkRows()
}

// checkRows checks what only the whole file shows.
func (l *layout) checkRows() error {
	if l.declaredCount > 0 && l.rows != l.declaredCount {
		return fmt.Errorf("its first line declares %d vectors, but %d follow", l.declaredCount, l.rows)
	}
	for _, i := range l.textColumns {
		// Some words are numbers, but a column of numbers with a few words has typing errors.
		if 2*l.numberCounts[i] >= l.rows {
			return fmt.Errorf("column %d has numbers, but text in the first row: correct that row, or %s to skip the column",
				i+1, l.adviseColumns(formatRange(l.selected[0], l.selected[len(l.selected)-1])))
		}
	}
	out, isFloats := l.out.(*floatRows)
	if !isFloats || !l.mayHaveIDs {
		return nil
	}
	last := len(l.selected) - 1
	for _, end := range [][3]int{{0, 1, last}, {last, 0, last - 1}} { // an index in the row, and the first and last of the others
		if looksLikeIDs(out.rows[len(out.rows)-l.rows:], end[0]) {
			return fmt.Errorf("column %d looks like ids, not part of the %s: %s to skip it, or %s to keep it", l.selected[end[0]]+1, l.content.noun,
				l.adviseColumns(formatRange(l.selected[end[1]], l.selected[end[2]])), l.adviseColumns(formatRange(l.selected[0], l.selected[last])))
		}
	}
	return nil
}

// inferLayout sets the layout from the first records, and returns those of them that are data.
func (l *layout) inferLayout(records []record) (_ []record, err error) {
	findNext := func(isSkipped func(string) bool) record {
		if i := slices.IndexFunc(records[1:], func(rec record) bool { return !isSkipped(rec.cells[0]) }); i >= 0 {
			return records[1+i]
		}
		return record{}
	}
	for len(records) > 0 && l.isPreamble(records[0], findNext(isComment)) {
		records = records[1:]
	}
	if len(records) == 0 {
		return nil, nil
	}
	top, below := records[0], findNext(func(string) bool { return false })
	if l.content != candidateContent && l.content != distanceContent {
		if l.declaredCount = parseWord2vecHeader(top, below); l.declaredCount > 0 {
			top, records = below, records[1:]
		}
	}
	if l.declaredCount == 0 {
		isHeader, isAmbiguous := l.inferHeader(top, below)
		if l.hasHeader, err = l.resolve("header", top, isHeader, isAmbiguous); err != nil {
			return nil, err
		}
	}

	l.names, l.maxCellCount = make([]string, len(top.cells)), top.cellCount
	if l.hasHeader {
		l.names, l.maxCellCount, records = top.cells, len(top.cells), records[1:]
	}
	if l.hasHeader && l.names[0] == "" || l.declaredCount > 0 {
		l.indexNames = []string{unnamedColumn + "1"}
	}
	for i, name := range l.names {
		l.names[i] = cmp.Or(name, unnamedColumn+strconv.Itoa(i+1))
	}
	if len(records) == 0 {
		return nil, nil
	}
	if err = l.selectCells(records[0]); err == nil && l.hasHeader {
		err = l.joinByName(l.names, l.selected)
	}
	return records, wrapLineError(top.line, err)
}

func (l *layout) selectCells(first record) (err error) {
	l.isList = func(i int) bool { return isList(first.cell(i)) }
	hasWordVectors := len(first.cells) > 2 && !isValue(first.cells[0]) && !slices.ContainsFunc(first.cells[1:], func(cell string) bool { return !isNumber(cell) })
	switch needsID := l.content.single && l.Column == ""; {
	case needsID && !l.hasHeader && (len(l.names) == 2 && l.isList(1) || hasWordVectors):
		l.selected = []int{0} // As GloVe and PostgreSQL's COPY write an id and its vector.
	case l.content == attributeContent && !l.hasHeader:
		l.selected, l.spread = []int{}, true
	case l.Column != "", l.content.single, l.content == attributeContent, slices.ContainsFunc(first.cells, isList):
		l.selected, err = l.selectColumns(l.columns)
		l.spread = len(l.selected) > 1 || l.content == attributeContent || len(l.selected) == 1 && !l.content.single && !l.isList(l.selected[0])
		l.isClosed = true
	default:
		l.spread = true
		return l.selectValueColumns(first)
	}
	return err
}

// selectValueColumns excludes the columns that label a row, or hold text.
func (l *layout) selectValueColumns(first record) error {
	stem, numbered := findNumberedColumns(l.names)
	for i, name := range l.names {
		cell := first.cell(i)
		isWord := !l.content.ids && cell != "" && !looksNumeric(cell) && !isMissingValue(cell)
		isNumbered := len(numbered) > 1 && name != stem && trimNumber(name) == stem
		switch {
		case len(l.names) == 1, isNumbered:
			l.selected = append(l.selected, i)
		case isRowLabel(name), slices.Contains(l.indexNames, name):
		case isWord:
			l.textColumns = append(l.textColumns, i)
		case l.hasHeader && strings.HasPrefix(name, unnamedColumn):
			return errors.New("the header leaves a column unnamed: is it a title?")
		default:
			l.selected = append(l.selected, i)
		}
	}
	switch {
	case len(numbered) > 1 && len(l.selected) > len(numbered):
		other := l.selected[slices.IndexFunc(l.selected, func(i int) bool { return !slices.Contains(numbered, i) })]
		return fmt.Errorf("column %q may not be part of the %s: %s to skip it, or %s to keep it", l.names[other], l.content.noun,
			l.adviseColumns(formatPattern(stem)), l.adviseColumns(formatRange(l.selected[0], l.selected[len(l.selected)-1])))
	case len(numbered) > 1:
		l.selected, l.textColumns = numbered, nil // The names are unambiguous.
	case l.selected == nil:
		return fmt.Errorf("no column holds %s; line %d is %v", l.content.noun, first.line, columns{names: first.cells})
	default:
		l.mayHaveIDs = len(l.selected) > 1 && l.declaredCount == 0
	}
	return nil
}

func (l *layout) addRecord(rec record) error {
	// Lists of results differ in length, and a heading such as "ids" may span many cells.
	openEnded := l.spread && !l.isClosed && (!l.hasHeader || l.content == candidateContent)
	// A plain list of ids has no attributes, whatever separators its ids contain.
	isPlainList := l.content == attributeContent && len(l.names) == 1
	if len(rec.cells) > l.maxCellCount && !openEnded && !isPlainList {
		return fmt.Errorf("it has %d values, but the first line has %d: is there a title, or a decimal comma?", len(rec.cells), l.maxCellCount)
	}
	if !l.spread {
		if err := l.addCell(rec.cell(l.selected[0]), l.out.addText); err != nil {
			return err
		}
		return l.endRow(false)
	}
	for _, i := range l.textColumns {
		if isNumber(rec.cell(i)) {
			l.numberCounts[i]++
		}
	}
	selected := slices.Clip(l.selected)
	for i := len(l.names); i < len(rec.cells) && openEnded && l.content != attributeContent; i++ {
		selected = append(selected, i)
	}
	for _, i := range selected {
		if i >= len(rec.cells) && l.content != vectorContent && l.content != attributeContent {
			break
		}
		l.startColumn(l.names, i, false)
		if err := l.out.addText(rec.cell(i)); err != nil {
			return fmt.Errorf("column %d: %w", i+1, err)
		}
	}
	return l.endRow(len(l.names) > 1 || len(rec.cells) > 1)
}

// looksLikeIDs reports whether an index holds distinct integers that count the rows or are in rows with decimals.
func looksLikeIDs(rows [][]float32, index int) bool {
	const exactInFloat32 = 1 << 24 // Larger ids may have been rounded to the same value.
	isDecimal := func(x float32) bool { return x != float32(int64(x)) }
	seen := map[float32]bool{}
	counts, withDecimals := len(rows) > 2, 0
	for i, row := range rows {
		if index >= len(row) || isDecimal(row[index]) || seen[row[index]] {
			return false
		}
		seen[row[index]] = row[index] < exactInFloat32
		counts = counts && row[index] == rows[0][index]+float32(i)
		if slices.ContainsFunc(row, isDecimal) {
			withDecimals++
		}
	}
	return counts || withDecimals > max(len(rows)/2, 1)
}
