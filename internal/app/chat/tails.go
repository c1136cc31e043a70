package chat

import (
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/app/render"
	"github.com/nestbox/nestbox/internal/base/plaintext"
	"github.com/nestbox/nestbox/internal/journal"
)

const (
	tailRows = 6
	// tailBytes is more of a command's output than tailRows show.
	tailBytes = 8 << 10
)

// tails holds the end of the output of each agent's running command. The one that wrote last is last.
type tails []tail

type tail struct{ agent, text string }

func (t *tails) add(agent, text string) {
	text = t.drop(agent) + text[max(len(text)-tailBytes, 0):]
	*t = append(*t, tail{agent, text[max(len(text)-tailBytes, 0):]})
}

func (t *tails) drop(agent string) (text string) {
	if at := slices.IndexFunc(*t, func(x tail) bool { return x.agent == agent }); at >= 0 {
		text = (*t)[at].text
		*t = slices.Delete(*t, at, at+1)
	}
	return text
}

// view returns the last lines of the command that wrote last, as they would stand on its own terminal.
func (t tails) view(theme render.Theme, width, rows int) []string {
	if len(t) == 0 {
		return nil
	}
	last := t[len(t)-1]
	var plain strings.Builder
	w := plaintext.NewWriter(&plain)
	_, _ = w.Write([]byte(last.text))
	_ = w.Flush()
	margin := "  "
	if last.agent != journal.Root {
		margin = "  [" + last.agent + "] "
	}
	lines := theme.Lines(render.Dim, strings.ToValidUTF8(plain.String(), ""))
	lines = lines[max(len(lines)-rows, 0):]
	for i, line := range lines {
		lines[i] = render.Cut(margin+render.ExpandTabs(line), width)
	}
	return lines
}
