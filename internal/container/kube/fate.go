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
	case ended != nil && strings.Contains(ended.Message, "timeout waiting for containerd"):
		return fmt.Errorf("its node %s is too busy to start a Docker engine; raise the requests in "+
			"kubernetes.resources", pod.Spec.NodeName)
	case ended != nil:
		return hopeless{whyEnded(ended)}
	case pod.Ended():
		return hopeless{errors.New("it ended before its engine started; check the pod patch's initContainers")}
	}
	return nil
}

func whyEnded(ended *apiserver.State) error {
	switch message := sentence(ended.Message); {
	case ended.Reason == "OOMKilled":
		return errors.New("it ran out of memory; raise the limit in kubernetes.resources, or lower --parallel")
	case strings.Contains(message, "did not start") || ended.Reason == "StartError":
		return fmt.Errorf("%s; the worker's image needs /bin/sh and dockerd, and the pod must be privileged "+
			"unless its runtime class runs dockerd without that", message)
	case message != "":
		return errors.New(message)
	}
	return fmt.Errorf("it ended with exit code %d", ended.ExitCode)
}

// nodeIsSilent reports the mark that the control plane sets when a node stops answering. A kubelet gives a reason of
// its own when it sets it.
func nodeIsSilent(pod *apiserver.Pod) bool {
	ready := pod.Condition("Ready")
	return pod.Worker().State.Running != nil && ready.Status == "False" &&
		(ready.Reason == "" || ready.Reason == "NodeNotReady")
}

func lostNode(pod *apiserver.Pod) error { return fmt.Errorf("its node %s was lost", pod.Spec.NodeName) }

// obstacle returns what keeps a container of a pod from starting and needs the user, or nil. mayPass is set if a
// registry or a node may only be having a bad moment.
func obstacle(pod *apiserver.Pod) (mayPass bool, err error) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := cmp.Or(status.State.Waiting, new(apiserver.State))
		message := sentence(waiting.Message)
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "RegistryUnavailable",
			"ImageInspectError", "SignatureValidationFailed":
			return strings.Contains(message, "QPS exceeded"), fmt.Errorf(
				"the node %s cannot pull the image %s (%s); check kubernetes.image and kubernetes.pull_secrets",
				pod.Spec.NodeName, status.Image, message)
		case "CreateContainerConfigError", "CreateContainerError", "RunContainerError", "CrashLoopBackOff":
			return strings.Contains(message, "deadline exceeded"), fmt.Errorf(
				"the node %s cannot start the container %s (%s); check the settings under kubernetes",
				pod.Spec.NodeName, status.Name, message)
		}
	}
	return false, nil
}

// unscheduled returns why no node takes a pod, or "".
func unscheduled(pod *apiserver.Pod) string {
	scheduled := pod.Condition("PodScheduled")
	if scheduled.Status != "False" {
		return ""
	}
	// What follows the first sentence is about preemption.
	why, _, _ := strings.Cut(cmp.Or(scheduled.Message, scheduled.Reason), ". ")
	return "the pod is Pending: " + sentence(why)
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
