package inject

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const token = "ghp_" + "R3alT0kenR3alT0kenR3alT0kenR3alT0ken"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func vaultOf(t testing.TB, sources ...Source) *Vault {
	t.Helper()
	v, err := Open(t.Context(), sources)
	check(t, err)
	return v
}

func scrubberOf(t testing.TB, value string) (s *Scrubber, placeholder string) {
	v := vaultOf(t, Source{Name: "T", Value: value})
	return v.Scrubber(), v.Placeholder("T")
}

func TestEveryFormOfAValueIsScrubbed(t *testing.T) {
	for _, value := range []string{token, `p/ss "w?rd>>>&~~~é`, "s3cret"} {
		s, _ := scrubberOf(t, value)
		for _, text := range []string{value, url.QueryEscape(value), url.PathEscape(value)} {
			if got := s.String("a " + text + " b"); strings.Contains(got, text) || len(got) != len(text)+4 {
				t.Errorf("%q became %q", text, got)
			}
		}
		for _, pair := range []string{value + ":", ":" + value, "a:" + value, "ab:" + value, "a:" + value + "b"} {
			got := s.String(base64.StdEncoding.EncodeToString([]byte(pair)))
			plain, err := base64.StdEncoding.DecodeString(got)
			if err != nil || strings.Contains(string(plain), value[len(value)-5:len(value)-1]) {
				t.Errorf("the Basic form of %q reads %q, %v", pair, plain, err)
			}
		}
	}
	s, _ := scrubberOf(t, `a/b"c<d`)
	for _, text := range []string{`a/b\"c<d`, `a/b\"c\u003cd`, `a\/b\"c\u003cd`} {
		if got := s.String(text); got != strings.Repeat("x", len(text)) {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestABodyIsScrubbedWhereverItIsCut(t *testing.T) {
	s, placeholder := scrubberOf(t, token)
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{token, token[:7], token[:39], "g", " ", "ghp_ghp_", token[1:]}
	for range 500 {
		var body string
		for range random.IntN(8) {
			body += parts[random.IntN(len(parts))]
		}
		out := httptest.NewRecorder()
		w := s.Writer(out)
		for rest := []byte(body); len(rest) > 0; {
			n, err := w.Write(rest[:1+random.IntN(min(len(rest), 1<<random.IntN(7)))])
			check(t, err)
			rest = rest[n:]
		}
		w.Close(true)
		if want := strings.ReplaceAll(body, token, placeholder); out.Body.String() != want {
			t.Fatalf("got %q, want %q", out.Body, want)
		}
	}
}

func TestAPauseLetsOutOnlyWhatCouldBeChance(t *testing.T) {
	s, placeholder := scrubberOf(t, "gS3cretS3cretS3cret")
	synctest.Test(t, func(t *testing.T) {
		out := httptest.NewRecorder()
		w := s.Writer(out)
		for _, step := range []struct{ write, want string }{
			{"ping", "ping"}, {"S3cret", "ping"}, {"S3cretS3cret!", "ping" + placeholder[1:] + "!"},
			{"gS3cretS3cretS3cre", "ping" + placeholder[1:] + "!"},
		} {
			_, err := w.Write([]byte(step.write))
			check(t, err)
			time.Sleep(time.Second)
			w.Flush()
			if out.Body.String() != step.want {
				t.Errorf("after %q the client has %q, want %q", step.write, out.Body, step.want)
			}
		}
		w.Close(false)
		if strings.Contains(out.Body.String(), "S3") {
			t.Errorf("a body that was cut off ends as %q", out.Body)
		}
	})
}

// cutRecorder notes the length of each write.
type cutRecorder struct {
	*httptest.ResponseRecorder
	cuts []int
}

func (r *cutRecorder) Write(p []byte) (int, error) {
	r.cuts = append(r.cuts, len(p))
	return r.ResponseRecorder.Write(p)
}

func TestWhereAReplyIsCutSaysNothingOfAValue(t *testing.T) {
	s, _ := scrubberOf(t, token)
	cutsOf := func(length string, pieces ...string) (cuts []int) {
		synctest.Test(t, func(t *testing.T) {
			out := &cutRecorder{ResponseRecorder: httptest.NewRecorder()}
			w := s.Writer(out)
			w.Header().Set("Content-Length", length)
			w.WriteHeader(http.StatusOK)
			for _, piece := range pieces {
				_, err := w.Write([]byte(piece))
				check(t, err)
			}
			w.Close(true)
			cuts = out.cuts
		})
		return cuts
	}
	for n := 1; n < len(token); n++ {
		for _, start := range []string{"", "a line\n", strings.Repeat("a", 100)} {
			right, wrong := start+token[:n], start+token[:n-1]+"#"
			if !slices.Equal(cutsOf("", right, "!", right), cutsOf("", wrong, "!", wrong)) {
				t.Fatalf("%q is cut in another way than %q", right, wrong)
			}
			if cuts := cutsOf(strconv.Itoa(len(right)), right); len(cuts) != 1 {
				t.Fatalf("%q of a known length is cut as %v", right, cuts)
			}
		}
	}
}

func TestALineGoesOutAtOnceAndATrickleSoon(t *testing.T) {
	s, _ := scrubberOf(t, token)
	synctest.Test(t, func(t *testing.T) {
		out := httptest.NewRecorder()
		w := s.Writer(out)
		defer w.Close(true)
		for _, step := range [][2]string{{"a\n", "a\n"}, {".", "a\n"}, {".", "a\n.."}, {".", "a\n.."}} {
			_, err := w.Write([]byte(step[0]))
			check(t, err)
			time.Sleep(pause * 2 / 3)
			w.Flush()
			if out.Body.String() != step[1] {
				t.Errorf("the client has %q, want %q", out.Body, step[1])
			}
		}
	})
}

func compressed(coding, text string) []byte {
	var out bytes.Buffer
	var w io.WriteCloser
	switch coding {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "deflate":
		w = zlib.NewWriter(&out)
	default:
		w, _ = flate.NewWriter(&out, flate.BestSpeed)
	}
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.Bytes()
}

func TestDecode(t *testing.T) {
	s, _ := scrubberOf(t, token)
	clean, far := compressed("gzip", "clean"), strings.Repeat("a", 64<<10-9)+token
	for name, c := range map[string]struct {
		accepted, coding string
		status           int
		body             []byte
		want             string
		wantErr          error
	}{
		"asked for":     {accepted: "br, gzip", coding: "gzip", body: clean, want: "clean"},
		"zlib":          {coding: "Deflate", body: compressed("deflate", token), want: token},
		"bare deflate":  {coding: "deflate", body: compressed("bare", token), want: token},
		"stored":        {coding: "gzip", body: clean, want: string(clean)},
		"stored, holds": {coding: "gzip", body: compressed("gzip", far), want: far},
		"unknown":       {accepted: "br", coding: "br", body: clean, wantErr: ErrUnreadable},
		"twice":         {coding: "gzip, gzip", body: clean, wantErr: ErrUnreadable},
		"a part":        {coding: "gzip", status: http.StatusPartialContent, body: clean[4:], wantErr: ErrUnreadable},
	} {
		req := &http.Request{Header: http.Header{"Accept-Encoding": {c.accepted}}}
		AskForReadable(req.Header)
		response := &http.Response{
			StatusCode: c.status, Request: req, Header: http.Header{"Content-Encoding": {c.coding}},
			Body: io.NopCloser(bytes.NewReader(c.body)), ContentLength: int64(len(c.body)),
		}
		if err := s.Decode(response); !errors.Is(err, c.wantErr) {
			t.Errorf("%s: %v", name, err)
		} else if got, _ := io.ReadAll(response.Body); err == nil && string(got) != c.want {
			t.Errorf("%s: got %.40q", name, got)
		}
	}
}

func TestWebSocketMessagesAreScrubbedAcrossFragments(t *testing.T) {
	s, placeholder := scrubberOf(t, token)
	const text, ping, binaryData = 1, 9, 2
	frame := func(first byte, payload string) string { return string(frameHead(first, len(payload))) + payload }
	large := strings.Repeat("a", maxFrame-5)
	for name, c := range map[string]struct{ in, want string }{
		"whole":               {frame(finalBit|text, "is "+token), frame(finalBit|text, "is "+placeholder)},
		"ends like its start": {frame(finalBit|text, token[:9]) + frame(finalBit|text, ""), ""},
		"medium":              {frame(finalBit|binaryData, large[:300]), ""},
		"fragments": {
			frame(text, "is "+token[:9]) + frame(finalBit|ping, token) + frame(finalBit, token[9:]),
			frame(text, "") + frame(finalBit|ping, placeholder) + frame(finalBit, "is "+placeholder),
		},
		"large": {frame(finalBit|text, large+token), frame(text, large[59:]) + frame(finalBit, large[:59]+placeholder)},
	} {
		var out strings.Builder
		check(t, s.CopyWebSocket(&out, strings.NewReader(c.in)))
		if got := out.String(); got != c.want && (c.want != "" || got != c.in) {
			t.Errorf("%s: got %.100q", name, got)
		}
	}
	if err := s.CopyWebSocket(io.Discard, strings.NewReader(frame(finalBit|0x40|text, "packed"))); err == nil {
		t.Error("a compressed frame has passed")
	}
}

func BenchmarkScrub(b *testing.B) {
	s, _ := scrubberOf(b, token)
	data := make([]byte, 256<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	b.SetBytes(int64(len(data)))
	for stream := (stream{scrubber: s}); b.Loop(); {
		stream.next(data)
	}
}
