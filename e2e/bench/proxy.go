package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
)

const downloadMB = 200

func (b *bench) proxy() error {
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
	inside := "host.nestbox.internal" + server.URL[strings.LastIndex(server.URL, ":"):]
	curl := []string{
		"curl", "--silent", "--fail", "--output", "/dev/null", "--write-out", "%{size_download} %{time_total}",
	}
	var ours, theirs series
	for range b.rounds {
		args := append([]string{"exec", "--allow-host", inside, "--"}, append(curl, "http://"+inside)...)
		out, err := b.nestbox(smallWorkspace, nil, args...)
		if err = ours.addDownload(out, err); err != nil {
			return err
		}
		if err = theirs.addDownload(b.execute(b.dir, nil, append(curl, server.URL)...)); err != nil {
			return err
		}
	}
	ours.print("through the egress proxy", "MB/s")
	theirs.print("on the host", "MB/s")
	b.atLeast("MB/s", ours.median(), 100)
	show("ratio of medians", ours.median()/theirs.median())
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
