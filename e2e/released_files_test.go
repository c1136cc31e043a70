package e2e

import (
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// These tests give today's nestbox the files that the release wrote. released_record_test.go shows how it wrote them.

// object is a JSON object. The tests decode with it, and not with nestbox's types, which could change with the format.
type object = map[string]any

func jsonLines(t testing.TB, text string) []object {
	t.Helper()
	var objects []object
	for line := range strings.Lines(text) {
		var decoded object
		check(t, json.Unmarshal([]byte(line), &decoded))
		objects = append(objects, decoded)
	}
	return objects
}

// columns prints the named fields of each object, one object a line.
func columns(objects []object, names ...string) string {
	var table strings.Builder
	for _, o := range objects {
		var cells []string
		for _, name := range names {
			cells = append(cells, fmt.Sprint(o[name]))
		}
		table.WriteString(strings.Join(cells, " | ") + "\n")
	}
	return table.String()
}

func onlyMatch(t testing.TB, pattern string) string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) != 1 {
		t.Fatalf("%s matches %q, want one file", pattern, paths)
	}
	path, err := filepath.Abs(paths[0])
	check(t, err)
	return path
}

const journalPattern = "runs/*/events.jsonl"

func (f fixture) journal(t testing.TB) string { return onlyMatch(t, f.path("state", journalPattern)) }

func TestReleasedJournalsVerify(t *testing.T) {
	t.Parallel()
	w := worldWithoutEngine(t, tempDir(t))
	for f := range scenarios {
		events := jsonLines(t, contentOf(t, f.journal(t)))
		out, _ := w.run(0, "verify", "--json", f.journal(t))
		wantText(t, "the verdict on "+string(f), columns(jsonLines(t, out), "intact", "ending", "lines", "last_hash"),
			fmt.Sprintf("true | ended | %d | %s\n", len(events), events[len(events)-1]["hash"]))
	}
	w.write("changed", strings.Replace(contentOf(t, treeFixture.journal(t)), `"kind":"agent"`, `"kind":"exec"`, 1))
	out, _ := w.run(1, "verify", "changed")
	wantAll(t, out, "line 1 was changed")
}

func TestReleasedRunIsListedLoggedAndReported(t *testing.T) {
	w := treeFixture.restore(t)
	out, _ := w.run(0, "runs", "--json")
	wantText(t, "the list", columns(jsonLines(t, out), "kind", "task", "status", "commands", "refused"),
		"agent | tidy up | ok | 5 | 1\n")

	out, _ = w.run(0, "log", "--json")
	wantText(t, "the log", columns(jsonLines(t, out), "agent", "command", "tier", "decision", "exit_code"),
		`root | agent delegate; agent --private summarize | low | run | 0
1 | agent read | low | run | 0
1.1 | cat greeting | low | run | 0
2 | echo all is well >summary | medium | run | 0
root | rm -rf notes | high | refused | <nil>
root | echo world >>greeting; mv draft final; cat .kube/config; exit 3 | medium | run | 3
`)

	out, _ = w.run(0, "report", "-o", "-")
	wantAll(t, html.UnescapeString(out), "tidy up", "5 commands, 1 refused", "3 subagents", "cat greeting",
		"wrote the summary", "rm -rf notes", "+world")
}

func TestReleasedRunIsDiffedAndUndone(t *testing.T) {
	w := treeFixture.restore(t)
	out, _ := w.run(0, "diff")
	wantAll(t, out, "+++ b/greeting\n@@ -1 +1,2 @@\n hello\n+world\n", "rename from draft\nrename to final\n",
		"+++ b/summary\n@@ -0,0 +1 @@\n+all is well\n")
	out, _ = w.run(0, "diff", "--agent", "2")
	if !strings.Contains(out, "+all is well\n") || strings.Contains(out, "greeting") {
		t.Errorf("the private subagent's patch is:\n%s", out)
	}

	w.write("greeting", "the user's edit\n")
	w.run(4, "undo")
	w.holds("summary", "all is well\n")
	w.write("greeting", "hello\nworld\n")
	w.normalizeWorkspace()

	w.run(0, "undo")
	for name, content := range treeFiles {
		w.holds(name, content)
	}
	w.lacks("final", "summary")

	// This takes the undo back, from objects that today's nestbox has added to the release's store.
	w.run(0, "undo")
	w.holds("greeting", "hello\nworld\n")
	w.lacks("draft")
}

func TestReleasedRunIsUndoneToAStep(t *testing.T) {
	w := treeFixture.restore(t)
	w.run(0, "undo", "--to", "1")
	w.holds("summary", "all is well\n")
	w.holds("greeting", "hello\n")
	w.lacks("final")
}

func TestReleasedReviewIsApplied(t *testing.T) {
	w := reviewFixture.restore(t)
	out, _ := w.run(0, "diff")
	wantAll(t, out, "-one\n+ONE\n", "+++ b/made\n")

	w.writeFiles(map[string]string{"lines": "mine\ntwo\nthree\n"})
	w.run(4, "apply")
	w.lacks("made")

	w.writeFiles(map[string]string{"lines": "one\ntwo\nTHREE\n"})
	w.run(0, "apply")
	w.holds("lines", "ONE\ntwo\nTHREE\n")
	w.holds("made", "new\n")
}

func TestReleasedReviewResumesOnItsKeptChanges(t *testing.T) {
	w := reviewFixture.restoreWithEngine(t)
	w.model("task look\n$ cat made; head -1 lines")
	w.command("resume", "look").start().exits(0).printed("new\nONE\n")
	w.lacks("made")
}

func TestReleasedRunResumesWithItsHistoryAndPolicy(t *testing.T) {
	w := treeFixture.restoreWithEngine(t)
	w.command("resume").start().exits(0).printed(treeAnswer)

	w.model("task more\n$ rm -rf notes\n$ cat summary\n= {messages} messages: {all}")
	w.env = append(w.env, "NESTBOX_APPROVE=high")
	out, _ := w.run(0, "resume", "more")
	// The system prompt, the release's eight messages, the new task, and two calls with their results.
	wantAll(t, out, "14 messages: [refused, and not run", "all is well\n")
	w.holds("notes/todo", "keep this\n")
}

func TestReleasedMapResumesOnlyItsUnfinishedTask(t *testing.T) {
	w := mapFixture.restoreWithEngine(t)
	reply, err := scripted.Parse(mapScript)
	check(t, err)
	var requests atomic.Int64
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		requests.Add(1)
		return reply(c)
	})
	out, _ := w.run(0, "resume")
	wantText(t, "the result", columns(jsonLines(t, out), "status", "answer"), "ok | did a\nok | did b\nok | did c\n")
	if requests.Load() != 2 {
		t.Errorf("the model got %d requests, want the 2 of task b", requests.Load())
	}
	for _, name := range []string{"a", "b", "c"} {
		w.holds(name, name+"\n")
	}
}

func TestReleasedRunReplaysAndExtendsItsAuditLog(t *testing.T) {
	w := newWorld(t)
	w.writeFiles(treeFiles)
	released := contentOf(t, treeFixture.path("state", "audit.jsonl"))
	w.write(w.auditLog(), released)
	w.command("run", "--replay", treeFixture.journal(t), "--image", containertest.Busybox(t), "--approve", "medium",
		"--log-path", w.auditLog()).start().exits(0).printed(treeAnswer)
	w.holds("greeting", "hello\nworld\n")
	w.holds("summary", "all is well\n")
	w.holds("notes/todo", "keep this\n")

	added, kept := strings.CutPrefix(contentOf(t, w.auditLog()), released)
	if !kept {
		t.Fatal("the release's records have changed")
	}
	fields := strings.Fields("v type agent parent command intent tier reasons decision by why profile exit_code")
	wantText(t, "the added log", columns(jsonLines(t, added), fields...), columns(jsonLines(t, released), fields...))
	wantFields(t, added, released)
}

func TestReleasedSavedCommandRuns(t *testing.T) {
	w := savedFixture.restoreWithEngine(t)
	out, stderr := w.run(0, "ask", "--saved", "count")
	wantText(t, "the output", out, "3\n")
	wantAll(t, stderr, "wc -l <lines", "wc counts them")
}

func TestReleasedMasksFollowAMovedFile(t *testing.T) {
	w := treeFixture.restoreWithEngine(t)
	check(t, os.Rename(filepath.Join(w.workspace, ".kube"), filepath.Join(w.workspace, "plain")))
	// The file is known by its inode, which no copy can keep. That number alone is replaced.
	info, err := os.Stat(filepath.Join(w.workspace, "plain/config"))
	check(t, err)
	masks := onlyMatch(t, filepath.Join(w.stateDir(), "workspaces/*/masks.json"))
	inode := fmt.Sprint(`"inode":`, info.Sys().(*syscall.Stat_t).Ino)
	w.write(masks, regexp.MustCompile(`"inode":\d+`).ReplaceAllString(contentOf(t, masks), inode))
	w.command("exec", "--", "cat", "plain/config").start().exits(0).printed("")

	check(t, os.Remove(masks))
	w.command("exec", "--", "cat", "plain/config").start().exits(0).printed(treeFiles[".kube/config"])
}

func TestReleasedOpaqueFieldsGoBackToTheProvider(t *testing.T) {
	t.Parallel()
	for f, d := range map[fixture]dialect{chatFixture: chatDialect, responsesFixture: responsesDialect} {
		t.Run(string(f), func(t *testing.T) {
			w := f.restoreWithEngine(t)
			requests := d.serve(w)
			w.command(append([]string{"resume", "more"}, d.flags...)...).start().exits(0).printed("done\n")
			if sent := jsonLines(t, requests.String()); len(sent) != 1 {
				t.Errorf("the model got %d requests, want 1", len(sent))
			}
			for field, value := range d.opaque {
				wantAll(t, requests.String(), fmt.Sprintf("%q:%q", field, value))
			}
		})
	}
}

// Programs read the journal, so the same run must still write every field that the release wrote.
func TestReleasedFieldsAreStillWritten(t *testing.T) {
	t.Parallel()
	for _, f := range []fixture{treeFixture, reviewFixture, mapFixture, savedFixture} {
		t.Run(string(f), func(t *testing.T) {
			w := newWorld(t)
			w.useFixtureSettings()
			scenarios[f](w)
			written := contentOf(t, onlyMatch(t, filepath.Join(w.stateDir(), journalPattern)))
			wantFields(t, written, contentOf(t, f.journal(t)))
		})
	}
}

// wantFields checks that the JSON lines of got have each field of the released ones, in the same type of record.
func wantFields(t testing.TB, got, released string) {
	t.Helper()
	have := fieldsOf(t, got)
	for _, field := range slices.Sorted(maps.Keys(fieldsOf(t, released))) {
		if !have[field] && !optionalField.MatchString(field) {
			t.Errorf("%s is no longer written", field)
		}
	}
}

// optionalField matches what depends on timing, or on the machine.
var optionalField = regexp.MustCompile(`^notice|\.duration_ms|^snapshot\.beside|^command\.(start\.user|end\.error)`)

// fieldsOf returns names such as "run.start.policy.approve (string)".
func fieldsOf(t testing.TB, lines string) map[string]bool {
	fields := map[string]bool{}
	var add func(path string, value any)
	add = func(path string, value any) {
		fields[fmt.Sprintf("%s (%T)", path, value)] = true
		switch value := value.(type) {
		case object:
			for name, field := range value {
				add(path+"."+name, field)
			}
		case []any:
			for _, item := range value {
				add(path+"[]", item)
			}
		}
	}
	for _, record := range jsonLines(t, lines) {
		add(fmt.Sprint(record["type"]), record)
	}
	return fields
}
