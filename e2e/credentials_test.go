package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy/egress"
	"github.com/nestbox/nestbox/internal/policy/egress/inject"
)

const boundToken = "ghp_" + "R3alT0kenR3alT0kenR3alT0kenR3alT0ken"

// privateSite is an HTTPS server on the host's loopback that wants boundToken, as a password or a bearer's token.
type privateSite struct {
	*http.ServeMux
	// host is where a container finds it, and flags bind $TOKEN to it and allow it.
	host  string
	flags []string
}

// privateSite also makes nestbox trust the server, gives it $TOKEN, and has the test fail if that is ever stored.
func (w *world) privateSite() *privateSite {
	var authority inject.Authority
	certificate, err := authority.Issue("localhost")
	check(w.t, err)
	root, err := authority.PEM()
	check(w.t, err)
	check(w.t, os.WriteFile(w.home+"/root.pem", []byte(root), 0o644))

	site := &privateSite{ServeMux: http.NewServeMux()}
	site.HandleFunc("/whoami", func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "welcome") })
	site.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, r.Header.Get("Authorization"))
	})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if password == boundToken || r.Header.Get("Authorization") == "Bearer "+boundToken {
			site.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
		http.Error(w, "who are you?", http.StatusUnauthorized)
	}))
	server.TLS, server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{certificate}}, true
	server.TLS.NextProtos = []string{"h2", "http/1.1"}
	server.StartTLS()
	w.t.Cleanup(server.Close)
	w.t.Cleanup(w.checkTokenIsNotStored)

	site.host = fmt.Sprintf("%s:%d", egress.HostLoopback, server.Listener.Addr().(*net.TCPAddr).Port)
	site.flags = []string{"--credential", "TOKEN@" + site.host, "--allow-host", site.host, "--env", "SITE=" + site.host}
	w.env = append(w.env, "SSL_CERT_FILE="+w.home+"/root.pem", "TOKEN="+boundToken)
	return site
}

// command returns the arguments of a command of nestbox, with the site's flags.
func (s *privateSite) command(name string, args ...string) []string {
	return slices.Concat([]string{name}, s.flags, args)
}

func (s *privateSite) shell(script string, flags ...string) []string {
	return s.command("exec", append(flags, "--", "sh", "-ec", script)...)
}

func (w *world) checkTokenIsNotStored() {
	basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + boundToken))
	for _, dir := range []string{w.stateDir(), w.workspace} {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return nil //nolint:nilerr // A run that was refused has no state directory.
			}
			data, _ := os.ReadFile(path)
			if strings.Contains(string(data), "R3al") || strings.Contains(string(data), basic) {
				w.t.Errorf("the token is in %s", path)
			}
			return nil
		})
	}
}

const curlWithToken = `curl -sS -H "Authorization: Bearer $TOKEN" `

func TestACredentialIsUsedButNeverEntersTheSandbox(t *testing.T) {
	w := newWorld(t)
	site := w.privateSite()
	out, _ := w.run(0, site.shell(`
		`+curlWithToken+`https://$SITE/whoami?secret
		curl -sS -u "me:$TOKEN" -x socks5h://${HTTP_PROXY#http://} https://$SITE/whoami
		test "$(`+curlWithToken+`https://$SITE/echo)" = "Bearer $TOKEN"
		curl -sS https://$SITE/whoami
		echo $TOKEN | cut -c1-11
		cat /proc/[0-9]*/environ /dev/shm/.nestbox*/* 2>/dev/null | grep -ac 'R3a[l]\|PRIVATE KE[Y]' || true`)...)
	if want := "welcome\nwelcome\nwho are you?\nghp_nestbox\n0\n"; out != want {
		t.Errorf("got %q, want %q", out, want)
	}
	p := w.command("log").start().exits(0)
	p.wantOutput(&p.stdout, "GET "+site.host+"/whoami; with TOKEN", "GET "+site.host+"/echo; with TOKEN")
	p = w.command("report", "-o", "-").start().exits(0)
	p.wantOutput(&p.stdout, "GET "+site.host+"/echo</code><td>TOKEN")
}

func TestGitUsesACredentialWithNoSetUp(t *testing.T) {
	w := newWorld(t)
	site, served := w.privateSite(), tempDir(t)
	w.hostPrints(`cd `+served+`; git init -qb main --bare me/r.git; git -C me/r.git config http.receivepack true`, "")
	git, err := exec.LookPath("git")
	check(t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + served, "GIT_HTTP_EXPORT_ALL=1",
	}}
	site.HandleFunc("/me/r.git/", func(w http.ResponseWriter, r *http.Request) {
		// git reads a body of unknown length to its end, but package cgi would refuse it.
		r.TransferEncoding = nil
		backend.ServeHTTP(w, r)
	})
	// The push is larger than git's buffer, and so is sent in chunks.
	out, _ := w.run(0, site.shell(`cd /tmp; git init -qb main a; cd a; head -c 3000000 /dev/urandom >big; git add big
		git -c user.name=a -c user.email=a@site.test commit -qm first; git push -q https://$SITE/me/r.git main
		git clone -q https://$SITE/me/r.git ../b; cmp big ../b/big; git -C ../b log --format=%s`)...)
	if out != "first\n" {
		t.Errorf("got %q", out)
	}
	p := w.command("exec", "--review", "--credential", "TOKEN@"+site.host, "--allow-push", site.host+"/me/r:fix/*",
		"--", "sh", "-ec", `git clone -q https://$0/me/r.git /tmp/r; cd /tmp/r; git push -q origin main:fix/a
			! git push -q origin main:other`, site.host).start().exits(0)
	p.wantOutput(&p.stderr, "no rule allows a push of refs/heads/other")
	w.hostPrints("git -C "+served+"/me/r.git branch", "  fix/a\n* main\n")
}

func TestCredentialsWorkInSubagentsOnARemoteEngineAndOnlyAsRecorded(t *testing.T) {
	w := remoteWorld(t, false)
	site := w.privateSite()
	w.model(`task outer
		$ agent --allow-host "GET $SITE/whoami" inner; echo $TOKEN
		task inner
		$ ` + curlWithToken + `https://$SITE/whoami; ` + curlWithToken + `https://$SITE/echo
		task *
		$ echo "[$TOKEN][$OTHER]"; ` + curlWithToken + `https://$SITE/whoami
		= {last} {system}`)
	w.env = append(w.env, "NESTBOX_IMAGE="+containertest.ToolboxBase(t))
	p := w.command(site.command("run", "outer")...).start().exits(0)
	p.wantOutput(&p.stdout, "welcome", "did not allow you GET /echo")
	p.wantOutput(&p.stderr, "used TOKEN for GET "+site.host+"/whoami")
	first := w.lastRun()
	w.run(0, site.command("run", "--replay", first)...)

	w.env = append(w.env, "OTHER=another token")
	check(t, os.WriteFile(w.home+"/more.yaml", []byte("security:\n  credentials: OTHER@"+site.host), 0o600))
	p = w.command(site.command("resume", "--config", w.home+"/more.yaml", first, "again")...).start().exits(0)
	p.wantOutput(&p.stdout, "][]\nwelcome", "You have these credentials: $TOKEN for "+site.host+".")
	p.wantOutput(&p.stderr, "the stricter policy applies: --credential OTHER@"+site.host)
}

func TestACredentialComesFromACommandOfTheUsersOwn(t *testing.T) {
	w := newWorld(t)
	site := w.privateSite()
	w.env = append(w.env, "TOKEN=")
	settings := fmt.Sprintf("security:\n  credentials: [TOKEN@%s]\n  credential_commands:\n"+
		"    TOKEN: echo ran >>$HOME/runs; cat $HOME/token\n", site.host)
	check(t, os.MkdirAll(w.home+"/config/nestbox", 0o700))
	check(t, os.WriteFile(w.home+"/config/nestbox/config.yaml", []byte(settings), 0o600))
	check(t, os.WriteFile(w.home+"/token", []byte(boundToken+"\n"), 0o600))
	w.hostPrints("mkdir a b", "")
	script := curlWithToken + "https://" + site.host + "/whoami"
	check(t, os.WriteFile(w.home+"/dirs", []byte("a\nb\n"), 0o600))

	p := w.command("exec", "--", "true").start().exits(0)
	p.wantOutput(&p.stderr, "the credential TOKEN is bound to "+site.host+", but no rule allows that host")
	p = w.command("map", "--exec", "--allow-host", site.host, "--dirs", "--template", script, w.home+"/dirs").
		start().exits(0)
	if strings.Count(p.stdout.String(), "welcome") != 2 {
		t.Errorf("got %s", &p.stdout)
	}
	w.hostPrints("cat $HOME/runs", "ran\nran\n")
	if got := w.runs()[0].Policy.Credentials; !slices.Equal(got, []string{"TOKEN@" + site.host}) {
		t.Errorf("the journal has %q", got)
	}
}

func TestNoSocketOfTheHostsIsLeftForACommand(t *testing.T) {
	w := newWorld(t)
	server := serveOnHost(t, echoPath)
	w.command("exec", "--allow-host", server, "--", "sh", "-ec", "ls -A /dev/nestbox; curl -sS http://"+server+"/a").
		start().exits(0).printed("served /a\n")
	w.command("exec", "--", "test", "-e", "/dev/nestbox").start().exits(1)
	w.hostPrints("ls $XDG_CACHE_HOME/nestbox | grep -c handover || true", "0\n")
}

func TestAnAbandonedDownloadStops(t *testing.T) {
	t.Run("handed over", func(t *testing.T) { abandonDownloads(t, newWorld(t)) })
	t.Run("over the pipe", func(t *testing.T) {
		w := remoteWorld(t, false)
		w.env = append(w.env, "NESTBOX_IMAGE="+containertest.ToolboxBase(t))
		abandonDownloads(t, w)
	})
}

func abandonDownloads(t *testing.T, w *world) {
	site, stopped := w.privateSite(), make(chan struct{}, 3)
	endless := func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 64<<10))
		}
		stopped <- struct{}{}
	}
	site.HandleFunc("/endless", endless)
	plain := serveOnHost(t, endless)
	// The command outlives each download, and asks whether that has ended.
	waiter := serveOnHost(t, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-stopped:
			fmt.Fprintln(w, "stopped")
		case <-r.Context().Done():
		}
	})
	w.command(site.shell(`for url in http://`+plain+` "--proxytunnel http://`+plain+`" https://$SITE/endless; do
			`+curlWithToken+`$url 2>/dev/null | head -c 1 >/dev/null; curl -sS http://`+waiter+`
		done`, "--allow-host", plain+","+waiter)...).start().exits(0).printed("stopped\nstopped\nstopped\n")
}

func TestThousandsOfPathsDoNotCostACommandItsNetwork(t *testing.T) {
	w := newWorld(t)
	site := w.privateSite()
	script := curlWithToken + `"https://$SITE/[1-1100]" >/dev/null; ` + curlWithToken + `https://$SITE/whoami`
	w.command(site.shell(script)...).start().exits(0).printed("welcome\n")
	if events := eventsOf[*journal.Network](w, w.lastRun()); len(events) != 1102 {
		t.Errorf("the journal has %d events", len(events))
	}
}
