package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/internal/journal"
)

// window is the room for a frame.
type window struct {
	Columns, Rows int
	Colour        bool
}

// The terminal's codes for styles.
const (
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

const (
	stateWidth, timeWidth, tokensWidth = 8, 6, 6
	// In a window under narrow columns a row leaves out its figures. With roomy columns for its text, a row shows the
	// task as well as the command.
	narrow, roomy = 44, 56
	maxTextRows   = 8
)

// frame returns the lines to show: the end of the root's text, a row for each agent that fits, and the totals.
// There are none between turns.
func (t *agentTree) frame(w window, now time.Time) []string {
	if !t.active || w.Rows < 1 || w.Columns < 4 {
		return nil
	}
	lines := t.textRows(w, min(w.Rows/2, w.Rows-2, maxTextRows))
	root := t.nodes()
	shown, working, hidden := choose(root, w.Rows-1-len(lines))
	rows := branches(nil, root, shown, "", "")
	nameWidth := 0
	for _, r := range rows {
		nameWidth = max(nameWidth, cells(r.branch+r.id))
	}
	for _, r := range rows {
		lines = append(lines, t.line(r, w, min(nameWidth, w.Columns/3), now))
	}
	return append(lines, w.style(dim, cut(t.totals(working, hidden), w.Columns)))
}

// textRows wraps the root's text, and returns its last rows.
func (t *agentTree) textRows(w window, limit int) []string {
	text := strings.TrimSpace(t.text)
	if text == "" || limit < 1 {
		return nil
	}
	var rows []string
	for line := range strings.SplitSeq(strings.ReplaceAll(format.Safe(text), "\t", "    "), "\n") {
		rows = append(rows, wrap(line, w.Columns-2)...)
	}
	rows = rows[max(len(rows)-limit, 0):]
	for i, row := range rows {
		rows[i] = w.style(dim, "┃ ") + row
	}
	return rows
}

// choose picks the nodes that fit in rows, each with its ancestors. It counts the subagents that are working, and
// those of them that it left out.
func choose(root *node, rows int) (shown map[*node]bool, working, hidden int) {
	var all []*node
	var collect func(*node)
	collect = func(n *node) {
		all = append(all, n)
		for _, child := range n.children {
			collect(child)
		}
	}
	collect(root)
	// Working agents keep the order of their start, so that rows do not come and go with each command.
	slices.SortStableFunc(all, func(a, b *node) int {
		return cmp.Or(a.rank()-b.rank(), b.ended.Compare(a.ended), a.began.Compare(b.began))
	})
	shown = map[*node]bool{}
	for _, n := range all {
		var path []*node
		for at := n; at != nil && !shown[at]; at = at.parent {
			path = append(path, at)
		}
		if len(shown)+len(path) <= rows {
			for _, at := range path {
				shown[at] = true
			}
		}
	}
	for _, n := range all {
		if n.parent != nil && !n.service && n.status == "" {
			working++
			if !shown[n] {
				hidden++
			}
		}
	}
	return shown, working, hidden
}

// rank orders nodes by priority for a row, lowest first.
func (n *node) rank() int {
	switch {
	case n.service:
		return 2
	case n.status == journal.StatusOK, n.status == journal.StatusSuperseded:
		return 4
	case n.status != "":
		return 3
	case n.parent == nil, n.tokens > 0, n.command != "":
		return 0
	}
	// It may still be waiting for its turn.
	return 1
}

type row struct {
	*node
	branch string
}

// branches appends n and what is shown below it. indent is what n's children have before their own branch.
func branches(rows []row, n *node, shown map[*node]bool, branch, indent string) []row {
	if !shown[n] {
		return rows
	}
	rows = append(rows, row{n, branch})
	children := slices.DeleteFunc(slices.Clone(n.children), func(child *node) bool { return !shown[child] })
	for i, child := range children {
		if i < len(children)-1 {
			rows = branches(rows, child, shown, indent+"├ ", indent+"│ ")
		} else {
			rows = branches(rows, child, shown, indent+"└ ", indent+"  ")
		}
	}
	return rows
}

func (t *agentTree) line(r row, w window, nameWidth int, now time.Time) string {
	state, colour := t.state(r.node)
	figures := ""
	if w.Columns >= narrow {
		elapsed := cmp.Or(r.ended, now).Sub(r.began)
		figures = fmt.Sprintf(" %*s %*s", timeWidth, shortDuration(elapsed), tokensWidth, format.Count(r.tokens))
	}
	name := fill(r.branch+r.id, nameWidth)
	room := w.Columns - nameWidth - stateWidth - 3 - len(figures)
	if room < 1 {
		return cut(name+" "+state, w.Columns)
	}
	task, command := rowText(r.task), rowText(r.command)
	text := w.style(dim, fill(task, room))
	if command != "" && room >= roomy && !r.service {
		text = w.style(dim, fill(task, room*2/5)) + fill("  $ "+command, room-room*2/5)
	} else if command != "" {
		text = fill("$ "+command, room)
	}
	return name + "  " + w.style(colour, fill(state, stateWidth)) + " " + text + w.style(dim, figures)
}

func (t *agentTree) state(n *node) (word, colour string) {
	switch {
	case n.service:
		return "service", cyan
	case n.status == journal.StatusOK:
		return "done", green
	case n.status == journal.StatusInterrupted:
		return "stopped", red
	case n.status == journal.StatusSuperseded:
		return "lost", dim
	case n.status == journal.StatusUnverified:
		return "rejected", red
	case n.status != "":
		return string(n.status), red
	case n.waits(), n.parent == nil && t.mapping:
		return "waiting", dim
	case n.checking:
		return "checking", yellow
	case n.command != "":
		return "running", yellow
	case n.parent == nil && t.text != "":
		return "writing", cyan
	case n.parent != nil && n.tokens == 0:
		return "starting", dim
	}
	return "thinking", cyan
}

func (t *agentTree) totals(working, hidden int) string {
	var parts []string
	if hidden > 0 {
		parts = append(parts, fmt.Sprintf("%d at work (%d not shown)", working, hidden))
	} else if working > 0 {
		parts = append(parts, fmt.Sprintf("%d at work", working))
	}
	if t.done > 0 {
		parts = append(parts, fmt.Sprintf("%d done", t.done))
	}
	if t.failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", t.failed))
	}
	if t.run.Usage.TotalTokens > 0 {
		parts = append(parts, format.Count(t.run.Usage.TotalTokens)+" tokens")
	}
	if t.run.Usage.Priced {
		parts = append(parts, format.Money(t.run.Usage.Cost))
	}
	return cmp.Or(strings.Join(parts, ", "), "Ctrl-C stops it")
}

func (w window) style(code, text string) string {
	if !w.Colour || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[m"
}

func shortDuration(d time.Duration) string {
	s := int(max(d, 0).Seconds())
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	default:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	}
}

// ruler measures the branches and "…" as one cell in every locale, as terminals do by default.
func ruler() *runewidth.Condition { return &runewidth.Condition{StrictEmojiNeutral: true} }

func cells(text string) int { return ruler().StringWidth(text) }

func cut(text string, width int) string { return ruler().Truncate(text, width, "…") }

func fill(text string, width int) string { return ruler().FillRight(cut(text, width), width) }

// wrap breaks a line at spaces, and a word that is wider than a row anywhere.
func wrap(line string, width int) []string {
	rows, used := []string{""}, 0
	for word := range strings.SplitAfterSeq(line, " ") {
		if used > 0 && used+cells(strings.TrimSuffix(word, " ")) > width {
			rows, used = append(rows, ""), 0
		}
		if cells(strings.TrimSuffix(word, " ")) > width {
			pieces := strings.Split(ruler().Wrap(word, width), "\n")
			rows, word = append(append(rows[:len(rows)-1], pieces[:len(pieces)-1]...), ""), pieces[len(pieces)-1]
		}
		rows[len(rows)-1] += word
		used += cells(word)
	}
	for i, row := range rows {
		rows[i] = cut(strings.TrimRight(row, " "), width)
	}
	return rows
}
