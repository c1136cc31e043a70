package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const asking = "sandbox:\n  image: theirs\n  env: [A=project, B=project]\n  pids: 64\nnetwork:\n  allow: ['@go']\n"

func (m machine) trust(name string) string {
	m.Helper()
	shown, err := Trust("", name)
	m.check(err)
	return shown
}

func TestAProjectLiesBetweenTheUsersFileAndTheFlags(t *testing.T) {
	m := newMachine(t)
	m.write(m.userFile, "sandbox: {image: mine, env: A=user, memory: 1g}\nnetwork: {allow: a.example}\n")
	m.write(workspaceFile, asking)
	c := m.load(Input{})
	if c.Image != "mine" || len(c.Env) != 1 || len(c.Network.Allow) != 1 || c.PIDs != 64 || len(c.Warnings) != 1 {
		t.Errorf("without trust: got %+v", c)
	}
	m.contains(c.Warnings[0], "sandbox.image, sandbox.env, network.allow", "not trusted", "config trust", "--trust")

	m.contains(m.trust(""), "sandbox.image: theirs", "sandbox.env: B=project", "network.allow: @go")
	c = m.load(Input{Flags: Flags{"env": {"B=flag"}}})
	if c.Image != "theirs" || c.Memory != 1<<30 || len(c.Warnings) != 0 ||
		!slices.Equal(c.Env, []string{"A=user", "A=project", "B=project", "B=flag"}) ||
		!slices.Equal(c.Network.Allow, []string{"a.example", "@go"}) {
		t.Errorf("with trust: got %+v", c)
	}
	if c := m.load(Input{Flags: Flags{"image": {"flag"}}}); c.Image != "flag" || len(c.Env) != 3 {
		t.Errorf("with --image: got %+v", c)
	}
	_, err := Untrust("")
	m.check(err)
	if c := m.load(Input{}); c.Image != "mine" {
		t.Errorf("after untrust the image is %s", c.Image)
	}
}

func TestTrustLapsesWhenARequestChanges(t *testing.T) {
	m := newMachine(t)
	m.write(workspaceFile, asking)
	m.trust(workspaceFile)
	for name, text := range asSaved("# A comment.\n" + asking + "  deny: b.example\n") {
		m.write(workspaceFile, text)
		if c := m.load(Input{}); c.Image != "theirs" {
			t.Errorf("%s: the trust has lapsed although nothing more is asked: %q", name, c.Warnings)
		}
	}
	m.write(workspaceFile, strings.Replace(asking, "'@go'", "'@go', b.example", 1))
	c := m.load(Input{})
	if c.Image != "" || len(c.Network.Allow) != 0 {
		t.Errorf("got %+v", c)
	}
	m.contains(fmt.Sprint(c.Warnings), "has changed since you trusted it")
}

func TestOnlyAYesIsRemembered(t *testing.T) {
	m := newMachine(t)
	m.write(workspaceFile, "sandbox:\n  image: theirs\n  env: \"A=1\\n  network.allow: x\"")
	var questions []string
	answer := func(yes bool) Input {
		return Input{ConfirmProject: func(question string) (bool, error) {
			questions = append(questions, question)
			return yes, nil
		}}
	}
	var images []string
	for _, in := range []Input{{Trust: true}, {}, answer(false), answer(true), answer(false)} {
		images = append(images, m.load(in).Image)
	}
	if !slices.Equal(images, []string{"theirs", "", "", "theirs", "theirs"}) || len(questions) != 2 {
		t.Fatalf("the images are %q, after %d questions", images, len(questions))
	}
	m.contains(questions[0], "sandbox.image: theirs\n", `"sandbox.env: A=1\n  network.allow: x"`)
}

func TestTrustGivesAProjectNothingOfTheHost(t *testing.T) {
	m := newMachine(t)
	t.Setenv("TOKEN", "a-token")
	want := fields(m.load(Input{}))
	m.write(workspaceFile, "sandbox: {env: TOKEN, mounts: /etc, guest: g, share_go_modules: true}\n"+
		"security: {secrets: TOKEN, unmask: .env}\nnetwork: {mode: open, publish: 80}\nllm: {base_url: 'http://a'}")
	if c := m.load(Input{Trust: true}); !reflect.DeepEqual(fields(c), want) || len(c.Warnings) != 9 {
		t.Errorf("got %+v", c)
	}
}

func TestTheWorkspacesFileAsConfigLiesOverTheUsers(t *testing.T) {
	m := newMachine(t)
	m.write(m.userFile, "llm: {model: m, api_key: my-own-key}\nsandbox: {memory: 1g, pids: 99}\n"+
		"security: {forbidden_commands: rm *, profile: test}\n")
	m.write(workspaceFile, "sandbox: {pids: 2000}\nsecurity: {forbidden_commands: dd *}")
	c := m.load(Input{File: workspaceFile})
	if c.APIKey != "my-own-key" || c.Memory != 1<<30 || c.PIDs != 2000 || len(c.Rules.Forbidden) != 2 ||
		c.Profile != "test" {
		t.Errorf("got %+v", c)
	}
	m.write(workspaceFile, "llm: {base_url: 'http://localhost:1'}")
	if c := m.load(Input{File: workspaceFile}); c.APIKey != "" || c.Memory != 1<<30 {
		t.Errorf("with a server of the project's: got %+v", c)
	}
}

func TestAFurtherWorkspaceHasItsOwnRequests(t *testing.T) {
	m := newMachine(t)
	m.write(workspaceFile, asking)
	other := m.work + "/other"
	m.write(other+"/"+workspaceFile, "sandbox: {env: C=other}")
	c, err := m.load(Input{Trust: true}).In(other)
	m.check(err)
	if c.Image != "" || !slices.Equal(c.Env, []string{"C=other"}) || c.PIDs != 64 || len(c.Network.Allow) != 0 {
		t.Errorf("got %+v", c)
	}
}
