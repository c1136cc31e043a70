package guest

import (
	"encoding/asn1"
	"strconv"

	"golang.org/x/crypto/cryptobyte"
	tag "golang.org/x/crypto/cryptobyte/asn1"
)

// The names in a PKCS #12 file (RFC 7292), and the attribute by which Java knows a certificate as trusted.
var (
	oidData         = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 1}
	oidCertBag      = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 3}
	oidCertificate  = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 22, 1}
	oidFriendlyName = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 20}
	oidJavaTrust    = asn1.ObjectIdentifier{2, 16, 840, 1, 113894, 746875, 1, 1}
	oidAnyUsage     = asn1.ObjectIdentifier{2, 5, 29, 37, 0}
)

// element writes a part of a DER encoding.
type element = cryptobyte.BuilderContinuation

// encodeTrustStore returns certificates in DER as a trust store for Java, with no password. The library for this
// imports crypto/x509, and every guest would then wait for the start of far more packages: see package takeover.
func encodeTrustStore(certificates [][]byte) ([]byte, error) {
	var bags []element
	for i, der := range certificates {
		var name []byte
		for _, digit := range []byte(strconv.Itoa(i)) {
			name = append(name, 0, digit)
		}
		bags = append(bags, nested(tag.SEQUENCE,
			oid(oidCertBag), explicit(typed(oidCertificate, raw(der))),
			nested(tag.SET,
				attribute(oidFriendlyName, nested(asn1.TagBMPString, raw(name))),
				attribute(oidJavaTrust, oid(oidAnyUsage)))))
	}
	var out cryptobyte.Builder
	version := nested(tag.INTEGER, raw([]byte{3}))
	safe := typed(oidData, nested(tag.SEQUENCE, bags...))
	nested(tag.SEQUENCE, version, typed(oidData, nested(tag.SEQUENCE, safe)))(&out)
	return out.Bytes()
}

func nested(kind tag.Tag, parts ...element) element {
	return func(b *cryptobyte.Builder) {
		b.AddASN1(kind, func(b *cryptobyte.Builder) {
			for _, part := range parts {
				part(b)
			}
		})
	}
}

func raw(data []byte) element { return func(b *cryptobyte.Builder) { b.AddBytes(data) } }

func oid(id asn1.ObjectIdentifier) element {
	return func(b *cryptobyte.Builder) { b.AddASN1ObjectIdentifier(id) }
}

func explicit(part element) element { return nested(tag.Tag(0).ContextSpecific().Constructed(), part) }

// typed is a string of bytes with the name of its type.
func typed(id asn1.ObjectIdentifier, content element) element {
	return nested(tag.SEQUENCE, oid(id), explicit(nested(tag.OCTET_STRING, content)))
}

func attribute(id asn1.ObjectIdentifier, value element) element {
	return nested(tag.SEQUENCE, oid(id), nested(tag.SET, value))
}
