package egress

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// sample is a request, as "METHOD HOST/PATH", headers as lines of "Name: value", and a body.
type sample struct{ line, header, body string }

// verdict returns the path that the server would get, or the refusal.
func verdict(t *testing.T, policy Policy, s sample) string {
	t.Helper()
	method, location, _ := strings.Cut(s.line, " ")
	req := httptest.NewRequest(method, "https://"+location, strings.NewReader(s.body))
	for line := range strings.Lines(s.header) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		req.Header.Set(name, value)
	}
	n := newFakeNet()
	n.names[req.Host], n.names["corp.test"] = publicIP, "10.1.2.3"
	r := n.proxy(t, policy).decide(t.Context(), request{host: req.Host, port: 443}, nil)
	if !r.Allowed {
		return r.Explanation()
	}
	if why := r.checkRequest(req); why != nil {
		return r.refuse(why).Explanation()
	}
	if body, err := io.ReadAll(req.Body); err != nil || string(body) != s.body {
		t.Errorf("%s: the body became %.50q, %v", s.line, body, err)
	}
	return "sent " + req.URL.EscapedPath() + "."
}

func checkVerdicts(t *testing.T, policy Policy, wants map[sample]string) {
	t.Helper()
	for s, want := range wants {
		got := verdict(t, policy, s)
		if !strings.Contains(got, want) {
			t.Errorf("%s %.80q: got %q, want %q", s.line, s.body, got, want)
		}
		// What a refusal advises must be enough.
		if flag, advised := advisedRule(got); advised {
			wider := policy
			wider.Allow = append(rules(t, flag), policy.Allow...)
			contains(t, s.line+" with "+flag+": "+verdict(t, wider, s), "sent ")
		}
	}
}

func advisedRule(refusal string) (string, bool) {
	_, flag, advised := strings.Cut(strings.TrimSuffix(refusal, ")"), "can allow it with ")
	return strings.NewReplacer("--allow-host ", "", "--allow-push", "PUSH", "'", "").Replace(flag), advised
}

func TestAllowRulesOnMethodAndPath(t *testing.T) {
	const all = "GET site.test/me/*, PUT site.test/*/files, site.test/any, GET site.test/@scope/*," +
		"GET site.test/projects/me%2Fapp/*"
	checkVerdicts(t, Policy{Allow: rules(t, all)}, map[sample]string{
		{line: "GET site.test/me/app/issues?a=../b"}: "sent /me/app/issues.",
		{line: "HEAD site.test/me/"}:                 "sent /me/.",
		{line: "GET site.test//me/./x/../%61pp"}:     "sent /me/%61pp.",
		{line: "GET site.test/%6de/a%2Fb"}:           "sent /%6de/a%2Fb.",
		{line: "PUT site.test/a/files", body: "x"}:   "sent /a/files.",
		{line: "PURGE site.test/any"}:                "sent /any.",
		{line: "GET site.test/@scope%2fname"}:        "sent /@scope%2fname.",
		{line: "GET site.test/projects/me%2fapp/x"}:  "sent /projects/me%2fapp/x.",

		{line: "POST site.test/me/app"}:        "--allow-host 'POST site.test/me/app'",
		{line: "GET site.test/me/../you/app"}:  "--allow-host 'GET site.test/you/app'",
		{line: "GET site.test/you/a,b'c;d"}:    "no rule allows",
		{line: "PURGE site.test/me/app"}:       "--allow-host 'site.test/me/app'",
		{line: "GET site.test/mex"}:            "no rule allows",
		{line: "GET site.test/ME/app"}:         "no rule allows",
		{line: "GET site.test/me%2Fapp"}:       "no rule allows",
		{line: "PUT site.test/a/b/files"}:      "no rule allows",
		{line: "PUT site.test/a%2Fb/files"}:    "no rule allows",
		{line: "GET site.test/me/%2e%2e/you"}:  "disguised dot segment",
		{line: "GET site.test/me/..%2Fyou"}:    "disguised dot segment",
		{line: "GET site.test/me/..;a/you"}:    "disguised dot segment",
		{line: "GET site.test/me/%252e%252e/"}: "escaped twice",
		{line: "GET site.test/me/..%5Cyou"}:    "backslash",
		{line: "GET site.test/me/%00"}:         "control character",
		{line: "GET site.test/me/%c0%ae"}:      "invalid escape",
		{line: "get site.test/me/app"}:         "not one of HTTP's",

		{line: "GET site.test/me/app", body: "upload"}:                         "has no body",
		{line: "GET site.test/me/app?_method=PUT"}:                             "another method",
		{line: "GET site.test/me/app", header: "X-HTTP-Method-Override: POST"}: "another method",
	})
}

func TestDenyRulesOnMethodAndPath(t *testing.T) {
	policy := Policy{Open: true, Deny: rules(t, "site.test/admin/*, DELETE *.test, PUT "+publicIP+"/keys")}
	checkVerdicts(t, policy, map[sample]string{
		{line: "GET site.test/administer"}:     "sent",
		{line: "GET other.test/admin/"}:        "sent",
		{line: "GET site.test/admin"}:          "denied by the rule site.test/admin/*",
		{line: "GET site.test/x/..//ADMIN/a"}:  "denied",
		{line: "GET site.test/%61dmin%2Fa"}:    "denied",
		{line: "GET site.test/admin;a=b/c"}:    "denied",
		{line: "DELETE other.test/"}:           "denied by the rule DELETE *.test",
		{line: "PUT other.test/keys/"}:         "denied",
		{line: "GET other.example/a/%2e%2e/b"}: "ambiguous",
	})
}

func TestAWiderRuleLeavesARouteUninspected(t *testing.T) {
	for _, c := range []struct {
		policy     Policy
		host, want string
	}{
		{Policy{Allow: rules(t, "GET site.test/a, *.test")}, "site.test", "sent /b/../c."},
		{Policy{Allow: rules(t, "GET site.test/a"), Open: true}, "site.test", "sent /b/../c."},
		{Policy{Allow: rules(t, "GET private:corp.test/a"), Open: true}, "corp.test", "'POST private:corp.test/c'"},
		{Policy{Allow: rules(t, "GET private:corp.test/a, corp.test")}, "corp.test", "no rule allows"},
		{Policy{Allow: rules(t, "GET private:corp.test/a, POST corp.test")}, "corp.test", "no rule allows"},
		{Policy{Allow: rules(t, "GET 10.1.2.3/a, corp.test")}, "corp.test", "private"},
		{Policy{Allow: rules(t, "GET 10.1.2.3/a, 0.0.0.0/0")}, "10.1.2.3", "no rule allows"},
	} {
		contains(t, verdict(t, c.policy, sample{line: http.MethodPost + " " + c.host + "/b/../c"}), c.want)
	}
}

func TestReadPresetsOnlyDownload(t *testing.T) {
	const (
		graphQL, json = "POST api.github.com/graphql", "Content-Type: application/json; charset=utf-8"
		app           = "POST github.com/me/app.git"
		fetch, pack   = app + "/git-upload-pack", "Content-Type: application/x-git-upload-pack-request"
		batch, lfs    = app + "/info/lfs/objects/batch", "Content-Type: application/vnd.git-lfs+json"
		refused       = "no rule allows"
	)
	policy := Policy{Allow: rules(t, "@github:read,@npm:read,@pypi:read,@go:read")}
	checkVerdicts(t, policy, map[sample]string{
		{line: "GET registry.npmjs.org/@types%2fnode"}:                      "sent",
		{line: "POST registry.npmjs.org/-/npm/v1/security/advisories/bulk"}: "sent",
		{line: "PUT registry.npmjs.org/mine"}:                               refused,
		{line: "POST pypi.org/legacy/"}:                                     refused,
		{line: "GET storage.googleapis.com/proxy-golang-org-prod/a.zip"}:    "sent",
		{line: "GET storage.googleapis.com/mine/a"}:                         refused,
		{line: "POST api.github.com/gists"}:                                 refused,
		{line: "GET github.com/socket", header: "Upgrade: websocket"}:       refused,

		{fetch, pack, "0000"}:        "sent",
		{fetch, json, "{}"}:          refused,
		{fetch + "?a=b", pack, "00"}: refused,

		{batch, lfs, `{"operation":"download","objects":[{"oid":"a"}]}`}: "sent",
		{batch, lfs, `{"operation":"upload"}`}:                           refused,

		{graphQL, json, `{"query":"{ a(b: \"mutation\") } fragment mutation on T { c }","variables":{}}`}: "sent",

		{graphQL, json, `{"query":"{ viewer { login } }"}`}:                               "sent",
		{graphQL, json, `{"query":"mutation { a }"}`}:                                     refused,
		{graphQL, json, `{"query":"query A { a } mutation B { b }","operationName":"B"}`}: refused,
		{graphQL, json, `{"query":"mutation { a }","query":"{ a }"}`}:                     refused,
		{graphQL, json, `{"query":"{ a }","Query":"mutation { a }"}`}:                     refused,
		{graphQL, json, `{"query":"{ a }"}{"query":"mutation { a }"}`}:                    refused,
		{graphQL, json, `[{"query":"{ a }"}]`}:                                            refused,
		{graphQL, json, `{"query":"{ a }"}` + strings.Repeat(" ", 1<<20)}:                 refused,
		{graphQL, json, `{"query":"` + strings.Repeat("{a", 200_000) + `"}`}:              refused,
		{graphQL + "?query=mutation{a}", json, `{"query":"{ a }"}`}:                       refused,

		pushOf("github.com/me/app.git", update("refs/heads/main")): "--allow-push 'github.com/me/app:main'",
	})
	checkVerdicts(t, Policy{Allow: rules(t, "GET github.com/me/*")}, map[sample]string{
		{fetch, pack, "0000"}: "--allow-host 'READ github.com/me/app.git/*'",
	})
}

func TestAMutationThatOnlyTheServerWouldSeeIsNoRead(t *testing.T) {
	const (
		graphQL, json = "POST site.test/graphql", "Content-Type: application/json"
		refused       = "no rule allows"
	)
	checkVerdicts(t, Policy{Allow: rules(t, "READ site.test")}, map[sample]string{
		{graphQL, json, `{"query":"# a\r\n{ a }\r\n"}`}: "sent",

		{graphQL, json, `{"query":"#\r{ a(b: \"\"\"\nmutation { c } #\"\"\") }"}`}: refused,

		{graphQL, json + "; charset=utf-7", `{"query":"{ a }"}`}: refused,

		{graphQL, json + "\nConnection: Content-Type", `{"query":"{a} #&query=mutation{b}&"}`}: refused,

		{line: "GET site.test/graphql?query={a}"}:               "sent",
		{line: "GET site.test/graphql?a=b;query=mutation{a}"}:   refused,
		{line: "GET site.test/GraphQL?query=mutation{a}%23;%z"}: refused,
		{line: "GET site.test/a?b=c;%5Fmethod=DELETE"}:          "another method",
	})
}

func update(ref string) string {
	return strings.Repeat("0", 40) + " " + strings.Repeat("a", 40) + " " + ref
}

func pushOf(repository string, commands ...string) sample {
	var body strings.Builder
	for _, command := range commands {
		fmt.Fprintf(&body, "%04x%s", len(command)+4, command)
	}
	return sample{line: "POST " + repository + "/git-receive-pack", body: body.String() + "0000PACK"}
}

func TestPushRules(t *testing.T) {
	const app = "site.test/me/app.git"
	allow, deny, err := PushRules("site.test/me/app:fix/*")
	check(t, err)
	fix := update("refs/heads/fix/a")
	deletion := strings.Repeat("a", 64) + " " + strings.Repeat("0", 64) + " refs/heads/fix/a"
	pushes := map[sample]string{
		{line: "GET " + app + "/info/refs?service=git-receive-pack"}: "sent",
		{line: "POST " + app + "/info/lfs/locks/verify"}:             "sent",

		pushOf(app): "sent",
		pushOf("site.test/me/app", "shallow abc\n", fix+"\x00 report-status", update("refs/heads/fix/b/c")): "sent",

		pushOf(app, fix, update("refs/heads/main")):    "--allow-push 'site.test/me/app:main'",
		pushOf("site.test/me/app2.git", fix):           "--allow-push 'site.test/me/app2:fix/a'",
		pushOf(app, update("refs/heads/fix/../main")):  "cannot be read",
		pushOf(app, update("refs/tags/fix/a")):         "no rule allows a push of refs/tags/fix/a",
		pushOf(app, deletion):                          "may delete refs/heads/fix/a",
		pushOf(app, "push-cert\x00 report-status"):     "--no-signed",
		{line: "POST " + app + "/git-receive-pack"}:    "does not end",
		{line: "POST " + app + "/GIT-receive%2dpack/"}: "does not end",

		{pushOf(app).line, "Content-Encoding: gzip", "0000"}: "compressed",

		{line: "POST site.test/me/app/b%2Fgit-receive-pack"}:   "which repository",
		{line: "POST site.test/me/app%2Egit/git-receive-pack"}: "which repository",
		{line: "POST site.test/me/app.GIT/git-receive-pack"}:   "which repository",
	}
	// A wider rule for the host allows no further push.
	for _, wider := range []string{"", ",site.test", ",POST site.test/me/*"} {
		checkVerdicts(t, Policy{Allow: rules(t, allow+wider), Deny: rules(t, deny)}, pushes)
	}
	checkVerdicts(t, Policy{Allow: rules(t, allow), Deny: rules(t, deny+",PUSH site.test/me/*:fix/a")},
		map[sample]string{
			pushOf(app, fix):                         "denied by the rule PUSH site.test/me/*:fix/a",
			{line: "GET site.test/me/app/settings"}:  "no rule allows",
			{line: "GET site.test/me/you/info/refs"}: "no rule allows",
		})
	for _, text := range []string{"site.test", "site.test/me/app", "site.test/me/app:a,b", "https://site.test/a:b"} {
		_, _, err := PushRules(text)
		contains(t, fmt.Sprint(err), "is not a push rule")
	}
}
