package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/nestbox/nestbox/internal/container/docker/dockerhost"
)

// attachStream measures the engine's stream with nothing of nestbox on it. It is the floor for a connection that
// the guest cannot hand over.
func (b *bench) attachStream() error {
	heading("The engine's bare attach stream, to busybox")
	var speeds, trips series
	for range b.rounds {
		// The script echoes a line, as each request has a reply, and then takes a download.
		script := fmt.Sprintf("echo; busybox dd bs=4k count=%d 2>/dev/null; "+
			"busybox dd bs=1000000 count=%d iflag=fullblock of=/dev/null 2>/dev/null; echo", smallRequests, downloadMB)
		err := b.attached(script, func(to io.Writer, awaitLine func() error) error {
			if err := awaitLine(); err != nil {
				return err
			}
			took, err := exchange(smallRequests, []byte("\n"), to, awaitLine)
			if err != nil {
				return err
			}
			trips.addMS(took)
			took, err = exchange(1, make([]byte, downloadMB*1e6), to, awaitLine)
			speeds = append(speeds, downloadMB/took.Seconds())
			return err
		})
		if err != nil {
			return err
		}
	}
	speeds.print("200 MB into the container", "MB/s")
	trips.print("1,000 round trips of one byte", "ms")
	return nil
}

// exchange times so many writes, each of which gets an answer.
func exchange(count int, data []byte, to io.Writer, awaitLine func() error) (time.Duration, error) {
	began := time.Now()
	for range count {
		if _, err := to.Write(data); err != nil {
			return 0, err
		}
		if err := awaitLine(); err != nil {
			return 0, err
		}
	}
	return time.Since(began), nil
}

// attached runs a script that prints only empty lines. It uses the engine's socket, since `docker` would add a process.
func (b *bench) attached(script string, use func(to io.Writer, awaitLine func() error) error) (err error) {
	engine, err := dockerhost.Connect(b.ctx)
	if err != nil {
		return err
	}
	defer engine.Close()
	conn, err := net.Dial("unix", engine.Socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	id, err := b.output("docker", "create", "-i", "--network", "none", "--log-driver", "none",
		b.image, "sh", "-c", script)
	if err != nil {
		return err
	}
	defer func() {
		_, removal := b.output("docker", "rm", "--force", id)
		err = errors.Join(err, removal)
	}()
	fmt.Fprintf(conn, "POST /containers/%s/attach?stream=1&stdin=1&stdout=1 HTTP/1.1\r\n"+
		"Host: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n", id)
	in := bufio.NewReader(conn)
	if _, err := http.ReadResponse(in, nil); err != nil { //nolint:bodyclose // The body is the stream.
		return err
	}
	if _, err := b.output("docker", "start", id); err != nil {
		return err
	}
	return use(conn, func() error {
		// The engine puts a header of eight bytes before each piece of output.
		_, err := in.Discard(8 + 1)
		return err
	})
}
