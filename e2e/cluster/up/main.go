// up starts the test cluster for work by hand, and keeps it until it is interrupted. Each argument IMAGE or IMAGE=NAME
// lets the cluster pull an image of this machine's engine.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nestbox/nestbox/e2e/cluster"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "up:", err)
		os.Exit(1)
	}
}

func run(images []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	c, err := cluster.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	for _, argument := range images {
		image, name, _ := strings.Cut(argument, "=")
		if err := c.Publish(ctx, image, cmp.Or(name, image)); err != nil {
			return err
		}
	}
	// The cluster that was running already has its own kubeconfig.
	if os.Getenv(cluster.DirVariable) != "" {
		return nil
	}
	config := filepath.Join(c.Dir, "admin.conf")
	if err := os.WriteFile(config, c.Link.Kubeconfig("default", c.Credentials(cluster.Admin)), 0o600); err != nil {
		return err
	}
	fmt.Printf("export KUBECONFIG=%s %s=%s\n", config, cluster.DirVariable, c.Dir)
	<-ctx.Done()
	return nil
}
