package patch

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

type tree map[string]string

func (files tree) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantTree(t *testing.T, dir string, want tree) {
	t.Helper()
	got := tree{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(filepath.Join(dir, name))
			got[name] = string(content)
		}
		return err
	}))
	if !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func apply(dir, patch string) ([]Result, error) {
	edits, err := Parse([]byte(patch))
	if err != nil {
		return nil, err
	}
	return Apply(dir, edits)
}

func envelope(body string) string { return "*** Begin Patch\n" + body + "*** End Patch\n" }

func update(hunks string) string { return envelope("*** Update File: f\n" + hunks) }

func diff(hunks string) string { return "--- a/f\n+++ b/f\n" + hunks }

func TestOneFile(t *testing.T) {
	const twice = "def a():\n    return 1\n\ndef b():\n    return 1\n"
	const second = "def a():\n    return 1\n\ndef b():\n    return 2\n"
	const oneToTwo = "-    return 1\n+    return 2\n"
	simple := update("@@\n a\n-b\n+B\n")
	for name, c := range map[string]struct{ before, patch, after string }{
		"plain":            {"a\nb\nc\n", simple, "a\nB\nc\n"},
		"no @@":            {"a\nb\n", update("-b\n+B\n"), "a\nB\n"},
		"anchor":           {twice, update("@@ def b():\n" + oneToTwo), second},
		"part of anchor":   {twice, update("@@ def b\n" + oneToTwo), second},
		"anchor repeated":  {twice, update("@@ def b():\n def b():\n" + oneToTwo), second},
		"context as guide": {twice, update("@@\n def b():\n@@\n" + oneToTwo), second},
		"end of file":      {twice, update("@@\n" + oneToTwo + "*** End of File\n"), second},
		"numbers":          {twice, update("@@ -5,1 +5,1 @@\n" + oneToTwo), second},
		"two anchors":      {"A\nm\nx\nB\nm\nx\n", update("@@ B\n@@ m\n-x\n+y\n"), "A\nm\nx\nB\nm\ny\n"},
		"needless anchor":  {"a\nb\n", update("@@ nowhere\n-b\n+B\n"), "a\nB\n"},
		"out of order":     {"a\nb\nc\n", update("@@\n-c\n+C\n@@\n-a\n+A\n"), "A\nb\nC\n"},
		"shared context":   {"a\nb\nc\n", update("@@\n-a\n+A\n b\n@@\n b\n-c\n+C\n"), "A\nb\nC\n"},
		"append":           {"a\n", update("@@\n+b\n"), "a\nb\n"},
		"below anchor":     {"a\nc\n", update("@@ a\n+b\n"), "a\nb\nc\n"},
		"unmarked context": {"a\n\nb\n", update("@@\na\n\n-b\n+B\n\n"), "a\n\nB\n"},

		"trailing space": {"a  \nb\t\n", simple, "a  \nB\n"},
		"shifted": {"    if x:\n        y\n", update(" if x:\n-    y\n+    if z:\n+        y\n"),
			"    if x:\n        if z:\n            y\n"},
		"shifted out":    {"        y\n", update("-    y\n+    Y\n+z\n"), "        Y\n    z\n"},
		"spaces for tab": {"\tx\n", update("-    x\n+    if {\n+        x\n+}\n"), "\tif {\n\t\tx\n}\n"},
		"tab for spaces": {"    x\n", update("-\tx\n+\ty\n"), "    y\n"},
		"lost one space": {"    a\n    c\n", update("    a\n+    b\n    c\n"), "    a\n    b\n    c\n"},
		"typography":     {"“a” –\u00a0b\nc\n", update(" \"a\"  - b\n-c\n+C\n"), "“a” –\u00a0b\nC\n"},
		"blank left out": {"a\n\nb\n\nc\nd\n", update(" a\n-b\n-c\n+B\n d\n"), "a\n\nB\nd\n"},
		"blank made up":  {"a\nb\n", update(" a\n \n-b\n+B\n"), "a\nB\n"},

		"CRLF":           {"a\r\nb\r\n", simple, "a\r\nB\r\n"},
		"CR":             {"a\rb\r", simple, "a\rB\r"},
		"mixed ends":     {"x\na\r\nb\r\ny\n", simple, "x\na\r\nB\r\ny\n"},
		"no last end":    {"a\r\nb", update(" b\n+c\n"), "a\r\nb\r\nc"},
		"BOM":            {"\uFEFFa\nb\n", update("-a\n+A\n"), "\uFEFFA\nb\n"},
		"BOM in patch":   {"\uFEFFa\n", diff("@@ -1 +1 @@\n-\uFEFFa\n+\uFEFFA\n"), "\uFEFFA\n"},
		"UTF-16":         {"\xff\xfea\x00\n\x00b\x00\n\x00", simple, "\xff\xfea\x00\n\x00B\x00\n\x00"},
		"Latin-1":        {"caf\xe9\nb\n", update(" caf\uFFFD\n-b\n+B\n"), "caf\xe9\nB\n"},
		"CRLF patch":     {"a\nb\n", strings.ReplaceAll(simple, "\n", "\r\n"), "a\nB\n"},
		"CR patch":       {"a\nb\n", strings.ReplaceAll(simple, "\n", "\r"), "a\nB\n"},
		"changed ends":   {"a\r\n", diff("@@ -1 +1 @@\n-a\r\n+a\n"), "a\n"},
		"replaced":       {"\uFEFFold\r\n", envelope("*** Add File: f\n+a\n\n+b\n"), "\uFEFFa\r\n\r\nb\r\n"},
		"rewritten":      {"old\r\n", envelope("*** Delete File: f\n*** Add File: f\n+a\n"), "a\r\n"},
		"indented patch": {"a\nb\n", "  " + strings.ReplaceAll(simple, "\n", "\n  "), "a\nB\n"},
		"wrapped":        {"a\nb\n", "<<'EOF'\n" + simple + "EOF\n", "a\nB\n"},
		"marked end":     {"", "*** Begin Patch\n*** Add File: f\n+a\n+*** End Patch\n", "a\n"},
		"marker as text": {"*** End Patch\n", update(" *** End Patch\n+*** Add File: x\n"),
			"*** End Patch\n*** Add File: x\n"},
		"two patches": {"a\nb\n", simple + update("-B\n+C\n"), "a\nC\n"},

		"wrong counts": {"a\nb\nc\n", diff("@@ -70,1 +70,1 @@\n-a\n+A\n b\n-c\n+C\n"), "A\nb\nC\n"},
		"no counts":    {"a\nb\n", "```diff\n" + diff("@@ ... @@\n-b\n+B\n```\n"), "a\nB\n"},
		"mail": {"a\n", "Subject: x\n\n- why\n---\n f | 2 +-\n\n" +
			diff("@@ -1 +1 @@\n-a\n+A\n-- \n2.43.0\n\n"), "A\n"},
		"backup's name": {"a\n", "--- f.orig\t2026-01-01\n+++ f\t2026-01-02\n@@ -1 +1 @@\n-a\n+A\n", "A\n"},
		"two directories": {"a\n", "diff -ru old/f new/f\n--- old/f\n+++ new/f\n" +
			"@@ -1 +1 @@\n-a\n+A\nOnly in new: x\n", "A\n"},
		"dashes":           {"-- a\n", diff("@@ -1 +1 @@\n--- a\n+++ b\n"), "++ b\n"},
		"diff in envelope": {"a\n", envelope(diff("@@ -1 +1 @@\n-a\n+A\n")), "A\n"},
		"names repeated":   {"a\n", update(diff("@@\n-a\n+A\n")), "A\n"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := tree{"f": c.before}.write(t)
			_, err := apply(dir, c.patch)
			must(t, err)
			wantTree(t, dir, tree{"f": c.after})
		})
	}
}

func TestAFailureNamesItsCauseAndChangesNothing(t *testing.T) {
	before := tree{"ok": "1\n", "f": "func total() int {\n\treturn sum + tax\n}\nx\ny\nx\n", "bin": "\x00", "d/x": ""}
	const first = "*** Update File: ok\n-1\n+2\n*** Add File: new/dir/file\n+a\n*** Delete File: d/x\n"
	for rest, want := range map[string]string{
		"*** Update File: f\n func total() int {\n-\treturn sum + vat\n+\treturn 0\n": "f: hunk 1 of 1 " +
			"does not match. It expects this line:\n         \treturn sum + vat\nThe nearest lines of the file are:\n" +
			"      1  func total() int {\n>     2  \treturn sum + tax\n      3  }\n      4  x",
		"*** Update File: f\n-return vat\n+return sum + tax\n": "may be applied already: its result is at line 2",
		"*** Update File: f\n@@ nowhere\n-x\n":                 `fits at lines 4, 6, and its @@ line "nowhere"`,
		"*** Update File: f\n@@ y\n-}\n":                       "above its @@ line",
		"*** Update File: f\n-y\n@@\n-y\n":                     "hunk 2 of 2 overlaps",
		"*** Update File: f\n x\n":                             "changes nothing",
		"*** Update File: f\n*** Move to: ok\n":                "which exists",
		"*** Update File: none\n-a\n":                          "none: there is no such file",
		"*** Delete File: none\n":                              "none: there is no such file",
		"*** Delete File: d\n":                                 "is a directory",
		"*** Update File: bin\n+a\n":                           "binary",
		"*** Add File: f/below\n+a\n":                          "f/below: cannot write it: not a directory",
		// This fails at the last rename, when the other files have been replaced.
		"*** Add File: new/dir\n+a\n":         "new/dir: cannot write it",
		"*** Add File:\n":                     "line 8: the path is missing",
		"*** End Patch\n@@\n-x\n":             "a hunk follows",
		"*** End Patch\n*** Begin Patch\nx\n": "must be followed by",
	} {
		dir := before.write(t)
		if _, err := apply(dir, envelope(first+rest)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", rest, err, want)
		}
		wantTree(t, dir, before)
		if _, err := os.Stat(filepath.Join(dir, "new")); err == nil {
			t.Errorf("%q: a new directory is left", rest)
		}
	}
}

func TestWhatIsNoPatchIsRefused(t *testing.T) {
	for patch, want := range map[string]string{
		"":                                       "not a patch",
		"@@\n-a\n+b\n":                           "not a patch",
		envelope(""):                             "names no file",
		"*** Begin Patch\n*** Add File: f\n":     "may be cut short",
		"diff --git a/f b/f\nGIT binary patch\n": "binary",
		"diff --git a/f b/f\nnew file mode 120000\n": "links",
		"diff --git a/f b/f\n":                       "has no hunk",
		strings.Repeat("x", MaxSize+1):               "over the limit",
	} {
		if _, err := Parse([]byte(patch)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", patch, err, want)
		}
	}
}

func TestAHunkThatFitsTwiceNeedsMoreToPlaceIt(t *testing.T) {
	const before, hunk = "A\nf\nx\nm\nB\nf\nx\nn\n", "-x\n+z\n"
	for hunks, after := range map[string]string{
		hunk:                              "",
		"@@ f\n" + hunk:                   "",
		hunk + "@@\n-n\n":                 "",
		hunk + "@@\n-A\n":                 "",
		hunk + "@@\n+end\n":               "",
		"@@\n f\n+y\n":                    "",
		"@@ A\n" + hunk:                   "A\nf\nz\nm\nB\nf\nx\nn\n",
		"@@ A\n@@ f\n" + hunk:             "A\nf\nz\nm\nB\nf\nx\nn\n",
		"@@\n A\n@@\n" + hunk:             "A\nf\nz\nm\nB\nf\nx\nn\n",
		hunk + "@@\n-m\n":                 "A\nf\nz\nB\nf\nx\nn\n",
		hunk + "@@ B\n-n\n":               "A\nf\nz\nm\nB\nf\nx\n",
		"-m\n@@\n" + hunk:                 "A\nf\nx\nB\nf\nz\nn\n",
		hunk + "@@\n" + hunk:              "A\nf\nz\nm\nB\nf\nz\nn\n",
		"@@ f\n" + hunk + "@@ f\n" + hunk: "A\nf\nz\nm\nB\nf\nz\nn\n",
	} {
		dir := tree{"f": before}.write(t)
		_, err := apply(dir, update(hunks))
		if refused := strings.Contains(fmt.Sprint(err), "add context that only one"); refused != (after == "") {
			t.Errorf("%q gives the error %v", hunks, err)
		}
		wantTree(t, dir, tree{"f": cmp.Or(after, before)})
	}
}

func TestAWrongLineNumberThatDecidesIsReported(t *testing.T) {
	results, err := apply(tree{"f": "x\ny\nx\n"}.write(t), diff("@@ -9 +9 @@\n-x\n+z\n"))
	must(t, err)
	if want := "hunk 1 of 1 fits at lines 1, 3, and was applied at line 3"; !slices.Contains(results[0].Notes, want) {
		t.Errorf("got %q", results[0].Notes)
	}
}

func TestModesAndLinksAreKept(t *testing.T) {
	dir := tree{"run": "a\n", "target": "a\n", "swap": "file\n"}.write(t)
	must(t, os.Chmod(filepath.Join(dir, "run"), 0o770))
	must(t, os.Symlink("target", filepath.Join(dir, "link")))
	must(t, os.Symlink("target", filepath.Join(dir, "spare")))
	_, err := apply(dir, envelope("*** Update File: run\n*** Move to: bin/run\n-a\n+b\n"+
		"*** Update File: link\n-a\n+b\n*** Update File: "+dir+"/target\n-b\n+c\n*** Delete File: spare\n"+
		"*** Delete File: swap\n*** Add File: swap/x\n+x\n"))
	must(t, err)
	wantTree(t, dir, tree{"bin/run": "b\n", "target": "c\n", "swap/x": "x\n"})
	wantMode(t, filepath.Join(dir, "bin/run"), 0o770)
	if target, _ := os.Readlink(filepath.Join(dir, "link")); target != "target" {
		t.Errorf("the link leads to %q", target)
	}
}

func wantMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode() != want {
		t.Errorf("%s has the mode %v, want %v", path, info.Mode(), want)
	}
}

func TestGitHeaders(t *testing.T) {
	dir := tree{"old name": "a\n", "gone": "a\n", "tool": "a\n", "é": "a\n"}.write(t)
	_, err := apply(dir, `diff --git a/old name b/new
similarity index 100%
rename from old name
rename to new
diff --git a/gone b/gone
deleted file mode 100644
--- a/gone
+++ /dev/null
@@ -1 +0,0 @@
-a
diff --git a/tool b/tool
old mode 100644
new mode 100755
diff --git a/an empty b/an empty
new file mode 100644
diff --git "a/\303\251" "b/\303\251"
--- "a/\303\251"
+++ "b/\303\251"
@@ -1 +1 @@
-a
+b
--- /dev/null
+++ made
@@ -0,0 +1 @@
+a
\ No newline at end of file
`)
	must(t, err)
	wantTree(t, dir, tree{"new": "a\n", "tool": "a\n", "an empty": "", "é": "b\n", "made": "a"})
	wantMode(t, filepath.Join(dir, "tool"), 0o755)
}

// Few different lines make hunks that fit in many places.
func TestADiffOfAnyTwoTextsLeadsFromOneToTheOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	someText := func() string {
		var text strings.Builder
		for range random.IntN(25) {
			text.WriteString([]string{"a", "b", "", " a", "a ", "-- x", "@@", "\\ y"}[random.IntN(8)] + "\n")
		}
		return text.String() + []string{"", "end"}[random.IntN(2)]
	}
	for i := range 3000 {
		before, after := someText(), someText()
		patch, err := udiff.ToUnified("a/f", "b/f", before, udiff.Lines(before, after), i%3+1)
		must(t, err)
		if patch == "" {
			continue
		}
		edits, err := Parse([]byte(patch))
		must(t, err)
		if got, _, err := newContent(edits[0], []byte(before)); string(got) != after || err != nil {
			t.Fatal(fmt.Sprintf("%q became %q, %v; want %q, by\n", before, got, err, after) + patch)
		}
	}
}

func FuzzParseAndEdit(f *testing.F) {
	f.Add("a\n\tb\n", update("@@ a\n-  b\n+c\n*** End of File\n"))
	f.Add("a\r\nb", "diff --git a/f b/f\n"+diff("@@ -1,2 +1 @@\n a\n-b\n\\ No newline at end of file\n"))
	f.Fuzz(func(t *testing.T, content, patch string) {
		edits, _ := Parse([]byte(patch))
		for _, edit := range edits {
			_, _, _ = newContent(edit, []byte(content))
		}
		if same, _, err := newContent(Edit{}, []byte(content)); err == nil && string(same) != content {
			t.Errorf("with no hunks, %q became %q", content, same)
		}
	})
}
