package guest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// primeAfter spares a container whose command is already on its way.
const primeAfter = 15 * time.Millisecond

// primedLocale is the one variable that a primed shell starts with. Any other could make it run a file before a
// command has been approved.
const primedLocale = "C.UTF-8"

// awaitGate holds a primed shell until the file "setup" has the command's directory and variables.
const awaitGate = `read -u 3 || exit; exec 3<&-; unset REPLY; . '@DIR@/setup'; SECONDS=0; `

// primed is a bash that was started while the container waited, and has run nothing. Starting bash is most of the
// time that a short command takes.
type primed struct {
	pid     int
	argv    []string
	gate    *os.File
	streams *streams
}

// primeWhenIdle starts a shell unless take is called soon. take returns it, or nil.
func (g *guest) primeWhenIdle() (take func() *primed) {
	done := make(chan *primed, 1)
	timer := time.AfterFunc(primeAfter, func() {
		// The command then gets memory that has been used before, and so takes no page fault.
		runtime.GC()
		unmapStartup()
		done <- g.prime()
	})
	return func() *primed {
		if timer.Stop() {
			return nil
		}
		return <-done
	}
}

// prime returns nil where it cannot. The command then starts a shell of its own, and reports any failure.
func (g *guest) prime() *primed {
	if filepath.Base(g.shell) != "bash" {
		return nil
	}
	streams, err := openStreams(protocol.Exec{})
	if err != nil {
		return nil
	}
	held, gate, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer held.Close()
	p := &primed{argv: shellArgv(g.shell, privateDir, ""), gate: gate, streams: streams}
	argv := slices.Clone(p.argv)
	argv[2] = strings.ReplaceAll(awaitGate, "@DIR@", privateDir) + argv[2]
	if p.pid, err = g.spawn(g.shell, argv, "/", []string{"LANG=" + primedLocale}, streams, held); err != nil {
		return nil
	}
	g.warmUp()
	return p
}

// warmUp pays for the first use of the code between a command's arrival and its result.
func (g *guest) warmUp() {
	env, _ := parseExports([]byte("declare -x NAME=\"value\"\ndeclare -x OLDPWD\n"))
	_, _ = env.Since(protocol.Variables{"OTHER": ""})
	_, _ = setupScript("/", env)
	_, _, _ = g.cgroup.oomKills(), g.cgroup.refusedForks(), g.disk.reaped()
	_ = g.mounts.Check(nil)
	for _, m := range []protocol.Message{
		&protocol.Exec{Env: protocol.Convert[protocol.Raw](env.List())},
		&protocol.Ready{}, &protocol.Go{}, &protocol.Exit{State: &protocol.State{}},
	} {
		data, _ := json.Marshal(m)
		_ = json.Unmarshal(data, m)
	}
}

// adopt readies the shell for the command, if only /proc will then tell it from one that was started for it.
// Otherwise it ends the shell.
func (p *primed) adopt(c *command) bool {
	if p == nil {
		return false
	}
	setup, same := setupScript(c.dir, c.env)
	if c.spec.Umask != nil {
		setup += "; umask " + strconv.FormatUint(uint64(*c.spec.Umask), 8)
	}
	same = same && slices.Equal(c.argv, p.argv) && !c.spec.Stdin && !c.spec.SplitStderr && c.spec.Terminal == nil
	if same && os.WriteFile(filepath.Join(privateDir, "setup"), []byte(setup), 0o600) == nil {
		if ended, _ := unix.Wait4(p.pid, nil, unix.WNOHANG, nil); ended == 0 {
			return true
		}
	}
	// A closed gate makes it exit.
	_ = p.gate.Close()
	_, _ = unix.Wait4(p.pid, nil, 0, nil)
	return false
}

// release lets the shell run the command. If it has died meanwhile, its exit code says so.
func (p *primed) release() {
	_, _ = p.gate.WriteString("\n")
	_ = p.gate.Close()
}

// setupScript returns the commands that give a primed shell a directory and variables, and whether that has the same
// effect as to start it with them.
func setupScript(dir string, env protocol.Variables) (script string, same bool) {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	var out strings.Builder
	if env["LANG"] != primedLocale {
		// bash follows the variable. It stays in C if it lacks that locale, as it would at its start.
		out.WriteString("LANG=C; ")
	}
	out.WriteString("cd " + quote(dir) + " || exit; unset OLDPWD; export OLDPWD")
	for name, value := range env {
		if !syntax.ValidName(name) || readAtStart(name) || name == "OLDPWD" && !enterable(value) {
			return "", false
		}
		out.WriteString(" " + name + "=" + quote(value))
	}
	return out.String(), strings.HasSuffix(env["LANG"], ".UTF-8") && filepath.IsAbs(dir) && dir == filepath.Clean(dir)
}

// readAtStart reports a variable that bash or the C library reads only when it starts, or that bash keeps for itself.
func readAtStart(name string) bool {
	for _, prefix := range []string{
		"BASH", "LD_", "LC_", "GLIBC_", "MALLOC_", "POSIX", "EPOCH", "SSH", "COMP_", "HIST",
	} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	switch name {
	case "SHELLOPTS", "ENV", "IFS", "PS1", "PS2", "PS4", "SHLVL", "UID", "EUID", "PPID", "GROUPS", "RANDOM", "SRANDOM",
		"SECONDS", "LINENO", "OPTIND", "OPTERR", "FUNCNAME", "FUNCNEST", "PIPESTATUS", "DIRSTACK",
		"GLOBIGNORE", "EXECIGNORE", "LOCPATH", "GCONV_PATH", "IGNOREEOF", "_":
		return true
	}
	return false
}
