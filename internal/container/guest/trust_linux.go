package guest

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

const maxCertificateFile = 4 << 20

// trustFiles keeps the files in protocol.TrustDir.
type trustFiles struct {
	// sources is what they were made from, besides the image's roots. It is nil while there are none.
	sources [][]byte
}

// update makes the files hold trust, or removes them if that is nil. A relative name in trust.Files starts at workDir.
func (t *trustFiles) update(trust *protocol.Trust, workDir string) error {
	var sources [][]byte
	if trust != nil {
		sources = append(sources, []byte(trust.CAs))
		for _, file := range trust.Files {
			if !filepath.IsAbs(file) {
				file = filepath.Join(workDir, file)
			}
			sources = append(sources, readCertificates(file))
		}
	}
	if slices.EqualFunc(sources, t.sources, bytes.Equal) {
		return nil
	}
	t.sources = nil
	if err := os.RemoveAll(protocol.TrustDir); err != nil || trust == nil {
		return err
	}
	if err := writeTrust(append([][]byte{systemRoots()}, sources...)); err != nil {
		return errors.Join(err, os.RemoveAll(protocol.TrustDir))
	}
	t.sources = sources
	return nil
}

func writeTrust(sources [][]byte) error {
	bundle, store, err := mergeCertificates(sources)
	if err != nil {
		return err
	}
	return errors.Join(
		os.Mkdir(protocol.TrustDir, 0o755),
		os.WriteFile(protocol.TrustBundle, bundle, 0o644),
		os.WriteFile(protocol.TrustStore, store, 0o644),
		os.WriteFile(protocol.TrustWget, []byte("ca_certificate = "+protocol.TrustBundle+"\n"), 0o644),
		os.WriteFile(protocol.TrustApt, []byte(`Acquire::https::CAInfo "`+protocol.TrustBundle+"\";\n"), 0o644),
	)
}

// systemRoots returns the image's own bundle, from where Debian, Red Hat, SUSE or Alpine keeps it.
func systemRoots() []byte {
	for _, file := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if data := readCertificates(file); len(data) > 0 {
			return data
		}
	}
	return nil
}

func readCertificates(path string) []byte {
	// A file of the workspace may be a FIFO.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxCertificateFile))
	return data
}

// mergeCertificates returns each certificate in the sources once, as PEM and as a PKCS #12 trust store.
func mergeCertificates(sources [][]byte) (bundle, store []byte, err error) {
	var certificates [][]byte
	seen := map[string]bool{}
	for _, source := range sources {
		for block, rest := pem.Decode(source); block != nil; block, rest = pem.Decode(rest) {
			if block.Type != "CERTIFICATE" || seen[string(block.Bytes)] {
				continue
			}
			seen[string(block.Bytes)] = true
			bundle = append(bundle, pem.EncodeToMemory(block)...)
			certificates = append(certificates, block.Bytes)
		}
	}
	store, err = encodeTrustStore(certificates)
	return bundle, store, err
}
