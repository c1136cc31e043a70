package dockerhost

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/docker/docker/api/types/registry"
)

const (
	layerStream = `{"status":"Pulling fs layer","progressDetail":{},"id":"aa"}
{"status":"Downloading","progressDetail":{"current":5,"total":10},"id":"aa"}
{"status":"Pull complete","progressDetail":{},"id":"aa"}
`
	goodStream = layerStream + `{"status":"Status: Downloaded newer image for tool:1"}`
)

// pulling connects to an engine that answers a pull with status and body. The
// channel gets the login of each pull.
func (w world) pulling(status int, body string) (*Engine, <-chan *registry.AuthConfig) {
	logins := make(chan *registry.AuthConfig, 1)
	f := newEngine()
	f.other = func(rw http.ResponseWriter, r *http.Request) {
		login, _ := registry.DecodeAuthConfig(r.Header.Get(registry.AuthHeader))
		logins <- login
		rw.WriteHeader(status)
		_, _ = io.WriteString(rw, body)
	}
	w.serveUnix("default.sock", f)
	return w.connect(), logins
}

func TestPullPrintsPlainLines(t *testing.T) {
	e, _ := newWorld(t).pulling(http.StatusOK, goodStream)
	var out strings.Builder
	must(t, e.Pull(t.Context(), "tool:1", &out))
	if want := "Pulling tool:1\naa: Pull complete\nDownloaded newer image for tool:1\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestPullDrawsBarsAtATerminal(t *testing.T) {
	t.Setenv("TERM", "xterm")
	e, _ := newWorld(t).pulling(http.StatusOK, layerStream+`{"error":"no space left on device"}`)
	screen, terminal, err := pty.Open()
	must(t, err)
	defer func() { _ = screen.Close() }()
	must(t, pty.Setsize(terminal, &pty.Winsize{Rows: 24, Cols: 160}))
	shown := make(chan []byte, 1)
	go func() {
		data, _ := io.ReadAll(screen)
		shown <- data
	}()

	err = e.Pull(t.Context(), "tool:1", terminal)
	must(t, terminal.Close())
	wantError(t, err, "docker system df")
	if got := string(<-shown); !strings.Contains(got, "====>") {
		t.Errorf("no bar in %q", got)
	}
}

func TestPullFailures(t *testing.T) {
	for name, c := range map[string]struct {
		status       int
		body, remedy string
	}{
		"private":       {http.StatusNotFound, "pull access denied", "`docker login registry.invalid`"},
		"no such tag":   {http.StatusNotFound, "manifest unknown", "name and tag"},
		"offline":       {http.StatusInternalServerError, "no such host", "can reach registry.invalid"},
		"in the stream": {http.StatusOK, layerStream + `{"errorDetail":{"message":"toomanyrequests"}}`, "wait"},
		"platform":      {http.StatusOK, `{"error":"no matching manifest for linux/arm64"}`, "architecture"},
		"cut short":     {http.StatusOK, layerStream + `{"sta`, "broke off"},
	} {
		t.Run(name, func(t *testing.T) {
			e, _ := newWorld(t).pulling(c.status, c.body)
			err := e.Pull(t.Context(), "registry.invalid/tool", nil)
			wantError(t, err, "cannot pull registry.invalid/tool", c.remedy)
			wantError(t, e.Pull(t.Context(), "Not A Name", nil), "not an image reference")
		})
	}
}

func TestPullSendsOnlyThatRegistrysLogin(t *testing.T) {
	w := newWorld(t)
	w.write("config.json", `{
		"auths": {"https://index.docker.io/v1/": {"auth": "aHViOnB3"}, "file.invalid:5000": {"auth": "ZmlsZTpwdw=="}},
		"credHelpers": {"helper.invalid": "fake", "broken.invalid": "absent"}}`)
	w.write("docker-credential-fake", "#!/bin/sh\nread -r host\necho '{\"Username\":\"helper\",\"Secret\":\"pw\"}'\n")
	e, logins := w.pulling(http.StatusOK, goodStream)
	for ref, want := range map[string]string{
		"tool":                   "hub:pw",
		"file.invalid:5000/tool": "file:pw",
		"helper.invalid/tool":    "helper:pw",
		"other.invalid/tool":     ":",
		"broken.invalid/tool":    ":",
	} {
		must(t, e.Pull(t.Context(), ref, nil))
		if login := <-logins; login.Username+":"+login.Password != want {
			t.Errorf("%s was pulled as %+v, want %s", ref, login, want)
		}
	}
}

func TestFailedPullNamesABrokenHelper(t *testing.T) {
	w := newWorld(t)
	w.write("config.json", `{"credsStore":"absent"}`)
	e, _ := w.pulling(http.StatusUnauthorized, "unauthorized")
	wantError(t, e.Pull(t.Context(), "tool", nil), "docker-credential-absent", "`docker login`")
}
