package taskfile

import (
	"io"
	"reflect"
	"strings"
	"testing"
)

func readTasks(r io.Reader, o Options) (tasks []string, err error) {
	rows, err := Read(r, o)
	for _, row := range rows {
		tasks = append(tasks, row.Task)
	}
	return tasks, err
}

func TestEachFieldQuotesAValueInItsOwnWay(t *testing.T) {
	options := Options{
		Template: "Port {name}", Until: "go test ./{name}/... && find . -exec wc {{}} +", Branch: "port/{id}",
		Protect: []string{"{name}/**/*_test.go", "*.{yml,yaml}"},
	}
	want := []Row{{
		Task: "Port it's [a]*", Until: `go test ./'it'\''s [a]*'/... && find . -exec wc {} +`, Branch: "port/7",
		Protect: []string{`it's \[a\]\*/**/*_test.go`, "*.{yml,yaml}"},
	}}
	for _, text := range []string{"ID;Name\r\n7;it's [a]*\r\n", `{"name": "it's [a]*", "id": 7}`} {
		if got, err := Read(strings.NewReader(text), options); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func TestOnlyTheCheckNeedsAValue(t *testing.T) {
	got, err := Read(strings.NewReader("pkg\na\n"), Options{Template: "Fix the tests", Until: "go test ./{pkg}"})
	if want := []Row{{Task: "Fix the tests", Until: "go test ./'a'"}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnErrorNamesItsFlag(t *testing.T) {
	for want, options := range map[string]Options{
		`no column "nme"`:                   {Branch: "port/{nme}"},
		"--until: no quoting keeps":         {Until: "sh -c 'go test {name}'"},
		"line 2: --until: {name} is empty":  {Until: "go test ./{name}/..."},
		"--protect has {name}, but plain":   {Protect: []string{"{name}/*"}, Format: "lines"},
		"every task would be the same; put": {Template: "Fix it", Branch: "fix/{task}"},
	} {
		_, err := Read(strings.NewReader("task,name\nfix,\n"), options)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", options, err, want)
		}
	}
}
