// Package podspec makes the manifest of a worker's pod from the user's patches, and refuses one that would break a
// promise. It does not talk to a cluster.
package podspec

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"
)

const (
	// DefaultImage is the official image of Docker's engine.
	DefaultImage = "docker:28-dind"
	// Container is the name of the pod's one container.
	Container = "worker"
	// Dir holds the worker's sockets and its copy of nestbox. worker.sh names it too.
	Dir = "/var/lib/nestbox"

	// LabelRun holds the id of the run that a pod serves.
	LabelRun = "nestbox.run"
	// LabelOwner holds a name of the process that has made a pod.
	LabelOwner = "nestbox.owner"

	// maxLife ends a pod whose own means of ending have failed. It cannot be raised later, so it is far off.
	maxLife = 7 * 24 * time.Hour
)

//go:embed worker.sh
var script string

// Template is the pod of every worker of a run.
type Template struct {
	pod object
	// Spec is the pod's, before admission.
	Spec Spec
}

// New applies patches, which are JSON objects, to the default pod.
func New(patches []string) (Template, error) {
	pod := defaultPod()
	for _, text := range patches {
		var patch object
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&patch) != nil || decoder.More() {
			return Template{}, errors.New("write a part of a pod, such as {spec: {priorityClassName: batch}}")
		}
		pod = merge(pod, patch)
	}
	read, err := check(pod)
	if err != nil {
		return Template{}, err
	}
	// Beside the user's limits these could be too large, so they are all or nothing.
	if read.Spec.Containers[0].Resources == nil {
		requests := object{"requests": object{"cpu": "1", "memory": "2Gi"}}
		pod = merge(pod, object{"spec": object{"containers": []any{object{"name": Container, "resources": requests}}}})
	}
	return Template{pod, read.Spec}, nil
}

// Identity is what tells one worker's pod from another's.
type Identity struct {
	Name, Run, Owner string
	// Arch, if set, is the only architecture on which the pod may run.
	Arch string
}

// Manifest returns one worker's pod, as JSON.
func (t Template) Manifest(id Identity) ([]byte, error) {
	labels := object{LabelRun: id.Run, LabelOwner: id.Owner}
	pod := merge(t.pod, object{"metadata": object{"name": id.Name, "labels": labels}})
	if id.Arch != "" {
		pod = merge(pod, object{"spec": object{"nodeSelector": object{"kubernetes.io/arch": id.Arch}}})
	}
	manifest, err := json.Marshal(pod)
	if err != nil {
		return nil, fmt.Errorf("cannot write the worker's pod: %w", err)
	}
	return manifest, nil
}

func command() []string { return []string{"/bin/sh", "-c", script, "worker"} }

func defaultPod() object {
	// This program can always be the guest on its own architecture.
	ownArch := object{"key": "kubernetes.io/arch", "operator": "In", "values": []any{runtime.GOARCH}}
	preferred := []any{object{"weight": 100, "preference": object{"matchExpressions": []any{ownArch}}}}
	affinity := object{"preferredDuringSchedulingIgnoredDuringExecution": preferred}
	return object{
		"apiVersion": "v1", "kind": "Pod",
		"metadata": object{
			"labels": object{"app.kubernetes.io/name": "nestbox-worker", "app.kubernetes.io/managed-by": "nestbox"},
			// Karpenter would otherwise evict workers in mid-task to pack nodes more tightly.
			"annotations": object{"karpenter.sh/do-not-disrupt": "true"},
		},
		"spec": object{
			"automountServiceAccountToken": false, "enableServiceLinks": false, "restartPolicy": "Never",
			"terminationGracePeriodSeconds": 5, "activeDeadlineSeconds": int(maxLife.Seconds()),
			"nodeSelector": object{"kubernetes.io/os": "linux"},
			"affinity":     object{"nodeAffinity": affinity},
			"containers": []any{object{
				// The command replaces the image's entrypoint, which would have dockerd listen on a TCP port.
				"name": Container, "image": DefaultImage, "command": command(),
				"securityContext": object{"privileged": true},
				"volumeMounts": []any{
					object{"name": "docker", "mountPath": "/var/lib/docker"},
					object{"name": "nestbox", "mountPath": Dir},
				},
			}},
			"volumes": []any{
				object{"name": "docker", "emptyDir": object{}}, object{"name": "nestbox", "emptyDir": object{}},
			},
		},
	}
}
