package main

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	downloadMB    = 200
	smallRequests = 1000
	benchToken    = "ghp_BenchBenchBenchBenchBenchBenchBench0"
)

func (b *bench) proxy() error {
	if err := b.downloads(); err != nil {
		return err
	}
	if err := b.smallRequests(); err != nil {
		return err
	}
	return b.attachStream()
}

// inside returns the host and port at which a container finds a server.
func inside(server *httptest.Server) string {
	return "host.nestbox.internal" + server.URL[strings.LastIndex(server.URL, ":"):]
}

func (b *bench) downloads() error {
	heading("200 MB from a server on loopback, by curl")
	megabyte := make([]byte, 1e6)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(downloadMB*len(megabyte)))
		for range downloadMB {
			// A failed write shows in the number of bytes that curl reports.
			_, _ = w.Write(megabyte)
		}
	}))
	defer server.Close()
	curl := []string{
		"curl", "--silent", "--fail", "--output", "/dev/null", "--write-out", "%{size_download} %{time_total}",
	}
	proxied := slices.Concat([]string{"exec", "--allow-host", inside(server), "--"}, curl,
		[]string{"http://" + inside(server)})
	tunnel := append(slices.Clone(proxied), "--proxytunnel")
	var forwarded, tunnelled, theirs series
	for range b.rounds {
		if err := forwarded.addDownload(b.nestbox(smallWorkspace, nil, proxied...)); err != nil {
			return err
		}
		if err := tunnelled.addDownload(b.nestbox(smallWorkspace, nil, tunnel...)); err != nil {
			return err
		}
		if err := theirs.addDownload(b.execute(b.dir, nil, append(curl, server.URL)...)); err != nil {
			return err
		}
	}
	forwarded.print("as a request to the egress proxy", "MB/s")
	tunnelled.print("through a tunnel", "MB/s")
	theirs.print("on the host", "MB/s")
	b.atLeast("request, MB/s", forwarded.median(), 100)
	b.atLeast("tunnel, ratio of medians", tunnelled.median()/theirs.median(), 0.25)
	return nil
}

func (s *series) addDownload(out outcome, err error) error {
	if err != nil {
		return err
	}
	var size, seconds float64
	if _, err := fmt.Sscan(out.stdout, &size, &seconds); err != nil || size != downloadMB*1e6 {
		return fmt.Errorf("the download is incomplete: curl printed %q", out.stdout)
	}
	*s = append(*s, downloadMB/seconds)
	return nil
}

func (b *bench) smallRequests() error {
	heading("1,000 small HTTPS requests on one connection, with a credential, by curl")
	// The server takes the time, from the first request to the last, so that no start of a process counts.
	took := make(chan time.Duration, 1)
	var first time.Time
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+benchToken:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/1":
			first = time.Now()
		case r.URL.Path == "/"+strconv.Itoa(smallRequests):
			took <- time.Since(first)
		}
		fmt.Fprintln(w, `{"ok": true}`)
	}))
	defer server.Close()
	root := b.dir + "/root.pem"
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	if err := os.WriteFile(root, certificate, 0o600); err != nil {
		return err
	}
	dir, err := b.workspace(smallWorkspace)
	if err != nil {
		return err
	}
	curl := func(url string) []string {
		const script = `curl --silent --fail --fail-early -H "Authorization: Bearer $TOKEN" "$0" >/dev/null`
		return []string{"sh", "-c", script, fmt.Sprintf("%s/[1-%d]", url, smallRequests)}
	}
	proxied := append([]string{
		b.program, "exec", "--allow-host", inside(server), "--credential", "TOKEN@" + inside(server), "--",
	}, curl("https://"+inside(server))...)
	env := []string{"TOKEN=" + benchToken, "SSL_CERT_FILE=" + root, "CURL_CA_BUNDLE=" + root}
	// The least that ends TLS and starts it again, with no container, rule, scrubbing or journal.
	bare := httptest.NewTLSServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "https", server.Listener.Addr().String()
		},
		Transport: server.Client().Transport,
	})
	defer bare.Close()
	var ours, theirs, least series
	for range b.rounds {
		runs := map[*series][]string{&ours: proxied, &theirs: curl(server.URL), &least: curl(bare.URL)}
		for figure, argv := range runs {
			if _, err := b.execute(dir, env, argv...); err != nil {
				return err
			}
			figure.addMS(<-took)
		}
	}
	ours.print("through the egress proxy", "ms")
	least.print("on the host, through Go's bare ReverseProxy", "ms")
	theirs.print("on the host", "ms")
	b.atMost("ratio of medians", ours.median()/theirs.median(), 2)
	return nil
}
