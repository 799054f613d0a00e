package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/lotusfilter/lotusfilter/internal/api"
	"github.com/lotusfilter/lotusfilter/internal/vecfile"
)

// isStream reports whether files is "-", which means standard input.
func isStream(files vecfile.Files) bool { return slices.Equal(files.Paths, []string{"-"}) }

// serveStream writes one response for each line of standard input that is not
// blank, before it reads the next.
func serveStream(handle func(line gjson.Result) (response, error)) error {
	input := bufio.NewReaderSize(os.Stdin, 64<<10)
	var buffer []byte
	for lineNumber := 1; ; lineNumber++ {
		// Unlike a bufio.Scanner, this can continue after a line that is too long.
		buffer = buffer[:0]
		for isPrefix := true; isPrefix; {
			part, hasMore, err := input.ReadLine()
			if errors.Is(err, io.EOF) && len(buffer) == 0 {
				return nil
			} else if err != nil && len(buffer) == 0 {
				return err
			}
			if isPrefix = hasMore; len(buffer) <= vecfile.MaxLine {
				buffer = append(buffer, part...)
			}
		}
		output, err := handleLine(buffer, handle)
		if err != nil {
			err = printJSON(map[string]string{"error": fmt.Sprintf("line %d: %v", lineNumber, err)})
		} else if output != nil {
			_, err = stdout.Write(output)
		}
		if err != nil {
			return err
		}
	}
}

// handleLine returns the encoded response, or nil for a blank line.
func handleLine(text []byte, handle func(line gjson.Result) (response, error)) ([]byte, error) {
	const byteOrderMark = "\ufeff"
	if len(text) > vecfile.MaxLine {
		return nil, vecfile.ErrLongLine
	}
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte(byteOrderMark))); len(text) == 0 {
		return nil, nil
	}
	line, err := vecfile.ParseLine(string(text))
	if err != nil {
		return nil, err
	}
	result, err := handle(line)
	if err != nil {
		return nil, err
	}
	return encodeLine(result)
}

// A listField locates a list in a line: by the path that a flag gave, or else by a default name.
type listField struct {
	path         string
	defaultNames []string
}

func (f listField) getValue(line gjson.Result) gjson.Result {
	if f.path != "" {
		return line.Get(f.path)
	}
	for _, name := range f.defaultNames {
		if value := line.Get(name); value.Type != gjson.Null {
			return value
		}
	}
	return gjson.Result{}
}

// getList returns the field of an object, or the line itself if it is a bare list.
func (f listField) getList(line gjson.Result) (gjson.Result, error) {
	if line.IsObject() {
		line = f.getValue(line)
	}
	if !line.IsArray() {
		return line, fmt.Errorf("expected a list, or an object with a list in %q", cmp.Or(f.path, f.defaultNames[0]))
	}
	return line, nil
}

// ignoredFields may hold the caller's own data.
var ignoredFields = []string{"id", "_id", "qid", "query_id", "query", "text", "title", "metadata"}

// applyLine sets the options that a line has besides its dataFields.
func (r *request) applyLine(line gjson.Result, dataFields ...listField) error {
	if !line.IsObject() {
		return nil
	}
	readKeys := func(use func([]key)) func(gjson.Result) error {
		return func(value gjson.Result) error {
			keys, err := parseJSONKeys(value, r.named)
			use(keys)
			return err
		}
	}
	fields := api.Fields{"allow": readKeys(r.restrictTo), "shown": readKeys(r.addShown), "like": func(value gjson.Result) error {
		like, err := parseJSONKey(value, r.named)
		r.like = &like
		return err
	}}
	ignored := slices.Clip(ignoredFields)
	for _, field := range dataFields {
		topLevelName, _, _ := strings.Cut(field.path, ".")
		ignored = append(append(ignored, topLevelName), field.defaultNames...)
	}
	for _, name := range ignored {
		fields[name] = func(gjson.Result) error { return nil }
	}
	switch err := api.Decode(line, &r.Query, fields); {
	case errors.Is(err, api.ErrUnknownField):
		return fmt.Errorf(`%w; to restrict the results, list their ids in "allow"`, err)
	case err == nil && r.Group == nil && r.PerGroup != 0:
		return errors.New(`"per_group" needs --groups`)
	default:
		return err
	}
}
