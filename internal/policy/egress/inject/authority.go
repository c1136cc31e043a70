package inject

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"sync"
	"time"
)

const (
	// backdate allows for an engine whose clock is behind.
	backdate = 48 * time.Hour
	lifetime = 365 * 24 * time.Hour
)

// Authority is the certificate authority of one run. Its keys are made on first use, and exist only in memory. The
// zero value is ready, and it is safe for concurrent use.
type Authority struct {
	once        sync.Once
	err         error
	certificate *x509.Certificate
	// One leafKey serves all hosts.
	key, leafKey *ecdsa.PrivateKey
}

// PEM returns the certificate that clients must trust.
func (a *Authority) PEM() (string, error) {
	if err := a.prepare(); err != nil {
		return "", err
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.certificate.Raw})), nil
}

// Issue returns a server's certificate for a name or an address.
func (a *Authority) Issue(host string) (tls.Certificate, error) {
	if err := a.prepare(); err != nil {
		return tls.Certificate{}, err
	}
	leaf := &x509.Certificate{
		// A common name holds only 64 characters, and no client goes by it.
		Subject:   pkix.Name{Organization: []string{"nestbox"}, CommonName: "nestbox proxy"},
		NotBefore: a.certificate.NotBefore, NotAfter: a.certificate.NotAfter, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		leaf.IPAddresses = []net.IP{address}
	} else {
		leaf.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, a.certificate, a.leafKey.Public(), a.key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}, err
}

func (a *Authority) prepare() error {
	a.once.Do(func() {
		if err := a.create(); err != nil {
			a.err = fmt.Errorf("cannot make the run's certificate authority: %w", err)
		}
	})
	return a.err
}

func (a *Authority) create() (err error) {
	for _, key := range []**ecdsa.PrivateKey{&a.key, &a.leafKey} {
		if *key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return err
		}
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"nestbox"}, CommonName: "nestbox run " + rand.Text()[:8]},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(lifetime),
		IsCA: true, MaxPathLenZero: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	if err == nil {
		a.certificate, err = x509.ParseCertificate(der)
	}
	return err
}
