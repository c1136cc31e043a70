package prompt

import (
	"slices"
	"strings"
)

// describeCredentials takes one NAME@HOST for each host of each credential.
func describeCredentials(bindings []string) []string {
	var names []string
	hosts := map[string][]string{}
	for _, binding := range bindings {
		name, host, _ := strings.Cut(binding, "@")
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		hosts[name] = append(hosts[name], host)
	}
	if len(names) == 0 {
		return nil
	}
	for i, name := range names {
		names[i] = "$" + name + " for " + strings.Join(hosts[name], ", ")
	}
	return []string{"You have these credentials: " + strings.Join(names, "; ") + ". Each variable holds a " +
		"placeholder. Use it as you would the real token, in a header or as a password, and the proxy puts the token " +
		"in its place for those hosts. That does not work in a URL's query or in a body. git uses them with no set-up."}
}
