package guest

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// privateDir holds the script and the state that the shell saves. It is in memory and belongs to one container.
const privateDir = "/dev/shm/.nestbox"

const maxStateFile = 16 << 20

func findShell() (string, error) {
	for _, name := range []string{"bash", "sh"} {
		if path, err := lookPath(name, "/bin:/usr/bin:/usr/local/bin:"+os.Getenv("PATH"), "/"); err == nil {
			return path, nil
		}
	}
	if _, err := os.Stat(protocol.ShellOptional); err == nil {
		return "", nil
	}
	return "", errors.New("the image has neither bash nor sh; choose an --image with a shell")
}

// The shell saves its directory and exported variables when the script ends, and through an EXIT trap when it
// exits early. Saving uses builtins only, keeps $?, and stays out of `set -x` traces. All is on one line, so that
// error messages give the script's own line numbers.
const (
	saveFunction = `__nestbox_save() { set -- $?; ` +
		`{ command pwd && command printf '\0' && export -p && command printf '\0'; } ` +
		`>|'@DIR@/state' || :; return $1; }; trap '{ __nestbox_save && :; } 2>/dev/null' EXIT; `
	saveAtEnd = `; { __nestbox_save && :; __nestbox_code=$?; set +x; } 2>/dev/null; exit $__nestbox_code`

	// `exec` skips the EXIT trap, and a script may replace it. For such scripts bash also saves after each command
	// that usually changes the state, and before it leaves. Other scripts are spared the cost of a DEBUG trap.
	bashSaveOnChange = `__nestbox_watch() { ` +
		`case $__nestbox_last in cd*|pushd*|popd*|export*|unset*|declare*|source*|'. '*|eval*) ` +
		`__nestbox_save || :;; *) case $1 in exec*|exit*) __nestbox_save || :;; esac;; esac; ` +
		`__nestbox_last=$1; }; __nestbox_last=; ` +
		`trap '{ __nestbox_watch "$BASH_COMMAND" "$_"; } 2>/dev/null' DEBUG; `
	// sh has no DEBUG trap. A substitution saves the state and expands to nothing.
	shSaveOnLeave = `alias exec='exec $(__nestbox_save 2>/dev/null)' exit='exit $(__nestbox_save 2>/dev/null)'; `
)

// storeScript puts the script in dir. It cannot be an argument, which is limited to 128 KiB, nor stdin, which its
// own commands would read.
func storeScript(dir, script string) error {
	return os.WriteFile(filepath.Join(dir, "script"), []byte(script), 0o600)
}

// shellArgv returns the command line that runs the script in dir.
func shellArgv(shell, dir, script string) []string {
	name := filepath.Base(shell)
	guard, run := shSaveOnLeave, `. '@DIR@/script'`
	if name == "bash" {
		guard, run = bashSaveOnChange, `eval "$(<'@DIR@/script')"`
	}
	if !strings.Contains(script, "exec") && !strings.Contains(script, "trap") {
		guard = ""
	}
	return []string{shell, "-c", strings.ReplaceAll(saveFunction+guard+run+saveAtEnd, "@DIR@", dir), name}
}

// readState returns what the shell saved in dir.
func readState(dir string) (cwd string, env protocol.Variables, ok bool) {
	// The command may have left a FIFO in the file's place.
	file, err := os.OpenFile(filepath.Join(dir, "state"), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return "", nil, false
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxStateFile))
	parts := bytes.Split(data, []byte{0})
	if len(parts) != 3 || len(parts[0]) > unix.PathMax {
		return "", nil, false
	}
	env, err = parseExports(parts[1])
	return strings.TrimSuffix(string(parts[0]), "\n"), env, err == nil
}

// parseExports reads the output of `export -p`, as bash, dash and ash write it.
func parseExports(text []byte) (protocol.Variables, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(protectBytes(text)), "")
	if err != nil {
		return nil, err
	}
	env := protocol.Variables{}
	for _, statement := range file.Stmts {
		declaration, ok := statement.Cmd.(*syntax.DeclClause)
		if !ok {
			continue
		}
		for _, assign := range declaration.Args {
			// Options, names without a value, and arrays are not part of an environment.
			if assign.Name == nil || assign.Naked || assign.Array != nil {
				continue
			}
			value, err := expand.Literal(nil, assign.Value)
			if err != nil {
				return nil, err
			}
			env[assign.Name.Value] = restoreBytes(value)
		}
	}
	return env, nil
}

// byteRunes starts a private-use block that stands in for the bytes which the parser would refuse (invalid UTF-8)
// or drop (a carriage return before a newline).
const byteRunes = 0x10FE00

func protectBytes(text []byte) string {
	var out strings.Builder
	for _, b := range text {
		if b == '\r' || b >= utf8.RuneSelf {
			out.WriteRune(byteRunes + rune(b))
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

func restoreBytes(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r&^0xFF == byteRunes {
			out.WriteByte(byte(r))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}
