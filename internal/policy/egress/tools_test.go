package egress

import (
	"archive/zip"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// shell runs real tools with Env and nothing of the user's own settings.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func newShell(t *testing.T, proxy string) *shell {
	if testing.Short() {
		t.Skip("real tools are slow to start")
	}
	dir := t.TempDir()
	home, _ := os.UserHomeDir()
	return &shell{t, dir, append(Env(proxy), "PATH="+os.Getenv("PATH"), "HOME="+dir, "RUSTUP_HOME="+home+"/.rustup",
		"GIT_CONFIG_NOSYSTEM=1", "PIP_CONFIG_FILE="+os.DevNull, "npm_config_globalconfig="+dir+"/none")}
}

func (s *shell) write(name, text string) {
	path := filepath.Join(s.dir, name)
	check(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(s.t, os.WriteFile(path, []byte(text), 0o644))
}

// run returns both streams and the exit code. It skips the test if the tool is not installed.
func (s *shell) run(line string) string {
	words := strings.Fields(line)
	if _, err := exec.LookPath(words[0]); err != nil {
		s.t.Skip(err)
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*testTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Dir, command.Env = s.dir, s.env
	output, _ := command.CombinedOutput()
	return fmt.Sprintf("%s[exit %d]", output, command.ProcessState.ExitCode())
}

// siteShell serves handler as example.com, the name in httptest's certificate, with and without TLS.
func siteShell(t *testing.T, handler http.HandlerFunc) (s *shell, proxy string) {
	t.Parallel()
	n := newFakeNet()
	n.names["example.com"] = publicIP
	n.site(t, handler)
	secure := httptest.NewTLSServer(handler)
	t.Cleanup(secure.Close)
	n.servers[publicIP+":443"] = secure.Listener.Addr().String()
	proxy = n.serve(t, Policy{Allow: rules(t, "example.com")})
	s = newShell(t, proxy)
	s.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"} {
		s.env = append(s.env, name+"="+s.dir+"/ca.pem")
	}
	return s, proxy
}

func TestCurl(t *testing.T) {
	s, proxy := siteShell(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "from ", r.Host) })
	for _, arguments := range []string{
		"http://example.com", "https://example.com", "-x socks5h://" + proxy + " https://example.com",
	} {
		contains(t, s.run("curl -sS "+arguments), "from example.com[exit 0]")
	}
	contains(t, s.run("curl -sS http://other.test"), "--allow-host other.test")
	contains(t, s.run("curl -sS https://other.test"), "403")
	contains(t, s.run("curl -sS --connect-to other.test:443:example.com:443 https://other.test"), "access denied")
	own := httptest.NewServer(http.NotFoundHandler())
	defer own.Close()
	contains(t, s.run("curl -sS "+own.URL), "404 page not found")
}

func TestGit(t *testing.T) {
	served := t.TempDir()
	s, _ := siteShell(t, http.FileServer(http.Dir(served)).ServeHTTP)
	for _, line := range []string{
		"init", "-c user.name=a -c user.email=a@site.test commit --allow-empty -m first", "update-server-info",
	} {
		contains(t, s.run("git -C "+served+" "+line), "[exit 0]")
	}
	for _, scheme := range []string{"http", "https"} {
		contains(t, s.run("git clone "+scheme+"://example.com/.git "+scheme)+s.run("git -C "+scheme+" log"), "first")
	}
	contains(t, s.run("git clone http://other.test/a.git"), "--allow-host other.test", "[exit 128]")
}

func TestGo(t *testing.T) {
	const goMod = "module site.test/m\n"
	s, _ := siteShell(t, func(w http.ResponseWriter, r *http.Request) {
		switch filepath.Ext(r.URL.Path) {
		case ".info":
			_, _ = io.WriteString(w, `{"Version":"v1.0.0"}`)
		case ".mod":
			_, _ = io.WriteString(w, goMod)
		case ".zip":
			archive := zip.NewWriter(w)
			file, _ := archive.Create("site.test/m@v1.0.0/go.mod")
			_, _ = io.WriteString(file, goMod)
			archive.Close()
		}
	})
	s.env = append(s.env, "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOTOOLCHAIN=local")
	s.run("go telemetry off")
	contains(t, s.run("env GOPROXY=https://other.test go mod download site.test/m@v1.0.0"),
		"no rule allows other.test:443", "[exit 1]")
	contains(t, s.run("env GOPROXY=http://example.com go mod download -json site.test/m@v1.0.0"),
		`"Sum": "h1:`, "[exit 0]")
}

func TestToolsGiveUpAndShowTheRefusal(t *testing.T) {
	const reason = "no rule allows registry.test:443"
	for name, c := range map[string]struct {
		line, want string
		files      map[string]string
	}{
		"npm": {line: "npm install --no-update-notifier --registry https://registry.test left-pad", want: reason},
		"pip": {
			line: "pip download --disable-pip-version-check --index-url https://registry.test/simple six", want: reason,
		},
		"cargo": {line: "cargo fetch", want: "403", files: map[string]string{
			"Cargo.toml": "[package]\nname = 'a'\nversion = '0.1.0'\n" +
				"[dependencies]\nb = { version = '1', registry = 'mine' }\n",
			"src/lib.rs":         "",
			".cargo/config.toml": "[registries.mine]\nindex = 'sparse+https://registry.test/'\n"}},
		// With a hosts file of its own, a Java that ignored the proxy would still query no name server.
		"java": {line: "java -Djdk.net.hosts.file=hosts Get.java", want: reason, files: map[string]string{"hosts": "",
			"Get.java": `class Get { public static void main(String[] a) throws Exception { ` +
				`new java.net.URL("https://registry.test/").openStream(); } }`}},
		"maven": {line: "mvn -B -s settings.xml -gs settings.xml -Dmaven.repo.local=repo a:b:1:c", want: "403",
			files: map[string]string{
				"hosts": "", ".mvn/jvm.config": "-Djdk.net.hosts.file=hosts",
				"settings.xml": "<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf>" +
					"<url>https://registry.test/</url></mirror></mirrors></settings>"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newFakeNet()
			s := newShell(t, n.serve(t, Policy{}))
			for name, text := range c.files {
				s.write(name, text)
			}
			output := s.run(c.line)
			contains(t, output, c.want)
			if tries := len(n.decisions.all()); tries == 0 || tries > 4 || strings.HasSuffix(output, "[exit 0]") {
				t.Errorf("%d tries, and the output:\n%s", tries, output)
			}
		})
	}
}

func TestGitAnswersWithThePlaceholderOnlyForBoundHosts(t *testing.T) {
	n := newFakeNet()
	placeholder := n.bind(t, "T@site.test,*.corp.test:8443")
	s := newShell(t, n.serve(t, Policy{}))
	s.env = append(append(s.env, "GIT_TERMINAL_PROMPT=0"), n.credentials.Env()...)
	for _, remote := range []string{"git@site.test:me/r.git", "ssh://git@site.test/me/r.git"} {
		contains(t, s.run("git ls-remote --get-url "+remote), "https://site.test/me/r.git")
	}
	for url, want := range map[string]string{
		"https://site.test/r":           "username=x-access-token\npassword=" + placeholder,
		"https://me@a.corp.test:8443/r": "username=me\npassword=" + placeholder,
		"https://other.test/r":          "[exit 128]",
		"http://site.test/r":            "[exit 128]",
	} {
		s.write("fill", "echo url="+url+" | git credential fill")
		contains(t, s.run("sh fill"), want)
	}
}
