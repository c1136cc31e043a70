// Command update writes the catalog's tables and licence into the current directory, from the newest release of
// Catwalk or from the version that its argument names. It reads that module's data and builds none of its code.
package main

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"time"
)

const module = "charm.land/catwalk"

func main() {
	version := "latest"
	if len(os.Args) > 1 {
		version = os.Args[1]
	}
	if err := update(version); err != nil {
		log.Fatal(err)
	}
}

func update(version string) error {
	found, err := download(version)
	if err != nil {
		return err
	}
	archive, err := zip.OpenReader(found.Zip)
	if err != nil {
		return err
	}
	defer archive.Close()
	root, err := fs.Sub(archive, module+"@"+found.Version)
	if err != nil {
		return err
	}
	files, err := convert(root)
	if err != nil {
		return err
	}
	files["source.tsv"] = line("module", "version", "date") +
		line(module, found.Version, found.Time.Format(time.DateOnly))
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// release joins what `go mod download -json` prints with the file that its Info names.
type release struct {
	Version, Zip, Info, Error string
	Time                      time.Time
}

func download(version string) (release, error) {
	command := exec.CommandContext(context.Background(), "go", "mod", "download", "-json", module+"@"+version)
	command.Dir, command.Stderr = os.TempDir(), os.Stderr
	// The command also fails if only a newer Go could build the module, which does not matter to its data.
	out, err := command.Output()
	var found release
	if json.Unmarshal(out, &found) != nil || found.Zip == "" {
		return found, fmt.Errorf("cannot download %s@%s: %s", module, version, cmp.Or(found.Error, fmt.Sprint(err)))
	}
	info, err := os.ReadFile(found.Info)
	if err != nil {
		return found, err
	}
	return found, json.Unmarshal(info, &found)
}
