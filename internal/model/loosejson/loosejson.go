// Package loosejson reads JSON fields that model servers write in more than one way.
package loosejson

import "encoding/json"

// Present reports whether a field holds something. Servers write an absent one as null, false or an empty value.
func Present(field json.RawMessage) bool {
	switch string(field) {
	case "", "null", `""`, "{}", "[]", "false":
		return false
	}
	return true
}

// String is a field that should be a string. Any other value is read as its JSON text.
type String string

// UnmarshalJSON implements json.Unmarshaler.
func (s *String) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = String(data)
	return nil
}
