package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	goPackages = 8
	// The tests import much of the standard library, which a task with a cold cache would have to compile.
	goTestFile = `package p

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestReply(t *testing.T) {
	reply := httptest.NewRecorder()
	http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { json.NewEncoder(w).Encode(%d) }).
		ServeHTTP(reply, httptest.NewRequest("GET", "/", nil))
	if reply.Body.String() != "%[1]d\n" {
		t.Error(reply.Body)
	}
}
`
	// Go sets the time of each cache entry that it uses and that is over an hour old, which an overlay makes costly.
	ageCache = `find "$(go env GOCACHE)" -type f -exec touch -d '2 hours ago' {} +`
)

// goTests runs each package's tests as a task of a map, and on the bare host. Both sides have a warm cache of their
// own, and use the module at the same path, which is part of the cache's keys.
func (b *bench) goTests() error {
	heading(fmt.Sprintf("%d go test tasks, 2 at a time, with a warm cache; whole process", goPackages))
	dir, err := b.goModule()
	if err != nil {
		return err
	}
	run := func(argv ...string) (outcome, error) { return b.execute(dir, nil, argv...) }
	onBothSides := func(script string) error {
		_, hostErr := run("sh", "-c", script)
		_, err := run(b.program, "exec", "--timeout", "off", "--", "sh", "-c", script)
		return errors.Join(hostErr, err)
	}
	if err := onBothSides("go test ./..."); err != nil {
		return err
	}
	var ours, theirs series
	for range b.rounds {
		if err := onBothSides(ageCache + "; sync"); err != nil {
			return err
		}
		mapped, err := run(b.program, "map", "tasks.txt", "--exec", "-j", "2")
		if err != nil {
			return err
		}
		bare, err := run("sh", "-c", "xargs -P2 -I{} sh -c {} <tasks.txt")
		if err != nil {
			return err
		}
		ours, theirs = append(ours, mapped.took.Seconds()), append(theirs, bare.took.Seconds())
	}
	ours.print("nestbox map --exec -j 2", "s")
	theirs.print("xargs -P2", "s")
	b.atMost("ratio of medians", ours.median()/theirs.median(), 3)
	return nil
}

// goModule returns a repository with a Go module, and a task for each of its packages.
func (b *bench) goModule() (string, error) {
	dir := b.dir + "/module"
	b.cached = append(b.cached, dir)
	files := map[string]string{"go.mod": "module bench\n\ngo 1.21\n"}
	var tasks strings.Builder
	for i := range goPackages {
		files[fmt.Sprintf("p%d/p_test.go", i)] = fmt.Sprintf(goTestFile, i)
		// Without -count, Go would answer from its cache of results.
		fmt.Fprintf(&tasks, "go test -count=1 ./p%d\n", i)
	}
	files["tasks.txt"] = tasks.String()
	for name, text := range files {
		path := filepath.Join(dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
		if err != nil {
			return "", err
		}
	}
	return dir, b.commitAll(dir)
}
