package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/nestbox/nestbox/internal/policy"
)

// machine has a home and a workspace, which is the current directory. It has none of the settings of whoever runs
// the test.
type machine struct {
	*testing.T
	home, work, userFile string
}

func newMachine(t *testing.T) machine {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "NESTBOX_") || strings.HasPrefix(name, "OPENAI_") ||
			strings.HasPrefix(name, "XDG_") || strings.HasSuffix(name, "_API_KEY") {
			t.Setenv(name, "")
		}
	}
	work, err := filepath.EvalSymlinks(t.TempDir())
	m := machine{T: t, home: t.TempDir(), work: work}
	m.check(err)
	m.userFile = filepath.Join(m.home, ".config/nestbox/config.yaml")
	t.Setenv("HOME", m.home)
	t.Chdir(work)
	m.check(os.Mkdir(".git", 0o700))
	return m
}

func (m machine) check(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m machine) write(path, text string) {
	m.check(os.MkdirAll(filepath.Dir(path), 0o700))
	m.check(os.WriteFile(path, []byte(text), 0o600))
}

// setenv takes NAME=VALUE entries that are separated by spaces.
func (m machine) setenv(entries string) {
	for entry := range strings.FieldsSeq(entries) {
		name, value, _ := strings.Cut(entry, "=")
		m.Setenv(name, value)
	}
}

func (m machine) load(in Input) *Config {
	m.Helper()
	c, err := Load(in)
	m.check(err)
	return c
}

func (m machine) refusal(in Input) string {
	m.Helper()
	_, err := Load(in)
	if err == nil {
		m.Fatal("there is no error")
	}
	return err.Error()
}

func (m machine) contains(text string, wants ...string) {
	m.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			m.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

// fields leaves out what is not a setting.
func fields(c *Config) Config {
	bare := *c
	bare.values, bare.Warnings, bare.from = nil, nil, nil
	return bare
}

// asSaved returns a text as several editors would save it.
func asSaved(text string) map[string]string {
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(text)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	return map[string]string{
		"BOM": "\uFEFF" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": wide,
		"tabs": strings.ReplaceAll(text, "  ", "\t"), "no-break spaces": strings.ReplaceAll(text, " ", "\u00A0"),
		"no last newline": strings.TrimSuffix(text, "\n"), "trailing spaces": strings.ReplaceAll(text, "\n", " \t\n"),
	}
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	m := newMachine(t)
	m.write(m.userFile, "sandbox:\n  max_depth: 7\n  max_steps: 7\n  timeout: 7\n  env: A=1\n  memory:\n"+
		"logging:\n  level: warn\n")
	t.Setenv("NESTBOX_MAX_STEPS", "5")
	t.Setenv("NESTBOX_MAX_DEPTH", "not read")
	c := m.load(Input{Flags: Flags{"max-depth": {"1"}, "env": {"B=2"}}})
	if c.MaxDepth != 1 || c.MaxSteps != 5 || c.Timeout != 7*time.Second || c.Memory != 2<<30 || c.LogLevel != LogWarn ||
		c.File != m.userFile || !slices.Equal(c.Env, []string{"A=1", "B=2"}) {
		t.Errorf("got %+v", c)
	}
	m.contains(fmt.Sprint(c.InForce()), "{sandbox.max_depth 1 --max-depth}", "{sandbox.max_steps 5 NESTBOX_MAX_STEPS}",
		"{sandbox.timeout 7 "+m.userFile+":4}", "{sandbox.memory 2g default}")
}

func TestPathsAreRelativeToTheFile(t *testing.T) {
	m := newMachine(t)
	m.write("ci/c.yaml", "sandbox:\n  guest: bin/guest\n  mounts: [./data:/in:rw, ~/notes, /abs]\n")
	c := m.load(Input{File: "ci/c.yaml"})
	want := []policy.Mount{
		{Source: m.work + "/ci/data", Target: "/in", Writable: true}, {Source: m.home + "/notes"}, {Source: "/abs"},
	}
	if c.Guest != m.work+"/ci/bin/guest" || !slices.Equal(c.Mounts, want) || c.File != m.work+"/ci/c.yaml" {
		t.Errorf("got %+v", c)
	}
}

func TestEveryErrorOfAFileAtOnce(t *testing.T) {
	m := newMachine(t)
	m.write(m.userFile, "sandbox:\n  memroy: 1g\n  model: m\n  pids: 64\n  pids: 65\n  timeout: soon\n  disk: [1g]\n"+
		"networks:\ndeny: a\nnetwork:\n  allow-host: a\n")
	m.contains(m.refusal(Input{Flags: Flags{"cpus": {"many"}}}),
		`:2: unknown key "memroy" in sandbox; did you mean memory?`,
		`:3: unknown key "model" in sandbox; did you mean model, indented under llm?`,
		`:5: "pids" is also on line 4`, `:6: sandbox.timeout "soon"`, ":7: sandbox.disk takes one value",
		`:8: unknown section "networks"; did you mean network?`,
		`:9: unknown section "deny"; did you mean deny, indented under network?`,
		`:11: unknown key "allow-host" in network; did you mean allow?`, `--cpus "many"`)
}

func TestBadFilesNameTheCause(t *testing.T) {
	m := newMachine(t)
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for text, want := range map[string]string{
		"network:\n  allow:\n    - @npm\n":     ":3: put quotes around",
		"security:\n  mask: [*.pem]\n":         ":2: put quotes around",
		"security:\n  mask: !a.pem\n":          "starts with !",
		"security:\n  mask: a.pem, b.pem\n":    "each glob by itself",
		"security:\n  mask:\n  - a\n    - b\n": "indent all items alike",
		"```yaml\nllm:\n```\n":                 ":1: remove the ```",
		"llm:\n  model: a\n\t\tapi_key: b\n":   "line 3 is indented with a tab",
		"network:\n  deny: a b\n":              "not a host rule",
		"llm:\n  model:m\n":                    "a space after the colon",
		"llm:\n  model: “m”\n":                 "curly quotes",
		"llm:\n  api_key: ${KEY}\n":            "not expanded",
		"llm:\n  model: caf\xe9\n":             "line 2 is not UTF-8",
		"llm:\n  model: a\n b: c\n":            "not valid YAML",
		"llm:\n---\nsandbox:\n":                ":2: a second document",
		"sandbox:\n  env:\n    A: b\n":         "takes a list",
		bomb + "network:\n  deny: *a59\n":      "over the limit of 20,000 keys and values",
		strings.Repeat("#", maxFileSize+1):     "larger than 256 KiB",
	} {
		m.write(m.userFile, text)
		m.contains(m.refusal(Input{}), want)
	}
	m.contains(m.refusal(Input{File: "missing.yaml"}), "missing.yaml: no such file")
}

func TestYAMLAsPeopleSaveIt(t *testing.T) {
	m := newMachine(t)
	const clean = "sandbox:\n  memory: 512m\n  timeout: 30s\n  read_only: true\nsecurity:\n  mask:\n    - a.pem\n"
	m.write(m.userFile, clean)
	want := fields(m.load(Input{}))
	forms := asSaved(clean)
	forms["one tab"] = strings.Replace(clean, "  ", "\t", 1)
	forms["spellings"] = "---\nsandbox: {memory: '512MB', timeout: 30, read_only: Yes}\n" +
		"security:\n  mask: \"a.pem\" # one\n---\n"
	for name, text := range forms {
		m.write(m.userFile, text)
		if c, err := Load(Input{}); err != nil || !reflect.DeepEqual(fields(c), want) {
			t.Errorf("%s gives %+v, %v", name, c, err)
		}
	}
}

func TestWorkspaceFileOnlyTightens(t *testing.T) {
	m := newMachine(t)
	t.Setenv("TOKEN", "a-token")
	// An empty tighter value means that a workspace has no say.
	cases := map[string]struct{ looser, tighter string }{
		"llm.model": {"m", ""}, "llm.base_url": {"http://localhost:1", ""}, "llm.api_key": {"k", ""},
		"llm.provider": {"ollama", ""}, "llm.subagent_model": {"m", ""}, "llm.api": {"chat", ""},
		"llm.effort":      {"high", ""},
		"llm.temperature": {"0", ""}, "llm.max_tokens": {"1", ""}, "llm.context_window": {"1k", ""},
		"llm.prices": {"{m: {input: 0, output: 0}}", ""}, "llm.retries": {"0", ""}, "llm.stall_timeout": {"1s", ""},
		"llm.gateway_allow": {"[novel]", ""},
		"sandbox.max_cost":  {"off", "$1.50"}, "sandbox.image": {"i", ""}, "sandbox.toolbox_base": {"i", ""},
		"sandbox.guest": {"g", ""}, "sandbox.runtime": {"r", ""}, "sandbox.mounts": {"/etc", ""},
		"sandbox.env": {"TOKEN", ""}, "logging.level": {"error", ""}, "network.allow": {"a.example", ""},
		"security.unmask": {".env", ""}, "security.secrets": {"TOKEN", ""}, "network.publish": {"8000", ""},
		"setup.commands": {"make", ""}, "setup.install": {"make", ""}, "setup.start": {"make", ""},
		"setup.allow": {"a.example", ""}, "setup.rebuild": {"true", ""},
		"network.deny": {"", "a.example"}, "security.mask": {"", "a"}, "sandbox.review": {"false", "true"},
		"sandbox.no_undo": {"true", "false"}, "sandbox.snapshot_size": {"1m", ""},
		"sandbox.plain_copies": {"true", ""}, "sandbox.read_only": {"false", "true"},
		"sandbox.user": {"1000", ""}, "sandbox.share_tools": {"true", "false"},
		"sandbox.share_go_modules": {"true", "false"}, "network.mode": {"open", "none"},
		"sandbox.memory": {"0", "1g"}, "sandbox.cpus": {"off", "0.5"}, "sandbox.pids": {"2000", "64"},
		"sandbox.disk": {"11g", "1g"}, "sandbox.max_output": {"off", "1m"}, "sandbox.timeout": {"0", "9"},
		"sandbox.agent_wait": {"2h", "1m"}, "sandbox.deadline": {"off", "1h"}, "sandbox.max_depth": {"4", "0"},
		"sandbox.max_agents": {"300", "0"}, "sandbox.max_steps": {"off", "5"},
		"sandbox.max_run_tokens": {"11m", "1k"}, "sandbox.parallel": {"3", "1"}, keyProfile: {"dev", ""},
		keyThreshold: {"forbidden", ""}, keyMaxRisk: {"high", "low"}, keyAllowlist: {"sudo *", ""},
		keyForbidden: {"", "rm"}, keyDoubleConfirm: {"", "rm"}, keyFullOutput: {"false", "true"},
		keyLogPath: {"log", ""}, keyAskTemperature: {"1", ""}, keyAskTimeout: {"1h", "5"},
		"security.max_command_length": {"501", "80"}, keyMaxTimeout: {"1h", "1m"},
		"setup.test_command":     {"make test", ""},
		"sandbox.no_user_skills": {"false", "true"},
		"network.allow_push":     {"a.example/o/r:b", ""},
		keyServices:              {"{db: redis}", ""}, keyMCPServers: {"{a: {command: x}}", ""},
		keyCredentials: {"TOKEN@github", ""}, keyCredentialCommands: {"{A: b}", ""},
		"sandbox.engine": {"kubernetes", ""}, keyWorkers: {"1", ""}, "kubernetes.image": {"i", ""},
		"kubernetes.resources": {"{}", ""}, "kubernetes.node_selector": {"{a: b}", ""},
		"kubernetes.tolerations": {"[]", ""}, "kubernetes.pull_secrets": {"s", ""},
		"kubernetes.runtime_class": {"r", ""}, "kubernetes.host_users": {"false", ""},
		"kubernetes.privileged": {"false", ""}, "kubernetes.pod_patch": {"{}", ""},
		"sandbox.repeat_lost": {"true", ""},
	}
	for _, s := range Settings() {
		tc, ok := cases[s.Key]
		if !ok {
			t.Errorf("%s needs a case here", s.Key)
		}
		load := func(flag, inFile string) *Config {
			m.write(workspaceFile, strings.Replace(s.Key, ".", ":\n  ", 1)+": "+inFile)
			if s.Flag == "" {
				m.write(m.userFile, strings.Replace(s.Key, ".", ":\n  ", 1)+": "+flag)
				return m.load(Input{})
			}
			m.write(m.userFile, "")
			return m.load(Input{Flags: Flags{s.Flag: strings.Fields(flag)}})
		}
		if want, got := load(tc.tighter, ""), load(tc.tighter, tc.looser); tc.looser != "" &&
			(!reflect.DeepEqual(fields(got), fields(want)) || len(got.Warnings) != 1) {
			t.Errorf("%s: %s gives %+v", s.Key, tc.looser, got)
		}
		if tc.tighter == "" {
			continue
		}
		want, got := load(tc.tighter, ""), load(tc.looser, tc.tighter)
		if !reflect.DeepEqual(fields(got), fields(want)) || len(got.Warnings) != 0 {
			t.Errorf("%s: %s gives %+v", s.Key, tc.tighter, got)
		}
	}

	m.write(workspaceFile, "sandbox:\n  memory: 1g\n  cpus: 9999\n  parallel: 33\n")
	if c := m.load(Input{Flags: Flags{"memory": {"64m"}}}); c.Memory != 64<<20 || c.CPUs != 0 || c.Parallel != 0 {
		t.Errorf("against a flag and the engine's defaults: got %+v", c)
	}
	if c := m.load(Input{File: workspaceFile}); c.Parallel != 33 || len(c.Warnings) != 0 {
		t.Errorf("named with --config: got %+v", c)
	}
}

// Parsing an item would tell the workspace which environment variables and files the host has.
func TestWorkspaceItemsThatGrantAreNotParsed(t *testing.T) {
	m := newMachine(t)
	m.write(workspaceFile, "sandbox: {env: NOT_SET, mounts: 'a:b'}\nnetwork: {allow: a b, publish: x}\n"+
		"security: {unmask: '[', allowlist: '|'}\n")
	if warnings := fmt.Sprint(m.load(Input{}).Warnings); strings.Count(warnings, "ignored ") != 6 {
		t.Errorf("got %s", warnings)
	}
}

func TestOddWorkspaceFilesAreOnlyWarnings(t *testing.T) {
	m := newMachine(t)
	want := fields(m.load(Input{}))
	for name, text := range map[string]string{
		workspaceFile: "sandbox:\n  pids: 64\n", ".env": "NESTBOX_API_KEY=key\n",
	} {
		m.write(m.home+"/outside", text)
		for kind, create := range map[string]func() error{
			"link out": func() error { return os.Symlink(m.home+"/outside", name) },
			"FIFO":     func() error { return syscall.Mkfifo(name, 0o600) },
			"too large": func() error {
				return os.WriteFile(name, []byte(text+strings.Repeat("#", maxFileSize)), 0o600)
			},
			"broken": func() error { return os.WriteFile(name, []byte("NESTBOX_MODEL=\"\n: ["), 0o600) },
		} {
			m.check(create())
			if c := m.load(Input{NeedsModel: true}); !reflect.DeepEqual(fields(c), want) || len(c.Warnings) != 1 {
				t.Errorf("%s, %s: got %+v", name, kind, c)
			}
			m.check(os.Remove(name))
		}
	}
	m.check(os.Mkdir(".env", 0o700))
	if c := m.load(Input{NeedsModel: true}); len(c.Warnings) != 0 {
		t.Errorf("a directory named .env gives %q", c.Warnings)
	}
}

func TestKeyStaysOutOfContainers(t *testing.T) {
	newMachine(t)
	for key, refused := range map[string]bool{"sk-0123456789": true, "ollama": false} {
		t.Setenv("NESTBOX_API_KEY", key)
		for _, flags := range []Flags{{"env": {"HEADER=Bearer " + key}}, {"secret": {"NESTBOX_API_KEY"}}} {
			if _, err := Load(Input{Flags: flags}); (err != nil) != refused {
				t.Errorf("with %v: got %v, want a refusal: %v", flags, err, refused)
			}
		}
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	m := newMachine(t)
	t.Setenv("TOKEN", "ghp_hush1")
	t.Setenv("SHORT", "abc")
	t.Setenv("NESTBOX_API_KEY", "sk-hush-2")
	c := m.load(Input{Flags: Flags{
		"secret": {"TOKEN"}, "env": {"A=hush3"}, "model": {"sk-hush-2"},
		"base-url": {"https://u:hush@a.example/v1?k=hush"},
	}})
	if !slices.Equal(c.Secrets, []string{"TOKEN=ghp_hush1"}) {
		t.Errorf("the secrets are %q", c.Secrets)
	}
	shown := fmt.Sprint(c.InForce())
	m.write(m.userFile, "llm: {api_key:hush4}\nsandbox:\n  env: A-B=hush5\n")
	shown += m.refusal(Input{Flags: Flags{
		"secret": {"ghp_hush1", "B=hush6", "hush-7", "SHORT", "UNSET"}, "env": {"1A=hush8"}, "memory": {"sk-hush-2"},
	}})
	m.contains(shown, "A=(hidden)", "https://a.example/v1", "without $",
		`"SHORT": its value has under 4`, `"UNSET": it is not set`)
	if strings.Contains(shown, "hush") {
		t.Errorf("a secret is shown:\n%s", shown)
	}
}
