package egress

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"
)

func TestEverySpellingOfASpecialAddressIsRefused(t *testing.T) {
	for text := range strings.FieldsSeq(`
		127.0.0.1 127.0.0.1. 127.1 127.0.1 2130706433 0x7f000001 0X7F.1 0177.0.0.1 017700000001 １２７.０.０.１ 127。0。0。1
		0 0.0.0.0 0.1.2.3 10.0.0.1 012.1 172.16.0.1 172.31.255.255 192.168.1.1 0xc0.0xa8.257 100.64.0.1 100.127.255.255
		169.254.7.7 0251.0376.7.7 192.0.0.8 192.0.2.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
		:: ::1 0:0:0:0:0:0:0:1 ::ffff:127.0.0.1 ::FFFF:7f00:1 ::ffff:10.0.0.1 ::127.0.0.1 ::ffff:0:10.0.0.1
		64:ff9b::7f00:1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2002:a00:1::1 2001:0:1:2:3:4:80ff:fffe
		fe80::1 fe80::1%eth0 2606:4700::1%eth0 fc00::1 fd12::1 fec0::1 ff02::1 100::1 2001:db8::1
		localhost LOCALHOST. a.localhost host.nestbox.internal HOST.Nestbox.Internal.
		1.2.3.4.5 256.0.0.1 08.0.0.1 0x 4294967296 1_0.0.0.1 0b1.0.0.1 127.0.0.1..
		` + ownIP + ` ::ffff:` + ownIP + ` 64:ff9b::` + ownIP) {
		n := newFakeNet()
		p := n.proxy(t, Policy{Open: true, Allow: rules(t, "0.0.0.0/0,::/0,*.internal")})
		if r := p.decide(t.Context(), request{host: text, port: 443}, nil); r.Allowed || len(n.lookups.all()) > 0 {
			t.Errorf("%s: %+v after the lookups %q", text, r.Decision, n.lookups.all())
		}
		if _, err := netip.ParseAddr(text); err == nil && text != "2606:4700::1%eth0" {
			n.names["site.test"] = publicIP + " " + text
			if r := p.decide(t.Context(), request{host: "site.test", port: 443}, nil); r.Allowed {
				t.Errorf("a name that resolves to %s: %+v", text, r.Decision)
			}
		}
	}
}

func TestDecide(t *testing.T) {
	for _, c := range []struct {
		open              bool
		allow, deny, host string
		port              int
		// refused is part of the reason, or empty if the request is allowed.
		refused, flag string
		lookup        bool
	}{
		{host: "site.test", port: 443, refused: "no rule allows site.test:443", flag: "site.test"},
		{host: "site.test", port: 22, refused: "no rule", flag: "site.test:22"},
		{host: "files.pythonhosted.org", port: 443, refused: "no rule", flag: "@pypi"},
		{host: googleStorage, port: 443, refused: "no rule", flag: googleStorage},
		{host: "2606:4700::1", port: 22, refused: "no rule", flag: "'[2606:4700::1]:22'"},
		{allow: "site.test", host: "SITE.test.", port: 80, lookup: true},
		{allow: "site.test", host: "site.test", port: 8080, refused: "no rule", flag: "site.test:8080"},
		{allow: "site.test:8080", host: "site.test", port: 443, refused: "no rule", flag: "site.test"},
		{allow: "site.test", host: "a.site.test", port: 443, refused: "no rule", flag: "a.site.test"},
		{allow: "*.site.test", host: "a.b.site.test", port: 443, lookup: true},
		{allow: "*.site.test", host: "site.test", port: 443, refused: "no rule", flag: "site.test"},
		{allow: "*.site.test", host: "offsite.test", port: 443, refused: "no rule", flag: "offsite.test"},
		{allow: "xn--bcher-kva.test", host: "BÜCHER.test", port: 443, lookup: true},
		{allow: "93.184.0.0/16", host: "0x5d.184.215.14", port: 443},
		{allow: "93.184.0.0/16", host: "site.test", port: 443, refused: "no rule", flag: "site.test"},
		{open: true, host: "site.test", port: 22, lookup: true},
		{open: true, host: "64:ff9b::" + publicIP, port: 443},
		{open: true, host: "172.32.0.1", port: 443},
		{open: true, host: "site.test", refused: "no port"},
		{open: true, host: "a\x1b[2J\r\n.test", port: 80, refused: `"a?[2J??.test" is not a valid host`},

		{open: true, allow: "site.test:22", deny: "site.test", host: "Site.Test.", port: 22,
			refused: "denied by the rule site.test"},
		{open: true, deny: "site.test:22", host: "site.test", port: 443, lookup: true},
		{open: true, deny: "*.test", host: "ｓite.test", port: 443, refused: "denied"},
		{allow: "site.test", deny: "93.184.0.0/16", host: "site.test", port: 443,
			refused: "resolves to " + publicIP, lookup: true},
		{open: true, deny: publicIP, host: "64:ff9b::" + publicIP, port: 443, refused: "denied"},
		{allow: "2002::/16", deny: "10.0.0.0/8", host: "2002:a00:1::", port: 443, refused: "denied"},
		{allow: "2001::/32", deny: "10.0.0.0/8", host: "2001::f5ff:fffe", port: 443, refused: "denied"},

		{allow: "corp.test", host: "corp.test", port: 443,
			refused: "10.1.2.3, which is a private", flag: "private:corp.test", lookup: true},
		{allow: "private:corp.test", host: "corp.test", port: 443, lookup: true},
		{allow: "corp.test,10.1.0.0/16", host: "corp.test", port: 443, lookup: true},
		{allow: "private:corp.test,corp.test:22", host: "corp.test", port: 22,
			refused: "private", flag: "private:corp.test:22", lookup: true},
		{allow: "private:corp.test", host: "10.1.2.3", port: 443, refused: "private", flag: "10.1.2.3"},
		{open: true, host: ownIP, port: 22, refused: "the host itself", flag: ownIP + ":22"},
		{allow: "0.0.0.0:80", host: "0.0.0.0", port: 80, refused: "unspecified"},

		{allow: HostLoopback + ":3000", host: HostLoopback, port: 3000},
		{open: true, allow: HostLoopback + ":3000", host: HostLoopback, port: 80,
			refused: "loopback", flag: HostLoopback + ":80"},
		{allow: "private:*.internal:3000,127.0.0.1:3000", host: HostLoopback, port: 3000,
			refused: "loopback", flag: HostLoopback + ":3000"},
		{allow: HostLoopback + ":3000", host: "127.0.0.1", port: 3000,
			refused: "reached as", flag: HostLoopback + ":3000"},
		{allow: HostLoopback + ":3000", deny: "127.0.0.0/8", host: HostLoopback, port: 3000, refused: "denied"},
		{allow: "127.0.0.1:3000", host: "127.0.0.1", port: 3000},
		{allow: "127.0.0.1:3000", deny: HostLoopback, host: "127.0.0.1", port: 3000, refused: "denied"},
		{allow: "private:home.test", host: "home.test", port: 80,
			refused: "loopback", flag: "private:home.test:80", lookup: true},
	} {
		n := newFakeNet()
		n.names["corp.test"], n.names["home.test"] = "10.1.2.3", "127.0.0.1"
		policy := Policy{Open: c.open, Allow: rules(t, c.allow), Deny: rules(t, c.deny)}
		r := n.proxy(t, policy).decide(t.Context(), request{host: c.host, port: c.port}, nil)
		flag := strings.TrimPrefix(r.Flag, "--allow-host ")
		if r.Allowed != (c.refused == "") || !strings.Contains(r.Reason, c.refused) || flag != c.flag ||
			c.lookup != (n.lookups.all() != nil) {
			t.Errorf("%+v: got %+v after the lookups %q", c, r.Decision, n.lookups.all())
		}
		if flag != "" && !strings.Contains(r.Reason, "reached as") {
			policy.Allow = append(policy.Allow, rules(t, strings.Trim(flag, "'"))...)
			if r := n.proxy(t, policy).decide(t.Context(), request{host: c.host, port: c.port}, nil); !r.Allowed {
				t.Errorf("%+v: the flag does not help: %+v", c, r.Decision)
			}
		}
	}
}

func TestUnknownInterfacesRefuse(t *testing.T) {
	p := newFakeNet().proxy(t, Policy{Open: true})
	p.config.Interfaces = func() ([]netip.Addr, error) { return nil, errors.New("no list") }
	if r := p.decide(t.Context(), request{host: "site.test", port: 443}, nil); r.Allowed {
		t.Errorf("got %+v", r.Decision)
	}
}

func TestTheCheckedAddressesAreDialed(t *testing.T) {
	n := newFakeNet()
	n.names["site.test"] = "2606:4700::1 ::ffff:" + publicIP
	p := n.proxy(t, Policy{Open: true})
	r := p.decide(t.Context(), request{host: "site.test", port: 443}, nil)
	n.names["site.test"] = "10.0.0.1"
	if conn := p.dial(t.Context(), &r, false); conn != nil || !r.Allowed || r.Failed != "connection refused" {
		t.Errorf("got %v, %+v", conn, r.Decision)
	}
	equal(t, n.lookups.all(), "site.test")
	equal(t, n.dials.all(), publicIP+":443", "[2606:4700::1]:443")
}

func TestPromptsOnceAndOnlyWhereNoRuleApplies(t *testing.T) {
	n := newFakeNet()
	n.names["corp.test"] = "10.1.2.3"
	p := n.proxy(t, Policy{Allow: rules(t, "ruled.test"), Deny: rules(t, "denied.test")})
	var prompts, allowed []string
	approve := func(_ context.Context, d Decision) bool {
		prompts = append(prompts, d.Flag)
		return d.Host != "no.test" && d.Port == 443
	}
	for range 2 {
		for _, name := range []string{
			"ruled.test", "denied.test", "10.0.0.1", "127.0.0.1", "localhost", HostLoopback, "a b",
			"no.test", "corp.test", "site.test",
		} {
			if r := p.decide(t.Context(), request{host: name, port: 443}, approve); r.Allowed {
				allowed = append(allowed, r.Host+" by "+r.By)
			}
		}
	}
	if r := p.decide(t.Context(), request{host: "site.test", port: 80}, approve); r.Allowed || r.By != ByUser {
		t.Errorf("another port: %+v", r.Decision)
	}
	equal(t, prompts,
		"--allow-host no.test", "--allow-host corp.test", "--allow-host site.test", "--allow-host site.test")
	equal(t, allowed, "ruled.test by policy", "site.test by user", "ruled.test by policy", "site.test by user")
	equal(t, n.lookups.all(), "ruled.test", "corp.test", "site.test", "ruled.test", "corp.test", "site.test")
}
