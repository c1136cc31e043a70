package orchestrator

import (
	"os"
	"path/filepath"
	"testing"
)

func TestARunRatesWhatCanBeLost(t *testing.T) {
	const script = `
task clean
$ rm -rf build /tmp/scratch; "$PYTHON" -m pytest; echo cleaned
task leak
$ "$TOKEN"
`
	w := newWorld(t)
	w.check(os.WriteFile(filepath.Join(w.dir, ".gitignore"), []byte("build/\n"), 0o644))
	options := Options{
		Env: []string{"PYTHON=true", "TOKEN=a-secret-value"}, Secrets: Secrets{Values: []string{"a-secret-value"}},
	}
	r := w.start(script, options)
	w.turn(r, "clean", "cleaned")
	w.turn(r, "leak", "the command's name is computed")
	w.check(r.End(nil))

	options.Undo.Off = true
	w.turn(w.start(script, options), "clean", "it is rated high (rm deletes folders recursively")
}
