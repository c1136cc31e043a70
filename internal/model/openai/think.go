package openai

import "strings"

const (
	thinkOpen  = "<think>"
	thinkClose = "</think>"
	blanks     = " \t\r\n"
)

type phase int

const (
	beforeText phase = iota
	inThought
	afterThought
	inAnswer
)

// answer separates a leading <think> block from the text as it arrives. Later in the text, the tag is something
// that the model is writing about.
type answer struct {
	emit           func(string)
	phase          phase
	text, thinking strings.Builder
	// held is what may turn out to be the start of a tag.
	held string
}

func (a *answer) write(piece string) {
	piece, a.held = a.held+piece, ""
	if a.phase == beforeText {
		start := strings.TrimLeft(piece, blanks)
		switch {
		case strings.HasPrefix(start, thinkOpen):
			a.phase, piece = inThought, start[len(thinkOpen):]
		case strings.HasPrefix(thinkOpen, start) && len(piece) < 1<<10:
			a.held = piece
			return
		default:
			a.phase = inAnswer
		}
	}
	if a.phase == inThought {
		thought, rest, closed := strings.Cut(piece, thinkClose)
		if !closed {
			sure := max(0, len(piece)-len(thinkClose))
			a.thinking.WriteString(piece[:sure])
			a.held = piece[sure:]
			return
		}
		a.thinking.WriteString(thought)
		a.phase, piece = afterThought, rest
	}
	if a.phase == afterThought {
		piece = strings.TrimLeft(piece, blanks)
	}
	if piece != "" {
		a.phase = inAnswer
		a.text.WriteString(piece)
		if a.emit != nil {
			a.emit(piece)
		}
	}
}

// close returns the answer and the thinking. With mayBeOpen, a lone closing tag on a line of its own also ends
// thinking: some chat templates put the opening one into the prompt.
func (a *answer) close(mayBeOpen bool) (text, thinking string) {
	if a.phase == inThought {
		a.thinking.WriteString(a.held)
	} else {
		a.phase = inAnswer
		a.write("")
	}
	text, thinking = a.text.String(), a.thinking.String()
	if before, after, ok := strings.Cut(text, "\n"+thinkClose+"\n"); ok && mayBeOpen && thinking == "" &&
		!strings.Contains(before, thinkOpen) && strings.Count(before, "```")%2 == 0 {
		text, thinking = strings.TrimLeft(after, blanks), before
	}
	return text, strings.TrimSpace(thinking)
}
