package acp

import (
	"os"
	"path/filepath"
	"testing"

	sdk "github.com/coder/acp-go-sdk"
)

func TestAFileOfALinkedWorkspaceIsNamedAsTheSandboxHasIt(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(root, link); err != nil {
		t.Fatal(err)
	}
	m, err := readMessage([]sdk.ContentBlock{
		sdk.ResourceLinkBlock("in", "file://"+link+"/a"), sdk.ResourceLinkBlock("out", "file://"+link+"2/a"),
	}, link)
	if want := `@"` + root + `/a" @"` + link + `2/a"`; err != nil || m.text != want {
		t.Errorf("got %s, %v, want %s", m.text, err, want)
	}
}
