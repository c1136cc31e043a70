package hostroot

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"  //nolint:gosec // dpkg records this digest.
	"crypto/sha1" //nolint:gosec // apk records this digest.
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"testing"
)

func dpkgDigest(text string) string { return fmt.Sprintf("%x", md5.Sum([]byte(text))) } //nolint:gosec // See above.

func TestOnlyPristineFilesOfEtc(t *testing.T) {
	const token, url = `{"api_token": "0123456789"}`, "index https://me:word@example.com/simple"
	h := newHost(t,
		"/var/lib/dpkg/status: Conffiles:\n /etc/tool/stock "+dpkgDigest("stock")+
			"\n /etc/tool/edited "+dpkgDigest("old")+
			"\n /etc/firm/a "+dpkgDigest(token)+"\n /etc/firm/b "+dpkgDigest(url),
		"/var/lib/dpkg/info/tool.md5sums: "+dpkgDigest("template")+"  usr/share/tool/template",
		"/etc/tool/stock: stock", "/etc/tool/edited: new", "/etc/tool/copied: template", "/etc/tool/local: mine",
		"/etc/tool/empty.d/", "/etc/tool/on/a -> b", "/etc/tool/on/b -> ../stock", "/etc/tool/on/c -> ../local",
		"/etc/tool/closed: stock", "/etc/shut/a: stock", "/etc/profile: template", "/etc/site/conf: mine",
		"/etc/firm/a: "+token, "/etc/firm/b: "+url)
	h.chmod("/etc/tool/closed", 0o640)
	h.chmod("/etc/shut", 0o750)
	h.want("files", h.listing("etc/"), "etc/nsswitch.conf etc/tool/ etc/tool/copied etc/tool/empty.d/ "+
		"etc/tool/on/ etc/tool/on/a>b etc/tool/on/b>../stock etc/tool/stock")
}

func TestOtherPackageDatabases(t *testing.T) {
	apk := sha1.Sum([]byte("apk")) //nolint:gosec // See the imports.
	h := newHost(t, "/etc/t/apk: apk", "/etc/t/pacman: pacman", "/etc/t/rpm: rpm", "/etc/t/mine: mine",
		"/lib/apk/db/installed: R:apk\nZ:Q1"+base64.StdEncoding.EncodeToString(apk[:]), "/var/lib/pacman/local/t-1/",
		fmt.Sprintf("/usr/bin/rpm: #!/bin/sh\ntest -d $HOME || echo %x$RPM_CONFIGDIR", sha256.Sum256([]byte("rpm"))))
	t.Setenv("HOME", h.root)
	t.Setenv("RPM_CONFIGDIR", h.root+"/ws")
	h.chmod("/usr/bin/rpm", 0o755)
	var mtree bytes.Buffer
	w := gzip.NewWriter(&mtree)
	_, _ = fmt.Fprintf(w, "./etc/t/pacman size=6 sha256digest=%x\n", sha256.Sum256([]byte("pacman")))
	h.must(w.Close())
	h.must(os.WriteFile(h.root+"/var/lib/pacman/local/t-1/mtree", mtree.Bytes(), 0o600))
	h.want("files", h.listing("etc/t/"), "etc/t/apk etc/t/pacman etc/t/rpm")
}
