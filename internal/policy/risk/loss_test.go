package risk

import (
	"strings"
	"testing"
)

// inSandbox has the workspace /w, which ignores build, *.pyc and __pycache__, and the uncovered directory /w/big.
func inSandbox(uid int, allUndoable bool) Environment {
	env := user()
	env.UID, env.Sandbox = uid, &Sandbox{
		Env:         []string{"PYTHON=/w/.venv/bin/python", "CC=gcc -O2", "OUT=build", "GONE=build", "GONE"},
		AllUndoable: allUndoable,
		Loss: func(p string, _ bool) Loss {
			switch {
			case strings.HasPrefix(p, "/w/big"), p == "/w" && !allUndoable:
				return LosesUnknown
			case strings.HasPrefix(p, "/tmp/"), strings.HasPrefix(p+"/", "/w/build/"), strings.HasSuffix(p, ".pyc"),
				strings.HasSuffix(p, "/__pycache__"):
				return LosesNothing
			case strings.HasPrefix(p+"/", "/w/"):
				return LosesWork
			}
			return LosesUnknown
		},
	}
	return env
}

func TestOrdinaryCommandsNeedNoPerson(t *testing.T) {
	for _, script := range []string{
		"rm -rf /tmp/x", "rm -rf build /tmp/a/*", "rm -r ./build/", "cd build && rm *", "rm -rf /tmp/{a,b}",
		`rm -rf "$OUT"`, `rm -rf "${OUT:?}"/*`, `rm -rf "$PWD/build" $(pwd)/build`, `rm -rf "${TMPDIR:-/tmp}/x.$$"`,
		`d=$(mktemp -d); cp -r src "$d"; rm -rf "$d"`, "d=`mktemp -d`; rm -rf $d/*",
		`export d="$(mktemp -d)"; trap 'rm -rf "$d"' EXIT`, `cd "$(mktemp -d)" && rm -rf ./*`,
		`cd src && d=$(mktemp -d) && rm -rf "$d/a"; rm -rf "$d"`, `f() { local d=$(mktemp -d); rm -rf "$d"; }; f`,
		`for i in 1 2; do d=$(mktemp -d); rm -rf "$d" /tmp/t$i; done`, `d=src; d=/tmp/x; rm -rf $d`,
		`d=/tmp/x; bash -c 'rm -rf "$d"'`,
		`"$PYTHON" -m pytest`, `$CC a.c`, `PY=python3; $PY x.py`, `"${PY:-python3}" x.py`,
		`PY=$(command -v python3); "$PY" x.py`,
		"find . -name '*.pyc' -delete", "find . -type d -name __pycache__ -exec rm -rf {} +", "find /tmp/x -delete",
		"find . -name __pycache__ -print0 | xargs -0 rm -rf",
		"chmod -R u+w /tmp/x", "dd if=/dev/zero of=/tmp/x count=1", "git clean -fdX",
	} {
		for _, uid := range []int{0, 1000} {
			if got := (Rules{}).Rate(script, inSandbox(uid, true)); got.Tier != Medium {
				t.Errorf("%s is %v for user %d", script, got, uid)
			}
		}
		if got := (Rules{}).Rate(script, user()); got.Tier != High {
			t.Errorf("by its form alone, %s is %v", script, got)
		}
	}
}

func TestWhatCanBeLostStaysHigh(t *testing.T) {
	for _, script := range []string{
		"rm -rf src", "rm -rf build src", "rm -rf big", "rm -rf /tmp", "rm -rf /tmp/../w",
		"rm -rf build/..", "rm -rf *",
		"rm -rf /tmp/*/../../w", "rm -rf {build,src}", "rm -rf {build,/}", "ls | xargs rm -rf /tmp/x",
		`rm -rf "$X"`, `rm -rf "$X/build"`, "rm -rf /tmp/$X", `rm -rf "$GONE"`, `d="/tmp/x src"; rm -rf $d`,
		`d=$(mktemp -d); d=src; rm -rf "$d"`, `d=$(mktemp -d); rm -rf "$d/../src"`,
		`d=$(mktemp -d; echo src); rm -rf $d`,
		`d=src; test -f x && d=/tmp/x; rm -rf "$d"`, `d=src; (d=/tmp/x); rm -rf "$d"`,
		`d=src; d=/tmp/x | cat; rm -rf $d`,
		`d=src; if x; then d=/tmp/x; else rm -rf "$d"; fi`, `test -f x && d=/tmp/x; rm -rf "$d"/*`,
		`d=/tmp/x; while x; do rm -rf "$d"; d=src; done`, `d=/tmp/x; trap 'rm -rf "$d"' EXIT; d=src`,
		`f() { d=src; }; d=/tmp/x; f; rm -rf "$d"`, `d=/tmp/x; read d; rm -rf "$d"`, `d=/tmp/x; eval d=src; rm -rf $d`,
		`d=/tmp/x; for d in src; do rm -rf "$d"; done`, `d=/tmp/x; bash -c 'rm -rf $d/*'`, `d=/tmp/x rm -rf "$d"/*`,
		`d=/tmp/x; d+=/../../w; rm -rf $d`, `d=/tmp/x; rm -rf "${d%/*}"`, `env OUT=src sh -c 'rm -rf $OUT'`,
		`F=-rf; rm $F src`, `R="rm -r"; $R src`, `"$X" -m pytest`, `PYTHON=$(cat f); "$PYTHON" x`,
		"find . -delete", "find . -name '*.py' -delete", "find . ! -name '*.pyc' -delete",
		"find . -delete -name '*.pyc'",
		"find . -name '*.pyc' -o -name a -delete", "find big -name '*.pyc' -delete", "find . -exec rm -rf {} +",
		"find . -name src | xargs rm -rf", "find /tmp/x | sed s/a/b/ | xargs rm -rf", "find /tmp/x; xargs rm -rf",
		"chmod -R 7 src", "dd of=src/a", "dd of=/dev/sda", `dd "$X"`, "git clean -fdx",
	} {
		if got := (Rules{}).Rate(script, inSandbox(1000, true)); got.Tier != High {
			t.Errorf("%s is %v", script, got)
		}
	}
}

func TestRootDeletesWhatUndoCovers(t *testing.T) {
	for script, want := range map[string][2]Tier{
		"rm src/a.go": {Medium, Medium}, "rm -f *.o": {Medium, Medium}, "rm /etc/hosts": {High, High},
		`rm "$f"`: {Medium, High}, "rm big/a": {High, High}, "git clean -fX": {Medium, High},
	} {
		for i, allUndoable := range []bool{true, false} {
			if got := (Rules{}).Rate(script, inSandbox(0, allUndoable)); got.Tier != want[i] {
				t.Errorf("%s is %v where AllUndoable is %v", script, got, allUndoable)
			}
		}
	}
}

func TestValuesCannotGrowWithoutEnd(t *testing.T) {
	script := "a=/tmp/x; " + strings.Repeat("a=$a$a; ", 100) + `rm -rf "$a"`
	if got := (Rules{}).Rate(script, inSandbox(0, true)); got.Tier != High {
		t.Error(got)
	}
}
