package config

import (
	"os"
	"strings"
	"testing"
)

func TestNotesLimit(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	path, err := AddNote(strings.Repeat("a", maxNotes-len("- \n")))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := AddNote("b"); err == nil || !strings.Contains(err.Error(), "32 KiB") {
		t.Errorf("a note too many gives %v", err)
	}
	if notes, _, err := ReadNotes(); err != nil || len(notes) != maxNotes-1 {
		t.Errorf("full notes are read as %d bytes, %v", len(notes), err)
	}
	if err := os.Truncate(path, 1<<30); err != nil {
		t.Fatal(err)
	}
	if _, _, err := ReadNotes(); err == nil || !strings.Contains(err.Error(), "32 KiB") {
		t.Errorf("notes over the limit give %v", err)
	}
}
