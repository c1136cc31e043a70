package run

import (
	"strings"
	"testing"
)

func TestCommitMessage(t *testing.T) {
	long := strings.Repeat("wörd ", 20) + "end"
	for _, c := range []struct{ task, answer, want string }{
		{"Port  a.\r\n\nPiped input", "Done.\x00\x1b\n", "Port a\n\nDone."},
		{"", "", "Commit the changes of a nestbox run"},
		{long, "Done.", strings.Repeat("wörd ", 13) + "wörd…\n\n" + long + "\n\nDone."},
	} {
		if got := commitMessage(c.task, c.answer); got != c.want {
			t.Errorf("%q and %q give %q, want %q", c.task, c.answer, got, c.want)
		}
	}
}
