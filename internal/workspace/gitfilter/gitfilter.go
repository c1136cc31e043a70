// Package gitfilter is the filter driver that git runs inside containers. It serves Git LFS offline, whether or not the
// image has git-lfs, and it stands in for the user's other filters, whose programs stay on the host.
//
// It speaks the long-running filter protocol of gitattributes(5). The host uses the package only for the formats that
// both sides share.
package gitfilter

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
)

// The arguments of Main are LFS and its options, or Unavailable, the filter's name, and the directions in which it
// changes files.
const (
	LFS          = "lfs"
	SkipSmudge   = "--skip-smudge"
	AllowMissing = "--allow-missing"

	Unavailable = "unavailable"
	Clean       = "clean"
	Smudge      = "smudge"
)

// driver converts one file. It need not read all of the content, and the caller closes the result.
type driver interface {
	clean(path string, content io.Reader) (io.ReadCloser, error)
	smudge(path string, content io.Reader) (io.ReadCloser, error)
}

// Main serves one git process until that closes stdin. The reason for each refusal goes to stderr.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	output, err := git("rev-parse", "--git-common-dir")
	if err != nil {
		return err
	}
	gitDir := strings.TrimSuffix(string(output), "\n")
	var d driver
	switch {
	case len(args) > 0 && args[0] == LFS:
		d = newLFS(gitDir, args[1:])
	case len(args) > 1 && args[0] == Unavailable:
		d = &unavailable{gitDir: gitDir, name: args[1], directions: args[2:]}
	default:
		return fmt.Errorf("there is no filter %q", args)
	}
	c := &conn{in: pktline.NewScanner(bufio.NewReader(stdin)), out: bufio.NewWriter(stdout)}
	if err := c.serve(d, stderr); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func git(args ...string) ([]byte, error) {
	output, err := exec.Command("git", args...).Output()
	if err != nil {
		return nil, fmt.Errorf("git %s: %w", args[0], err)
	}
	return output, nil
}

func fromBytes(data []byte) io.ReadCloser { return io.NopCloser(bytes.NewReader(data)) }

// conn is the pipe to git, which carries lists of lines and the content of files. Each ends with a flush packet.
type conn struct {
	in  *pktline.Scanner
	out *bufio.Writer
}

func (c *conn) serve(d driver, stderr io.Writer) error {
	hello, err := c.readList()
	if err != nil {
		return err
	}
	if !slices.Contains(hello, "version=2") {
		return fmt.Errorf("git offers no known version of the filter protocol: %q", hello)
	}
	if err := c.writeList("git-filter-server", "version=2"); err != nil {
		return err
	}
	if _, err := c.readList(); err != nil {
		return err
	}
	err = c.writeList("capability=clean", "capability=smudge")
	for err == nil {
		err = c.serveFile(d, stderr)
	}
	return err
}

func (c *conn) serveFile(d driver, stderr io.Writer) error {
	list, err := c.readList()
	if err != nil {
		return err
	}
	request := map[string]string{}
	for _, line := range list {
		key, value, _ := strings.Cut(line, "=")
		request[key] = value
	}
	convert, content := d.clean, &packets{in: c.in}
	if request["command"] == Smudge {
		convert = d.smudge
	}
	result, refusal := convert(request["pathname"], content)
	if refusal == nil {
		defer result.Close()
	}
	// Git reads nothing before it has written all of the content.
	if _, err := io.Copy(io.Discard, content); err != nil {
		return err
	}
	if refusal != nil {
		_, _ = fmt.Fprintf(stderr, "nestbox: %s: %v\n", request["pathname"], refusal)
		return c.writeList("status=error")
	}
	if err := c.writeList("status=success"); err != nil {
		return err
	}
	if err := c.writeContent(result); err != nil {
		return err
	}
	// An empty list leaves the status as it is.
	return c.writeList()
}

func (c *conn) readList() ([]string, error) {
	var list []string
	for c.in.Scan() {
		if len(c.in.Bytes()) == 0 {
			return list, nil
		}
		list = append(list, strings.TrimSuffix(string(c.in.Bytes()), "\n"))
	}
	if err := c.in.Err(); err != nil {
		return nil, err
	}
	return nil, io.EOF
}

func (c *conn) writeList(list ...string) error {
	encoder := pktline.NewEncoder(c.out)
	for _, line := range list {
		if err := encoder.EncodeString(line + "\n"); err != nil {
			return err
		}
	}
	return errors.Join(encoder.Flush(), c.out.Flush())
}

func (c *conn) writeContent(content io.Reader) error {
	encoder, buffer := pktline.NewEncoder(c.out), make([]byte, pktline.MaxPayloadSize)
	for {
		n, err := content.Read(buffer)
		if n > 0 {
			if err := encoder.Encode(buffer[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return encoder.Flush()
		} else if err != nil {
			return err
		}
	}
}

// packets reads the content of one file.
type packets struct {
	in    *pktline.Scanner
	rest  []byte
	ended bool
}

func (p *packets) Read(buffer []byte) (int, error) {
	if len(p.rest) == 0 && !p.ended {
		if !p.in.Scan() {
			return 0, errors.Join(p.in.Err(), errors.New("git stopped in the middle of a file"))
		}
		p.rest = p.in.Bytes()
		p.ended = len(p.rest) == 0
	}
	if p.ended {
		return 0, io.EOF
	}
	n := copy(buffer, p.rest)
	p.rest = p.rest[n:]
	return n, nil
}
