package policy

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/policy/egress"
)

func TestParseTiers(t *testing.T) {
	for _, c := range []struct{ approve, maxRisk, want string }{
		{"", "", "medium high <nil>"},
		{"none", " LOW", "none low <nil>"},
		{"forbidden", "forbidden", "high high <nil>"},
		{"lots", "", `none high "lots" is no tier`},
		{"", "lots", `medium none "lots" is no tier`},
	} {
		if got := fmt.Sprintln(ParseTiers(c.approve, c.maxRisk)); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestProxyRejectsBadRules(t *testing.T) {
	for want, n := range map[string]Network{
		`"a b" is not a host rule`:   {Allow: []string{"a.test", "a b"}},
		`there is no preset "@none"`: {Deny: []string{"@none"}},
		"localhost is the container": {Allow: []string{"localhost"}},
	} {
		if _, err := n.Proxy(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", n, err, want)
		}
	}
}

func TestProxyEnforcesTheRules(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	own := []string{server.Addr().String()}
	for want, n := range map[string]Network{
		"403 nestbox: 127.0.0.1 is a loopback": {Open: true},
		"200 Connection established":           {Allow: own},
		"is denied by the rule":                {Allow: own, Deny: own},
	} {
		proxy, err := n.Proxy()
		if err != nil {
			t.Fatal(err)
		}
		client, served := net.Pipe()
		go proxy.NewClient(egress.Hooks{}).Serve(t.Context(), served)
		fmt.Fprintf(client, "CONNECT %s HTTP/1.1\r\n\r\n", server.Addr())
		if got, _ := bufio.NewReader(client).ReadString('\n'); !strings.Contains(got, want) {
			t.Errorf("%+v: got %q, want %s", n, got, want)
		}
		client.Close()
	}
}
