package e2e

import (
	"net/http"
	"net/http/cgi"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestRulesOnMethodAndPathHoldOnEveryRoute(t *testing.T) {
	w := newWorld(t)
	w.requireInSandbox("curl --version")
	server := serveOnHost(t, echoPath)
	p := w.command("exec", "--allow-host", "GET "+server+"/me/*", "--deny-host", server+"/me/keys", "--", "sh", "-c", `
		host=$1
		for route in "" --proxytunnel "-x socks5h://${HTTP_PROXY#http://}"; do
			get() { curl -sf --path-as-is $route "$@" || echo refused; }
			get http://$host/me/x/../app; get -d a http://$host/me/app
			get http://$host/me/../you; get http://$host/me/KEYS
		done`, "sh", server).start().exits(0)
	p.printed(strings.Repeat("served /me/app\nrefused\nrefused\nrefused\n", 3))
	if want := "--allow-host 'POST " + server + "/me/app'"; !strings.Contains(p.stderr.String(), want) {
		t.Errorf("no refusal names %s:\n%s", want, p.stderr.String())
	}
}

// serveBareRepository serves me/app.git over git's smart HTTP protocol, and lets anyone push.
func serveBareRepository(t *testing.T) (address, dir string) {
	root := tempDir(t)
	dir = filepath.Join(root, "me", "app.git")
	git, err := exec.LookPath("git")
	check(t, err)
	check(t, exec.Command(git, "init", "-q", "--bare", dir).Run())
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=anyone",
	}}
	return serveOnHost(t, func(w http.ResponseWriter, r *http.Request) {
		// The CGI handler refuses a chunked body, which git reads to its end without a length.
		r.TransferEncoding = nil
		backend.ServeHTTP(w, r)
	}), dir
}

func TestAllowPushLetsGitPushOnlyThoseBranches(t *testing.T) {
	w := newWorld(t)
	w.requireInSandbox("git --version")
	server, bare := serveBareRepository(t)
	const script = `
		cd /tmp && git clone -q http://$1/me/app.git && cd app || exit
		# More than git's buffer, so that the push is probed for and chunked.
		head -c 3000000 /dev/urandom > big; git add big; git -c user.name=t -c user.email=t@example.com commit -qm big
		for refs in HEAD:refs/heads/fix/a HEAD:refs/heads/main :fix/a HEAD:refs/tags/fix/v1 \
			"HEAD:refs/heads/fix/b HEAD:refs/heads/next"; do
			git push -q origin $refs 2>/dev/null && echo pushed || echo refused
		done
		git clone -q -b fix/a http://$1/me/app.git ../again && cmp big ../again/big`
	p := w.command("exec", "--allow-host", server, "--allow-push", server+"/me/app:fix/*", "--",
		"sh", "-c", script, "sh", server).start().exits(0)
	p.printed("pushed\nrefused\nrefused\nrefused\nrefused\n")
	for _, want := range []string{"--allow-push '" + server + "/me/app:main'", "may delete refs/heads/fix/a"} {
		if !strings.Contains(p.stderr.String(), want) {
			t.Errorf("no refusal says %s:\n%s", want, p.stderr.String())
		}
	}
	refs, err := exec.Command("git", "-C", bare, "for-each-ref", "--format=%(refname)").Output()
	if err != nil || string(refs) != "refs/heads/fix/a\n" {
		t.Errorf("the server has %q, %v", refs, err)
	}

	w.command("exec", "--allow-host", "READ "+server, "--", "sh", "-c", `
		cd /tmp && git clone -q -b fix/a http://$1/me/app.git && cd app && wc -c < big
		git push -q origin HEAD:other 2>/dev/null || echo refused`, "sh", server).start().exits(0).
		printed("3000000\nrefused\n")
}
