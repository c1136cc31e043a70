package taskfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// jsonRows reads a series of JSON values, each of which is a row or an array of rows.
type jsonRows struct {
	*list
	// names are the fields of the row before, and template is the one made for them.
	names    []string
	template fields
}

func (l *list) readJSON(text string) error {
	rows := jsonRows{list: l}
	decoder := json.NewDecoder(strings.NewReader(text))
	for inArray := false; ; {
		rest := strings.TrimLeft(text[decoder.InputOffset():], " \t\n,")
		var err error
		switch {
		case rest == "" && !inArray:
			return nil
		case !inArray && rest[0] == '[', inArray && !decoder.More():
			_, err = decoder.Token()
			err, inArray = explainJSON(err), !inArray
		default:
			var row json.RawMessage
			if err = explainJSON(decoder.Decode(&row)); err == nil {
				err = rows.add(row)
			}
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", 1+strings.Count(text[:len(text)-len(rest)], "\n"), err)
		}
		// Arrays on lines of their own are rows of cells, which would be misread as a task for each cell.
		if !inArray && rest[0] == ']' && trim(text[decoder.InputOffset():]) != "" {
			return fmt.Errorf("line %d: more follows the array; write one array, or a string or an object on each line",
				1+strings.Count(text[:decoder.InputOffset()], "\n"))
		}
	}
}

func explainJSON(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the JSON stops before its end; close its quotes and brackets")
	}
	if err != nil {
		return fmt.Errorf("this is not JSON (%w); mend it, or give --format lines for plain text", err)
	}
	return nil
}

func (j *jsonRows) add(row json.RawMessage) error {
	names, cells := []string{j.taskColumn}, []json.RawMessage{row}
	if row[0] == '{' {
		var err error
		if names, cells, err = members(row); err != nil {
			return err
		}
	} else if row[0] == '[' || row[0] != '"' && j.Template == "" {
		return fmt.Errorf(`%.40q is no task; write a string, or an object such as {"%s": "…"}`, row, j.taskColumn)
	}
	if j.template == nil || !slices.Equal(names, j.names) {
		t, err := j.compile(names)
		if err != nil {
			return err
		}
		j.template, j.names = t, names
	}
	isScalar := func(string) bool { return !bytes.ContainsAny(cells[0][:1], "[{") }
	indexes, err := j.locate(j.template, names, "field", isScalar)
	if err != nil {
		return err
	}
	values := map[string]string{}
	for name, at := range indexes {
		if j.Template == "" && cells[at][0] != '"' {
			return fmt.Errorf("the field %q is %.40q; write it as a string", names[at], cells[at])
		}
		if values[name], err = jsonText(cells[at]); err != nil {
			return err
		}
	}
	return j.list.add(j.template, values)
}

// members returns an object's fields in order. It keeps duplicate names, which a map would silently drop.
func members(object json.RawMessage) (names []string, values []json.RawMessage, err error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if _, err := decoder.Token(); err != nil {
		return nil, nil, err
	}
	for decoder.More() {
		if len(names) == maxColumns {
			return nil, nil, errTooWide
		}
		name, err := decoder.Token()
		if err != nil {
			return nil, nil, err
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, nil, err
		}
		names, values = append(names, fmt.Sprint(name)), append(values, value)
	}
	return names, values, nil
}

// jsonText returns a string's text, nothing for null, and anything else as it is written, without whitespace.
func jsonText(value json.RawMessage) (text string, err error) {
	if value[0] == '"' || value[0] == 'n' {
		err = json.Unmarshal(value, &text)
		return text, err
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, value)
	return compact.String(), err
}
