package output

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
)

func capture(text string, size int, complete bool) Printed {
	c := NewCapture(redact.New("hush-token"))
	for piece := range slices.Chunk([]byte(text), size) {
		_, _ = c.Write(piece)
	}
	return c.End(complete)
}

func TestASecretThatEscapesHaveSplitIsRedacted(t *testing.T) {
	for _, text := range []string{"a \x1b[01;31m\x1b[Khush\x1b[m\x1b[K-token b", "a hushX\b-to\x1b]0;t\aken b"} {
		if got := capture(text, 1, true).Text; got != "a [redacted] b" {
			t.Errorf("%q gives %q", text, got)
		}
	}
	if got := capture("a hush\x1b[m-tok", 1, false).Text; got != "a " {
		t.Errorf("output that was cut off gives %q", got)
	}
}

var mounts = []container.Mount{{Source: "/work", Target: "/work"}, {Kind: container.Scratch, Target: "/tmp"}}

func TestSavedOutputIsPlainRedactedAndBounded(t *testing.T) {
	var file []byte
	runner := &containertest.Runner{Handle: func(_ context.Context, spec container.Spec) (container.Result, error) {
		var err error
		file, err = io.ReadAll(spec.Stdin)
		return container.Result{}, err
	}}
	var archive Archive
	filler := strings.Repeat("123456789\n", MaxShown/10)
	printed := capture(filler+"\x1b[1mhush\x1b[m-token"+filler, 999, true)
	note := archive.Save(t.Context(), runner, mounts, "1.2", printed)
	if !printed.Cut || string(file) != filler+"[redacted]"+filler ||
		!strings.HasPrefix(note, "the whole output is in /tmp/nestbox-output/1.2-1.txt; lines 2501 to 7501 ") {
		t.Errorf("got the note %q, and a file of %d bytes", note, len(file))
	}
	if got := runner.Specs()[0].Mounts; !slices.Equal(got, mounts[1:]) {
		t.Errorf("the container that saves sees %v", got)
	}

	var lines strings.Builder
	for i := 0; lines.Len() < 7*savedEnd/2; i++ {
		fmt.Fprintf(&lines, "%0100d\n", i)
	}
	all := lines.String()
	note = archive.Save(t.Context(), runner, mounts, "1.2", capture(all, 60_001, true))
	gap := fmt.Sprintf("\n[... %d bytes dropped ...]\n", len(all)-2*savedEnd)
	if string(file) != all[:savedEnd]+gap+all[len(all)-savedEnd:] || !strings.Contains(note, "last 4 MiB") {
		t.Errorf("got the note %q, and a file of %d bytes", note, len(file))
	}
}

func TestNoFileIsNamedUnlessItWasWritten(t *testing.T) {
	full := &containertest.Runner{Handle: func(context.Context, container.Spec) (container.Result, error) {
		return container.Result{ExitCode: 1}, nil
	}}
	usersOwn := []container.Mount{{Source: "/tmp", Target: "/tmp"}}
	for runner, mounts := range map[*containertest.Runner][]container.Mount{full: mounts, {}: usersOwn} {
		note := new(Archive).Save(t.Context(), runner, mounts, "root", capture("text", 4, true))
		if !strings.Contains(note, "could not be saved") {
			t.Errorf("with %v the note is %q", mounts, note)
		}
	}
}
