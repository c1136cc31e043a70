package cli

import (
	"os"
	"strings"
	"testing"
)

func TestNotesLimit(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	path, err := remember(strings.Repeat("a", maxNotes-len("- \n")))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := remember("b"); err == nil || !strings.Contains(err.Error(), "32 KiB") {
		t.Errorf("a note too many gives %v", err)
	}
	if notes, _, err := readNotes(); err != nil || len(notes) != maxNotes-1 {
		t.Errorf("full notes are read as %d bytes, %v", len(notes), err)
	}
	if err := os.Truncate(path, 1<<30); err != nil {
		t.Fatal(err)
	}
	if _, _, err := readNotes(); err == nil || !strings.Contains(err.Error(), "32 KiB") {
		t.Errorf("notes over the limit give %v", err)
	}
}
