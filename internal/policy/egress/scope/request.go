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
	overridden := req.URL.Query().Has("_method")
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

// posts reports whether req is a POST of that type, which the server gets no other arguments for.
func posts(req *http.Request, mediaType string) bool {
	given, _, err := mime.ParseMediaType(strings.Join(req.Header.Values("Content-Type"), ","))
	return err == nil && given == mediaType && req.Method == http.MethodPost && req.URL.RawQuery == ""
}

// peek gives inspect the start of the body, and leaves req with all of it.
func peek(req *http.Request, inspect func(body io.Reader) error) error {
	if req.Header.Get("Content-Encoding") != "" {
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
