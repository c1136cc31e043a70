package orchestrator

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/sandbox"
)

// asRemote is a real pool that is taken for one which cannot see the workspace.
type asRemote struct{ pool }

func (p asRemote) Info() container.Info {
	info := p.pool.Info()
	info.Remote = "the test says so"
	return info
}

func (w *world) onHost(script string) string {
	w.Helper()
	command := exec.CommandContext(w.Context(), "sh", "-ec", script)
	command.Dir = w.dir
	output, err := command.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (w *world) talkOnEngine(kind, script string, f Frontend) talk {
	inner, err := NewModel(w.model(script))
	w.check(err)
	model := &listener{Model: inner}
	r, err := start(w.Context(), Options{
		Model: model, Workspace: w.dir, StateDir: w.state, Review: kind == "review",
		Skills:  []string{w.dir + "/../skills"},
		Sandbox: sandbox.Options{Image: "host", Guest: containertest.Guest(w.T)},
	}, func(ctx context.Context, options container.Options) (pool, error) {
		real, err := openBackend(ctx, options)
		if err == nil && kind == "remote" {
			return asRemote{real}, nil
		}
		return real, err
	})
	w.check(err)
	w.Cleanup(func() { w.check(r.End(nil)) })
	return talk{w, r.Converse(f), model}
}

func TestAConversationInEachKindOfWorkspace(t *testing.T) {
	containertest.RequireDocker(t)
	const script = `task commit
		$ echo two >>a; echo made >'new file'; ln -s .env link; git add a; git commit -qm second
		task *
		= ok`
	for _, kind := range []string{"plain", "review", "remote"} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			containertest.RemoveCaches(t, w.dir)
			w.write("shot.png", string(pictureOf(40)))
			w.write("../skills/ship/SKILL.md", "---\ndisable-model-invocation: true\n---\nShip it slowly.")
			w.onHost(`git init -qb main; git config user.name U; git config user.email u@example.com; mkdir dir
				echo one >a; touch dir/entry; git add a; git commit -qm first
				echo KEY=secret-value >.env; printf '\0\1\2\377' >blob; printf '\377\376h\0i\0' >wide`)
			var edited []string
			c := w.talkOnEngine(kind, script, Frontend{Edited: func(_ []string, changes Changes) {
				edited = append(edited, listChanges(changes))
			}})
			c.say("commit")
			if want := "changed a +1-0, added link +1-0, added new file +1-0"; !slices.Equal(edited, []string{want}) {
				t.Errorf("the steps changed %q", edited)
			}

			_, err := c.Send(t.Context(), Message{Text: "look", Skill: "ship", Paths: []string{
				"new file", "dir", "shot.png", "wide", ".env", "link", "blob", "Override", "no/such", "$(touch x)",
			}})
			w.check(err)
			last := c.model.last[len(c.model.last)-1]
			w.wantIn(last.Text, "Ship it slowly.",
				"```\nmade\n```", "```\nentry\n```", "```\nhi\n```", "empty or masked")
			if strings.Contains(last.Text, "secret-value") || len(last.Images) != 1 || last.Images[0].Width != 40 {
				t.Errorf("the model has %d pictures and %s", len(last.Images), last.Text)
			}
			var left []string
			for _, notice := range eventsOf[*journal.Notice](w, c.run) {
				if path, _, found := strings.Cut(notice.Text, " is not attached"); found {
					left = append(left, path)
				}
			}
			if want := []string{"@.env", "@blob", "@no/such"}; !slices.Equal(left, want) {
				t.Errorf("left out are %q, want %q", left, want)
			}

			w.write("mine", "mine")
			c.shell("git commit -q --allow-empty -m third; cd dir")
			c.listing("")(c.Undo(t.Context(), false))
			c.listing("changed a +0-1, deleted link +0-1, deleted new file +0-1")(c.Undo(t.Context(), false))
			const look = "cat a; git log --format=%s; git status --short a"
			inside, _, err := c.Shell(t.Context(), "cd ..; "+look)
			w.check(err)
			if outside := w.onHost(look + "; cat mine"); inside != "one\nfirst\n" || outside != "one\nfirst\nmine" {
				t.Errorf("after the undo the sandbox has %q, and the user %q", inside, outside)
			}
			c.listing("")(c.Rewind(t.Context(), 4, false))
			c.say("where?")
			w.wantIn(c.model.heard(), "starts in "+w.dir+"/dir]", "starts in "+w.dir+"]\n\nwhere?")
		})
	}
}
