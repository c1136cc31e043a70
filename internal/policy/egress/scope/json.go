package scope

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
)

// member returns a string from the JSON object that is the body of req. The object may have only that member and the
// others, each once, since parsers differ on repeated names and on their case.
func member(req *http.Request, name string, others ...string) (value string, ok bool) {
	err := peek(req, func(body io.Reader) error {
		decoder := json.NewDecoder(body)
		if start, err := decoder.Token(); err != nil || start != json.Delim('{') {
			return errors.New("no object")
		}
		unseen := append([]string{name}, others...)
		for decoder.More() {
			token, _ := decoder.Token()
			key, _ := token.(string)
			i := slices.Index(unseen, key)
			var raw json.RawMessage
			if i < 0 || decoder.Decode(&raw) != nil || key == name && json.Unmarshal(raw, &value) != nil {
				return errors.New("an unexpected member")
			}
			unseen = slices.Delete(unseen, i, i+1)
		}
		if _, err := decoder.Token(); err != nil {
			return err
		}
		if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
			return errors.New("more than one object")
		}
		return nil
	})
	return value, err == nil
}
