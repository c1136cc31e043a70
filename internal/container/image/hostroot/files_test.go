package hostroot

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

// listing describes the skeleton's entries whose names start with prefix.
func (h host) listing(prefix string) []string {
	files, err := filesUnder(h.root)
	h.must(err)
	var list []string
	for _, f := range files {
		switch {
		case !strings.HasPrefix(f.Name, prefix):
		case f.Mode.IsDir():
			list = append(list, f.Name+"/")
		case f.Mode&fs.ModeSymlink != 0:
			list = append(list, f.Name+">"+f.Link)
		default:
			list = append(list, f.Name)
		}
	}
	return list
}

func TestSystemDirs(t *testing.T) {
	h := newHost(t, "/usr/bin/sh", "/lib/libc.so", "/lib64 -> lib", "/opt/sbin/", "/sbin -> opt/sbin")
	h.want("files", h.listing(""), "bin>usr/bin etc/ etc/nsswitch.conf lib/ lib64>lib sbin/ usr/ var/ var/tmp>/tmp")
	h.want("binds", h.detect().Binds, "/usr /sbin /lib")
}

func TestEtcHoldsNoSecret(t *testing.T) {
	h := newHost(t,
		"/etc/passwd", "/etc/shadow", "/etc/npmrc", "/etc/gitconfig", "/etc/services",
		"/etc/maven/m2.conf", "/etc/maven/settings.xml", "/etc/python3.12/sitecustomize.py", "/etc/python3.12/other",
		"/etc/ssl/private/a.pem", "/etc/ssl/certs/ca.pem",
		"/etc/ssl/certs/link -> ../private/a.pem", "/etc/ssl/certs/a.key",
		"/etc/ssl/certs/both.pem: -----BEGIN RSA PRIVATE KEY-----",
		"/etc/ssl/certs/closed.pem", "/etc/ssl/certs/shut/a.pem",
		"/etc/ssl/openssl.cnf: # input_password = secret\nchallengePassword = A challenge password",
		"/etc/java-21/net.properties: http.proxyPassword=x", "/etc/java-21/jmxremote.password", "/etc/java-21/jvm.cfg",
		"/etc/pki/tls/cert.pem")
	h.chmod("/etc/ssl/certs/closed.pem", 0o640)
	h.chmod("/etc/ssl/certs/shut", 0o750)
	h.chmod("/etc/pki", 0o700)
	h.want("files", h.listing("etc/"),
		"etc/java-21/ etc/java-21/jvm.cfg etc/maven/ etc/maven/m2.conf etc/nsswitch.conf "+
			"etc/python3.12/ etc/python3.12/sitecustomize.py etc/services "+
			"etc/ssl/ etc/ssl/certs/ etc/ssl/certs/ca.pem etc/ssl/certs/link>../private/a.pem etc/ssl/openssl.cnf")
}

func TestRealFilesHaveTheirParentsFirst(t *testing.T) {
	files, err := Files()
	if err != nil {
		t.Fatal(err)
	}
	dirs := map[string]bool{".": true}
	for _, f := range files {
		if !fs.ValidPath(f.Name) || !dirs[path.Dir(f.Name)] {
			t.Errorf("%q does not follow its parent", f.Name)
		}
		dirs[f.Name] = f.Mode.IsDir()
	}
	if !dirs["usr"] {
		t.Error("no mount point for /usr")
	}
}

func TestWildcardsAreWhereExpandLooks(t *testing.T) {
	for _, list := range [][]string{allowed, witnesses} {
		for _, pattern := range list {
			parts := strings.Split(pattern, "/")
			if n := strings.Count(pattern, "*"); n > 0 && (parts[0] != "etc" || strings.Count(parts[1], "*") != n) {
				t.Errorf("%s would never match", pattern)
			}
		}
	}
}

func TestFingerprint(t *testing.T) {
	h := newHost(t, "/etc/services: a", "/etc/java-21/security/java.security: a")
	last := fingerprintUnder(h.root)
	check := func(event string, wantChange bool) {
		t.Helper()
		now := fingerprintUnder(h.root)
		if (now != last) != wantChange {
			t.Errorf("after %s: changed is %t", event, now != last)
		}
		last = now
	}
	h.add("/etc/resolv.conf", "/usr/bin/new")
	check("changes that are not copied", false)
	for _, entry := range []string{
		"/etc/services: ab", "/etc/alternatives/", "/etc/python3.13/sitecustomize.py", "/lib64 -> usr/lib64",
		"/etc/java-21/security/java.security: ab", "/var/lib/dpkg/status",
	} {
		h.add(entry)
		check(entry, true)
	}
	h.chmod("/etc/services", 0o600)
	check("chmod", true)
	h.must(os.Remove(h.root + "/etc/services"))
	check("removal", true)
}

func BenchmarkFingerprint(b *testing.B) {
	for b.Loop() {
		Fingerprint()
	}
}
