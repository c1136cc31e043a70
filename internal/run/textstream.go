package run

import "github.com/nestbox/nestbox/internal/base/redact"

// textStream passes one reply's text on as it arrives. It holds back what could be the beginning of a secret, and drops
// that if the reply breaks off. A nil textStream discards the text.
type textStream struct {
	redactor *redact.Redactor
	to       textWriter
	// clean is nil until text arrives.
	clean *redact.Writer
}

func (s *textStream) add(delta string) {
	if s == nil {
		return
	}
	if s.clean == nil {
		s.clean = s.redactor.Writer(s.to)
	}
	_, _ = s.clean.Write([]byte(delta))
}

func (s *textStream) restart() {
	if s != nil {
		s.clean = nil
	}
}

// end takes the whole text, for a model that does not stream.
func (s *textStream) end(whole string) {
	if s == nil {
		return
	}
	if s.clean == nil {
		s.add(whole)
	}
	_ = s.clean.Flush()
}

type textWriter func(delta string)

func (w textWriter) Write(p []byte) (int, error) {
	if len(p) > 0 {
		w(string(p))
	}
	return len(p), nil
}
