package apiserver

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/nestbox/nestbox/internal/container/kube/podspec"
)

// Pod is the part of a pod that nestbox reads.
type Pod struct {
	Metadata struct {
		Name, ResourceVersion                string
		Labels                               map[string]string
		CreationTimestamp, DeletionTimestamp time.Time
	}
	Spec   podspec.Spec
	Status struct {
		Phase, Reason, Message                   string
		Conditions                               []Condition
		ContainerStatuses, InitContainerStatuses []ContainerStatus
	}
}

// Condition is one of a pod's. Its Status is "True", "False" or "Unknown".
type Condition struct{ Type, Status, Reason, Message string }

// ContainerStatus has at most one state.
type ContainerStatus struct {
	Name, Image string
	State       struct{ Waiting, Running, Terminated *State }
}

// State says why a container waits or has ended.
type State struct {
	Reason, Message string
	ExitCode        int
}

// Condition returns the condition of a type, or the zero value.
func (p *Pod) Condition(kind string) Condition {
	for _, condition := range p.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return Condition{}
}

// Worker returns the status of the worker's container, or the zero value.
func (p *Pod) Worker() ContainerStatus {
	for _, status := range p.Status.ContainerStatuses {
		if status.Name == podspec.Container {
			return status
		}
	}
	return ContainerStatus{}
}

// Ended reports that nothing runs in the pod any more.
func (p *Pod) Ended() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }

// Create returns the pod as admission has left it. A dry run stores nothing.
func (c *Client) Create(ctx context.Context, manifest []byte, dryRun bool) (*Pod, error) {
	// A misspelt field would otherwise be dropped.
	query := url.Values{"fieldValidation": {"Strict"}}
	if dryRun {
		query.Set("dryRun", "All")
	}
	pod := new(Pod)
	return pod, c.send(ctx, http.MethodPost, c.url("pods", query), manifest, into(pod))
}

// Delete ends a pod. With force it is gone without a word from its node. One that is gone already is no error.
func (c *Client) Delete(ctx context.Context, name string, force bool) error {
	query := url.Values{"gracePeriodSeconds": {"1"}}
	if force {
		query.Set("gracePeriodSeconds", "0")
	}
	err := c.send(ctx, http.MethodDelete, c.url("pods/"+name, query), nil, into(new(struct{})))
	if Code(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// List is the pods with some labels at one moment.
type List struct {
	Pods []*Pod
	// Version is where a Watch goes on.
	Version string
	// Time is by the server's clock, like the pods' own times. It is zero if the server did not tell.
	Time time.Time
}

// List returns the pods that a label selector chooses.
func (c *Client) List(ctx context.Context, selector string) (List, error) {
	var list List
	for query := (url.Values{"labelSelector": {selector}, "limit": {"500"}}); ; {
		var page struct {
			Metadata struct{ ResourceVersion, Continue string }
			Items    []*Pod
		}
		err := c.send(ctx, http.MethodGet, c.url("pods", query), nil, func(header http.Header, body io.Reader) error {
			list.Time, _ = http.ParseTime(header.Get("Date"))
			return into(&page)(header, body)
		})
		list.Pods, list.Version = append(list.Pods, page.Items...), page.Metadata.ResourceVersion
		if err != nil || page.Metadata.Continue == "" {
			return list, err
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

// watchTime is how long the server keeps one watch open.
const watchTime = 5 * time.Minute

// Watch reports each change after a List's version, until the server ends the watch. List again to go on.
func (c *Client) Watch(ctx context.Context, selector, version string, changed func(pod *Pod, gone bool)) error {
	// A proxy may keep the connection open when the server behind it has gone.
	ctx, cancel := context.WithTimeout(ctx, watchTime+answerTimeout)
	defer cancel()
	query := url.Values{
		"labelSelector": {selector}, "watch": {"true"}, "resourceVersion": {version},
		"timeoutSeconds": {strconv.Itoa(int(watchTime.Seconds()))},
	}
	return c.send(ctx, http.MethodGet, c.url("pods", query), nil, func(_ http.Header, body io.Reader) error {
		for decoder := json.NewDecoder(body); ; {
			var event struct {
				Type   string
				Object *Pod
			}
			switch err := decoder.Decode(&event); {
			case errors.Is(err, io.EOF) || event.Type == "ERROR":
				return nil
			case err != nil:
				return err
			case event.Object != nil:
				changed(event.Object, event.Type == "DELETED")
			}
		}
	})
}

// Warning is an event of that type.
type Warning struct{ Reason, Message string }

// Warnings returns what Kubernetes has warned of about a pod, the oldest first.
func (c *Client) Warnings(ctx context.Context, pod string) ([]Warning, error) {
	var events struct{ Items []Warning }
	query := url.Values{"fieldSelector": {"type=Warning,involvedObject.name=" + pod}}
	err := c.send(ctx, http.MethodGet, c.url("events", query), nil, into(&events))
	return events.Items, err
}
