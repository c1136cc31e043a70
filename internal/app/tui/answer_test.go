package tui

import "testing"

func TestAnAnswerThatCameTwiceIsShownOnce(t *testing.T) {
	for _, answer := range []string{"There are 3 files.", "共有三个文件。", "- a.go\n- b.go"} {
		for _, gap := range []string{"", " ", "\n", "\n\n"} {
			if got := Answer(answer + gap + answer + "\n"); got != answer {
				t.Errorf("%q twice with %q gave %q", answer, gap, got)
			}
		}
	}
	for _, answer := range []string{
		"", "11", "bye bye", "1234567812345678", "hello\nhello\nhello\nhello\n", "It is done. It is done!",
	} {
		if got := Answer(answer); got != answer {
			t.Errorf("%q became %q", answer, got)
		}
	}
}
