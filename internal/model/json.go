package model

import "encoding/json"

// encode is for values that always encode: their raw parts have all been through the decoder.
func encode[T string | opaque | inputItem | map[string]json.RawMessage](value T) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

// present says whether a field holds something. Servers write an absent one in several ways.
func present(field json.RawMessage) bool {
	switch string(field) {
	case "", "null", `""`, "{}", "[]", "false":
		return false
	}
	return true
}

// loose is a field that should be a string. Any other value stands for its JSON text.
type loose string

func (l *loose) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(l))
	}
	*l = loose(data)
	return nil
}
