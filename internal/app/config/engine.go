package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nestbox/nestbox/internal/base/number"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/kube/podspec"
)

const keyWorkers, sectionKubernetes = "sandbox.workers", "kubernetes"

// engineSettings choose where containers run. Each of the cluster's becomes a patch of the worker's pod, in this order.
func engineSettings() []Setting {
	settings := []Setting{
		{Flag: "engine", Key: "sandbox.engine", Otherwise: "docker, the engine of the docker command",
			Usage: "run containers at `ADDRESS`, which is kubernetes[://CONTEXT[/NAMESPACE]], " +
				"or a Docker engine's ssh://, tcp:// or unix:// address",
			field: into(func(c *Config) *string { return &c.Engine.Address }, parseEngine, nil)},
		{Flag: "workers", Key: keyWorkers, Otherwise: "1",
			Usage: "on Kubernetes, start up to `NUMBER` worker pods as the work needs them",
			field: into(func(c *Config) *int { return &c.Engine.Workers }, parseWorkers, nil)},
		{Flag: "repeat-lost", Key: "sandbox.repeat_lost", Shape: Switch, Default: "false",
			Usage: "on Kubernetes, start a task again when its worker is lost, even if it has used the network",
			field: into(func(c *Config) *bool { return &c.RepeatLost }, parseSwitch, nil)},
		{Flag: "worker-image", Key: "kubernetes.image", Otherwise: podspec.DefaultImage,
			Usage: "the `IMAGE` of the worker pods, which has dockerd and a shell",
			field: podPatch(podspec.Image)},
		{Key: "kubernetes.resources", tree: true, field: podPatch(podspec.Resources)},
		{Key: "kubernetes.node_selector", Shape: List, mapping: true, field: podPatch(podspec.NodeSelector)},
		{Key: "kubernetes.tolerations", tree: true, field: podPatch(podspec.Tolerations)},
		{Key: "kubernetes.pull_secrets", Shape: List, field: podPatch(podspec.PullSecret)},
		{Key: "kubernetes.runtime_class", field: podPatch(podspec.RuntimeClass)},
		{Key: "kubernetes.host_users", Shape: Switch, field: podSwitch(podspec.HostUsers)},
		{Key: "kubernetes.privileged", Shape: Switch, field: podSwitch(podspec.Privileged)},
		{Key: "kubernetes.pod_patch", tree: true, field: podPatch(podspec.Patch),
			// It may give the engine a proxy's password.
			redact: func(string) string { return hidden }},
	}
	for i := range settings {
		settings[i].Group, settings[i].userOnly = GroupEngine, true
	}
	return settings
}

func parseEngine(text string) (string, error) { return text, container.CheckAddress(text) }

func parseWorkers(text string) (int, error) {
	n, err := number.ParseCount(text, 1)
	if err != nil || n > container.MaxWorkers {
		return 0, fmt.Errorf("write a whole number from 1 to %d", container.MaxWorkers)
	}
	return n, nil
}

func podPatch(patch func(text string) (string, error)) field {
	return field{set: func(c *Config, text string) error {
		made, err := patch(strings.TrimSpace(text))
		if err == nil {
			c.Engine.PodPatches = append(slices.Clip(c.Engine.PodPatches), made)
		}
		return err
	}}
}

func podSwitch(patch func(on bool) string) field {
	return podPatch(func(text string) (string, error) {
		on, err := parseSwitch(text)
		return patch(on), err
	})
}

// checkWorkers refuses a flag that would do nothing. A value in a file or a variable waits for a run on a cluster.
func (c *Config) checkWorkers() error {
	if best(c.values[keyWorkers]...).rank == rankFlag && !c.Engine.IsCluster() {
		return errors.New("--workers counts pods on a cluster; add --engine kubernetes, or use --parallel instead")
	}
	return nil
}

// readTree reads a value that is written as in a Kubernetes manifest, and keeps it as JSON.
func (p *fileParser) readTree(s Setting, node *yaml.Node) {
	var tree any
	err := node.Decode(&tree)
	text, notJSON := json.Marshal(tree)
	switch {
	case err != nil || notJSON != nil:
		p.problem(node, s.Key+" must be written as in a Kubernetes manifest, with each key once and as text")
	case tree != nil:
		p.addEntry(s.Key, node, string(text))
	}
}
