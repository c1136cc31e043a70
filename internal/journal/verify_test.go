package journal

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func endedLines(t *testing.T) []string {
	t.Helper()
	return slices.Collect(strings.Lines(string(write(t, func(w *Writer) {
		events := []Event{&RunStart{}, &CommandStart{Command: "ls"}, &CommandEnd{}, &Notice{Text: "é"}, &RunEnd{}}
		for _, event := range events {
			if err := w.Append(Root, event); err != nil {
				t.Fatal(err)
			}
		}
	}))))
}

func verdictOf(t *testing.T, live bool, lines ...string) Verdict {
	t.Helper()
	verdict, err := Verify(strings.NewReader(strings.Join(lines, "")), live)
	if err != nil {
		t.Fatal(err)
	}
	return verdict
}

func TestVerifyNamesTheFirstFault(t *testing.T) {
	lines := endedLines(t)
	expect := func(edited []string, index int, kind FaultKind) {
		t.Helper()
		if v := verdictOf(t, false, edited...); v.Intact || v.Fault.Line != index+1 || v.Fault.Kind != kind {
			t.Fatalf("got %+v, want line %d %s in\n%s", v.Fault, index+1, kind, strings.Join(edited, ""))
		}
	}
	for i, line := range lines {
		for at := range len(line) {
			changed := []byte(line)
			changed[at] ^= 1
			expect(slices.Replace(slices.Clone(lines), i, i+1, string(changed)), i, LineChanged)
		}
		expect(slices.Insert(slices.Clone(lines), i, "\n"), i, LineInserted)
		expect(slices.Insert(slices.Clone(lines), i, line), i+1, LineInserted)
		for j := i + 1; j < len(lines); j++ {
			swapped := slices.Clone(lines)
			swapped[i], swapped[j] = swapped[j], swapped[i]
			expect(swapped, i, LineMoved)
			expect(slices.Insert(slices.Clone(lines), i, lines[j]), i, LineInserted)
		}
		if i < len(lines)-1 {
			expect(slices.Delete(slices.Clone(lines), i, i+1), i, LineRemoved)
			body := line[:len(line)-1-sealLength] + `,"x":1`
			resealed := fmt.Sprintf("%s%s%x\"}\n", body, hashField, sha256.Sum256([]byte(body)))
			expect(slices.Replace(slices.Clone(lines), i, i+1, resealed), i, LineChanged)
		}
	}
	expect(append(lines, `{"v":1`), len(lines), LineInserted)
}

func TestVerifyTellsEndingsApart(t *testing.T) {
	lines := endedLines(t)
	whole := strings.Join(lines, "")
	for length := range len(whole) + 1 {
		want := Torn
		if length >= len(whole)-1 {
			want = Ended
		} else if length == 0 || whole[length-1] == '\n' || whole[length] == '\n' {
			want = CutOff
		}
		if v := verdictOf(t, false, whole[:length]); !v.Intact || v.Ending != want {
			t.Fatalf("%d bytes: got %+v, want %s", length, v, want)
		}
	}
	v := verdictOf(t, true, lines[0], lines[1][:9])
	if v.Ending != Running || len(v.LastHash) != 64 || !strings.Contains(lines[0], v.LastHash) {
		t.Errorf("a live run: got %+v", v)
	}
}
