package cluster

import (
	"context"
	"os"
	"os/exec"
	"strings"
)

// RestartAPI kills the API server, and waits until a new one is ready.
func (c *Cluster) RestartAPI(ctx context.Context) error {
	pid := c.read("api.pid")
	if _, err := output(exec.CommandContext(ctx, "nsenter", "--pid="+c.namespace("pid_for_children"),
		"sh", "-c", `kill -9 "$0"`, pid)); err != nil {
		return err
	}
	if err := await(ctx, func() bool { return c.read("api.pid") != pid }); err != nil {
		return err
	}
	return c.awaitAPI(ctx)
}

// Unplug takes a node off the network. No connection is told, as when a machine loses its power.
func (c *Cluster) Unplug(ctx context.Context, node string) error { return c.setLink(ctx, node, "down") }

// Plug puts a node back on the network.
func (c *Cluster) Plug(ctx context.Context, node string) error { return c.setLink(ctx, node, "up") }

func (c *Cluster) setLink(ctx context.Context, node, state string) error {
	_, err := output(exec.CommandContext(ctx, "nsenter", "--net="+c.namespace("net"), "ip", "link", "set", node, state))
	return err
}

// namespace returns the path of one of the control plane's Linux namespaces.
func (c *Cluster) namespace(kind string) string { return "/proc/" + c.read("pid") + "/ns/" + kind }

func (c *Cluster) read(name string) string {
	text, _ := os.ReadFile(c.path(name))
	return strings.TrimSpace(string(text))
}
