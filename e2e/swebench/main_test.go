package main

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAWrongKeyStopsTheRun(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	const failure = `{"v":1,"seq":1,"type":"run.end","status":"failed","error":"401"}`
	for name, script := range map[string]string{"docker": "", "nestbox": "echo '" + failure + "'; exit 1"} {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	out, err := openResults(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer out.lock.Close()
	instances := []instance{{ID: "a"}, {ID: "b"}, {ID: "c"}, {ID: "d"}}
	err = solver{program: "nestbox", results: out}.solveAll(t.Context(), instances, 1)
	if _, attempts := out.spent("d"); !errors.Is(err, errNoReply) || attempts > 0 {
		t.Errorf("got %v, after %d attempts at the last instance", err, attempts)
	}
}
