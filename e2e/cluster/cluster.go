// Package cluster runs a real Kubernetes cluster of two nodes on this machine, for tests and benchmarks. It needs root
// on Linux. The cluster has no route out, and a registry of its own stands in for Docker Hub.
package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// DirVariable is the environment variable that names the directory of a running cluster, which Open then uses.
const DirVariable = "NESTBOX_TEST_CLUSTER"

// The accounts that the API server knows.
const (
	// Admin may do anything.
	Admin = "admin"
	// User may do only what a RoleBinding allows.
	User = "user"
)

// Nodes are the names of the nodes.
var Nodes = []string{"node1", "node2"}

// startLimit ends a start that hangs.
const startLimit = 10 * time.Minute

// Cluster is a running cluster.
type Cluster struct {
	// Dir holds its files and logs.
	Dir string
	// Link is the administrator's way to the API server.
	Link *Link

	client  *http.Client
	closers []func() error
}

// Open returns the cluster that DirVariable names, or else starts one. That one ends with Close, or with this process.
func Open(ctx context.Context) (_ *Cluster, err error) {
	c := &Cluster{Dir: os.Getenv(DirVariable)}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	if c.Dir != "" {
		return c, c.connect()
	}
	if os.Geteuid() != 0 {
		return nil, errors.New("only root can start the test cluster")
	}
	if c.Dir, err = os.MkdirTemp("", "nestbox-cluster-"); err != nil {
		return nil, err
	}
	c.closers = append(c.closers, func() error { return os.RemoveAll(c.Dir) })
	source, err := c.build(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.start(ctx, source); err != nil {
		return nil, fmt.Errorf("starting the test cluster: %w\n%s", err, c.logs())
	}
	return c, nil
}

// Close ends the cluster, if Open has started it.
func (c *Cluster) Close() error {
	var err error
	for i := len(c.closers) - 1; i >= 0; i-- {
		err = errors.Join(err, c.closers[i]())
	}
	c.closers = nil
	return err
}

func (c *Cluster) path(name ...string) string { return filepath.Join(c.Dir, filepath.Join(name...)) }

// build returns the directory of this package's scripts.
func (c *Cluster) build(ctx context.Context) (string, error) {
	module, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}"))
	if err != nil {
		return "", err
	}
	source := filepath.Join(module, "e2e", "cluster")
	cmd := exec.CommandContext(ctx, "bash", filepath.Join(source, "build.sh"), c.Dir)
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("building the test cluster: %w", err)
	}
	return source, nil
}

func (c *Cluster) start(ctx context.Context, source string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startLimit, errors.New("it is not ready in time"))
	defer cancel()
	if err := errors.Join(c.writeAccounts(), c.publishOwnImages()); err != nil {
		return err
	}
	ctx, err := c.launch(ctx, filepath.Join(source, "cluster.sh"))
	if err != nil {
		return err
	}
	if err := await(ctx, func() bool { return exists(c.path("network")) }); err != nil {
		return err
	}
	if err := errors.Join(c.serveRegistry(), c.connect()); err != nil {
		return err
	}
	if err := c.awaitAPI(ctx); err != nil {
		return err
	}
	if err := os.WriteFile(c.path("serving"), nil, 0o600); err != nil {
		return err
	}
	return c.AwaitNodes(ctx)
}

// launch returns a context that also ends if the script does.
func (c *Cluster) launch(ctx context.Context, script string) (context.Context, error) {
	// bash reads a script as it goes, and the checkout may change meanwhile.
	text, err := os.ReadFile(script)
	if err == nil {
		err = os.WriteFile(c.path("cluster.sh"), text, 0o600)
	}
	if err != nil {
		return nil, err
	}
	log, err := os.Create(c.path("cluster.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command("bash", c.path("cluster.sh"), "run", c.Dir)
	// Ctrl-C must not reach the script, which removes the cgroups once this process has gone.
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	var life io.Closer
	if life, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.Wait()
		cancel(errors.New("it has ended"))
	}()
	c.closers = append(c.closers, func() error {
		_ = life.Close()
		return <-ended
	})
	return ctx, nil
}

func (c *Cluster) writeAccounts() error {
	admin, user := rand.Text(), rand.Text()
	table := fmt.Sprintf("%s,%s,1,system:masters\n%s,%s,2\n", admin, Admin, user, User)
	return errors.Join(
		os.WriteFile(c.path("tokens.csv"), []byte(table), 0o600),
		os.WriteFile(c.path(Admin+".token"), []byte(admin), 0o600),
		os.WriteFile(c.path(User+".token"), []byte(user), 0o600),
		os.WriteFile(c.path("inside.conf"), c.kubeconfig("10.99.0.1", "default", c.Credentials(Admin)), 0o600),
	)
}

// logs returns the last lines of each log.
func (c *Cluster) logs() string {
	paths, _ := filepath.Glob(c.path("*.log"))
	text, _ := output(exec.Command("tail", append([]string{"-n", "15", "/dev/null"}, paths...)...))
	return text
}

func await(ctx context.Context, happened func() bool) error {
	for !happened() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(250 * time.Millisecond):
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// output returns the command's stdout, or an error that quotes its stderr.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(stdout)), err
}
