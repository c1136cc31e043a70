package container

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// addTrust points the clients in env at the files that the guest makes from the result. Those include the files that
// env has named so far, so nothing loses trust. Without cas it does nothing and returns nil.
func addTrust(env protocol.Variables, cas string) *protocol.Trust {
	if cas == "" {
		return nil
	}
	trust := &protocol.Trust{CAs: cas}
	for _, name := range protocol.BundleVariables() {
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
