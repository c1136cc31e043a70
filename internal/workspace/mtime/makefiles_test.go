package mtime

import (
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

func TestAMakefileNamesItsOutputs(t *testing.T) {
	store, err := snapshot.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	var files []snapshot.Change
	for path, text := range map[string]string{
		"Makefile": "BIN := prog\r\nBIN += tool\r\nDIR = gen\r\n# a.c: b\r\n.PHONY: all\r\n" +
			"$(BIN) ./out \\\r\n  ${DIR}/table: in ; cp in $@\r\n\techo a.c: b\r\n" +
			"%.c: %.y\r\n$(DIR)/%.html:: %.md\r\nin:\r\n$(shell ls) $(OTHER)in: b\r\n",
		"sub/makefile": "made: a\n", "a.c": "", "b.y": "", "page.md": "", "sub/c.c": "",
	} {
		hash, err := store.PutBytes([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		entry := snapshot.Entry{Kind: snapshot.File, Size: int64(len(text)), Hash: hash}
		files = append(files, snapshot.Change{Path: path, After: entry})
	}
	tree, err := store.Edit(snapshot.Empty(), files)
	if err != nil {
		t.Fatal(err)
	}
	m := newMakefiles(store.Finder(tree))
	for want, paths := range map[bool]string{
		true:  "prog tool out gen/table b.c gen/page.html a.o sub/c.o sub/made",
		false: "Makefile in a.c b.y other.o gen/other.html made sub/out",
	} {
		for path := range strings.FieldsSeq(paths) {
			if got := m.make(path); got != want {
				t.Errorf("%s is an output: %v", path, got)
			}
		}
	}
}

func TestVariablesCannotExpandWithoutBound(t *testing.T) {
	m := newMakefiles(nil)
	rules := m.parse("first: a\nA=xxxxxxxx\n" + strings.Repeat("A=$(A)$(A)\n", 17) +
		strings.Repeat("B=$(A)\n", 300) + "last: a\n")
	if !rules.targets["first"] || rules.targets["last"] || m.room < -maxExpanded {
		t.Errorf("the targets are %v, with %d bytes of room left", rules.targets, m.room)
	}
}
