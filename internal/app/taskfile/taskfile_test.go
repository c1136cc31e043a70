package taskfile

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/run/prompt"
)

func TestFilesAsTheyAreSaved(t *testing.T) {
	want := []string{"Fix a, b", `Say "é"`}
	for _, c := range []struct{ name, template, text string }{
		{"t.txt", "", "\uFEFFFix\u00A0a, b \r\n\r\n\u00A0Say \"é\"\r\n\x1A"},
		{"-", "", "\xFF\xFEF\x00i\x00x\x00 \x00a\x00,\x00 \x00b\x00\r\x00S\x00a\x00y\x00 \x00\"\x00\xE9\x00\"\x00"},
		{"t.jsonl", "", "\"Fix a, b\"\n\n\uFEFF" + `{"id": 2, "Task": "Say \"\u00e9\""}`},
		{"-", "", "[\n \"Fix a, b\",\n {\"task\":\n \"Say \\\"é\\\"\"}\n]\n"},
		{"-", "{verb} {what}", `{"verb":"Fix","what":"a, b"}` + "\n" + `{"what":"\"é\"","verb":"Say"}`},
		{"t.CSV", "", "id,task\n1,\"Fix a, b\"\n2,\"Say \"\"é\"\"\"\n"},
		{"-", "", "id\ttask\n1\tFix a, b\n2\tSay \"é\"\n"},
		{"t.csv", "", "Task\n\nid; TASK ;;\n;;;\n1; Fix a, b ;;\nid; TASK ;;\n\"2\n\";Say \"é\"\n"},
		{"t.csv", "{verb} {the_object}", "sep=|\nMy list, of May||\nVerb|The object|\nFix|a, b|\nSay|\"\"\"é\"\"\"|"},
		{"t.csv", "{}", "Folders\n\"Fix a, b\"\nSay \"é\"\n"},
		{"t.csv", "{}", "file\n\"Fix a, b\"\nSay \"é\"\n"},
	} {
		got, err := readTasks(strings.NewReader(c.text), Options{Name: c.name, Template: c.template})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q, %v", c.text, got, err)
		}
	}
}

func TestTemplates(t *testing.T) {
	const others = ` ${n} {a,b} {1..3} x{2} {print} {print $1} { n } @{u} {{.Id}} {"k": 1}`
	for template, want := range map[string]string{
		"{} {N} {list}{none}": "{n} 1.50 [1,2]",
		"{{}} {{n}} {n}":      "{} {n} 1.50",
		`{"a":{n}}`:           `{"a":1.50}`,
		"{n}" + others:        "1.50" + others,
	} {
		const row = `{"task": "{n}", "n": 1.50, "list": [1, 2], "none": null}`
		got, err := readTasks(strings.NewReader(row), Options{Template: template})
		if err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("%q gives %q, %v", template, got, err)
		}
	}
}

func TestWithoutATemplateARowIsTheCommand(t *testing.T) {
	want := []string{"{ echo 'a'; } | cat", "[ -f {} ]"}
	for _, text := range []string{
		strings.Join(want, "\n"),
		"command\n" + strings.Join(want, "\n"),
		`{"command": "` + want[0] + `"} "` + want[1] + `"`,
	} {
		got, err := readTasks(strings.NewReader(text), Options{Shell: true})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func TestMessages(t *testing.T) {
	for _, c := range []struct{ name, template, text, want string }{
		{"-", "", " \n", "stdin: there are no tasks"},
		{"t.csv", "", "task\n", "t.csv: there are no tasks"},
		{"t.xlsx", "", "PK\x03\x04", "save the sheet as"},
		{"t", "", "a\ncaf\xe9\n", "line 2 is not UTF-8"},
		{"t", "Fix {}", "\x1b[32ma.go\x1b[0m", "line 1 has a terminal's colour codes"},
		{"t.csv", "", "Fix a,bug\nFix b,task\nFix c,bug", "line 2 looks like the header"},
		{"t", "Fix it", "a", "uses no value"},
		{"t.csv", "Fix {flie}", "id,file\n1,a", `did you mean "{file}"?`},
		{"t.csv", "Fix {}", "a.go\nb.go", "if this row is no header"},
		{"t.csv", "", "task,Task\na,b", "more than one column"},
		{"t.csv", "", "id,task\n\"1\n\",a\n2,b, c", "line 4: the row has 3 cells"},
		{"t.csv", "", "task,id\na,1\nExported in May", "line 3: the row has 1 of the 2 cells"},
		{"t.csv", "", "task\n\"a\nb\n", "line 2: a cell opens a quote"},
		{"t.csv", "", "task\n\"a\" b\n", "line 2: a cell goes on"},
		{"t.csv", "", "id,task\n1,\n", "line 2: the task is empty"},
		{"t.jsonl", "", "\"a\"\n{'task': 1}", "line 2: this is not JSON"},
		{"t.json", "", "[\"a\",\n", "stops before its end"},
		{"t.json", "", "[\"a\",\n{\"prompt\": \"b\"}]", `line 2: there is no field "task"`},
		{"t.jsonl", "", "[\"a\", \"b\"]\n[\"c\", \"d\"]", "line 1: more follows"},
		{"t.jsonl", "", `{"task": 1}`, "write it as a string"},
		{"t.jsonl", "", `"\u0000"`, "NUL"},
		{"t", "", strings.Repeat("a\n", MaxTasks+1), "line 10001: there are more than 10,000 tasks"},
		{"t", "", strings.Repeat(",", prompt.MaxTask+1), "line 1: the task is over the limit of 2 MiB"},
		{"t", "{}{}", strings.Repeat("a", prompt.MaxTask/2+1), "line 1: the task is over the limit of 2 MiB"},
		{"t", "{}" + strings.Repeat("a", 1<<20), strings.Repeat("a\n", 40), "together are over the limit of 32 MiB"},
	} {
		got, err := readTasks(strings.NewReader(c.text), Options{Name: c.name, Template: c.template})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q gives %.60q, %v; want %q", c.text, got, err, c.want)
		}
	}
	_, err := Read(rand.Reader, Options{})
	if err == nil || !strings.Contains(err.Error(), "the file is over the limit") {
		t.Errorf("an endless file gives %v", err)
	}
}
