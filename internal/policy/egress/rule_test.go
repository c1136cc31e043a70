package egress

import (
	"fmt"
	"slices"
	"testing"
)

var goodRules = map[string]string{
	"Example.COM.":            "[example.com]",
	"*.example.com:8443":      "[*.example.com:8443]",
	"bücher.example":          "[xn--bcher-kva.example]",
	"a.test, b_c.test:22":     "[a.test b_c.test:22]",
	"private:*.corp.test:444": "[private:*.corp.test:444]",
	"private:8080":            "[private:8080]",
	"10.0.0.0/8:5432":         "[10.0.0.0/8:5432]",
	"10.1.2.3/32":             "[10.1.2.3]",
	"::ffff:10.1.2.3":         "[10.1.2.3]",
	"::ffff:10.0.0.0/104":     "[10.0.0.0/8]",
	"[FD00::1]":               "[fd00::1]",
	"[fd00::/8]:22":           "[[fd00::/8]:22]",
	"@PyPI":                   "[pypi.org files.pythonhosted.org]",
}

var badRules = map[string]string{
	"":                       "empty",
	"a.test,":                "empty",
	"https://a.test:8443/x":  "only the host, as in a.test:8443",
	"a.test/path":            "no path",
	"*":                      "--network open",
	"*:443":                  "--network open",
	"a.*.test":               "*.example.com",
	".a.test":                "*.example.com",
	"*.10.0.0.1":             "write a range",
	"@pipy":                  "Did you mean @pypi?",
	"@maven":                 "@apt, @crates, @github, @go, @npm, @pypi",
	"@npm:8080":              "takes no port",
	"a.test:0":               "1 to 65535",
	"a.test:65536":           "1 to 65535",
	"a.test:80-90":           "one number",
	"a b.test":               "only letters",
	"user@a.test":            "only letters",
	"8080":                   "four decimal numbers",
	"010.0.0.1":              "four decimal numbers",
	"1.2.3.256":              "not a valid IPv4",
	"10.1.2.3/8":             "Write 10.0.0.0/8, or 10.1.2.3",
	"fe80::1%eth0":           "zone",
	"[fd00::1":               "brackets",
	"private:10.0.0.1":       "needs no mark",
	"private:private:a.test": "one number",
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
