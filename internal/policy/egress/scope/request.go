package scope

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
)

// maxInspected bounds what is held of a body: a GraphQL document, a list of LFS objects or the refs of a push.
const maxInspected = 1 << 20

// Request is what an HTTP request would do.
type Request struct {
	// Path is normalised and still escaped.
	Method, Path string
	// Pushes is set for a git push, which makes the Updates.
	Pushes  bool
	Updates []Update

	// reads is set if the request only downloads.
	reads bool
	// repository is set for git's and LFS's requests. It has no .git at its end.
	repository string
	// storesLFS is set for what a push asks of an LFS server.
	storesLFS bool
}

// Inspect normalises the path of req, so that the server gets the one that was judged. It may read the start of the
// body, which it puts back. An error says why servers could differ on what req does.
func Inspect(req *http.Request) (Request, error) {
	if err := checkMethod(req); err != nil {
		return Request{}, err
	}
	clean, err := normalize(req.URL.EscapedPath())
	if err != nil {
		return Request{}, fmt.Errorf("its path is ambiguous, since %w", err)
	}
	req.URL.Path, _ = url.PathUnescape(clean)
	req.URL.RawPath = clean
	// After a switch to another version of HTTP, further requests would go unseen.
	if !strings.EqualFold(strings.Join(req.Header.Values("Upgrade"), ","), "websocket") {
		req.Header.Del("Upgrade")
	}

	r := Request{Method: req.Method, Path: clean}
	switch req.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		if req.ContentLength != 0 {
			return Request{}, fmt.Errorf("a %s request has no body", req.Method)
		}
		r.reads = req.Header.Get("Upgrade") == ""
	}
	if isGraphQL(req.URL.Path) {
		r.reads = onlyQueries(req, r.reads)
		return r, nil
	}
	err = r.inspectGit(req)
	return r, err
}

func checkMethod(req *http.Request) error {
	if req.Method != strings.ToUpper(req.Method) || req.Method == read || req.Method == push {
		return errors.New("its method is not one of HTTP's")
	}
	overridden := len(arguments(req, "_method")) > 0
	for name := range req.Header {
		switch strings.ToLower(strings.ReplaceAll(name, "_", "-")) {
		case "x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url":
			overridden = true
		}
	}
	if overridden {
		return errors.New("it asks the server to use another method or path than its own")
	}
	return nil
}

// arguments returns what any server could take for the values of a name in the query. Some split that at semicolons
// too, some do not, and url.Values would leave out a pair that has one.
func arguments(req *http.Request, name string) (values []string) {
	query := req.URL.RawQuery
	for pair := range strings.SplitSeq(query+"&"+strings.ReplaceAll(query, ";", "&"), "&") {
		key, escaped, _ := strings.Cut(pair, "=")
		key, _ = url.QueryUnescape(key)
		if key == name {
			// A value with an invalid escape is empty.
			value, _ := url.QueryUnescape(escaped)
			values = append(values, value)
		}
	}
	return values
}

// posts reports whether req is a POST of that type, which the server gets no other arguments for.
func posts(req *http.Request, mediaType string) bool {
	given, parameters, err := mime.ParseMediaType(strings.Join(req.Header.Values("Content-Type"), ","))
	// The server would read another text in another charset. It gets no header that Connection names, and may take a
	// body without a type for a form.
	charset := strings.ToLower(parameters["charset"])
	readAlike := (charset == "" || charset == "utf-8" || charset == "utf8") &&
		!strings.Contains(strings.ToLower(strings.Join(req.Header.Values("Connection"), ",")), "content-type")
	return err == nil && given == mediaType && readAlike && req.Method == http.MethodPost && req.URL.RawQuery == ""
}

// peek gives inspect the start of the body, and leaves req with all of it.
func peek(req *http.Request, inspect func(body io.Reader) error) error {
	if len(req.Header.Values("Content-Encoding")) > 0 {
		return errors.New("it is compressed")
	}
	var taken bytes.Buffer
	body := req.Body
	err := inspect(io.TeeReader(io.LimitReader(body, maxInspected), &taken))
	if taken.Len() == maxInspected {
		err = fmt.Errorf("it is over %d MiB", maxInspected>>20)
	}
	req.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&taken, body), body}
	return err
}
