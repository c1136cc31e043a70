package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const (
	commandsFile = releasedDir + "/commands.txt"
	settingsFile = releasedDir + "/settings.txt"
	// none fills an empty cell of those tables. As a command it is nestbox without one.
	none = "-"
)

// readTable returns the words of each line that is not a comment.
func readTable(t *testing.T, path string) [][]string {
	var rows [][]string
	for line := range strings.Lines(contentOf(t, path)) {
		if !strings.HasPrefix(line, "#") {
			rows = append(rows, strings.Fields(line))
		}
	}
	if len(rows) == 0 {
		t.Fatalf("%s is empty", path)
	}
	return rows
}

// parsingWorld is for tests that start nestbox hundreds of times, which the race detector would make slow.
func parsingWorld(t *testing.T) *world {
	t.Parallel()
	w := worldWithoutEngine(t, tempDir(t))
	w.program = built(t, plainBuild)
	w.env = slices.DeleteFunc(w.env, func(entry string) bool { return strings.HasPrefix(entry, "NESTBOX_") })
	return w
}

// TestRecordCommands reads the fish completions, which the release makes from its own definitions of the flags.
func TestRecordCommands(t *testing.T) {
	requireRelease(t)
	script, _ := parsingWorld(t).run(0, "completion", "fish")
	flagLine := regexp.MustCompile(`(?m)^complete -c nestbox -n '__nestbox_in (\S+)'((?: -[ls] \S+)+)( -[xr])?`)
	table := "# The released commands and flags, written by scripts/record-release. - is nestbox with no command.\n"
	for _, match := range flagLine.FindAllStringSubmatch(script, -1) {
		kind := "switch"
		if match[3] != "" {
			kind = "value"
		}
		for name := range strings.FieldsSeq(strings.NewReplacer("-l ", "--", "-s ", "-").Replace(match[2])) {
			table += fmt.Sprintln(match[1], name, kind)
		}
	}
	check(t, os.WriteFile(commandsFile, []byte(table), 0o644))
}

// The probes rely on the order in which flags are read: an unknown one is an error before --help, and ignored after it.
// So they run no command, and do not read the help text.
func TestReleasedCommandsAndFlags(t *testing.T) {
	t.Parallel()
	flags := map[string]map[string][]string{}
	for _, row := range readTable(t, commandsFile) {
		command, name, kind := row[0], row[1], row[2]
		if flags[command] == nil {
			flags[command] = map[string][]string{}
		}
		flags[command][kind] = append(flags[command][kind], name)
	}
	for command, byKind := range flags {
		t.Run(command, func(t *testing.T) {
			w := parsingWorld(t)
			words := slices.DeleteFunc([]string{command}, func(word string) bool { return word == none })
			probe := func(code int, args ...string) { t.Helper(); w.run(code, slices.Concat(words, args)...) }
			w.run(0, append([]string{"help"}, words...)...)
			switch command {
			case "help":
				probe(2, "no-such-command")
				return
			case "exec":
				probe(125, "--no-such-flag", "--help")
			default:
				probe(2, "--no-such-flag", "--help")
			}
			// Each of these must swallow the unknown flag after it.
			var args []string
			for _, name := range byKind["value"] {
				args = append(args, name, "--value-of"+name)
			}
			probe(0, append(args, "--help")...)
			// None of these may swallow --help.
			for _, name := range byKind["switch"] {
				probe(0, name, "--help", "--no-such-flag")
			}
		})
	}
}

func TestReleasedArguments(t *testing.T) {
	w := parsingWorld(t)
	for _, format := range []string{"bash", "zsh", "fish", "man"} {
		out, _ := w.run(0, "completion", format)
		wantAll(t, out, "nestbox")
	}
	for _, name := range []string{"--version", "-v"} {
		out, _ := w.run(0, name)
		wantAll(t, out, "nestbox version ")
	}
	w.write(".env", "NESTBOX_BASE_URL=http://127.0.0.1:1/v1\nNESTBOX_API_KEY=sk-sample-key\n")
	w.run(0, "config", "trust")
	wantText(t, "the trusted URL", w.settings()["llm.base_url"].Value, "http://127.0.0.1:1/v1")
	w.run(0, "config", "untrust")
	wantText(t, "the URL", w.settings()["llm.base_url"].Value, "https://api.openai.com/v1")
}

type setting struct{ Key, Value, Source string }

// settings returns what `nestbox config` prints, by key.
func (w *world) settings(flags ...string) map[string]setting {
	w.t.Helper()
	out, _ := w.run(0, append([]string{"config", "--json"}, flags...)...)
	var printed struct{ Settings []setting }
	check(w.t, json.Unmarshal([]byte(out), &printed))
	byKey := map[string]setting{}
	for _, s := range printed.Settings {
		byKey[s.Key] = s
	}
	return byKey
}

func TestRecordSettings(t *testing.T) {
	requireRelease(t)
	rows := readTable(t, settingsFile)
	for key := range parsingWorld(t).settings() {
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[0] == key }) {
			t.Errorf("add a line for %s to e2e/%s", key, settingsFile)
		}
	}
}

// changedDefaults holds, by key, the defaults that have been changed on purpose since the release.
var changedDefaults = map[string]string{
	"sandbox.max_steps": "250",
}

func TestReleasedSettings(t *testing.T) {
	w := parsingWorld(t)
	defaults := w.settings()
	for _, row := range readTable(t, settingsFile) {
		key, flag, variable, sample := row[0], row[1], row[2], row[4]
		want := setting{Key: key, Value: strings.TrimPrefix(row[3], none), Source: "default"}
		if value, changed := changedDefaults[key]; changed {
			want.Value = value
		}
		if defaults[key] != want {
			t.Errorf("got %+v, want %+v", defaults[key], want)
		}
		setBy := func(source string, flags ...string) {
			if got := w.settings(flags...)[key]; got.Value == want.Value || !strings.Contains(got.Source, source) {
				t.Errorf("%s does not set %s, which is %+v", source, key, got)
			}
		}
		section, name, _ := strings.Cut(key, ".")
		inFile := sample
		if key == "llm.prices" {
			inFile = "{m: {input: 1, output: 2}}"
		}
		w.write("settings.yaml", fmt.Sprintf("%s:\n  %s: %s\n", section, name, inFile))
		setBy("settings.yaml", "--config", "settings.yaml")
		if flag != none {
			setBy(flag, flag+"="+sample)
		}
		if variable != none {
			w.env = append(w.env, variable+"="+sample)
			setBy(variable)
			w.env = w.env[:len(w.env)-1]
		}
	}
}

func TestReleasedStateDirectories(t *testing.T) {
	w := parsingWorld(t)
	for _, tt := range []struct{ variable, dir string }{
		{"", ".local/state/nestbox"},
		{"XDG_STATE_HOME=" + w.home + "/xdg", "xdg/nestbox"},
		{"NESTBOX_STATE_DIR=" + w.home + "/own", "own"},
	} {
		w.env = append(w.env, tt.variable)
		dir := filepath.Join(w.home, tt.dir)
		check(t, os.CopyFS(dir, os.DirFS(treeFixture.path("state"))))
		out, _ := w.run(0, "runs", "--all")
		wantAll(t, out, "tidy up")
		check(t, os.RemoveAll(dir))
	}
}

// Exit code 4 is held by the tests of undo and apply in released_files_test.go.
func TestReleasedExitCodesWithoutAnEngine(t *testing.T) {
	w := parsingWorld(t)
	w.model("task *\n= done")
	w.run(0, "check", "ls")
	w.run(1, "doctor")
	w.run(2, "run", "task", "--memory", "much")
	w.run(125, "run", "task")
	w.run(125, "exec", "--no-such-flag", "--", "true")
}

func TestReleasedExitCodesOfRuns(t *testing.T) {
	w := newWorld(t)
	w.useFixtureSettings()
	w.model(`task fail
		status 400 no
		task loop
		$ true
		repeat
		task wait
		$ touch waiting; sleep 600`)
	w.run(1, "run", "fail", "--trace=full")
	w.run(3, "run", "loop", "--max-steps", "1")
	w.run(42, "exec", "--", "sh", "-c", "exit 42")
	w.run(124, "exec", "--timeout", "1s", "--", "sleep", "600")

	p := w.command("run", "wait").start()
	w.waitForFile("waiting")
	p.signal(syscall.SIGINT)
	p.exits(130)

	reader, writer, err := os.Pipe()
	check(t, err)
	defer writer.Close()
	check(t, reader.Close())
	p = w.command("exec", "--", "yes")
	p.Stdout = writer
	p.start().exits(141)
}
