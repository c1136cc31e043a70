package relay

import (
	"archive/tar"
	"context"
	"io"
	"net"
	"net/http"
	"os"
)

// importGuest gives the engine an image with this program as /nestbox, from which the run's images take their guest.
// So it crosses the API server only once.
func importGuest() error {
	archive, w := io.Pipe()
	defer archive.Close()
	go func() { _ = w.CloseWithError(writeGuest(w)) }()
	engine := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", engineSocket)
		},
	}}
	const url = "http://engine/images/create?fromSrc=-&repo=nestbox/guest&tag=worker"
	resp, err := engine.Post(url, "application/x-tar", archive)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

func writeGuest(out io.Writer) error {
	program, err := os.Open(Program)
	if err != nil {
		return err
	}
	defer program.Close()
	info, err := program.Stat()
	if err != nil {
		return err
	}
	w := tar.NewWriter(out)
	if err := w.WriteHeader(&tar.Header{Name: "nestbox", Mode: 0o755, Size: info.Size()}); err != nil {
		return err
	}
	if _, err := io.Copy(w, program); err != nil {
		return err
	}
	return w.Close()
}
