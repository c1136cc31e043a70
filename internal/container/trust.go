package container

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// bundleVariables returns the environment variables in which TLS clients look for a file of certificates.
func bundleVariables() []string {
	return []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "HTTPLIB2_CA_CERTS",
		"NODE_EXTRA_CA_CERTS", "DENO_CERT", "CARGO_HTTP_CAINFO", "BUNDLE_SSL_CA_CERT", "AWS_CA_BUNDLE",
		"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "PERL_LWP_SSL_CA_FILE", "HEX_CACERTS_PATH", "NIX_SSL_CERT_FILE",
	}
}

// addTrust points the clients in env at the files that the guest makes from the result. Those include the files that
// env has named so far, so nothing loses trust. Without cas it does nothing and returns nil.
func addTrust(env protocol.Variables, cas string) *protocol.Trust {
	if cas == "" {
		return nil
	}
	trust := &protocol.Trust{CAs: cas}
	for _, name := range bundleVariables() {
		if file := env[name]; file != "" && !slices.Contains(trust.Files, file) {
			trust.Files = append(trust.Files, file)
		}
		env[name] = protocol.TrustBundle
	}
	env["SYSTEM_WGETRC"] = cmp.Or(env["SYSTEM_WGETRC"], protocol.TrustWget)
	env["APT_CONFIG"] = cmp.Or(env["APT_CONFIG"], protocol.TrustApt)
	// The last value of a property counts, so a trust store that the user has named still does.
	env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(
		"-Djavax.net.ssl.trustStore=" + protocol.TrustStore + " " + env["JAVA_TOOL_OPTIONS"])
	return trust
}
