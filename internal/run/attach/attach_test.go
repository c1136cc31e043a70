package attach

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/redact"
)

const secret = "hunter2-hunter2"

// read attaches one file for each content.
func read(t *testing.T, contents ...string) (a Attached, warnings []string) {
	t.Helper()
	var paths []string
	for i := range contents {
		paths = append(paths, fmt.Sprint("file", i))
	}
	a, err := Reader{
		Peek: func(_ context.Context, _ string, stdout io.Writer) ([]agent.Image, error) {
			for _, content := range contents[:min(len(contents), maxPaths)] {
				head := content[:min(len(content), maxFile+overlap)]
				fmt.Fprintf(stdout, "file\x00%s\n\x00", base64.StdEncoding.EncodeToString([]byte(head)))
			}
			return nil, nil
		},
		Masked: func(string) bool { return false }, Redact: redact.New(secret).String,
		Warn: func(text string) { warnings = append(warnings, text) },
	}.Read(t.Context(), paths)
	if err != nil {
		t.Fatal(err)
	}
	return a, warnings
}

func TestAFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	const want = "\n\n[The user has attached the file \"file0\".]\n```\né\nb\n```"
	for _, content := range []string{"é\nb\n", "\uFEFFé\r\nb\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00"} {
		if got, warnings := read(t, content); got.Text != want || len(warnings) > 0 {
			t.Errorf("%q gives %q and the warnings %q", content, got.Text, warnings)
		}
	}
}

func TestAFileCannotEndItsOwnQuotation(t *testing.T) {
	if got, _ := read(t, "a\n```\nb"); !strings.HasSuffix(got.Text, "\n``````\na\n```\nb\n``````") {
		t.Errorf("got %q", got.Text)
	}
}

func TestNoCutLeavesAPartOfASecret(t *testing.T) {
	for _, cut := range []int{maxFile, maxFile + overlap} {
		got, warnings := read(t, strings.Repeat("x", cut-8)+secret+strings.Repeat("y", maxFile))
		if strings.Contains(got.Text, "hunter") || !strings.Contains(got.Text, "only the beginning") {
			t.Errorf("the text ends with %q", got.Text[len(got.Text)-40:])
		}
		if len(warnings) != 1 {
			t.Errorf("the warnings are %q", warnings)
		}
	}
}

func TestWhatIsPastALimitIsNamed(t *testing.T) {
	large := strings.Repeat("x", maxFile)
	got, warnings := read(t, large, large, large, large, large, large, large, large, "small")
	if len(got.Paths) != 8 || len(warnings) != 1 || !strings.HasPrefix(warnings[0], "@file7 is not attached") {
		t.Errorf("attached are %q, with the warnings %q", got.Paths, warnings)
	}
	got, warnings = read(t, make([]string, maxPaths+1)...)
	if len(got.Paths) != maxPaths || len(warnings) != 1 || !strings.Contains(warnings[0], "from @file200 on") {
		t.Errorf("attached are %d, with the warnings %q", len(got.Paths), warnings)
	}
}
