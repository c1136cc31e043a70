package containertest_test

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/container/kube/podspec"
)

// worker is the engine in a pod of the cluster that KUBECONFIG names. `scripts/test --suite cluster` sets that up.
var worker = engine{
	name: "kubernetes", remote: true,
	open: func(ctx context.Context, options container.Options) (*container.Pool, error) {
		little, err := podspec.Resources(`{"requests": {"cpu": "50m"}}`)
		if err != nil {
			return nil, err
		}
		options.Engine = container.EngineChoice{Address: "kubernetes", PodPatches: []string{little}}
		return backend.Open(ctx, options)
	},
	containers: func(t *testing.T, run string) []string {
		return onWorkers(t, run, "ps", "--all", "--quiet", "--no-trunc")
	},
	volumes: func(t *testing.T, run string) []string {
		return onWorkers(t, run, "volume", "ls", "--quiet", "--filter", "label=nestbox.run="+run)
	},
	kill: func(t *testing.T, run, id string) { onWorkers(t, run, "kill", id) },
}

// onWorkers runs the docker command in a run's pods, unless they are being deleted, and returns the words it prints.
func onWorkers(t *testing.T, run string, args ...string) (words []string) {
	t.Helper()
	const live = "{{range .items}}{{if not .metadata.deletionTimestamp}}{{.metadata.name}} {{end}}{{end}}"
	for _, pod := range kubectl(t, "get", "pods", "--selector", podspec.LabelRun+"="+run, "--template", live) {
		docker := []string{"exec", pod, "--", "docker", "--host", "unix://" + podspec.Dir + "/docker.sock"}
		words = append(words, kubectl(t, slices.Concat(docker, args)...)...)
	}
	return words
}

func kubectl(t *testing.T, args ...string) []string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("kubectl", append([]string{"--cache-dir="}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.Fields(string(out))
}

// needHostFiles skips a test of bind mounts on an engine that gets none.
func needHostFiles(t testing.TB) {
	if containertest.SettingName() == worker.name {
		t.Skip("a worker does not see this machine's files")
	}
}

// wantFile checks a file in the box's workspace, from the host where that can be done.
func (x *box) wantFile(t *testing.T, path, want string) {
	t.Helper()
	if x.engine.remote {
		x.run(t, container.Spec{Argv: []string{"cat", path}}).want(t, 0, want)
	} else {
		wantFile(t, path, want)
	}
}
