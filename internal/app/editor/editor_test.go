package editor

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"
	"pgregory.net/rapid"

	"github.com/nestbox/nestbox/internal/app/render"
)

func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.nofailfile", "true") != nil {
		panic("rapid's flags have changed")
	}
	m.Run()
}

const (
	up, down, right, left = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D"
	backspace, undo       = "\x7f", "\x1f"
	ctrlA, ctrlC, ctrlG   = "\x01", "\x03", "\x07"
	ctrlK, ctrlR, ctrlT   = "\x0b", "\x12", "\x14"
	ctrlU, ctrlW, ctrlY   = "\x15", "\x17", "\x19"
)

// keys decodes what a terminal sends.
func keys(sent string) (msgs []tea.KeyPressMsg) {
	var decoder uv.EventDecoder
	for sent != "" {
		n, event := decoder.Decode([]byte(sent))
		msgs, sent = append(msgs, tea.KeyPressMsg(event.(uv.KeyPressEvent))), sent[n:]
	}
	return msgs
}

func press(e *Editor, sent string) *Editor {
	for _, key := range keys(sent) {
		e.Update(key)
	}
	return e
}

func TestKeys(t *testing.T) {
	for sent, want := range map[string]string{
		"wrld" + left + left + left + "o" + ctrlA + "héllo ":  "héllo world",
		"漢字e\u0301👨‍👩‍👧" + backspace + backspace + left + "x": "漢x字",
		"one two" + ctrlW + ctrlA + ctrlY + " ":               "two one ",
		"a\nb\x1b\rc\\\rd":                                    "a\nb\nc\nd",
		"漢字\nabcd" + left + left + up + "x" + down + "y":      "漢x字\nabcyd",
		"a\nb" + ctrlU + ctrlU + "c":                          "ac",
		"a\nb" + up + ctrlK:                                   "ab",
		"if x:\n\ty":                                          "if x:\n\ty",
		"ab" + ctrlT:                                          "ba",
		"one two" + undo:                                      "one ",
		"kept" + ctrlC + ctrlY:                                "kept",
		"draft" + up + up + down + down:                       "draft",
		up + "!" + up + up + down:                             "fix the\nParser!",
		up + up:                                               "run the tests",
		ctrlR + "the" + ctrlR + right + "!":                   "run the tests!",
		ctrlR + "parser":                                      "fix the\nParser",
		"draft" + ctrlR + "run" + ctrlG:                       "draft",
	} {
		e := New(&History{entries: []string{"run the tests", "fix the\nParser"}})
		if got := press(e, sent).Text(); got != want {
			t.Errorf("%q gives %q, want %q", sent, got, want)
		}
	}
}

func TestAPasteKeepsItsIndentation(t *testing.T) {
	e := New(&History{})
	if e.Update(tea.PasteMsg{Content: "\r  \r    first\r\tsecond\r\n\r\nlast\r"}) {
		t.Error("a paste was sent without Enter")
	}
	if got, want := e.Take(), "    first\n\tsecond\n\nlast"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnUnmarkedPasteIsOneMessage(t *testing.T) {
	for _, c := range []struct {
		gap  time.Duration
		sent string
		want []string
	}{
		{0, "one\r\ttwo\tb\r\r  three\r", []string{"one\n\ttwo\tb\n\n  three"}},
		{0, "one\r\ntwo\r\n", []string{"one\ntwo"}},
		{0, "typed ahead\n", []string{"typed ahead"}},
		{time.Second, "one\rtwo\nthree\r", []string{"one", "two\nthree"}},
	} {
		e, now := New(&History{}), time.Unix(1e9, 0)
		var b Bursts
		var got []string
		act := func(msgs []tea.Msg, _ tea.Cmd) {
			for _, msg := range msgs {
				if e.Update(msg) {
					got = append(got, e.Take())
				}
			}
		}
		for _, key := range keys(c.sent) {
			now = now.Add(c.gap)
			act(b.key(key, now))
			if c.gap > burstGap {
				act(b.Filter(burstEnd(now)))
			}
		}
		act(b.Filter(burstEnd(now)))
		if !slices.Equal(got, c.want) {
			t.Errorf("%q at intervals of %v sends %q, want %q", c.sent, c.gap, got, c.want)
		}
	}
}

func TestTabAddsWhatIsSharedAndThenCycles(t *testing.T) {
	e := New(&History{})
	e.Complete = func(string) (int, []Candidate) { return 4, []Candidate{{Text: "café "}, {Text: "cafè "}} }
	press(e, "see c")
	for _, want := range []string{"see caf", "see café", "see cafè", "see café"} {
		if got := press(e, "\t").Text(); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestViewWrapsAndEscapes(t *testing.T) {
	e := New(&History{})
	e.Update(tea.PasteMsg{Content: "one two 漢字漢字漢字\n\t\x1b[2J"})
	lines, cursor := press(e, left).View(render.Theme{}, 14, 10)
	want := []string{"> one two ", "  漢字漢字漢", "  字", `      \x1b[2J`}
	if !slices.Equal(lines, want) || cursor.X != 12 || cursor.Y != 3 {
		t.Errorf("got %q with the cursor at %v", lines, cursor.Position)
	}
}

func TestTheViewFitsWhateverIsTyped(t *testing.T) {
	some := rapid.SampledFrom([]string{
		"a", "word ", "漢", "e\u0301", "👍", "\n", "\t", up, down, left, right, backspace, undo,
		ctrlA, ctrlC, ctrlK, ctrlR, ctrlT, ctrlU, ctrlW, ctrlY,
	})
	rapid.Check(t, func(t *rapid.T) {
		e := New(&History{entries: []string{"an old\nentry", strings.Repeat("長", nearby)}})
		for _, sent := range rapid.SliceOfN(some, 1, 30).Draw(t, "keys") {
			width, rows := rapid.IntRange(8, 40).Draw(t, "width"), rapid.IntRange(1, 6).Draw(t, "rows")
			lines, cursor := press(e, sent).View(render.Theme{Colour: true}, width, rows)
			tooWide := slices.ContainsFunc(lines, func(line string) bool { return render.Width(line) >= width })
			outside := cursor.X >= width || cursor.Y >= len(lines)
			if !utf8.ValidString(e.Text()) || tooWide || len(lines) > rows || outside {
				t.Fatalf("%d by %d cells show %q, with the cursor at %v", width, rows, lines, cursor.Position)
			}
		}
	})
}

func TestHistoryReadsPlainLinesAndKeepsAnyEntry(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	if err := os.WriteFile(path, []byte("\ufeffreleased \\n line \r\n\"quoted\"\n\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	h := OpenHistory(path)
	for _, entry := range []string{"  two\n\tlines", "plain", "plain", " ", quoted + `"x"`} {
		h.Add(entry)
	}
	want := []string{`released \n line`, `"quoted"`, "  two\n\tlines", "plain", quoted + `"x"`}
	if got := OpenHistory(path).entries; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyTheEndOfALongHistoryIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	if err := os.WriteFile(path, []byte(strings.Repeat("x", 2*historyTail)+"\nlast\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := OpenHistory(path).entries; !slices.Equal(got, []string{"last"}) {
		t.Errorf("got %.40q", got)
	}
}
