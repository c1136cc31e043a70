package inject

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// shortestEncoded keeps a few characters of base64, which any download may hold by chance, from counting as a value.
const shortestEncoded = 5

// Scrubber takes the values of credentials out of replies. It overwrites each with as many bytes, the placeholder's
// where that fits, so that lengths and offsets stay right. The zero value knows none.
type Scrubber struct {
	forms []form
}

// form is a value in one encoding, with what replaces it.
type form struct{ secret, mask []byte }

// with returns a Scrubber that knows one more value.
func (s *Scrubber) with(value, placeholder string) *Scrubber {
	next := &Scrubber{forms: slices.Clone(s.forms)}
	masks := encodings(placeholder)
	for i, secret := range encodings(value) {
		known := slices.ContainsFunc(next.forms, func(f form) bool { return string(f.secret) == secret })
		if known || secret != value && len(secret) < shortestEncoded {
			continue
		}
		mask := masks[i]
		if len(mask) != len(secret) {
			mask = strings.Repeat("x", len(secret))
		}
		next.forms = append(next.forms, form{[]byte(secret), []byte(mask)})
	}
	// One may be a part of another.
	slices.SortStableFunc(next.forms, func(a, b form) int { return len(b.secret) - len(a.secret) })
	return next
}

// encodings returns a text as it is, in a URL, in JSON, and at each of the three offsets in base64. The last are its
// Basic forms, whatever the user name is.
func encodings(text string) []string {
	all := []string{text}
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), text...))
		// The characters at the ends also depend on the neighbours.
		all = append(all, encoded[(offset*8+5)/6:(offset+len(text))*8/6])
	}
	for _, plain := range all[:4] {
		// A string always encodes.
		quoted, _ := json.Marshal(plain)
		escaped := string(quoted[1 : len(quoted)-1])
		all = append(all, url.QueryEscape(plain), url.PathEscape(plain), escaped,
			strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(escaped),
			strings.ReplaceAll(escaped, "/", `\/`))
	}
	return all
}

// Bytes scrubs data in place, and reports whether it held a value.
func (s *Scrubber) Bytes(data []byte) (found bool) {
	for _, f := range s.forms {
		for rest := data; ; found = true {
			at := bytes.Index(rest, f.secret)
			if at < 0 {
				break
			}
			rest = rest[at+copy(rest[at:], f.mask):]
		}
	}
	return found
}

// String returns text without the values.
func (s *Scrubber) String(text string) string {
	if data := []byte(text); s.Bytes(data) {
		return string(data)
	}
	return text
}

// Header scrubs a header in place. It drops a field whose name holds a value, in whatever case.
func (s *Scrubber) Header(header http.Header) {
	for name, lines := range header {
		for i, line := range lines {
			lines[i] = s.String(line)
		}
		if slices.ContainsFunc(s.forms, func(f form) bool {
			return len(name) >= len(f.secret) &&
				strings.Contains(strings.ToLower(name), string(bytes.ToLower(f.secret)))
		}) {
			delete(header, name)
		}
	}
}

// unfinished returns the length of the longest end of data that could be the start of a value.
func (s *Scrubber) unfinished(data []byte) (length int) {
	for _, f := range s.forms {
		for end := data[max(0, len(data)-len(f.secret)+1):]; len(end) > length; end = end[1:] {
			if end[0] == f.secret[0] && bytes.HasPrefix(f.secret, end) {
				length = len(end)
			}
		}
	}
	return length
}

// undecided returns the length of the end of data that waits for the next piece. That is no less than unfinished, but
// does not depend on the values' characters. If it did, a command could have a server send guesses, and read a value
// byte by byte from where the reply is cut.
func (s *Scrubber) undecided(data []byte) (length int) {
	if len(s.forms) == 0 {
		return 0
	}
	const step = 64
	most := min(len(data), (len(s.forms[0].secret)+step-1)/step*step)
	// No value holds a control character, so a line never waits.
	for length < most && data[len(data)-1-length] >= ' ' {
		length++
	}
	return length
}

// stream scrubs data that comes in pieces.
type stream struct {
	scrubber *Scrubber
	// tail is the undecided end of the stream so far. Its first sent bytes have gone out.
	tail []byte
	sent int
	// joined is the buffer for the tail and the next piece.
	joined []byte
}

// next returns what can go out once piece has come. It may overwrite piece. The result is valid until the next call.
func (s *stream) next(piece []byte) []byte {
	if len(s.tail) > 0 {
		s.joined = append(append(s.joined[:0], s.tail...), piece...)
		piece = s.joined
	}
	s.scrubber.Bytes(piece)
	safe, sent := len(piece)-s.scrubber.undecided(piece), s.sent
	s.tail, s.sent = bytes.Clone(piece[safe:]), max(sent-safe, 0)
	return piece[min(sent, safe):safe]
}

// release returns what is held back, but for the last keep bytes. If that does begin a value, the rest of the value is
// still scrubbed.
func (s *stream) release(keep int) []byte {
	held := s.tail[s.sent:max(s.sent, len(s.tail)-keep)]
	s.sent += len(held)
	return held
}
