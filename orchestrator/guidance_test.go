package orchestrator

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// tree holds the content of files by their paths. A content of "-> TARGET" stands for a link.
type tree map[string]string

func (w *world) lay(dir string, files tree) {
	w.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		w.check(os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			w.check(os.Symlink(target, path))
		} else {
			w.check(os.WriteFile(path, []byte(content), 0o644))
		}
	}
}

// told runs a script, and returns its answer and the run's notices.
func (w *world) told(script string, options Options) (answer, notices string) {
	w.Helper()
	r := w.start(script, options)
	answer, err := r.Turn(w.Context(), "go")
	w.check(err)
	w.check(r.End(nil))
	for _, notice := range eventsOf[*journal.Notice](w, r) {
		notices += notice.Text + "\n"
	}
	return answer, notices
}

func (w *world) wantNotIn(got string, texts ...string) {
	w.Helper()
	for _, text := range texts {
		if strings.Contains(got, text) {
			w.Errorf("%q is in %q", text, got)
		}
	}
}

const showPrompt = "task *\n= {system}"

func TestWhichInstructionsGoIntoThePrompt(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "private")
	for name, c := range map[string]struct {
		files        tree
		want, notice string
	}{
		"AGENTS.md first": {files: tree{"AGENTS.md": "shown", "CLAUDE.md": "HIDDEN"}, want: "AGENTS.md\nshown"},
		"else CLAUDE.md":  {files: tree{"AGENTS.md": "\n", "CLAUDE.md": "shown"}, want: "CLAUDE.md\nshown"},
		"a link":          {files: tree{"AGENTS.md": "-> ROOT/a/b", "a/b": "shown"}, want: "AGENTS.md\nshown"},
		"imports": {want: "from a/c.md\nshown @../CLAUDE.md", files: tree{
			"CLAUDE.md": "See @a/b.md. `x @d` @.env @me\n```\n@d\n```", "a/b.md": "@c.md",
			"a/c.md": "shown @../CLAUDE.md", "d": "HIDDEN", ".env": "HIDDEN",
		}},
		"a secret's value": {files: tree{"AGENTS.md": "use hush-token"}, want: "use [redacted]"},
		"a link out":       {files: tree{"AGENTS.md": "-> " + outside}, notice: "leads out of the workspace"},
		"a masked file":    {files: tree{"AGENTS.md": "-> .env", ".env": "HIDDEN"}, notice: "it is masked"},
		"a masked directory": {
			files: tree{"CLAUDE.md": "-> .ssh/a", ".ssh/a": "HIDDEN"}, notice: "CLAUDE.md is left out",
		},
		"git's own files": {files: tree{"AGENTS.md": "-> .git/a", ".git/a": "HIDDEN"}, notice: "it is masked"},
		"a directory":     {files: tree{"AGENTS.md/a": "HIDDEN"}, notice: "not a regular file"},
		"too much": {
			files: tree{"AGENTS.md": "@b " + strings.Repeat("a", 64<<10-7), "b": "keptHIDDEN"},
			want:  "kept\n[The file goes on.", notice: "64 KiB of instructions at once, and not the end of b",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.check(os.WriteFile(outside, []byte("HIDDEN"), 0o600))
			for file, content := range c.files {
				c.files[file] = strings.Replace(content, "ROOT", w.dir, 1)
			}
			w.lay(w.dir, c.files)
			system, notices := w.told(showPrompt, Options{Secrets: Secrets{Values: []string{"hush-token"}}})
			w.wantIn(system, c.want)
			w.wantIn(notices, c.notice)
			w.wantNotIn(system, "HIDDEN")
		})
	}
}

func TestDeeperInstructionsComeOnceWithAResult(t *testing.T) {
	w := newWorld(t)
	w.lay(w.dir, tree{
		"AGENTS.md": "ROOT", "a/AGENTS.md": "A", "a/b/CLAUDE.md": "B", "a/b/c/file": "",
		"same/AGENTS.md": "-> ../AGENTS.md", ".gitignore": "deps/", "deps/x/AGENTS.md": "STRANGER",
	})
	got, _ := w.told("task *\n$ true same deps/x/y\n$ true --file=a/b/c/file\n$ true a\n= {1}|{2}|{3}", Options{})
	want := "(no output)|(no output)\n[the project has further instructions for where you are working]\n\n" +
		"# Instructions for a/, from a/AGENTS.md\nA\n\n# Instructions for a/b/, from a/b/CLAUDE.md\nB|(no output)"
	if got != want {
		t.Errorf("the results are %q, want %q", got, want)
	}
}

func TestSiblingsGetTheSamePromptWhateverHasChanged(t *testing.T) {
	w := newWorld(t)
	w.lay(w.dir, tree{"AGENTS.md": "first", "src/x/a b.go": "", "src/x/sub/deep": "", ".ssh/key": ""})
	r := w.start("task go\n$ agent one; echo second >AGENTS.md; echo >new; agent two\ntask *\n= done", Options{})
	w.turn(r, "go")
	w.check(r.End(nil))
	starts := eventsOf[*journal.AgentStart](w, r)
	if len(starts) != 3 || starts[1].System != starts[2].System {
		t.Fatalf("the prompts of %d agents differ", len(starts))
	}
	w.wantIn(starts[2].System, "\nfirst\n", "./: .ssh/ AGENTS.md src/\nsrc/x/: \"a b.go\" sub/\n\n")
}

func skill(name, description string) string {
	return fmt.Sprintf("---\nname: %s\ndescription: %s\n---\nBODY", name, description)
}

func TestSkillsOfTheProjectAndTheUser(t *testing.T) {
	w, home := newWorld(t), t.TempDir()
	w.lay(w.dir, tree{
		".agents/skills/release/SKILL.md": skill("release", "The project's."), ".agents/skills/README.md": "",
		".claude/skills/release": "-> ../../.agents/skills/release", ".claude/skills/bare/SKILL.md": "BODY",
		"dev/SKILL.md": skill("dev", "Under way."),
	})
	w.lay(home, tree{
		"skills/release/SKILL.md": skill("release", "SHADOWED"), "skills/pdf": "-> ../dotfiles/pdf",
		"skills/dev": "-> " + w.dir + "/dev", "private": "HIDDEN",
		"dotfiles/pdf/SKILL.md": skill("pdf", "Reads PDFs."), "dotfiles/pdf/scripts/run": "script",
		"dotfiles/pdf/.env": "HIDDEN", "dotfiles/pdf/id_rsa": "HIDDEN", "dotfiles/pdf/out": "-> " + home + "/private",
		"skills/huge/SKILL.md": skill("huge", "Large."), "skills/huge/data": strings.Repeat("x", 16<<20),
	})
	system, notices := w.told(showPrompt, Options{Skills: []string{home + "/skills", home + "/missing"}})
	w.wantIn(system, fmt.Sprintf("- dev (%q): Under way.\n- pdf (%q): Reads PDFs.\n- release (%q): The project's.\n",
		w.dir+"/dev/SKILL.md", "/.nestbox/skills/pdf/SKILL.md", w.dir+"/.agents/skills/release/SKILL.md"))
	w.wantNotIn(system, "BODY", "SHADOWED", "huge")
	w.wantIn(notices, "bare/SKILL.md is left out: it must begin", "huge/SKILL.md is left out: a skill may have")
	w.wantNotIn(notices, "README")

	copied := filepath.Join(w.volumes.Dir, mounts.Skills().Source, "pdf")
	var names []string
	entries, err := os.ReadDir(copied)
	w.check(err)
	for _, entry := range entries {
		names = append(names, entry.Type().String()[:1]+entry.Name())
	}
	if got := strings.Join(names, " "); got != "-SKILL.md Lout dscripts" {
		t.Errorf("the copy holds %s", got)
	}
}
