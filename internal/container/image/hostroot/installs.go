package hostroot

import (
	"path/filepath"
	"slices"
	"strings"
)

// An install is a directory tree that programs need in order to run. Only its parts with programs and libraries are
// mounted: beside them lie settings and records, which may hold tokens.
type install struct {
	root string
	// parts are relative to root. Those that exist are mounted.
	parts string
	// complete means that the programs in it need nothing else.
	complete bool
}

const (
	prefixParts = "bin sbin lib lib64 libexec include share boot"
	venvParts   = "bin lib lib64 pyvenv.cfg"
	condaParts  = prefixParts + " ssl x86_64-conda-linux-gnu aarch64-conda-linux-gnu compiler_compat"
	brewParts   = prefixParts + " Cellar opt etc/ca-certificates etc/fonts etc/openssl@3/cert.pem"
)

// packagedInstall returns the virtual environment, or the tree of conda, Homebrew, Nix or npm, that holds path.
func (d *detector) packagedInstall(path string) (install, bool) {
	if store := filepath.Join(d.root, "nix/store"); within(store, path) {
		return install{root: store, parts: ".", complete: true}, true
	}
	for dir := filepath.Dir(path); dir != filepath.Dir(dir) && dir != d.home; dir = filepath.Dir(dir) {
		switch {
		case d.exists(filepath.Join(dir, "pyvenv.cfg")):
			return install{root: dir, parts: venvParts, complete: true}, true
		case d.exists(filepath.Join(dir, "conda-meta")):
			return install{root: dir, parts: condaParts, complete: true}, true
		case d.exists(filepath.Join(dir, "Cellar")):
			return install{root: dir, parts: brewParts, complete: true}, true
		}
	}
	if prefix, _, ok := strings.Cut(path, "/node_modules/"); ok {
		return install{root: prefix, parts: "node_modules"}, true
	}
	return install{}, false
}

// installOf returns what to mount for the program at path: at the least, that file.
func (d *detector) installOf(path string) install {
	if found, ok := d.packagedInstall(path); ok {
		return found
	}
	dir := filepath.Dir(path)
	prefix := filepath.Dir(dir)
	_, inOpt := below(filepath.Join(d.root, "opt"), prefix)
	switch {
	case !isBinDir(dir) && inOpt:
		return install{root: dir, parts: "."}
	case !isBinDir(dir):
		return install{root: path, parts: "."}
	case d.holdsHome(prefix):
		return install{root: dir, parts: "."}
	case filepath.Base(prefix) == ".local":
		// Its share has the data of every application.
		return install{root: prefix, parts: "bin lib"}
	}
	return install{root: prefix, parts: prefixParts}
}

func isBinDir(dir string) bool { return slices.Contains([]string{"bin", "sbin"}, filepath.Base(dir)) }

// bindInstall mounts an install as its root is spelled, which is how its own scripts and links name it.
func (d *detector) bindInstall(in install) {
	if d.done[in.root+"\x00"+in.parts] {
		return
	}
	d.done[in.root+"\x00"+in.parts] = true
	for part := range strings.FieldsSeq(in.parts) {
		d.bind(filepath.Join(in.root, part))
	}
	if in.parts == venvParts {
		d.addProgram(filepath.Join(in.root, "bin/python"))
	}
}
