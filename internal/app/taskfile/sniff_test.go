package taskfile

import (
	"strings"
	"testing"
)

func TestOnlyTasksAreRun(t *testing.T) {
	const lines, stops = "each line is a task", "--format lines"
	for _, c := range []struct {
		Options
		text, want string
	}{
		{Options{Name: "t.txt"}, "Rename the job, task, and worker classes\nAdd tests for add, sub, and mul", lines},
		{Options{}, "Rename the job; task; then stop\nAdd a; b; then stop", lines},
		{Options{}, "Rename job, task, worker.\nTest add, sub, mul.", lines},
		{Options{}, "Rename the job, task, worker classes\nAdd tests", lines},
		{Options{}, "Fix it\nRename the job, task, worker classes\nAdd a, b, c", lines},
		{Options{Shell: true}, "ps -o pid,command\nls", lines},
		{Options{Shell: true}, "ls | file\necho a", lines},
		{Options{Template: "{}"}, "job\ntask\nworker", lines},
		{Options{}, "#12 is a crash: fix it\nAdd this:", lines},
		{Options{Shell: true}, "# build\nmake", lines},
		{Options{Format: "lines"}, "# Later", lines},
		{Options{Template: "{}"}, "a,b\nc,d", lines},

		{Options{}, "\n\nid, task\n1, Fix it", "Fix it"},
		{Options{}, "File name, Task\na.go, Fix it", "Fix it"},
		{Options{}, "id, task, owner\n1, Fix it, ops", "Fix it"},
		{Options{}, "Due date,task\nMay,Fix it", "Fix it"},
		{Options{}, "Day of the week\ttask\nMay\tFix it", "Fix it"},
		{Options{}, "\"Day of the week\",\"task\"\nMay,Fix it", "Fix it"},
		{Options{Format: "csv"}, "job, task, and worker\na, Fix it, b", "Fix it"},

		{Options{}, "Rename the job, task, worker classes\nAdd tests for add, sub, mul", stops},
		{Options{}, "Rename job, task, worker\nTest add, sub, mul", stops},
		{Options{}, "Rename job,task,worker classes\nAdd tests for add,sub,mul", stops},
		{Options{}, "id,description\n1,Fix it\n2,Fix this, too", stops},
		{Options{Name: "t.csv"}, "Rename the job, task, and worker\nTest add, sub, and mul", stops},
		{Options{}, "refactor, task, cleanup\nadd, sub, mul", stops},
		{Options{}, "Fix it\n# Later\nTest it", stops},
		{Options{Template: "Fix {}"}, "\nFiles:\na.go", stops},
		{Options{}, "Tasks of May\n\nid,task\n1,Fix it", stops},
		{Options{}, "Tasks of May\n\ntask\nFix it", stops},
		{Options{}, "| id | task |\n|---|---|\n| 1 | Fix it |", stops},
		{Options{Template: "Port {}"}, "name;owner\napi;ops", stops},
	} {
		tasks, err := readTasks(strings.NewReader(c.text), c.Options)
		got := strings.Join(tasks, "\n")
		switch {
		case c.want == stops && err != nil && strings.Contains(err.Error(), stops):
		case c.want == lines && got == c.text, got == c.want:
		default:
			t.Errorf("%q gives %q, %v; want %s", c.text, tasks, err, c.want)
		}
	}
}
