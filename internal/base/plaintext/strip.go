package plaintext

import "io"

// Strip returns a writer that drops escape sequences. Unlike a Writer it holds nothing back, so carriage returns stay.
func Strip(w io.Writer) io.Writer { return &stripper{to: w} }

type stripper struct {
	to     io.Writer
	escape escape
	text   []byte
}

func (s *stripper) Write(p []byte) (int, error) {
	s.text = s.text[:0]
	for _, b := range p {
		if _, taken := s.escape.take(b); !taken {
			s.text = append(s.text, b)
		}
	}
	_, err := s.to.Write(s.text)
	return len(p), err
}
