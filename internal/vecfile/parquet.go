package vecfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/tidwall/gjson"
)

func (r *reader) readParquet(data *io.SectionReader) (err error) {
	// parquet-go allocates the footer length that the last bytes claim, and panics on what it does not expect.
	var trailer [8]byte
	_, err = data.ReadAt(trailer[:], data.Size()-int64(len(trailer)))
	if err != nil || int64(binary.LittleEndian.Uint32(trailer[:])) > data.Size() {
		return errors.New("not a Parquet file, or one that is truncated")
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("this Parquet file is unsupported or corrupt (%v): try writing it again with default settings", cause)
		}
	}()
	file, err := parquet.OpenFile(data, data.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	all := listParquetColumns(file.Root(), -1)
	names := make([]string, len(all))
	for i, column := range all {
		names[i] = column.name
	}
	isList := func(i int) bool { return all[i].leaf.MaxRepetitionLevel() > 0 }
	metadata, _ := file.Lookup("pandas")
	var indexNames []string
	for _, index := range gjson.Get(metadata, "index_columns").Array() {
		if index.Type == gjson.String { // an object is a range, which has no column
			indexNames = append(indexNames, index.Str)
		}
	}
	selected, err := r.selectColumns(columns{names, isList, indexNames})
	if err == nil {
		err = r.joinByName(names, selected)
	}
	if err != nil {
		return err
	}
	for _, group := range file.RowGroups() {
		for _, i := range selected {
			chunk := group.ColumnChunks()[all[i].leaf.Index()]
			all[i].values, all[i].left = parquet.NewColumnChunkValueReader(chunk), chunk.NumValues()
		}
		for range group.NumRows() {
			row := r.rows
			for _, i := range selected {
				r.startColumn(names, i, isList(i))
				if err := all[i].addRow(r); err != nil {
					return fmt.Errorf("column %q: %w", all[i].name, wrapRowError(row, err))
				}
			}
			if err := r.endRow(len(selected) != 1 || isList(selected[0])); err != nil {
				return wrapRowError(row, err)
			}
		}
	}
	return nil
}

// A parquetColumn turns the flat values of one column back into rows.
type parquetColumn struct {
	name      string
	leaf      *parquet.Column
	element   element // without a kind, if the type cannot be read
	emptyList int     // the definition level of an empty list

	values  parquet.ValueReader
	left    int64           // values of the row group that are not yet used
	pending []parquet.Value // those of them that are in buffer
	buffer  [128]parquet.Value
	plain   [8]byte // one value, in little-endian form
}

// listParquetColumns lists the leaves under a column, named without the groups that wrap a list's elements.
func listParquetColumns(parent *parquet.Column, emptyList int) (all []*parquetColumn) {
	if parent.Repeated() && parent.Depth() > 0 {
		emptyList = parent.MaxDefinitionLevel() - 1
	}
	for _, child := range parent.Columns() {
		all = append(all, listParquetColumns(child, emptyList)...)
	}
	if !parent.Leaf() {
		return all
	}
	path := parent.Path()
	for len(path) > 1 && slices.Contains([]string{"list", "element", "item", "array", "bag", "array_element"}, path[len(path)-1]) {
		path = path[:len(path)-1]
	}
	return []*parquetColumn{{name: strings.Join(path, "."), leaf: parent, element: getParquetElement(parent), emptyList: emptyList}}
}

// getParquetElement goes by the logical type, as a DECIMAL is stored as an integer too.
func getParquetElement(leaf *parquet.Column) element {
	size := map[parquet.Kind]int{parquet.Int32: 4, parquet.Float: 4, parquet.Int64: 8, parquet.Double: 8}[leaf.Type().Kind()]
	switch name := leaf.Type().String(); {
	case leaf.MaxRepetitionLevel() > 1: // A list of lists.
	case name == "FLOAT", name == "DOUBLE":
		return element{kind: 'f', size: size}
	case name == "FLOAT16", name == "FIXED_LEN_BYTE_ARRAY(2)": // parquet-go shows the former as the latter.
		return element{kind: 'f', size: 2}
	case name == "STRING", name == "BYTE_ARRAY":
		return element{kind: 'S'}
	case name == "BOOLEAN":
		return element{kind: 'b'}
	case name == "DATE", strings.HasPrefix(name, "TIMESTAMP("):
		return element{kind: 'M'}
	case name == "UUID", name == "FIXED_LEN_BYTE_ARRAY(16)":
		return element{kind: 'x'}
	case strings.HasPrefix(name, "INT(") && strings.HasSuffix(name, "false)"):
		return element{kind: 'u', size: size}
	case strings.HasPrefix(name, "INT("), name == "INT32", name == "INT64":
		return element{kind: 'i', size: size}
	}
	return element{}
}

func convertParquetTime(typeName string, n int64) time.Time {
	switch {
	case typeName == "DATE":
		return time.Unix(int64(int32(n))*24*60*60, 0)
	case strings.Contains(typeName, "MILLIS"):
		return time.UnixMilli(n)
	case strings.Contains(typeName, "MICROS"):
		return time.UnixMicro(n)
	}
	return time.Unix(0, n)
}

func (c *parquetColumn) addRow(r *reader) error {
	for first := true; first || c.left > 0; first = false {
		if len(c.pending) == 0 {
			if err := c.refill(true); err != nil {
				return err
			}
		}
		if !first && c.pending[0].RepetitionLevel() == 0 {
			break
		}
		if err := c.add(r, &c.pending[0]); err != nil {
			return err
		}
		c.pending = c.pending[1:]
		c.left--
	}
	return nil
}

// refill may skip one page on which parquet-go panics, as it does on the empty
// pages that Arrow writes. If the page was not empty, the column ends too soon.
func (c *parquetColumn) refill(maySkip bool) (err error) {
	defer func() {
		if maySkip && recover() != nil {
			err = c.refill(false)
		}
	}()
	n, err := c.values.ReadValues(c.buffer[:])
	c.pending = c.buffer[:n]
	return err
}

func (c *parquetColumn) add(r *reader, v *parquet.Value) error {
	switch {
	case v.IsNull() && r.content == attributeContent && v.DefinitionLevel() != c.emptyList:
		return r.out.addText("")
	case c.element.kind == 0:
		return fmt.Errorf("cannot read this %s column: cast it to floats, integers or strings, or one list of them", c.leaf.Type())
	case v.IsNull() && v.DefinitionLevel() == c.emptyList:
		return nil
	case v.IsNull():
		return r.out.addText("")
	case c.element.kind == 'b':
		return r.addBool(v.Boolean())
	case c.element.kind == 'M':
		return r.out.addString(convertParquetTime(c.leaf.Type().String(), v.Int64()).UTC().Format(time.RFC3339Nano))
	case c.element.kind == 'S' && r.content == attributeContent:
		return r.out.addString(string(v.ByteArray()))
	case c.element.kind == 'x':
		return r.out.addText(uuid.UUID(v.ByteArray()).String())
	case c.element.kind == 'S':
		return r.addCell(string(v.ByteArray()), r.out.addString)
	}
	return c.element.add(r.out, v.AppendBytes(c.plain[:0])[:len(c.plain)])
}
