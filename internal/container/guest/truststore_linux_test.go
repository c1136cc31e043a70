package guest

import (
	"bytes"
	"crypto/x509"
	"strconv"
	"testing"

	"software.sslmate.com/src/go-pkcs12"
)

func TestTheTrustStoreIsWhatTheLibraryWouldWrite(t *testing.T) {
	for _, count := range []int{0, 1, 2, 200} {
		var certificates [][]byte
		var entries []pkcs12.TrustStoreEntry
		for i := range count {
			der := bytes.Repeat([]byte{byte(i)}, 1+13*i)
			certificates = append(certificates, der)
			entries = append(entries,
				pkcs12.TrustStoreEntry{Cert: &x509.Certificate{Raw: der}, FriendlyName: strconv.Itoa(i)})
		}
		want, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
		if err != nil {
			t.Fatal(err)
		}
		if got, err := encodeTrustStore(certificates); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d certificates give %.100x, %v; want %.100x", count, got, err, want)
		}
	}
}
