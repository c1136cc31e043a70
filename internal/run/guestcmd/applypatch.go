package guestcmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/nestbox/nestbox/internal/base/patch"
)

const applyPatchUsage = `usage: apply_patch [PATCH | FILE]

Changes all the files of a patch, or none. With no argument it reads stdin. It takes a unified diff, or this format:
apply_patch <<'EOF'
*** Begin Patch
*** Update File: src/app.py
*** Move to: src/main.py
@@ def greet():
     name = ask()
-    print("Hi")
+    print("Hello", name)
*** Add File: notes.md
+Text of the new file
*** Delete File: old.txt
*** End Patch
EOF
The "Move to" line is optional. So is the text after @@, which is a line somewhere above the hunk.
`

// ApplyPatch is the `apply_patch` command. It returns the exit code.
func ApplyPatch(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	edits, err := readPatch(args, stdin)
	if errors.Is(err, errHelp) {
		_, _ = io.WriteString(stdout, applyPatchUsage)
		return 0
	} else if err != nil {
		_, _ = fmt.Fprintf(stderr, "apply_patch: %v\nNo file was changed.\n%s", err, applyPatchUsage)
		return 2
	}
	var results []patch.Result
	dir, err := os.Getwd()
	if err == nil {
		results, err = patch.Apply(dir, edits)
	}
	if err != nil {
		_, _ = fmt.Fprintf(stderr, "apply_patch: %v\n", err)
		if !errors.Is(err, patch.ErrPartial) {
			_, _ = io.WriteString(stderr, "No file was changed. Correct the patch, and send all of it again.\n")
		}
		return 1
	}
	_, _ = io.WriteString(stdout, describePatched(results))
	return 0
}

func readPatch(args []string, input io.Reader) ([]patch.Edit, error) {
	switch {
	case len(args) == 0, len(args) == 1 && args[0] == "-":
	case args[0] == "--help", args[0] == "-h":
		return nil, errHelp
	case len(args) > 1:
		return nil, errors.New("give one argument at most; a here-document needs no quoting")
	case strings.HasPrefix(args[0], "***"), strings.Contains(args[0], "\n"):
		input = strings.NewReader(args[0])
	default:
		file, err := os.Open(args[0])
		if err != nil {
			return nil, fmt.Errorf("cannot read the patch: %w", err)
		}
		defer file.Close()
		input = file
	}
	data, err := io.ReadAll(io.LimitReader(input, patch.MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the patch: %w", err)
	}
	return patch.Parse(data)
}

func describePatched(results []patch.Result) string {
	var text strings.Builder
	text.WriteString("The patch was applied:\n")
	for _, r := range results {
		if r.MoveTo != "" {
			fmt.Fprintf(&text, "R %s -> %s\n", r.Path, r.MoveTo)
		} else {
			letter := [...]string{patch.Update: "M", patch.Add: "A", patch.Delete: "D"}[r.Action]
			fmt.Fprintf(&text, "%s %s\n", letter, r.Path)
		}
		for _, note := range r.Notes {
			fmt.Fprintf(&text, "  %s\n", note)
		}
	}
	return text.String()
}
