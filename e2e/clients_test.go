package e2e

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

func zipOf(files map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		archive := zip.NewWriter(w)
		for name, text := range files {
			file, _ := archive.Create(name)
			_, _ = io.WriteString(file, text)
		}
		archive.Close()
	}
}

func page(contentType, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, text)
	}
}

// servePackages makes the site a private index for pip, npm, Go and Maven, each with a package that says welcome.
func (s *privateSite) servePackages() {
	s.Handle("/simple/hello/", page("text/html", `<a href="/hello-1-py3-none-any.whl">hello-1-py3-none-any.whl</a>`))
	s.Handle("/hello-1-py3-none-any.whl", zipOf(map[string]string{
		"hello.py":                   "print('welcome')",
		"hello-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: hello\nVersion: 1\n",
		"hello-1.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"hello-1.dist-info/RECORD":   "",
	}))

	const manifest = `{"name":"@me/hello","version":"1.0.0","dist":{"tarball":"https://%s/npm/hello.tgz"}}`
	s.Handle("/npm/", page("application/json",
		fmt.Sprintf(`{"name":"@me/hello","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":`+manifest+`}}`, s.host)))
	s.HandleFunc("/npm/hello.tgz", func(w http.ResponseWriter, _ *http.Request) {
		packed := gzip.NewWriter(w)
		archive := tar.NewWriter(packed)
		for name, text := range map[string]string{"package.json": manifest, "index.js": "console.log('welcome')"} {
			_ = archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(text))})
			_, _ = io.WriteString(archive, text)
		}
		_, _ = archive.Close(), packed.Close()
	})

	const goMod = "module site.test/m\n"
	s.Handle("/go/site.test/m/@v/v1.0.0.info", page("application/json", `{"Version":"v1.0.0"}`))
	s.Handle("/go/site.test/m/@v/v1.0.0.mod", page("text/plain", goMod))
	s.Handle("/go/site.test/m/@v/v1.0.0.zip",
		zipOf(map[string]string{"site.test/m@v1.0.0/go.mod": goMod, "site.test/m@v1.0.0/hello": "welcome\n"}))

	s.Handle("/maven/me/parent/1/parent-1.pom", page("text/xml", `<project><modelVersion>4.0.0</modelVersion>`+
		`<groupId>me</groupId><artifactId>parent</artifactId><version>1</version><packaging>pom</packaging></project>`))
}

const strictPython = `python3 -c '
import os, ssl, urllib.request as web
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
headers = {"Authorization": "Bearer " + os.environ["TOKEN"]}
request = web.Request("https://%s/whoami" % os.environ["SITE"], headers=headers)
print(web.urlopen(request, context=context).read().decode(), end="")'`

// Each script prints welcome, and sets up nothing but the credential, in the tool's usual way.
func TestClientsUseACredential(t *testing.T) {
	requireSuite(t, "clients")
	for name, script := range map[string]string{
		"curl --http2": curlWithToken + "--http2 --compressed https://$SITE/whoami",
		"wget":         `wget -qO- --user me --password "$TOKEN" https://$SITE/whoami`,
		"python":       strictPython,
		"pip": `python3 -m pip install -q --target /tmp/p -i https://me:$TOKEN@$SITE/simple hello
			python3 /tmp/p/hello.py`,
		"npm": `cd /tmp; echo "//$SITE/npm/:_authToken=\${TOKEN}" >~/.npmrc
			npm install --silent --no-audit --registry https://$SITE/npm/ @me/hello; node -e 'require("@me/hello")'`,
		"node http2": `node -e '
			const {SITE, TOKEN, HTTP_PROXY} = process.env
			http.request(HTTP_PROXY, {method: "CONNECT", path: SITE}).end().on("connect", (_, socket) => {
				const servername = SITE.split(":")[0]
				const createConnection = () => tls.connect({socket, servername, ALPNProtocols: ["h2"]})
				const session = http2.connect("https://" + SITE, {createConnection})
				session.request({":path": "/whoami", authorization: "Bearer " + TOKEN})
					.on("end", () => session.close()).pipe(process.stdout)
			})'`,
		"go": `cd /tmp; export GOPROXY=https://me:$TOKEN@$SITE/go GOSUMDB=off GOMODCACHE=/tmp/m GOFLAGS=-modcacherw
			go mod download site.test/m@v1.0.0; cat /tmp/m/site.test/m@v1.0.0/hello`,
		"java": `cd /tmp; echo 'import java.net.http.*;
			class Get { public static void main(String[] a) throws Exception {
			var request = HttpRequest.newBuilder(java.net.URI.create(a[0])).header("Authorization", a[1]).build();
			System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
			}}' >Get.java; java Get.java https://$SITE/whoami "Bearer $TOKEN"`,
		"maven": `cd /tmp; echo '<settings><servers><server><id>m</id><username>me</username>
			<password>${env.TOKEN}</password></server></servers><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf>
			<url>https://${env.SITE}/maven</url></mirror></mirrors></settings>' >settings.xml
			echo '<project><modelVersion>4.0.0</modelVersion><artifactId>a</artifactId><parent><groupId>me</groupId>
			<artifactId>parent</artifactId><version>1</version></parent></project>' >pom.xml
			mvn -B -s settings.xml -Dmaven.repo.local=/tmp/m validate >&2; echo welcome`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			site := w.privateSite()
			site.servePackages()
			if out, _ := w.run(0, site.shell(script)...); out != "welcome\n" {
				t.Errorf("got %q", out)
			}
		})
	}
}

func TestClientsOfOtherImagesUseACredential(t *testing.T) {
	requireSuite(t, "clients")
	w := newWorld(t)
	site := w.privateSite()
	script := strictPython + "; " + curlWithToken + "https://$SITE/whoami"
	w.command(site.shell(script, "--image", containertest.ToolboxBase(t))...).
		start().exits(0).printed("welcome\nwelcome\n")
	// This image has no root certificates, and its wget leaves TLS to the proxy.
	w.command(site.shell(`wget -qO- --header "Authorization: Bearer $TOKEN" https://$SITE/whoami`,
		"--image", containertest.Busybox(t))...).start().exits(0).printed("welcome\n")
}

func TestClientsStillTrustWhatTheyDid(t *testing.T) {
	requireSuite(t, "clients")
	w := newWorld(t)
	site := w.privateSite()
	own := httptest.NewTLSServer(http.HandlerFunc(echoPath))
	defer own.Close()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own.Certificate().Raw})
	check(t, os.WriteFile(filepath.Join(w.workspace, "own.pem"), certificate, 0o644))
	w.command(site.shell(curlWithToken+`https://$SITE/whoami
		test $(grep -c BEGIN $SSL_CERT_FILE) -gt 100
		openssl verify own.pem`, "--env", "NODE_EXTRA_CA_CERTS=own.pem")...).
		start().exits(0).printed("welcome\nown.pem: OK\n")
}

func TestClientsInASetUpLeaveNoValueInItsImage(t *testing.T) {
	requireSuite(t, "clients")
	w := setupWorld(t)
	site := w.privateSite()
	flags := []string{
		"--image", containertest.ToolboxBase(t), "--credential", "TOKEN@" + site.host, "--setup-allow-host", site.host,
		w.setup("date +%N >/opt/built; export KEPT=$TOKEN; " +
			curlWithToken + "https://" + site.host + "/echo >/opt/echo"),
	}
	const script = `cut -c1-18 /opt/echo; echo $KEPT | cut -c1-11; cat /opt/built`
	first := w.execLong(flags, script)
	if !strings.HasPrefix(first, "Bearer ghp_nestbox\nghp_nestbox\n") {
		t.Errorf("got %q", first)
	}
	w.env = append(w.env, "TOKEN=ghp_"+strings.Repeat("Z", 36))
	if again := w.execLong(flags, script); again != first {
		t.Errorf("with a new token the image was built again: %q", again)
	}
}
