package inject

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAPlaceholderHasOnlyTheShapeOfItsValue(t *testing.T) {
	for _, c := range []struct{ value, other, shape string }{
		{token, "ghp_" + strings.Repeat("Z", 36), `^ghp_nestbox[A-Za-z0-9]{29}$`},
		{"hunter_2_is_my-password", "another/one+just=as.lon", `^nestbox[A-Za-z0-9]{16}$`},
		{"s3cret", "four", `^nestbox[A-Za-z0-9]{9}$`},
		{"me:correct-horse-battery", "us:stapleStapleStaple!!!", `^[a-z]{2}:[A-Za-z0-9]{21}$`},
		{"123e4567-e89b-12d3-a456-426614174000", "00000000-0000-0000-0000-000000000000",
			`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`},
		{"eyJhbGciOiJ9.eyJzdWIi.c2ln", "eyJxxxxxxxxx.yyyyyyyy.zzzz", `^eyJ\w{9}\.\w{8}\.\w{4}$`},
	} {
		got := placeholderFor("A", c.value)
		if !regexp.MustCompile(c.shape).MatchString(got) || got != placeholderFor("A", c.other) ||
			got == placeholderFor("B", c.value) {
			t.Errorf("%q has the placeholder %q, and %q has %q", c.value, got, c.other, placeholderFor("A", c.other))
		}
	}
}

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

func TestInject(t *testing.T) {
	v := vaultOf(t, Source{Name: "A", Value: token + "\r\n"}, Source{Name: "B", Value: "the other"})
	header := func(a string) http.Header {
		return http.Header{
			"Authorization": {
				"Bearer " + a, basic("me:" + a), basic(a + ":"), "Basic !", basic("me:" + v.Placeholder("B")),
			},
			"X-Api-Key": {a}, "X-Other": {v.Placeholder("B")},
			"User-Agent": {v.Placeholder("A")}, "Content-Disposition": {v.Placeholder("A")},
		}
	}
	got := header(v.Placeholder("A"))
	if wanted := v.Wanted(got, []string{"A"}); !slices.Equal(wanted, []string{"A"}) {
		t.Errorf("wanted are %q", wanted)
	}
	v.Inject(t.Context(), got, []string{"A"})
	if !reflect.DeepEqual(got, header(token)) {
		t.Errorf("got %q", got)
	}
}

func TestAHeaderThatServersSendBackKeepsThePlaceholder(t *testing.T) {
	v, names := vaultOf(t, Source{Name: "T", Value: token}), []string{"T"}
	for headers, want := range map[string]string{
		"X-Request-Id X_request_id X-Ms-Client-Request-Id Access-Control-Request-Headers X-Forwarded-Host " +
			"Accept Range If-Match X-Github-Api-Version X-Amz-Meta-A": v.Placeholder("T"),
		"Private-Token Cookie X-Forwarded-Access-Token Sec-Websocket-Protocol X-Custom": token,
	} {
		for name := range strings.FieldsSeq(headers) {
			header := http.Header{name: {v.Placeholder("T")}}
			v.Inject(t.Context(), header, names)
			if header[name][0] != want {
				t.Errorf("got %q", header)
			}
		}
	}
}

func TestUnusableValuesAreNamedButNotQuoted(t *testing.T) {
	for source, want := range map[Source]string{
		{Value: " \n"}:                                    "its value is empty",
		{Value: "abc"}:                                    "under 4 characters",
		{Value: "s3cret\ns3cret"}:                         "several lines",
		{Value: strings.Repeat("s3cret", 3000)}:           "limit of 16 KiB",
		{Command: "true"}:                                 "the output of its command is empty",
		{Command: "echo s3cret; echo s3cret >&2; exit 3"}: "its command failed (exit status 3)",
	} {
		source.Name = "T"
		_, err := Open(t.Context(), []Source{source})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACommandRunsOutsideTheWorkspace(t *testing.T) {
	if got := vaultOf(t, Source{Name: "T", Command: `echo "in $(pwd -P)"`}).Values(); got[0] != "in /" {
		t.Errorf("got %q", got)
	}
}

func TestACommandFindsNoProgramWhereContainersWrite(t *testing.T) {
	top := t.TempDir()
	var path []string
	for _, name := range []string{"first", "later", "target", "own"} {
		check(t, os.MkdirAll(top+"/"+name+"/bin", 0o755))
	}
	check(t, os.Symlink(top+"/first/bin", top+"/into"))
	check(t, os.Symlink(top+"/target", top+"/first/out"))
	for _, entry := range []string{"first/bin", "into", "first/out/bin", "later/bin", "own/bin"} {
		path = append(path, top+"/"+entry)
	}
	t.Setenv("PATH", strings.Join(path, ":")+":.:bin")
	v, err := Open(t.Context(), []Source{{Name: "T", Command: "echo $PATH"}}, top+"/first")
	check(t, err)
	first := v.Values()
	v.Avoid(top + "/later")
	v.now = func() time.Time { return time.Now().Add(time.Hour) }
	v.Inject(t.Context(), nil, []string{"T"})
	if got := slices.Concat(first, v.Values()); !slices.Equal(got, []string{path[3] + ":" + path[4], path[4]}) {
		t.Errorf("got %q", got)
	}
}

func TestACommandRunsAgainWhenItsValueMayHaveExpired(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	check(t, os.WriteFile(file, []byte("\ufefffirst value\r\n"), 0o600))
	v, now, names := vaultOf(t, Source{Name: "T", Command: "cat '" + file + "'"}), time.Now(), []string{"T"}
	v.now = func() time.Time { return now }
	for _, step := range []struct {
		stored   string
		rejected bool
		wait     time.Duration
		want     string
	}{
		{"second value", false, 40 * time.Minute, "first value"},
		{"second value", false, 11 * time.Minute, "second value"},
		{"third value", true, time.Second, "second value"},
		{"third value", false, time.Minute, "third value"},
		{"", false, time.Hour, "third value"},
	} {
		check(t, os.WriteFile(file, []byte(step.stored), 0o600))
		now = now.Add(step.wait)
		if step.rejected {
			v.Rejected(names)
		}
		header := http.Header{"Key": {v.Placeholder("T")}}
		v.Inject(t.Context(), header, names)
		if header.Get("Key") != step.want {
			t.Errorf("%+v: got %q", step, header)
		}
	}
	if got := v.Scrubber().String("first value, second value, third value"); strings.Contains(got, "value") {
		t.Errorf("got %q", got)
	}
}
