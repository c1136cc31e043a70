// Package redact takes known secrets out of text, streams and JSON.
package redact

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
)

// Mark stands where a secret was.
const Mark = "[redacted]"

// Redactor knows a run's secrets. The zero value knows none.
type Redactor struct {
	// secrets holds each secret, and its form inside a JSON string. The longest is first.
	secrets [][]byte
}

// New returns a Redactor of the given values.
func New(values ...string) *Redactor {
	r := &Redactor{}
	for _, value := range values {
		// A value read from a file often ends in a newline that is no part of it.
		if secret := bytes.TrimSpace([]byte(value)); len(secret) > 0 {
			r.secrets = append(r.secrets, secret, escape(secret))
		}
	}
	slices.SortFunc(r.secrets, func(a, b []byte) int { return cmp.Or(len(b)-len(a), bytes.Compare(a, b)) })
	r.secrets = slices.CompactFunc(r.secrets, bytes.Equal)
	return r
}

// String returns text without the secrets.
func (r *Redactor) String(text string) string {
	if len(r.secrets) == 0 {
		return text
	}
	clean, _ := r.replace(nil, []byte(text), true)
	return string(clean)
}

// replace appends the redacted data to out. Unless the data is final, it returns as rest the end of it that could
// be the beginning of a secret.
func (r *Redactor) replace(out, data []byte, final bool) (clean, rest []byte) {
	// next caches where each secret occurs next, so that many matches of one do not search again for the others.
	next := make([]int, len(r.secrets))
	for i := range next {
		next[i] = -1
	}
	for from := 0; ; {
		at, size := len(data), 0
		for i, secret := range r.secrets {
			if next[i] < from {
				next[i] = len(data)
				if found := bytes.Index(data[from:], secret); found >= 0 {
					next[i] = from + found
				}
			}
			if next[i] < at {
				at, size = next[i], len(secret)
			}
		}
		if !final {
			if open := r.firstOpen(data, from, at); open >= 0 {
				return append(out, data[from:open]...), data[open:]
			}
		}
		out = append(out, data[from:at]...)
		if size == 0 {
			return out, nil
		}
		out, from = append(out, Mark...), at+size
	}
}

// firstOpen returns the first position in [from, to] from which the rest of data is an unfinished secret, or -1.
func (r *Redactor) firstOpen(data []byte, from, to int) int {
	for at := max(from, len(data)-len(r.secrets[0])+1); at <= min(to, len(data)-1); at++ {
		for _, secret := range r.secrets {
			if len(secret) > len(data)-at && bytes.HasPrefix(secret, data[at:]) {
				return at
			}
		}
	}
	return -1
}

// JSON redacts the string values of compact JSON, and leaves its keys and its structure as they are.
func (r *Redactor) JSON(text []byte) []byte {
	if !slices.ContainsFunc(r.secrets, func(secret []byte) bool { return bytes.Contains(text, escape(secret)) }) {
		return text
	}
	var out []byte
	for {
		open := bytes.IndexByte(text, '"')
		if open < 0 {
			return append(out, text...)
		}
		end := open + 1
		for ; end < len(text)-1 && text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		end = min(end+1, len(text))
		var value string
		if isKey := end < len(text) && text[end] == ':'; isKey || json.Unmarshal(text[open:end], &value) != nil {
			out = append(out, text[:end]...)
		} else {
			out = append(append(append(out, text[:open+1]...), escape([]byte(r.String(value)))...), '"')
		}
		text = text[end:]
	}
}

// escape returns what stands between the quotes of a JSON string.
func escape(text []byte) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	// A string always encodes.
	_ = encoder.Encode(string(text))
	return out.Bytes()[1 : out.Len()-2]
}
