package egress

import (
	"fmt"
	"net"
	"strings"
)

// Env returns the environment variables that point a command's tools at the proxy. address is HOST:PORT.
func Env(address string) []string {
	proxyURL := "http://" + address
	var env []string
	// ALL_PROXY is not a SOCKS URL, since Python's httpx would then need an extra package to start.
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
		env = append(env, name+"="+proxyURL, strings.ToLower(name)+"="+proxyURL)
	}
	const direct = "localhost,127.0.0.1,::1,0.0.0.0"
	host, port, _ := net.SplitHostPort(address)
	return append(env,
		"NO_PROXY="+direct, "no_proxy="+direct,
		"NODE_USE_ENV_PROXY=1",
		// Yarn 2 and later read only their own.
		"YARN_HTTP_PROXY="+proxyURL, "YARN_HTTPS_PROXY="+proxyURL,
		// Java leaves loopback direct by default. Maven 3.9 heeds these properties only when told to.
		fmt.Sprintf("JAVA_TOOL_OPTIONS=-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]s"+
			" -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s"+
			" -Daether.connector.http.useSystemProperties=true", host, port),
		// These tools retry a refused tunnel as a transient error. pip prints the reason only when it retries.
		"PIP_RETRIES=2", "CARGO_NET_RETRY=1",
		"npm_config_fetch_retry_mintimeout=250", "npm_config_fetch_retry_maxtimeout=1000",
	)
}
