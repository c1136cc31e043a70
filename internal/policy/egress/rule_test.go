package egress

import (
	"fmt"
	"slices"
	"testing"
)

var goodRules = map[string]string{
	"Example.COM.":               "[example.com]",
	"*.example.com:8443":         "[*.example.com:8443]",
	"bücher.example":             "[xn--bcher-kva.example]",
	"a.test, b_c.test:22":        "[a.test b_c.test:22]",
	"private:*.corp.test:444":    "[private:*.corp.test:444]",
	"private:8080":               "[private:8080]",
	"10.0.0.0/8:5432":            "[10.0.0.0/8:5432]",
	"10.1.2.3/32":                "[10.1.2.3]",
	"::ffff:10.1.2.3":            "[10.1.2.3]",
	"::ffff:10.0.0.0/104":        "[10.0.0.0/8]",
	"[FD00::1]":                  "[fd00::1]",
	"[fd00::/8]:22":              "[[fd00::/8]:22]",
	"@PyPI:Read":                 "[GET pypi.org GET files.pythonhosted.org]",
	"get  A.test:8443/Me/*":      "[GET a.test:8443/Me/*]",
	"b.test,GET,HEAD a.test":     "[b.test GET|HEAD a.test]",
	"GET, a.test":                "[get a.test]",
	"a.test/a, PUT|POST b.test/": "[a.test/a PUT|POST b.test/]",
	"10.1.2.3/api/*":             "[10.1.2.3/api/*]",
	"[fd00::1]:81/8":             "[[fd00::1]:81/8]",
	"GET 10.0.0.0/8":             "[GET 10.0.0.0/8]",
	"PUSH a.test:81/me/app.git:refs/heads/fix/*": "[PUSH a.test:81/me/app:fix/*]",
	"@PyPI": "[pypi.org files.pythonhosted.org]",
}

var badRules = map[string]string{
	"":                               "empty",
	"a.test,":                        "empty",
	"https://a.test:8443/x":          "only the host, as in a.test:8443",
	"10.0.0.0/8/path":                "takes no path",
	"GET a.test/a/../b":              "Write /b",
	"GET a.test/a?b=c":               "query",
	"GET a.test/%2e%2e/b":            "ambiguous",
	"GET https://a.test/b/*":         "as in a.test/b/*",
	"GET @npm":                       "@npm:read",
	"@npm:write":                     "no suffix but :read",
	"@pipy:read":                     "Did you mean @pypi:read?",
	"PUSH|GET a.test":                "no other method",
	"PUSH a.test/me/app":             "a repository and a branch",
	"PUSH a.test/me/app:refs/tags/*": "only branches",
	"*":                              "--network open",
	"*:443":                          "--network open",
	"a.*.test":                       "*.example.com",
	".a.test":                        "*.example.com",
	"*.10.0.0.1":                     "write a range",
	"@pipy":                          "Did you mean @pypi?",
	"@nuget":                         "@apt, @crates, @github, @go, @gradle, @maven, @npm, @pypi, @rubygems",
	"@npm:8080":                      "takes no port",
	"a.test:0":                       "1 to 65535",
	"a.test:65536":                   "1 to 65535",
	"a.test:80-90":                   "one number",
	"a b.test":                       "not a method",
	"user@a.test":                    "only letters",
	"8080":                           "four decimal numbers",
	"010.0.0.1":                      "four decimal numbers",
	"1.2.3.256":                      "not a valid IPv4",
	"10.1.2.3/8":                     "Write 10.0.0.0/8, or 10.1.2.3",
	"fe80::1%eth0":                   "zone",
	"[fd00::1":                       "brackets",
	"private:10.0.0.1":               "needs no mark",
	"private:private:a.test":         "one number",
}

func TestParseRules(t *testing.T) {
	for text, want := range goodRules {
		if got := fmt.Sprint(rules(t, text)); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestRuleErrorsNameTheRightForm(t *testing.T) {
	for text, want := range badRules {
		_, err := ParseRules(text)
		contains(t, fmt.Sprintf("%q: %v", text, err), want)
	}
}

func TestAllowRulesThatCannotWorkAreErrors(t *testing.T) {
	for _, text := range []string{HostLoopback, "localhost:3000", "127.0.0.1", "::1", "127.0.0.0/8"} {
		_, err := New(Config{Policy: Policy{Allow: rules(t, text)}})
		contains(t, fmt.Sprint(err), text, HostLoopback+":PORT")
		check(t, Policy{Deny: rules(t, text)}.Check())
	}
}

func FuzzParseRules(f *testing.F) {
	for _, seeds := range []map[string]string{goodRules, badRules} {
		for text := range seeds {
			f.Add(text)
		}
	}
	for _, preset := range presets {
		f.Add(preset.name)
		f.Add(preset.name + readSuffix)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := ParseRules(text)
		if (err == nil) == (len(parsed) == 0) {
			t.Fatalf("got %v and %v", parsed, err)
		}
		for _, rule := range parsed {
			if again, err := ParseRules(rule.String()); !slices.Equal(again, []Rule{rule}) {
				t.Errorf("%#v reads back as %#v, %v", rule, again, err)
			}
		}
	})
}
