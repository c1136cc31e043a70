package e2e

import (
	"context"
	"errors"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/exp/apidiff"

	"github.com/nestbox/nestbox/sandbox"
)

// apiFile holds the released API as Go declarations, one file for each package. Unlike the compiler's export data,
// every later Go reads that, and so does a reviewer.
const apiFile = releasedDir + "/api.txtar"

var publicPackages = []string{module + "/agent", module + "/images", module + "/orchestrator", module + "/sandbox"}

// movedTypes matches the only changes that are accepted. The types of these two fields are declared in an internal
// package, so no caller can name them, and they may move. TestReleasedFieldsOfInternalTypes holds what is in them.
var movedTypes = regexp.MustCompile(`^` + module + `/sandbox: (Spec\.Wiring|Mount\.Covers): changed from `)

func TestReleasedAPI(t *testing.T) {
	t.Parallel()
	dir := ".."
	if *releaseSource != "" {
		dir = *releaseSource
	}
	today := compiledPackages(t, dir)
	for _, change := range incompatibleChanges(t, contentOf(t, apiFile), today) {
		t.Error(change)
	}
}

// Each case edits the baseline, so that today's API seems to have made the change.
func TestAPICheckFindsChanges(t *testing.T) {
	t.Parallel()
	baseline, today := contentOf(t, apiFile), compiledPackages(t, "..")
	for _, tt := range []struct{ released, edited, want string }{
		{"type Mount struct {", "type Mount struct {\nGone int", "sandbox: Mount.Gone: removed"},
		{"func Open(", "func Gone()\nfunc Open(", "sandbox: Gone: removed"},
		{"func (*Run) ID(", "func (*Run) Gone()\nfunc (*Run) ID(", "orchestrator: (*Run).Gone: removed"},
		{"Rows uint16", "Rows int", "sandbox: WindowSize.Rows: changed from int to uint16"},
		{"Spec() ToolSpec", "", "agent: Tool.Spec: added"},
	} {
		changes := incompatibleChanges(t, strings.Replace(baseline, tt.released, tt.edited, 1), today)
		wantAll(t, strings.Join(changes, "\n"), tt.want)
	}
}

func incompatibleChanges(t *testing.T, baseline string, today types.Importer) []string {
	released := &baselineImporter{
		files: txtar.Parse([]byte(baseline)).Files, checked: map[string]*types.Package{}, others: today,
	}
	var changes []string
	for _, path := range publicPackages {
		before, err := released.Import(path)
		check(t, err)
		after, err := today.Import(path)
		check(t, err)
		for _, change := range apidiff.Changes(before, after).Changes {
			if message := path + ": " + change.Message; !change.Compatible && !movedTypes.MatchString(message) {
				changes = append(changes, message)
			}
		}
	}
	return changes
}

// compiledPackages imports the public packages of the module in dir, and all that they depend on.
func compiledPackages(t *testing.T, dir string) types.Importer {
	args := append([]string{"-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, publicPackages...)
	exports := goList(t, dir, args...)
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})
}

// goList runs `go list` in dir, and maps the first word of each line to the rest.
func goList(t *testing.T, dir string, args ...string) map[string]string {
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir = dir
	output, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		t.Fatalf("%v: %s", cmd, exit.Stderr)
	}
	check(t, err)
	lines := map[string]string{}
	for line := range strings.Lines(string(output)) {
		key, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		lines[key] = rest
	}
	return lines
}

// baselineImporter type-checks the module's packages from the baseline.
type baselineImporter struct {
	files   []txtar.File
	checked map[string]*types.Package
	others  types.Importer
}

func (b *baselineImporter) Import(path string) (*types.Package, error) {
	if !within(path, module) {
		return b.others.Import(path)
	}
	if pkg, ok := b.checked[path]; ok {
		return pkg, nil
	}
	i := slices.IndexFunc(b.files, func(file txtar.File) bool { return file.Name == path })
	if i < 0 {
		return nil, errors.New("it is not in " + apiFile)
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, b.files[i].Data, 0)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: b, IgnoreFuncBodies: true}
	b.checked[path], err = config.Check(path, positions, []*ast.File{file}, nil)
	return b.checked[path], err
}

// This is a test for the compiler: a caller can use these fields without naming the types that hold them.
//
//nolint:staticcheck // What is deprecated must keep working.
func TestReleasedFieldsOfInternalTypes(*testing.T) {
	var spec sandbox.Spec
	var mount sandbox.Mount
	hasType[bool](&spec.Wiring.NoDiskLimit)
	hasType[time.Duration](&spec.Wiring.MaxPause)
	hasType[[]uint16](&spec.Wiring.Ports)
	isCallback(spec.Wiring.Serve)
	isCallback(spec.Wiring.Started)
	hasType[uint64](&mount.Covers.File)
	hasType[uint64](&mount.Covers.Folder)
	mount.Covers = struct{ File, Folder uint64 }{}
}

func hasType[T any](*T) {}

func isCallback[T any](func(context.Context, T)) {}
