package apiserver

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const eks = "arn:aws:eks:eu-west-1:123:cluster/prod"

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// kubeconfig writes one into dir, and has it used.
func kubeconfig(t *testing.T, dir, server, user string) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", write(t, filepath.Join(dir, "config"), fmt.Sprintf(`
current-context: dev
clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: u, user: %s}]
contexts:
- {name: dev, context: {cluster: c, user: u, namespace: mine}}
- {name: %q, context: {cluster: c, user: u}}`, server, user, eks)))
}

func TestAddresses(t *testing.T) {
	kubeconfig(t, t.TempDir(), "https://127.0.0.1:1", "{token: t}")
	for address, want := range map[string]string{
		"kubernetes":                     "kubernetes://dev/mine",
		"kubernetes://":                  "kubernetes://dev/mine",
		"kubernetes://dev/":              "kubernetes://dev/mine",
		"kubernetes:///other":            "kubernetes://dev/other",
		"kubernetes://dev/other":         "kubernetes://dev/other",
		"kubernetes://" + eks:            "kubernetes://" + eks + "/default",
		"kubernetes://" + eks + "/other": "kubernetes://" + eks + "/other",
		"kubernetes://prod":              `no context "prod"; write --engine kubernetes://CONTEXT/NAMESPACE with one`,
		"kubernetes://a/b":               `no context "a" or "a/b"`,
		"kubernetes://dev/..":            "cannot name a namespace",
	} {
		client, err := New(address, nil)
		if err == nil && client.Address() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %+v, %v; want %s", address, client, err, want)
		}
	}
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "missing"))
	if _, err := New("kubernetes", nil); err == nil || !strings.Contains(err.Error(), "there is no cluster in") {
		t.Errorf("without a kubeconfig: %v", err)
	}
}

func plugin(fields string) string {
	return "{exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, " + fields + "}}"
}

func TestNoCredentialOrPluginComesFromTheWorkspace(t *testing.T) {
	home, workspace := t.TempDir(), t.TempDir()
	planted := write(t, workspace+"/login", "#!/bin/sh\n")
	t.Setenv("PATH", workspace+":"+os.Getenv("PATH"))
	// The link in the middle is a command's to change.
	for link, target := range map[string]string{home + "/link": workspace + "/link", workspace + "/link": "/bin/sh"} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	refused := func(what string) {
		t.Helper()
		_, err := New("kubernetes", []string{workspace})
		if err == nil || !strings.Contains(err.Error(), "the workspace") {
			t.Errorf("%s: got %v", what, err)
		}
	}
	for _, user := range []string{
		"{tokenFile: " + planted + "}", plugin("command: " + planted), plugin("command: login-of-nobody"),
		plugin("command: ./link"), plugin("command: sh, args: [" + planted + "]"),
		plugin("command: sh, args: [-c, 'sh " + planted + " now']"),
		plugin("command: sh, env: [{name: AWS_CONFIG_FILE, value: " + workspace + "/new}]"),
	} {
		write(t, workspace+"/login-of-nobody", "#!/bin/sh\n")
		kubeconfig(t, home, "https://127.0.0.1:1", user)
		refused(user)
	}
	kubeconfig(t, workspace, "https://127.0.0.1:1", "{token: t}")
	refused("a kubeconfig")
	t.Chdir(workspace)
	t.Setenv("KUBECONFIG", home+"/config:not-there-yet")
	refused("a relative path")
}

func TestAPluginRunsOutsideTheWorkspace(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"gitVersion": %q}`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	home, workspace := t.TempDir(), t.TempDir()
	write(t, workspace+"/cat", "#!/bin/sh\necho planted\n")
	write(t, home+"/login", `#!/bin/sh
cat <<END
{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
 "status": {"token": "$1,$(pwd),$PYTHONPATH"}}
END`)
	t.Chdir(workspace)
	t.Setenv("PATH", workspace+":"+os.Getenv("PATH"))
	t.Setenv("PYTHONPATH", workspace+"/src:/opt/lib")
	kubeconfig(t, home, server.URL, plugin(`command: ./login, args: ["$HOME x"]`))
	client, err := New("kubernetes", []string{workspace})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := client.Version(t.Context()); err != nil || got != "Bearer $HOME x,/,/opt/lib" {
		t.Errorf("got %q, %v", got, err)
	}
}
