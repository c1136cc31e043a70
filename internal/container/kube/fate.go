package kube

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
)

// This file puts a pod's status into words.

// hopeless is why a worker did not start, where another pod would fare no better.
type hopeless struct{ error }

func (h hopeless) Unwrap() error { return h.error }

// fate returns why a pod is over or about to be, or nil. It goes by causes before their effects: an evicted pod is also
// deleted, and a deleted one also ends.
func fate(seen *sighting) error {
	pod := seen.pod
	if pod == nil {
		return nil
	}
	disruption, ended := pod.Condition("DisruptionTarget"), pod.Worker().State.Terminated
	deleted := seen.gone || !pod.Metadata.DeletionTimestamp.IsZero()
	// The condition alone announces what may yet be called off.
	disrupted := disruption.Status == "True" && (deleted || pod.Ended() || ended != nil)
	switch {
	case deleted && nodeIsSilent(pod), disrupted && disruption.Reason == "DeletionByPodGC",
		pod.Status.Reason == "NodeLost":
		return lostNode(pod)
	case pod.Status.Reason == "Evicted":
		return fmt.Errorf("it was evicted (%s)", sentence(pod.Status.Message))
	case disrupted:
		return fmt.Errorf("it was evicted (%s)", sentence(cmp.Or(disruption.Message, disruption.Reason)))
	case deleted:
		return errors.New("it was deleted")
	case pod.Status.Reason != "" && pod.Ended():
		return fmt.Errorf("its node %s ended it (%s)", pod.Spec.NodeName,
			sentence(cmp.Or(pod.Status.Message, pod.Status.Reason)))
	case ended != nil:
		return whyEnded(ended, pod.Spec.NodeName)
	case pod.Ended():
		return hopeless{errors.New("it ended before its engine started; check the pod patch's initContainers")}
	}
	return nil
}

// whyEnded reads the last words of podspec's script, or of the node's runtime if the script never ran.
func whyEnded(ended *apiserver.State, node string) error {
	message := cmp.Or(sentence(ended.Message), fmt.Sprint("it ended with exit code ", ended.ExitCode))
	has := func(phrases ...string) bool { return mentions(ended.Message, phrases...) }
	final := func(remedy string) error { return hopeless{fmt.Errorf("%s; %s", message, remedy)} }
	switch {
	case ended.Reason == "OOMKilled":
		return hopeless{errors.New("it ran out of memory; " +
			"raise the limit in kubernetes.resources, or lower --parallel")}
	case ended.Reason != "StartError" && !has("did not start"):
		return hopeless{errors.New(message)}
	case has("dockerd: not found", "dockerd: command not found", `"/bin/sh"`):
		return final("the worker's image needs /bin/sh and dockerd")
	case has("not permitted", "permission denied", "read-only file system", "root privileges"):
		return final("the pod must be privileged and run as root, unless its runtime class runs dockerd without that")
	case has("timeout", "timed out", "deadline exceeded", "context canceled", "connection refused"):
		return fmt.Errorf("its node %s may be too busy (%s); raise the requests in kubernetes.resources", node, message)
	}
	return final("check the node " + node + " and the settings under kubernetes")
}

// nodeIsSilent reports the mark that the control plane sets when a node stops answering. A kubelet gives a reason of
// its own when it sets it.
func nodeIsSilent(pod *apiserver.Pod) bool {
	ready := pod.Condition("Ready")
	return pod.Worker().State.Running != nil && ready.Status == "False" &&
		(ready.Reason == "" || ready.Reason == "NodeNotReady")
}

func lostNode(pod *apiserver.Pod) error { return fmt.Errorf("its node %s was lost", pod.Spec.NodeName) }

// mentions reports whether a message has one of the phrases, in any case.
func mentions(message string, phrases ...string) bool {
	message = strings.ToLower(message)
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(message, strings.ToLower(p)) })
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

// sentence makes a message of the cluster's fit into one of ours.
func sentence(message string) string {
	message = strings.TrimSuffix(strings.Join(strings.FieldsFunc(message, isBlank), " "), ".")
	if len(message) > 600 {
		// Causes come last.
		return truncate.Beginning(message) + strings.ToValidUTF8(message[len(message)-300:], "")
	}
	return message
}
