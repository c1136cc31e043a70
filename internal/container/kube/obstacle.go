package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
)

// obstacle returns what keeps a pod from starting and needs the user, or nil. mayPass is set if a registry or a node
// may only be having a bad moment.
//
// A kubelet warns of a failed pull some seconds before it changes the status, and of a failed sandbox in no other way.
func obstacle(pod *apiserver.Pod, warnings []apiserver.Warning) (mayPass bool, err error) {
	node := pod.Spec.NodeName
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := cmp.Or(status.State.Waiting, new(apiserver.State))
		message := sentence(waiting.Message)
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "RegistryUnavailable",
			"ImageInspectError", "SignatureValidationFailed":
			return failedPull(node, status.Image, message)
		case "CreateContainerConfigError", "CreateContainerError", "RunContainerError", "CrashLoopBackOff":
			return mentions(message, "deadline exceeded"), fmt.Errorf(
				"the node %s cannot start the container %s (%s); check the settings under kubernetes",
				node, status.Name, message)
		}
	}
	for _, warning := range slices.Backward(warnings) {
		message := sentence(warning.Message)
		pulled, isPull := strings.CutPrefix(warning.Message, `Failed to pull image "`)
		switch {
		case isPull:
			image, why, _ := strings.Cut(pulled, `": `)
			return failedPull(node, image, sentence(why))
		case warning.Reason != "FailedCreatePodSandBox":
		// Most other failures of a sandbox are those of a network plugin, and pass.
		case mentions(warning.Message, "user namespace", "hostUsers"):
			return false, fmt.Errorf("the node %s cannot give the pod a user namespace (%s); "+
				"choose nodes that can with kubernetes.node_selector, or remove kubernetes.host_users", node, message)
		case mentions(warning.Message, "no runtime for", "failed to find runtime handler"):
			return false, fmt.Errorf("the node %s lacks the pod's runtime (%s); "+
				"choose nodes that have it with kubernetes.node_selector, or change kubernetes.runtime_class",
				node, message)
		}
	}
	return false, nil
}

func failedPull(node, image, why string) (mayPass bool, _ error) {
	return mentions(why, "QPS exceeded"), fmt.Errorf(
		"the node %s cannot pull the image %s (%s); check kubernetes.image and kubernetes.pull_secrets",
		node, image, why)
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

// whySlow says what a pod is waiting for, if it has no obstacle and no scheduler has refused it.
func whySlow(pod *apiserver.Pod, warnings []apiserver.Warning, namespace string) string {
	if pod.Spec.NodeName == "" {
		return "the pod is Pending, and no scheduler has looked at it"
	}
	why := fmt.Sprintf("the image may be large; see `kubectl describe pod -n %s %s`", namespace, pod.Metadata.Name)
	for _, warning := range warnings {
		// One from the scheduler is outdated, since the pod has its node.
		if warning.Reason != "FailedScheduling" {
			why = sentence(warning.Message)
		}
	}
	return fmt.Sprintf("the pod is still starting on %s (%s)", pod.Spec.NodeName, why)
}
