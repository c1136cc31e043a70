package dockerfile

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// project makes the files, each of which holds its own name.
func project(t *testing.T, names string) string {
	dir := t.TempDir()
	for name := range strings.FieldsSeq(names) {
		write(t, filepath.Join(dir, name), name)
	}
	return dir
}

func write(t *testing.T, path, text string) {
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o600))
}

func job(t *testing.T, dir, text string) Job {
	j := Job{Build: Build{Path: dir + "/Dockerfile", Text: text, Context: dir}}
	var err error
	j.Files, err = j.List(t.Context(), func(path string) bool { return filepath.Base(path) == ".env" })
	check(t, err)
	return j
}

// sent returns the names of the files in a job's archive, without directories and the Dockerfile.
func sent(t *testing.T, j Job) string {
	var archive bytes.Buffer
	check(t, j.Files.WriteTar(&archive, j.Build, nil))
	var names []string
	for r := tar.NewReader(&archive); ; {
		header, err := r.Next()
		if err == io.EOF {
			return strings.Join(names[:len(names)-1], " ")
		}
		check(t, err)
		if header.Typeflag != tar.TypeDir {
			names = append(names, header.Name)
		}
	}
}

func TestTheContextHoldsOnlyWhatIsRead(t *testing.T) {
	dir := project(t, "a.txt b.txt .env src/.env src/x.go src/deep/y.go")
	check(t, syscall.Mkfifo(dir+"/src/fifo", 0o600))
	const all, src = "a.txt b.txt src/deep/y.go src/x.go", "src/deep/y.go src/x.go"
	for text, want := range map[string]string{
		"RUN cat a.txt":                          "",
		"COPY . .":                               all,
		"copy --chown=1 ./a.txt /b.txt /to/":     "a.txt b.txt",
		"COPY *.txt .env* /":                     "a.txt b.txt",
		`ADD ["src/deep", "/x"]`:                 "src/deep/y.go",
		"COPY \\\n# why\n\n  s*/*.go \\  \n  /x": "src/x.go",
		"# escape=`\nCOPY a.txt `\n /x":          "a.txt",
		"COPY ../../src/ /":                      src,
		"COPY src/$NAME /":                       src,
		"COPY --parents src/**/y.go /":           src,
		"COPY --from=other a.txt /":              "",
		"ADD https://a.example/a.txt /":          "",
		"RUN <<EOF\nCOPY . .\nEOF\nCOPY b.txt /": "b.txt",
		"RUN echo $((1 << 2)) '<<X'\nCOPY src /": src,
		"COPY <<-'A' a.txt /\n\tCOPY . .\n\tA":   "a.txt",
		"RUN --mount=target=/x ls":               all,
		"RUN --mount=type=cache,target=/c --mount=type=bind,source=b.txt,target=/b ls": "b.txt",
	} {
		if got := sent(t, job(t, dir, text)); got != want {
			t.Errorf("%q sends %q, want %q", text, got, want)
		}
	}
}

func TestDockerignore(t *testing.T) {
	dir := project(t, "a.txt build/big build/keep sub/a.txt")
	for _, text := range []string{
		".dockerignore\n/a.txt\n# build/keep\nbuild\n!build/keep\n",
		"\ufeff.dockerignore\r\na.txt \r\nbuild/\r\n!**/keep",
	} {
		write(t, dir+"/.dockerignore", text)
		if got := sent(t, job(t, dir, "COPY . .")); got != "build/keep sub/a.txt" {
			t.Errorf("%q leaves %q", text, got)
		}
	}
	write(t, dir+"/Dockerfile.dockerignore", "*\n!a.txt")
	if got := sent(t, job(t, dir, "COPY . .")); got != "a.txt" {
		t.Errorf("the Dockerfile's own file leaves %q", got)
	}
}

func TestLinksAreSentAsLinks(t *testing.T) {
	dir, outside := project(t, "real/file"), project(t, "private")
	check(t, os.Symlink(outside, dir+"/out"))
	check(t, os.Symlink("real", dir+"/in"))
	// The engine resolves a link within the context, so it needs what the link leads to.
	if got := sent(t, job(t, dir, "COPY in/file out/private /")); got != "in out real/file" {
		t.Errorf("got %q", got)
	}
}

func TestNamesAndTrustFollowTheFiles(t *testing.T) {
	dir := project(t, "app/run.sh app/.env notes")
	const text = "COPY app /app"
	first := job(t, dir, text)
	exact, latest := first.Names()
	after := func(name string) (sameImage, mayBuild bool) {
		write(t, filepath.Join(dir, name), "changed")
		j := job(t, dir, text)
		j.Trusted = first.Files.Digest()
		nowExact, nowLatest := j.Names()
		if nowLatest != latest {
			t.Errorf("after a change to %s the last image cannot be found", name)
		}
		return nowExact == exact, j.MayBuild()
	}
	if same, may := after("notes"); !same || !may {
		t.Error("a file that is not copied counts")
	}
	if same, _ := after("app/.env"); !same {
		t.Error("a secret is in the image's name")
	}
	if same, may := after("app/run.sh"); same || may {
		t.Error("a file that is copied does not count")
	}
	if err := first.Files.WriteTar(io.Discard, first.Build, nil); err == nil {
		t.Error("a file that changed after it was listed is sent")
	}
}

func TestImages(t *testing.T) {
	const text = `ARG V=1 REGISTRY
ARG BASE="debian:${V}"
FROM --platform=$BUILDPLATFORM ${REGISTRY:-a.example}/go:$V AS Build
FROM unused AS docs
FROM $BASE AS base
RUN --mount=type=bind,from=tools,target=/t true
FROM scratch
COPY --from=build /a /a
COPY --from=2 /b /b
COPY --from=uv:latest /uv /uv`
	for target, want := range map[string]string{
		"": "a.example/go:2 debian:2 tools uv:latest", "base": "debian:2 tools", "docs": "unused", "none": "",
	} {
		got := Build{Text: text, Target: target, Args: map[string]string{"V": "2"}}.Images()
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("the target %q needs %q, want %s", target, got, want)
		}
	}
}

func TestOlderSyntaxKeepsEachInstructionOnItsLine(t *testing.T) {
	b := Build{Text: "# syntax=docker/dockerfile:1\n# escape=\\\nFROM a\n" +
		"RUN cat <<A >x\n$y\nA\nCOPY <<'B' /b\n$y\nB\nUSER u"}
	if image, isDockers := b.Syntax(); image != "docker/dockerfile:1" || !isDockers {
		t.Errorf("the syntax is %q, %v", image, isDockers)
	}
	b, holder, files, err := b.WithoutSyntax().WithoutHeredocs()
	check(t, err)
	lines := strings.Split(b.Text, "\n")
	if lines[0] != `# escape=\` || lines[2] != "FROM a" || lines[6] != "COPY --from="+holder+" heredocs/7/B /b" ||
		lines[9] != "USER u" || files["heredocs/4/script"] != "cat <<A >x\n$y\nA\n" ||
		files["heredocs/7/B"] != "$y\n" {
		t.Errorf("got %q with %q", lines, files)
	}
	for _, text := range []string{"COPY <<B /b\n$y\nB", "COPY <<B file /b/\nB"} {
		if _, _, _, err := (Build{Text: text}).WithoutHeredocs(); err == nil {
			t.Errorf("%q is not refused", text)
		}
	}
}

func TestContextFor(t *testing.T) {
	root := project(t, "go.mod docker/entry.sh")
	for text, want := range map[string]string{"": "/docker", "COPY entry.sh /": "/docker", "COPY go.* docker /": ""} {
		if got := ContextFor(root+"/docker/Dockerfile", text, root); got != root+want {
			t.Errorf("%q has the context %s", text, got)
		}
	}
}
