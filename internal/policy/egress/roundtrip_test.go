package egress

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestTheHostsOwnRequestsAreHeldToTheRules(t *testing.T) {
	n := newFakeNet()
	n.site(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "served "+r.Host) })
	n.servers["127.0.0.1:3000"] = n.servers[publicIP+":80"]
	for _, tc := range []struct{ allow, url, want string }{
		{"site.test:80", "http://site.test/mcp", "served site.test"},
		{"other.test", "http://site.test/mcp", "no rule allows site.test:80"},
		{"POST site.test:80/mcp", "http://site.test/mcp", "served site.test"},
		{"GET site.test:80/*", "http://site.test/mcp", "no rule allows POST"},
		{HostLoopback + ":3000", "http://localhost:3000", "served localhost:3000"},
		{"site.test", "http://127.0.0.1:3000", "--allow-host " + HostLoopback + ":3000"},
	} {
		allow, err := ParseRules(tc.allow)
		check(t, err)
		client := http.Client{Transport: n.proxy(t, Policy{Allow: allow}).NewClient(Hooks{Decided: n.decisions.add})}
		response, err := client.Post(tc.url, "text/plain", strings.NewReader("body"))
		if err != nil {
			contains(t, err.Error(), tc.want)
		} else {
			body, _ := io.ReadAll(response.Body)
			check(t, response.Body.Close())
			contains(t, string(body), tc.want)
		}
		if n.last(t).Allowed != (err == nil) {
			t.Errorf("%+v: the decision is %+v", tc, n.last(t))
		}
	}
	if dials := n.dials.all(); len(dials) != 3 {
		t.Errorf("it dialed %v", dials)
	}
}
