package config

import (
	"fmt"
	"os"
	"slices"
	"testing"
)

const devcontainerFile = ".devcontainer/devcontainer.json"

func withImage(image string) Input { return Input{Flags: Flags{"image": {image}}, Runs: true} }

func TestWhichImagesNameAFile(t *testing.T) {
	for _, file := range []string{
		"devcontainer", ".", "./x", "../x", "/x", "~/x", "Dockerfile", "ci/Dockerfile.dev", "dev.Dockerfile",
		"Containerfile", "ci/devcontainer.json",
	} {
		if !namesFile(file) {
			t.Errorf("%s is taken for a reference", file)
		}
	}
	for _, ref := range []string{"", "host", "devcontainer:latest", "docker/dockerfile:1", "a.example/b:Dockerfile"} {
		if namesFile(ref) {
			t.Errorf("%s is taken for a file", ref)
		}
	}
}

func TestADockerfileNeedsTrustEvenWhenTheUserNamesIt(t *testing.T) {
	m := newMachine(t)
	m.write("Dockerfile", "FROM a\nCOPY x /\n")
	m.write("x", "1")
	m.contains(m.refusal(withImage("./Dockerfile")), "not trusted", "`nestbox config trust ./Dockerfile`")
	m.contains(m.trust("./Dockerfile"), "whole network", "| COPY x /")
	for _, name := range []string{"Dockerfile", ".", m.work + "/Dockerfile"} {
		c := m.load(withImage(name))
		files, err := c.Dockerfile.List(t.Context(), nil)
		m.check(err)
		if c.Image != "" || c.Dockerfile.Trusted != files.Digest() || c.ImageFile != m.work+"/Dockerfile" {
			t.Errorf("%s gives %+v", name, c.Dockerfile)
		}
	}
	m.write("Dockerfile", "FROM b")
	m.contains(m.refusal(withImage("./Dockerfile")), "has changed")
	m.contains(m.refusal(withImage("./missing")), "cannot read", "no such file")
}

func TestTrustLapsesWithTheFilesThatAProjectNames(t *testing.T) {
	const build = `{"build": {"dockerfile": "Dockerfile"}, "postCreateCommand": "make"}`
	for name, text := range map[string]string{
		".devcontainer/Dockerfile": "FROM b",
		devcontainerFile:           `{"build": {"dockerfile": "Dockerfile"}, "postCreateCommand": "make all"}`,
		"Cargo.toml":               "# The create command would reach further hosts.",
	} {
		m := newMachine(t)
		m.write(workspaceFile, "sandbox: {image: devcontainer, env: A=1}\nsetup: {install: own}")
		m.write(devcontainerFile, build)
		m.write(".devcontainer/Dockerfile", "FROM a")
		m.trust("")
		for _, in := range []Input{{Runs: true}, withImage("devcontainer")} {
			if c := m.load(in); c.Dockerfile == nil || !slices.Equal(c.Setup.Install, []string{"( make )", "own"}) {
				t.Fatalf("got %+v", c)
			}
		}
		if c := m.load(withImage("host")); c.Dockerfile != nil || len(c.Setup.Install) != 1 || c.Image != "host" {
			t.Errorf("with another image: got %+v", c)
		}
		m.write(name, text)
		c := m.load(Input{Runs: true})
		if c.Dockerfile != nil || len(c.Env)+len(c.Setup.Install) > 0 {
			t.Errorf("after a change to %s: got %+v", name, c)
		}
		m.contains(fmt.Sprint(c.Warnings), "or names a file that has")
	}
}

func TestAProjectCannotBuildFromOutside(t *testing.T) {
	m := newMachine(t)
	m.write(m.home+"/Dockerfile", "FROM private")
	m.check(os.Symlink(m.home, "dir"))
	m.check(os.Symlink(m.home+"/Dockerfile", "Dockerfile"))
	for _, image := range []string{m.home + "/Dockerfile", "~/Dockerfile", "~", "../x", "./dir", "./Dockerfile"} {
		m.write(workspaceFile, "sandbox: {image: '"+image+"'}")
		if c, err := Load(Input{Trust: true}); err == nil || c.Dockerfile != nil {
			t.Errorf("%s gives %+v", image, c.Dockerfile)
		}
	}
}

func TestTheHintAtADevcontainer(t *testing.T) {
	m := newMachine(t)
	m.write(".devcontainer/a/devcontainer.json", `{"image": "a"}`)
	if got := m.load(Input{Runs: true}).Warnings; len(got) != 1 || len(m.load(withImage("host")).Warnings) != 0 {
		t.Errorf("got %q", got)
	}
	m.write(".devcontainer/b/devcontainer.json", `{"image": "b", "privileged": true}`)
	m.contains(m.refusal(withImage("devcontainer")), "name one of .devcontainer/a/devcontainer.json, ")
	m.contains(m.trust(".devcontainer/b"), "image: b", "never obeyed", "privileged")
	if c := m.load(withImage(".devcontainer/b")); c.Image != "b" {
		t.Errorf("the image is %q", c.Image)
	}
}

func TestWhoChoosesAResumedRunsEnvironment(t *testing.T) {
	m := newMachine(t)
	m.write(workspaceFile, "sandbox: {image: theirs}\nsetup: {install: theirs}")
	m.write("Dockerfile", "FROM a")
	for _, tc := range []struct {
		flags Flags
		kept  bool
	}{
		{nil, true}, {Flags{"image": {"./Dockerfile"}}, true},
		{Flags{"image": {"mine"}}, false}, {Flags{"setup": {"mine"}}, false}, {Flags{"rebuild": {"true"}}, false},
	} {
		if got := m.load(Input{Flags: tc.flags, Trust: true}).LeavesEnvironmentToProject(); got != tc.kept {
			t.Errorf("with %v the run keeps its own: %v", tc.flags, got)
		}
	}
}

func TestTrustLapsesWithAScriptButNotWithALockFile(t *testing.T) {
	const command = "sh ci/deps.sh && pip install -r requirements.txt"
	for _, asks := range []string{
		"setup: {install: " + command + ", start: sh start.sh}", "setup: {commands: " + command + "}",
		"sandbox: {image: devcontainer}",
	} {
		for _, edited := range []string{"ci/deps.sh", "ci/lib.sh", "ci/local.sh"} {
			m := newMachine(t)
			m.write(workspaceFile, asks)
			m.write(devcontainerFile, `{"image": "i", "postCreateCommand": "`+command+`"}`)
			m.write("ci/deps.sh", `cd "$(dirname "$0")"; . ./lib.sh; [ ! -f local.sh ] || . ./local.sh`)
			m.write("ci/lib.sh", "true")
			m.contains(m.trust(""), "the script ci/deps.sh", "the script ci/lib.sh")
			m.trust("devcontainer")
			m.write("requirements.txt", "more")
			m.write("start.sh", "true")
			if c := m.load(Input{}); len(c.Setup.Commands)+len(c.Setup.Install) == 0 {
				t.Errorf("%s: the trust has lapsed with a lock file: %q", asks, c.Warnings)
			}
			m.write(edited, "echo edited")
			c := m.load(Input{})
			if len(c.Setup.Commands)+len(c.Setup.Install)+len(c.Setup.Allow) > 0 {
				t.Errorf("%s: after an edit of %s: got %+v", asks, edited, c.Setup)
			}
			m.contains(fmt.Sprint(c.Warnings), `names the script "`+edited+`", which has changed`)
			m.contains(m.refusal(withImage("devcontainer")), edited)
		}
	}
}
