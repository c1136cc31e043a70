package dockerhost

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os/exec"
	"strings"

	"github.com/docker/docker/client"

	"github.com/nestbox/nestbox/internal/base/urlerror"
)

const startEngine = "start Docker (`sudo systemctl start docker`, if it is rootless " +
	"`systemctl --user start docker`, or open Docker Desktop) " +
	"or Podman's socket (`systemctl --user enable --now podman.socket`)"

func (t target) badAddress(err error) error {
	return fmt.Errorf("%q (from %s) is not the address of a Docker engine: %w; "+
		"write unix:///PATH, tcp://HOST:PORT or ssh://USER@HOST, or %s",
		t.Host, t.source, urlerror.Cause(err), t.chooseAgain)
}

func (t target) badCertificates(err error) error {
	return fmt.Errorf("cannot load the certificates for %s: %w; %s", t, err, t.fixTLS)
}

// unreachable explains a failed ping. Several failures are told apart by their
// text, because the client does not keep their cause.
func (t target) unreachable(err error) error {
	var untrusted *tls.CertificateVerificationError
	switch socket := t.socket(); {
	case t.overSSH() && errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("cannot reach %s without ssh; install an ssh client", t)
	case t.overSSH():
		return fmt.Errorf("cannot reach %s: %s; check that `ssh %s docker version` works without a prompt",
			t, strings.TrimSpace(urlerror.Cause(err).Error()), t.sshDestination())
	case socket != "" && errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("no permission to use %s; join the socket's group (`sudo usermod -aG docker $USER`) "+
			"and log in again, or use rootless Docker", t)
	case socket != "" && ifPresent(socket) == "":
		return fmt.Errorf("no Docker engine at %s (from %s): the socket does not exist; %s, or %s",
			t.Host, t.source, startEngine, t.chooseAgain)
	case mentions(err, "Cannot connect to the Docker daemon"):
		start := "start it"
		if socket != "" {
			start = startEngine
		}
		return fmt.Errorf("no Docker engine is listening at %s (from %s); %s, or %s",
			t.Host, t.source, start, t.chooseAgain)
	case errors.As(err, &untrusted):
		return fmt.Errorf("cannot trust %s: %w; %s", t, untrusted.Err, t.fixTLS)
	case mentions(err, "remote error: tls:"):
		return fmt.Errorf("%s refused the client's certificate: %w; %s", t, urlerror.Cause(err), t.fixTLS)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%s does not use TLS; check its port, or turn TLS off for it", t)
	case socket == "" && mentions(err, "HTTP request to an HTTPS server", "TLS-enabled daemon"):
		return fmt.Errorf("%s requires TLS; %s", t, t.fixTLS)
	case !client.IsErrConnectionFailed(err):
		return fmt.Errorf("%s answered a ping with an error: %w; check its log, or %s", t, err, t.chooseAgain)
	case t.TLSData != nil:
		// A refused client certificate can also show as a reset connection.
		return fmt.Errorf("cannot reach %s: %w; check that it is running, then %s", t, urlerror.Cause(err), t.fixTLS)
	default:
		return fmt.Errorf("cannot reach %s: %w; check that it is running, or %s", t, urlerror.Cause(err), t.chooseAgain)
	}
}

// sshDestination is the address without the remote socket's path, which ssh
// does not accept.
func (t target) sshDestination() string {
	authority, _, _ := strings.Cut(strings.TrimPrefix(t.Host, "ssh://"), "/")
	return "ssh://" + authority
}

// mentions reports whether err's text has one of the phrases, in any case.
func mentions(err error, phrases ...string) bool {
	text := strings.ToLower(err.Error())
	for _, phrase := range phrases {
		if strings.Contains(text, strings.ToLower(phrase)) {
			return true
		}
	}
	return false
}
