package dirrename

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const scriptVariable = "DIRRENAME_TEST_SCRIPT"

// TestMain stands in for the guest when the test binary is given a script.
func TestMain(m *testing.M) {
	script := os.Getenv(scriptVariable)
	if script == "" {
		os.Exit(m.Run())
	}
	shell := exec.Command("sh", "-ec", script)
	shell.Stdout, shell.Stderr = os.Stdout, os.Stderr
	Assist(func() { _ = shell.Start() })
	if shell.Wait() != nil {
		os.Exit(1)
	}
}

// onRootlessOverlay runs a script without capabilities in an overlay that has src/ in its lower tree.
func onRootlessOverlay(t *testing.T, prepare, script string) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	const mount = `mount -t tmpfs tmpfs "$1"; cd "$1"; mkdir -p lower/src/deep/er lower/src/empty upper work merged
		cd lower; echo a >src/a; echo b >src/deep/er/b; echo z >src/z; ln -s a src/link; chmod 750 src
		chmod 555 src/deep; touch -d @86400 src src/deep src/a; cd ..
		mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,userxattr overlay merged; cd merged
		`
	const run = "\n" + `exec setpriv --bounding-set=-all --inh-caps=-all "$2"`
	shell := exec.Command("sh", "-ec", mount+prepare+run, "sh", t.TempDir(), self)
	shell.Env = append(os.Environ(), scriptVariable+"="+script, "LC_ALL=C")
	shell.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := shell.CombinedOutput()
	if shell.Process == nil && os.Getenv("CI") == "" {
		t.Skipf("this user has no user namespaces: %v", err)
	} else if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return strings.Join(strings.Fields(string(output)), " ")
}

const (
	rename = `rename() { perl -e 'rename $ARGV[0], $ARGV[1] or print "$!\n"' "$@"; }; `
	// describe prints all that a directory has to keep, which for src is asMade.
	describe = `; describe() { cd $1; stat -c %a:%Y . deep a; cat link deep/er/b z; ls -A; }; describe `
	asMade   = "750:86400 555:86400 644:86400 a b z a deep empty link z"
)

func TestADirectoryOfTheLowerTreeIsRenamedWhole(t *testing.T) {
	for name, script := range map[string]string{
		"relative paths":   rename + "rename src new",
		"absolute paths":   rename + `rename "$PWD/src/" "$PWD/new"`,
		"from elsewhere":   rename + "(cd ../upper; rename ../merged/src ../merged/new)",
		"twice":            rename + "rename src between; rename between new",
		"a changed file":   rename + "echo z >src/z; rename src new",
		"git":              "git init -q; git add .; git mv src new; rm -rf .git",
		"by its directory": `python3 -c "import os; os.rename('src', 'new', src_dir_fd=os.open('.', 0))"`,
	} {
		t.Run(name, func(t *testing.T) {
			if got, want := onRootlessOverlay(t, "", script+"; ls -A"+describe+"new"), "new "+asMade; got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestARenameThatCannotWorkChangesNothing(t *testing.T) {
	for _, c := range []struct{ name, prepare, script, want string }{
		{"no such parent", "", "(cd src; rename ../src ../no/where; ls a)", "No such file or directory a"},
		{"a mount inside", "mount --bind ../lower/src/z src/z", "rename src new", "Invalid cross-device link"},
		{"another mount", "", "rename src ../new; ls ../upper", "Invalid cross-device link"},
		{"the directory itself", "", "(cd src; rename . ../new)", "Device or resource busy"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := onRootlessOverlay(t, c.prepare, rename+c.script+"; ls -A"+describe+"src")
			if want := c.want + " src " + asMade; got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestALiftStopsCopyingWhenItsCallerHasGone(t *testing.T) {
	dir, asked := t.TempDir(), 0
	for _, name := range []string{"a", "b", "c"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	err := copyUp(dir, func() error {
		asked++
		if asked == 2 {
			return syscall.ENOENT
		}
		return nil
	})
	if !errors.Is(err, syscall.ENOENT) || asked != 2 {
		t.Errorf("got %v after %d entries", err, asked)
	}
}

func TestANewDirectoryKeepsItsInode(t *testing.T) {
	const script = rename + "mkdir made; cd made; rename ../made ../new; basename $(env pwd -P); ls -A .."
	got := onRootlessOverlay(t, "", script)
	if want := "new new src"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
