package devcontainer

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/run/service"
)

const usual = ".devcontainer/devcontainer.json"

// project makes a workspace from names and texts. A shell would misread its path.
func project(t *testing.T, files ...string) string {
	temp, err := filepath.EvalSymlinks(t.TempDir())
	root := temp + "/it's $my project"
	for pair := range slices.Chunk(files, 2) {
		path := filepath.Join(root, pair[0])
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			err = os.WriteFile(path, []byte(pair[1]), 0o700)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func read(t *testing.T, text string, further ...string) (c Container, root string) {
	t.Helper()
	root = project(t, append(further, usual, text)...)
	c, err := Read(root, usual)
	if err != nil {
		t.Fatal(err)
	}
	return c, root
}

func shell(t *testing.T, dir string, scripts ...string) string {
	t.Helper()
	cmd := exec.Command("sh", "-c", strings.Join(scripts, "\n"))
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "FROM_IMAGE=image", "GONE=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v: %s", scripts, err, out)
	}
	return string(out)
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func TestFind(t *testing.T) {
	files := []string{".devcontainer/a/devcontainer.json", "", ".devcontainer/b/devcontainer.json", ""}
	if got := Find(project(t, files...)); len(got) != 2 {
		t.Errorf("got %q", got)
	}
	for _, name := range []string{".devcontainer.json", usual} {
		files = append(files, name, "")
		if got := Find(project(t, files...)); !slices.Equal(got, []string{name}) {
			t.Errorf("got %q, want %s", got, name)
		}
	}
}

func TestCommandsInEachFormRunInOrder(t *testing.T) {
	c, root := read(t, "\ufeff"+`// A comment.
{	"image": "host", /* another */
	"postStartCommand": "echo start",
	"postCreateCommand": {"b": ["echo", "b  $1", "", "${localWorkspaceFolderBasename}"], "a": "cd /; X=1; echo a # x",},
	"updateContentCommand": "echo \"${containerWorkspaceFolder}\" ${containerEnv:FROM_IMAGE} ${containerEnv:NO:or}",
	"onCreateCommand": ["printf", "%s\n", "${localEnv:HOME:none}"],
} // The end.`)
	want := "none\n" + root + " image or\na\nb  $1  it's $my project\n" + root + "\nstart\n"
	if got := shell(t, root, slices.Concat(c.Install, []string{"echo $X$PWD"}, c.Start)...); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if c.Image != "host:latest" || len(c.Setup) != 1 {
		t.Errorf("got %+v", c)
	}
}

func TestVariablesStayText(t *testing.T) {
	t.Setenv("TOKEN", "a-token")
	r := &reader{root: "/a b"}
	var env map[string]*scalar
	err := json.Unmarshal([]byte(`{"A": "$(echo no) `+"`no`"+` 'x' ${OTHER}\n", "C": "${localEnv:TOKEN}", "GONE": null,
		"B": "${localWorkspaceFolder}/bin:${containerEnv:FROM_IMAGE}", "D": "${containerEnv:NO:\"$(no)}",
		"N": 3000, "T": true, "A;B": ""}`), &env)
	script := r.exports("remoteEnv", env)
	contains(t, strings.Join(r.Notes, ""), `names of remoteEnv: "A;B"`)
	got := shell(t, "/", script, `printf '%s|' "$A" "$B" "${C-unset}" "$D" "${GONE-unset}" $N $T`)
	if want := "$(echo no) `no` 'x' ${OTHER}\n|/a b/bin:image||\"$(no)|unset|3000|true|"; got != want || err != nil {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func TestACommandGoesToThePhasesThatCanDoItsWork(t *testing.T) {
	for command, want := range map[string]struct {
		asRoot        bool
		asUser, hosts string
	}{
		"npm ci && npm run build":                    {false, "npm ci && npm run build", "@npm:read"},
		"python3 -m pip install x 2>/dev/null":       {false, "python3 -m pip", "@pypi:read"},
		"echo sudo; test -d /usr/lib":                {false, "echo sudo", ""},
		"apt-get update && apt-get install -y jq":    {true, "", "@apt:read"},
		"sudo apt install jq && go mod download":     {true, "true && go mod download", "@apt:read @go:read"},
		"curl x | sudo -E bash -; make":              {true, "true\nmake", ""},
		"echo a >> /etc/motd; ln -s a /usr/bin/a":    {true, "", ""},
		"bash -lc 'sudo apt-get install jq; npm ci'": {true, "bash -lc", "@apt:read @npm:read"},
		"bash .devcontainer/outer.sh":                {true, "bash .devcontainer/outer.sh", "@apt:read @crates:read"},
	} {
		c, _ := read(t, `{"image": "i", "postCreateCommand": "`+command+`"}`,
			".devcontainer/outer.sh", "cargo fetch\n. ./inner.sh", "inner.sh", "sudo apt-get update\n./inner.sh")
		install := strings.Join(c.Install, "")
		if len(c.Setup) == 2 != want.asRoot || !strings.Contains(install, want.asUser) ||
			install != "" && want.asUser == "" || strings.Join(c.Hosts, " ") != want.hosts {
			t.Errorf("%s: %d set-up commands, install %q, hosts %q", command, len(c.Setup), install, c.Hosts)
		}
	}
}

func TestTheSetUpEndsWithTheLastPartThatNeedsRoot(t *testing.T) {
	for command, want := range map[string]string{
		"curl -O x && sudo dpkg -i x && git submodule update && make db": "curl -O x && sudo dpkg -i x && true && true",
		"sudo a; b":                       "sudo a\ntrue",
		"sudo a || b":                     "sudo a || b",
		"sudo a && b && sh -c 'sudo c'":   "sudo a && b && sh -c 'sudo c'",
		"sudo a && cd ci && ./as-root.sh": "sudo a && cd ci && ./as-root.sh",
	} {
		c, _ := read(t, `{"image": "i", "postCreateCommand": "`+command+`"}`, "ci/as-root.sh", "sudo c")
		contains(t, c.Setup[1], "$PATH; "+want)
		contains(t, strings.Join(c.Shown, "\n"), "as root, in the set-up: "+want)
	}
}

func TestStartCommands(t *testing.T) {
	c, _ := read(t, `{"image": "i",
		"postStartCommand": {"a": "nohup server &", "b": "sudo service x start && echo b"}}`)
	contains(t, strings.Join(c.Start, ""), "svc start devcontainer-1 -- sh -c ", "true && echo b")
	contains(t, strings.Join(c.Notes, ""), "left out: sudo service x start")
}

func TestWhatIsNotObeyedIsNamed(t *testing.T) {
	c, _ := read(t, `{"name": "n", "image": "i:${localEnv:TAG:1}", "initializeCommand": "touch x", "privileged": true,
		"mounts": ["source=/,target=/host"], "runArgs": ["--network=host"], "capAdd": ["SYS_ADMIN"], "securityOpt": [ ],
		"features": {"ghcr.io/devcontainers/features/go:1": {}}, "forwardPorts": [80], "postAttachCommand": "x",
		"build": {"options": ["--secret=x"], "cacheFrom": "c"}, "customizations": {"vscode": {}}, "imgae": "j"}`)
	want := []string{
		usual + ": features are not supported, so install what you need of these with --setup: " +
			"ghcr.io/devcontainers/features/go:1",
		usual + ": never obeyed, since they reach outside the sandbox: build.options, capAdd, initializeCommand, " +
			"mounts, privileged, runArgs, ${localEnv:TAG}",
		usual + ": not supported: build.cacheFrom, forwardPorts (give --publish), imgae, postAttachCommand",
	}
	if !slices.Equal(c.Notes, want) || c.Image != "i:1" || len(c.Install)+len(c.Start) > 0 {
		t.Errorf("got %+v", c)
	}
}

func TestBuild(t *testing.T) {
	for _, text := range []string{
		`{"build": {"dockerfile": "Dockerfile", "context": "..", "args": {"V": "${localEnv:V:1}"}}}`,
		`{"dockerFile": ".\\Dockerfile", "context": "${localWorkspaceFolder}", "build": {"args": {"V": 1}}}`,
	} {
		c, root := read(t, text, ".devcontainer/Dockerfile", "FROM a\r\n")
		if b := c.Build; b.Text != "FROM a\n" || b.Context != root || b.Args["V"] != "1" {
			t.Errorf("%s gives %+v", text, b)
		}
	}
}

func TestCompose(t *testing.T) {
	t.Setenv("PASSWORD", "of the host")
	c, root := read(t, `{"dockerComposeFile": ["../compose.yml", "more.yml"], "service": "app"}`,
		"Dockerfile", "FROM a", "compose.yml", `
x-common: &common {restart: always}
services:
  app:
    <<: *common
    build: .
    privileged: true
    volumes: [.:/workspace]
    environment: [URL=postgres://db:db@db:5432/db, DB_HOST=db, DB_NAME=db, PASSWORD]
  db:
    image: postgres:17
    command: postgres -c "a=b c"
    environment: {POSTGRES_PASSWORD: "${PASSWORD:-pw}", PORT: 5432}
    ports: ["15432:5432", {target: 9}]
    healthcheck: {test: [CMD, pg_isready, -U, a b]}
  worker: {build: .}
  tools: {image: t, profiles: [debug]}`, ".devcontainer/more.yml", "services: {app: {environment: {MORE: 1}}}")
	want := []service.Definition{{
		Name: "db", Image: "postgres:17", Command: []string{"postgres", "-c", "a=b c"}, Ready: "pg_isready -U 'a b'",
		Env: []string{"PORT=5432", "POSTGRES_PASSWORD=pw"}, Ports: []string{"5432", "9"},
	}}
	if !reflect.DeepEqual(c.Services, want) || c.Build.Context != root {
		t.Errorf("got %+v and %+v", c.Services, c.Build)
	}
	contains(t, c.Setup[0], "export DB_HOST=localhost DB_NAME=db MORE=1 URL=postgres://db:db@localhost:5432/db\n")
	contains(t, strings.Join(c.Notes, "\n"), "app.privileged, app.volumes, the service worker", "${PASSWORD}")
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "must be JSON",
		"{\n\"image\": \"i\"\n\"name\": 1}":     "line 3",
		strings.Repeat("[", 200_000):            "5000 objects",
		strings.Repeat(" ", 300_000):            "256 KiB",
		"[]":                                    "one object",
		"{}":                                    "names no image",
		`{"image": 1}`:                          "cannot be a JSON number",
		`{"image": "i", "postStartCommand": 1}`: "cannot be a JSON number",
		`{"image": "${localEnv:IMAGE}"}`:        "give that a default",
		`{"build": {"dockerfile": "/etc/passwd"}}`:                    "in the workspace",
		`{"build": {"dockerfile": "Dockerfile", "context": "../.."}}`: "must be a directory in the workspace",
		`{"dockerComposeFile": "Dockerfile", "service": "a"}`:         "cannot read its Compose file",
	} {
		_, err := Read(project(t, usual, text, ".devcontainer/Dockerfile", "FROM a"), usual)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %v, want %q", text, err, want)
		}
	}
}
