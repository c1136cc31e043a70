package podspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// pod holds the fields on which a promise rests.
type pod struct {
	APIVersion, Kind string
	Metadata         struct {
		Name, GenerateName, Namespace string
		Labels                        map[string]string
		Finalizers                    []string
	}
	Spec Spec
}

// Spec is the part of a pod's spec that nestbox reads.
type Spec struct {
	AutomountServiceAccountToken                         *bool
	HostNetwork, HostPID, HostIPC, ShareProcessNamespace bool
	RuntimeClassName                                     string
	HostUsers                                            *bool
	RestartPolicy, NodeName                              string
	Containers                                           []struct {
		Name, Image     string
		Command, Args   []string
		SecurityContext struct{ Privileged bool }
		Ports           []json.RawMessage
		RestartPolicy   string
		Resources       *struct{ Requests, Limits map[string]json.RawMessage }
		VolumeMounts    []struct{ Name, MountPath string }
	}
	Volumes []struct {
		Name      string
		EmptyDir  *struct{}
		Projected struct {
			Sources []struct{ ServiceAccountToken *struct{} }
		}
	}
}

// TokenVolume returns the name of a volume that holds a service account's token, or "".
func (s Spec) TokenVolume() string {
	for _, volume := range s.Volumes {
		for _, source := range volume.Projected.Sources {
			if source.ServiceAccountToken != nil {
				return volume.Name
			}
		}
	}
	return ""
}

// RootOnNode reports a privileged pod that has neither a user namespace nor a runtime class to contain it.
func (s Spec) RootOnNode() bool {
	for _, c := range s.Containers {
		if c.SecurityContext.Privileged {
			return s.RuntimeClassName == "" && (s.HostUsers == nil || *s.HostUsers)
		}
	}
	return false
}

// check returns a patched pod's fields, or what a worker cannot have.
func check(patched object) (pod, error) {
	var p pod
	text, _ := json.Marshal(patched)
	err := json.Unmarshal(text, &p)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return p, fmt.Errorf("a pod's %s cannot be a %s; write it as in a manifest", wrong.Field, wrong.Value)
	} else if err != nil {
		return p, err
	}
	if problem := p.problem(); problem != "" {
		return p, errors.New(problem + "; take that out of the pod patch")
	}
	return p, nil
}

func (p pod) problem() string {
	meta, spec := p.Metadata, p.Spec
	switch {
	case p.APIVersion != "v1" || p.Kind != "Pod":
		return "a worker is a v1 Pod"
	case meta.Name+meta.GenerateName+meta.Namespace+meta.Labels[LabelRun]+meta.Labels[LabelOwner] != "":
		return "nestbox sets a worker's name, its namespace and the labels " + LabelRun + " and " + LabelOwner
	case len(meta.Finalizers) > 0:
		return "a finalizer would keep a worker after its run"
	case spec.AutomountServiceAccountToken == nil || *spec.AutomountServiceAccountToken || spec.TokenVolume() != "":
		return "a worker gets no service account token"
	case spec.HostNetwork || spec.HostPID || spec.HostIPC || spec.ShareProcessNamespace:
		return "a worker needs namespaces of its own, which hostNetwork, hostPID, hostIPC and " +
			"shareProcessNamespace take away"
	case len(spec.Containers) != 1 || spec.Containers[0].Name != Container:
		return "the pod must end with its one container, named " + Container +
			" (a sidecar belongs in initContainers, with restartPolicy Always)"
	case spec.RestartPolicy != "Never" || spec.Containers[0].RestartPolicy != "":
		return "a worker that has ended must not restart"
	case !slices.Equal(spec.Containers[0].Command, command()):
		return "the worker's command is what ends it when nestbox is gone (args are passed to dockerd)"
	case len(spec.Containers[0].Ports) > 0 || slices.ContainsFunc(spec.Containers[0].Args, listens):
		return "a worker listens on no port"
	case !spec.ownsDir():
		return Dir + " must be an emptyDir"
	}
	return ""
}

// listens reports an argument that has dockerd open a socket.
func listens(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	short := strings.HasPrefix(name, "-") && !strings.HasPrefix(name, "--")
	// Kubernetes puts a variable's value in the place of $(NAME).
	return short && strings.Contains(name, "H") || name == "--host" || name == "--metrics-addr" ||
		strings.Contains(name, "$(")
}

func (s Spec) ownsDir() bool {
	for _, mount := range s.Containers[0].VolumeMounts {
		for _, volume := range s.Volumes {
			if mount.MountPath == Dir && mount.Name == volume.Name {
				return volume.EmptyDir != nil
			}
		}
	}
	return false
}
