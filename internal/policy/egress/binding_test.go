package egress

import (
	"strings"
	"testing"
)

func TestParseBinding(t *testing.T) {
	for text, want := range map[string]string{
		"T@Example.COM.":                    "T@example.com",
		"  T@a.test:8443, *.b.test  ":       "T@a.test:8443 T@*.b.test",
		"T@NPM":                             "T@registry.npmjs.org T@registry.yarnpkg.com",
		"T@@gitlab":                         "T@gitlab.com",
		"T@private:git.corp.test,nexus:443": "T@git.corp.test T@nexus:443",
		"T@[fd00::1]:443":                   "T@[fd00::1]:443",
		"T@" + HostLoopback + ":3000":       "T@" + HostLoopback + ":3000",
	} {
		b, err := ParseBinding(text)
		check(t, err)
		equal(t, b.Each(), strings.Fields(want)...)
	}
	for text, want := range map[string]string{
		"s3cret": "write NAME@HOST", "T@": "write NAME@HOST", "@github": "before the @",
		"s3cret-1@a.test": "before the @",
		"T=s3cret@a.test": "export the variable", "T@gihub": "Did you mean github?", "T@a.test,": "it is empty",
		"T@https://a.test": "only HOST[:PORT]", "T@a.test/api": "only HOST[:PORT]", "T@10.0.0.0/8": "only HOST[:PORT]",
		"T@localhost:3000": HostLoopback + ":PORT", "T@127.0.0.1:3000": HostLoopback + ":PORT",
		"T@" + HostLoopback: HostLoopback + ":PORT", "T@*.com": "anyone", "T@a.test:0": "a port is",
		"T@a.test,U@b.test": "once for each NAME",
	} {
		_, err := ParseBinding(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestABindingThatNoRuleAllowsIsReported(t *testing.T) {
	for _, c := range []struct {
		binding, allow, deny string
		open                 bool
		want                 string
	}{
		{binding: "T@github", want: "the credential T is bound to github.com, but no rule allows that host; " +
			"add --allow-host @github"},
		{binding: "T@github", allow: "GET api.github.com/user"},
		{binding: "T@github", open: true},
		{binding: "T@a.test:8443", allow: "a.test", want: "add --allow-host a.test:8443"},
		{binding: "T@a.test", open: true, deny: "a.test", want: "denied by the rule a.test"},
		{binding: "T@*.a.test", allow: "b.a.test"},
		{binding: "T@*.a.test", allow: "a.test", want: "add --allow-host '*.a.test'"},
		{binding: "T@10.1.2.3", open: true, want: "add --allow-host 10.1.2.3"},
		{binding: "T@" + HostLoopback + ":80", open: true, want: "add --allow-host " + HostLoopback + ":80"},
	} {
		n := newFakeNet()
		n.bind(t, c.binding)
		got := n.proxy(t, Policy{Open: c.open, Allow: rules(t, c.allow), Deny: rules(t, c.deny)}).Warnings()
		text := strings.Join(got, "")
		if len(got) > 1 || (c.want == "") != (text == "") || !strings.Contains(text, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
